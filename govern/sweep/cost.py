"""What measuring some points costs, in GPU-hours.

An engine start holds its GPUs from the moment it begins until its last run ends. Each run is charged its own
time and an equal share of the start. A run whose time is unknown is counted as unpriced, never as free.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from govern.model.points import Point
from govern.settings.scenarios import AGENTIC
from govern.sweep.timing import Basis, Timings

HOUR = 3600


class Charge(NamedTuple):
    """One run of a point."""

    point: Point
    gpus: int
    seconds: float | None
    """With its share of the engine's start, where that is known."""
    basis: Basis | None
    has_startup: bool


@dataclass(frozen=True)
class Cost:
    charges: Sequence[Charge] = ()

    @property
    def gpu_hours(self) -> float:
        """The sum of what is known."""
        return sum(charge.gpus * (charge.seconds or 0) for charge in self.charges) / HOUR

    @property
    def points(self) -> int:
        return len({charge.point.id for charge in self.charges})

    @property
    def unpriced(self) -> int:
        """How many points have a run whose time is unknown."""
        return len({charge.point.id for charge in self.charges if charge.seconds is None})

    @property
    def is_lower_bound(self) -> bool:
        """Whether a run or an engine start is left out of the sum."""
        return any(charge.seconds is None or not charge.has_startup for charge in self.charges)

    def by(self, key: Callable[[Point], str]) -> dict[str, "Cost"]:
        groups = defaultdict(list)
        for charge in self.charges:
            groups[key(charge.point)].append(charge)
        return {name: Cost(charges) for name, charges in groups.items()}

    def by_runner(self) -> dict[str, "Cost"]:
        return self.by(lambda point: point.launch.hardware.label)

    @property
    def runner_hours(self) -> dict[str, float]:
        """A runner with no priced point is left out, since it does not cost 0."""
        return {label: cost.gpu_hours for label, cost in self.by_runner().items() if cost.gpu_hours}

    def to_json(self) -> dict[str, Any]:
        return {"gpu_hours": self.gpu_hours, "unpriced": self.unpriced, "runners": self.runner_hours}


def price(points: Iterable[Point], timings: Timings) -> Cost:
    """One run of each point. Points that would run the same thing are paid for once."""
    by_fingerprint: dict[str, Point] = {}
    for point in points:
        by_fingerprint.setdefault(point.fingerprint, point)
    starts = defaultdict(list)
    for point in by_fingerprint.values():
        starts[shared_start(point)].append(point)
    return price_starts(starts.values(), timings)


def price_starts(starts: Iterable[Sequence[Point]], timings: Timings) -> Cost:
    """Each of `starts` lists the runs that one engine start serves. A point may be in several."""
    charges = []
    for points in starts:
        times = [timings.of(point) for point in points]
        startups = [timing.startup_seconds for timing in times if timing.startup_seconds is not None]
        for point, timing in zip(points, times, strict=True):
            if timing.run_seconds is None or not point.labels.gpus:
                charges.append(Charge(point, point.labels.gpus, None, None, has_startup=False))
                continue
            seconds = timing.run_seconds + max(startups, default=0) / len(points)
            charges.append(Charge(point, point.labels.gpus, seconds, timing.basis, bool(startups)))
    return Cost(charges)


def matrix_starts(points: Iterable[Point]) -> list[list[Point]]:
    """In a sweep matrix, only a multi-node job serves several points with one start."""
    starts: dict[Hashable, list[Point]] = defaultdict(list)
    for number, point in enumerate(points):
        if point.launch.multinode:
            starts[point.config, point.workload, shared_start(point)].append(point)
        else:
            starts[number].append(point)
    return list(starts.values())


def shared_start(point: Point) -> Hashable:
    """The same for points that one engine start serves, as far as the points alone tell."""
    launch = point.launch
    starts_for_each_run = bool(launch.scripts) and not launch.multinode
    if point.scenario == AGENTIC or starts_for_each_run:
        return point.fingerprint
    return launch.digest
