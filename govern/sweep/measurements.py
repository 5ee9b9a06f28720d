"""What stored results say about each version of a point, past or present."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.report.metrics import INTERACTIVITY, THROUGHPUT, statistic_of
from govern.results.evidence import condition, measured_values, standing_runs
from govern.results.first_scheme import adopt, adopt_earlier
from govern.results.lookup import store_of
from govern.results.records import ResultNeed, Run, objection


class MeanFigures(NamedTuple):
    """The means that a report would show."""

    throughput: float | None
    interactivity: float | None
    statistic: str
    """Of interactivity."""
    runs: int
    origin: str
    hardware: str | None
    date: str
    """The day that the newest run was recorded."""

    @property
    def verified(self) -> bool:
        return self.origin == "measured"

    def to_json(self) -> dict[str, Any]:
        figures = {THROUGHPUT.name: self.throughput, INTERACTIVITY.name: self.interactivity}
        others = ("statistic", "runs", "origin", "hardware", "date")
        return figures | {name: getattr(self, name) for name in others}


class Measurements:
    def __init__(self, project: Project, snapshot: Snapshot, keys: Iterable[str]) -> None:
        """`keys` are the snapshot's configs whose versions will be asked about."""
        self.stored = store_of(project).read()
        if self.stored.of_first_scheme:
            points = [point for key in keys for point in snapshot.points_of(key)]
            adopt(self.stored, snapshot, points)
            adopt_earlier(self.stored, snapshot, points)
        self.warnings = self.stored.skipped(project.repository.top)
        self._by_id: dict[str, list[Run]] = defaultdict(list)
        for run in self.stored:
            self._by_id[run.point].append(run)

    def of(self, fingerprint: str, scenario: str) -> MeanFigures | None:
        if fingerprint not in self.stored.runs:
            return None
        runs = standing_runs(self.stored, fingerprint)
        if not runs:
            return None
        statistic = statistic_of(scenario)
        return MeanFigures(
            throughput=_mean(runs, THROUGHPUT.key(statistic)),
            interactivity=_mean(runs, INTERACTIVITY.key(statistic)),
            statistic=statistic,
            runs=len(runs),
            origin=runs[-1].origin,
            hardware=condition(runs, "hardware"),
            date=runs[-1].created.date().isoformat(),
        )

    def had_result(self, point_id: str, fingerprints: Sequence[str]) -> bool:
        """Whether any version was measured: one of these, or one that was edited before any commit."""
        runs = list(self._by_id.get(point_id, ()))
        for fingerprint in fingerprints:
            runs += self.stored.runs.get(fingerprint, ())
        for run in runs:
            need = ResultNeed(run.fingerprint, allow_unverified=True)
            if objection(run, need, self.stored.revocations) is None:
                return True
        return False


def _mean(runs: Sequence[Run], key: str) -> float | None:
    figures = measured_values(runs, key)
    if not figures:
        return None
    return fmean(figures)
