"""Base against head: comparisons, curves and frontiers."""
