"""Planning a sweep, and running it."""
