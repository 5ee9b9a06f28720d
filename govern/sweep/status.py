"""How fresh each config's results are, and what bringing them up to date would cost.

A config is resolved only if the cache lacks its points, or their price at the present set of results.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple

from govern.changelog.entries import key_matches
from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.changes.summaries import PointSummary, states_of, summaries_of
from govern.formats.configs import Unreadable
from govern.history.timeline import CommitStep, Watch
from govern.history.versions import Version, Versions, versions_until
from govern.support.hashing import hash_value
from govern.sweep.cost import price
from govern.sweep.cost_total import CostTotal
from govern.sweep.measurements import MeanFigures, Measurements
from govern.sweep.timing import Timings

Freshness = Literal["measured", "stale", "missing"]


class PointStatus(NamedTuple):
    point: PointSummary
    freshness: Freshness
    measurement: MeanFigures | None
    """Of its present version."""
    lineage: Sequence[Version]


@dataclass(frozen=True)
class ConfigStatus:
    config: str
    points: Sequence[PointStatus]
    images: Sequence[str]
    """The one that most points run comes first."""
    image_step: CommitStep | None
    """The commit that brought that image. None where there is none yet, or a shallow clone hides it."""
    is_image_committed: bool
    cost: CostTotal
    """Of one run of each stale or missing point."""

    def count(self, freshness: Freshness) -> int:
        return sum(one.freshness == freshness for one in self.points)

    @property
    def unverified(self) -> int:
        return sum(not one.measurement.verified for one in self.points if one.measurement)

    @property
    def runners(self) -> list[str]:
        return list(dict.fromkeys(one.point.runner for one in self.points))

    @property
    def image_since(self) -> str | None:
        if self.image_step is None:
            return None
        return self.image_step.commit.date

    @property
    def image_days(self) -> int:
        """Its image's age in this config. An age that is not known counts as none."""
        if self.image_since is None:
            return 0
        return (datetime.now(UTC).date() - date.fromisoformat(self.image_since)).days


_ORDERS: dict[str, Callable[[ConfigStatus], Any]] = {
    "config": lambda status: status.config,
    "stale": lambda status: -status.count("stale"),
    "missing": lambda status: -status.count("missing"),
    "age": lambda status: -status.image_days,
    "cost": lambda status: (-status.cost.gpu_hours, -status.cost.unpriced),
}


class StatusQuery(NamedTuple):
    """A config must pass every filter, and one value of a filter is enough."""

    names: Sequence[str]
    having: Sequence[Freshness]
    runners: Sequence[str]
    images: Sequence[str]
    older_than: int | None
    sort: str

    def keeps(self, status: ConfigStatus) -> bool:
        if self.having and not any(map(status.count, self.having)):
            return False
        if self.older_than is not None and status.image_days <= self.older_than:
            return False
        return _any_fits(self.runners, status.runners) and _any_fits(self.images, status.images)


@dataclass(frozen=True)
class Fleet:
    configs: Sequence[ConfigStatus]
    left_out: int
    """How many configs the filters drop."""
    unreadable: Sequence[Unreadable]
    versions: Versions
    measurements: Measurements

    def count(self, freshness: Freshness) -> int:
        return sum(status.count(freshness) for status in self.configs)

    @property
    def cost(self) -> CostTotal:
        return CostTotal.of_all([status.cost for status in self.configs])


def survey(project: Project, query: StatusQuery, watch: Watch) -> Fleet:
    """The working tree's configs, with the results on disk."""
    snapshot = project.at()
    unreadable = []
    named_ids = set()
    if query.names:
        named = snapshot.select(query.names)
        named_ids = {point.id for point in named}
        keys = list(dict.fromkeys(point.config for point in named))
    else:
        unreadable = _broken_masters(snapshot)
        keys = list(snapshot.pieces)
    states = states_of(snapshot, keys)
    by_config = summaries_of(snapshot, states)
    for key in keys:
        if key not in by_config:
            unreadable.append(snapshot.faults(snapshot.config(key))[0]._replace(config=key))

    versions = versions_until(project, snapshot, by_config, watch)
    measurements = Measurements(project, snapshot, by_config)
    prices = _Prices(snapshot, states, measurements)
    statuses = []
    for key, points in by_config.items():
        if query.names:
            points = [point for point in points if point.id in named_ids]
        if not points:
            continue
        judged = [_point_status(point, versions, measurements) for point in points]
        images = [image for image, _ in Counter(point.image for point in points).most_common()]
        number = versions.image_step(key, images[0])
        step = versions.step_at(number)
        is_committed = step is not None
        if number == 0 and project.repository.shallow:
            step = None
        statuses.append(ConfigStatus(key, judged, images, step, is_committed, prices.of(key, judged)))

    kept = sorted(filter(query.keeps, statuses), key=_ORDERS["config"])
    kept.sort(key=_ORDERS[query.sort])
    return Fleet(kept, len(statuses) - len(kept), unreadable, versions, measurements)


class _Prices:
    def __init__(self, snapshot: Snapshot, states: dict[str, str], measurements: Measurements) -> None:
        self._snapshot = snapshot
        self._states = states
        self._stored = measurements.stored
        # A result is never edited, so its id stands for it.
        self._results = hash_value([sorted(self._stored.paths), sorted(self._stored.revocations)])

    def of(self, config: str, points: Sequence[PointStatus]) -> CostTotal:
        """Of one run of each that is not measured."""
        due = {one.point.id for one in points if one.freshness != "measured"}
        if not due:
            return CostTotal.of_all([])

        def work_out() -> tuple[Any, ...]:
            resolved = [point for point in self._snapshot.points_of(config) if point.id in due]
            return tuple(CostTotal.of(price(resolved, self._timings)))

        name = f"price:{hash_value([self._states[config], self._results, sorted(due)])}"
        return CostTotal(*self._snapshot.cache.memo(name, work_out))

    @cached_property
    def _timings(self) -> Timings:
        return Timings(self._stored)


def _broken_masters(snapshot: Snapshot) -> list[Unreadable]:
    """One broken file does not hide the rest of the fleet."""
    if all(master.fault for master in snapshot.masters):
        snapshot.require_masters()
    return [Unreadable(master.path, *master.fault) for master in snapshot.masters if master.fault]


def _point_status(point: PointSummary, versions: Versions, measurements: Measurements) -> PointStatus:
    lineage = versions.of(point)
    measurement = measurements.of(point.fingerprint, point.scenario)
    freshness: Freshness = "missing"
    if measurement:
        freshness = "measured"
    elif measurements.had_result(point.id, [version.fingerprint for version in lineage]):
        freshness = "stale"
    return PointStatus(point, freshness, measurement, lineage)


def _any_fits(patterns: Sequence[str], names: Sequence[str]) -> bool:
    return not patterns or any(key_matches(pattern, name) for pattern in patterns for name in names)
