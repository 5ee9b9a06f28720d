"""The kinds of workload, as settings, changelog entries and JSON name them."""

FIXED = "fixed-seq-len"
AGENTIC = "agentic-coding"
VIDEO = "video-generation"
SCENARIOS = (FIXED, AGENTIC, VIDEO)
