"""Limits on input, each far above real use. Past one, govern refuses instead of running out of memory."""

FILE_BYTES = 16 * 2**20
NESTING = 64
YAML_VALUES = 250_000
ALIAS_VALUES = 200_000
POINTS_PER_CONFIG = 5_000
CONCURRENCY = 1_000_000
VARIANTS_PER_RECIPE = 2_000
SYMLINK_HOPS = 40
SCRIPT_STEPS = 100_000
SCRIPT_VALUE = 200_000
"""Past these two, a script counts by its text."""
