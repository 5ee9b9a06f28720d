"""What a report holds. Every format is a view of this."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from govern.changes.differences import Difference
from govern.report.comparison import Comparison
from govern.report.frontier import Coordinates, frontier
from govern.report.metrics import DEVICE_THROUGHPUT, LATENCY, METRICS, THROUGHPUT, Metric
from govern.report.settings import ReportSettings
from govern.results.records import Run

FigureSource = Literal["measured", "carried", "missing"]
ChangeStatus = Literal["added", "changed", "unchanged", "removed"]
ReportSide = Literal["base", "head"]


@dataclass
class ComparedPoint:
    """One point of a curve, before and after."""

    id: str
    label: str
    """As much of the id as tells the curve's points apart."""
    config: str
    scenario: str
    conc: int
    image: str
    fingerprint: str
    status: ChangeStatus
    changes: Sequence[Difference] = ()
    base_runs: Sequence[Run] = ()
    head_runs: Sequence[Run] = ()
    metrics: dict[str, Comparison] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    paired: bool = False
    """Whether its sides are compared on interleaved runs."""
    fresh: bool = False
    """The sweep that prints this report has just measured it."""
    model: str = ""
    gains: list[Metric] = field(default_factory=list)
    """Throughput or interactivity, where it is better by more than its threshold."""

    @property
    def source(self) -> FigureSource:
        if not self.head_runs:
            return "missing"
        if self.status == "unchanged" and not self.fresh:
            return "carried"
        return "measured"

    @property
    def has_both_sides(self) -> bool:
        return bool(self.base_runs and self.head_runs)

    @property
    def unverified(self) -> bool:
        """Whether any figure shown for this point comes from a launch that govern did not make."""
        return not all(run.verified for run in (*self.base_runs, *self.head_runs))

    @property
    def regressions(self) -> list[Metric]:
        return [metric for metric in METRICS if self.metrics[metric.name].regression]

    @property
    def is_trade_off(self) -> bool:
        return bool(self.gains and self.regressions)

    def place(self, side: ReportSide, axis: Metric) -> Coordinates | None:
        across = self.metrics[axis.name]
        up = self.metrics[THROUGHPUT.name]
        if side == "base":
            x, y = across.base, up.base
        else:
            x, y = across.head, up.head
        if x is None or y is None:
            return None
        return x, y


def config_keys(rows: Sequence[ComparedPoint]) -> list[str]:
    """The points' configs, each once."""
    return list(dict.fromkeys(row.config for row in rows))


@dataclass
class Removal:
    row: ComparedPoint
    on_frontier: bool | None = None
    """On either of base's frontiers. None without results."""
    covered: bool | None = None
    """Head's interactivity frontier is at least as good there. None without results."""


@dataclass
class Curve:
    title: str
    statistic: str
    """The one that the settings choose, or else the one that is published for this scenario."""
    rows: list[ComparedPoint]
    """Head's points."""
    removed: list[Removal] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    on_cpu: bool = False

    @property
    def throughput(self) -> Metric:
        if self.on_cpu:
            return DEVICE_THROUGHPUT
        return THROUGHPUT

    @property
    def all_rows(self) -> list[ComparedPoint]:
        return self.rows + [removal.row for removal in self.removed]

    @property
    def metrics(self) -> list[Metric]:
        """Those that some point has."""
        rows = self.all_rows
        present = []
        for metric in METRICS:
            if metric is THROUGHPUT:
                metric = self.throughput
            if any(row.metrics[metric.name].has_runs for row in rows):
                present.append(metric)
        return present

    def places(self, side: ReportSide, axis: Metric) -> dict[str, Coordinates]:
        """By point id, for the points that have both figures."""
        if side == "head":
            rows = self.rows
        else:
            rows = self.all_rows
        places = {}
        for row in rows:
            place = row.place(side, axis)
            if place:
                places[row.id] = place
        return places

    def frontier(self, side: ReportSide, axis: Metric = LATENCY) -> list[str]:
        """Point ids. The latency frontier is the one that a sign-off counts."""
        return frontier(self.places(side, axis), higher_x_is_better=axis.higher_is_better)


@dataclass
class Report:
    base: str
    head: str
    settings: ReportSettings
    curves: list[Curve]
    descriptions: Sequence[str] = ()
    """From the changelog entries that the change adds."""
    warnings: list[str] = field(default_factory=list)

    @property
    def rows(self) -> Iterator[ComparedPoint]:
        for curve in self.curves:
            yield from curve.rows

    @property
    def all_rows(self) -> Iterator[ComparedPoint]:
        for curve in self.curves:
            yield from curve.all_rows

    @property
    def has_regression(self) -> bool:
        return any(row.regressions for row in self.rows)

    @property
    def unjudged(self) -> list[ComparedPoint]:
        """Changed points that could hide a regression."""
        return [row for row in self.rows if row.status == "changed" and not row.has_both_sides]

    @property
    def totals(self) -> dict[str, int]:
        sources = Counter(row.source for row in self.rows)
        return {
            "measured": sources["measured"],
            "carried": sources["carried"],
            "missing": sources["missing"],
            "removed": sum(len(curve.removed) for curve in self.curves),
            "regressions": sum(bool(row.regressions) for row in self.rows),
        }
