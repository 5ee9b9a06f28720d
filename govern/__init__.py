"""Check, pin and re-measure LLM serving benchmarks that are published from a git repository."""
