"""First-parent history, replayed as events."""
