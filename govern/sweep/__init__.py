"""Planning sweeps, storing their results, and comparing them."""
