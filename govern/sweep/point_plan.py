"""What a sweep does with one point, and what has come of that."""

from dataclasses import dataclass, field
from typing import Literal

from govern.model.points import Point
from govern.results.records import Run
from govern.sweep.filing import FinishedRun
from govern.sweep.starts import PlannedPair, PlannedRun, PointSetup

PointStatus = Literal["planned", "measured", "reused", "skipped", "invalid", "failed"]
_WORST_FIRST: tuple[PointStatus, ...] = ("failed", "invalid", "skipped")


@dataclass(eq=False)
class PointPlan:
    """What happens to one fingerprint. Points that would run the same thing share it."""

    point: Point
    """The first of them."""
    setup: PointSetup | None = None
    kept: list[Run] = field(default_factory=list)
    """The stored results that count."""
    objections: list[str] = field(default_factory=list)
    """Why other stored results do not."""
    obstacle: str | None = None
    """Why it cannot run here."""
    unpaired: str | None = None
    """Why `--ab` cannot interleave it with base."""
    unpaired_runs: list[PlannedRun] = field(default_factory=list)
    pairs: list[PlannedPair] = field(default_factory=list)
    """The runs that it is owed, in the order of its repeats. It has either kind, and never both."""
    awaited: set[str] = field(default_factory=set)
    """The ids of its measurements, base's included."""
    finished: list[FinishedRun] = field(default_factory=list)
    owed: int = 0
    """How many repeats it lacks, whether or not they can be made."""
    sequential: bool = False
    """Whether its pairs are measured until its verdict is settled."""
    swept: bool = False
    """Whether a sweep elsewhere has measured it."""
    over_budget: str | None = None
    """Why the budget has no room for it."""

    def status(self, *, dry_run: bool) -> PointStatus:
        if not (self.awaited or self.obstacle or self.over_budget):
            return "reused"
        outcomes = {finished.outcome.status for finished in self.finished}
        for status in _WORST_FIRST:
            if status in outcomes:
                return status
        if self.over_budget or (self.obstacle and not dry_run):
            return "skipped"
        if self.finished and len(self.finished) == len(self.awaited):
            return "measured"
        return "planned"

    @property
    def satisfied(self) -> bool:
        return self.status(dry_run=False) in ("measured", "reused") and not self.substitutions

    @property
    def substitutions(self) -> list[str]:
        reasons: list[str] = []
        for finished in self.finished:
            reasons += finished.outcome.provenance.substitutions
        return list(dict.fromkeys(reasons))
