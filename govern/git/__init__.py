"""Reading the governed repository. Nothing here writes to it."""
