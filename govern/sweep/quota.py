"""What a sweep is to measure of each point."""

from dataclasses import dataclass

from govern.sweep.swept import Swept


@dataclass(frozen=True)
class Quota:
    """How many results each point is owed, and which stored ones count towards that."""

    repeat: int = 1
    force: bool = False
    ab: bool = False
    include_shared: bool = False
    swept: Swept | None = None
    budget: float | None = None
    """GPU-hours."""
    anywhere: bool = False
    """Whether the budget also pays for points that cannot run on this host, as in a dry run."""
    settled: frozenset[str] | None = None
    """Given where pairs are measured until there is a verdict: the fingerprints that have one."""
    one_pair: bool = False
    """Whether this is one round of such a sweep."""
