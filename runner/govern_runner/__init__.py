"""A job in, a result out: engines, containers, load and executors. Private to govern."""
