"""Read shell scripts without running them: what they would do, reach and patch."""
