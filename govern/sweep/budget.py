"""Choose the points that tell most within a number of GPU-hours.

Each curve's two ends come first. After them comes, again and again, the point that lies farthest from every
known point of its curve, by the ratio of their concurrencies. A point that does not fit is passed over, and
a cheaper one may still be taken. An engine start is paid for by the first point that needs it.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from govern.model.points import Point
from govern.sweep.cost import HOUR
from govern.sweep.timing import Timings

ROUNDING = 1e-9
"""GPU-hours by which a sum may miss a budget that it fits exactly."""

_NO_ENDS_KNOWN, _ONE_END_KNOWN, _BETWEEN = range(3)


class OwedRun(NamedTuple):
    owner: Point
    """The point that it is made for."""
    point: Point
    """The one that runs: under `--ab`, it may be base's."""


class BudgetSplit(NamedTuple):
    kept: list[Point]
    """What tells most comes first."""
    left_out: dict[Point, float | None]
    """Each with what it would have added, or None where that is unknown."""


class Purse:
    """What is left of a budget, and which engine starts have been paid for."""

    def __init__(self, hours: float, starts: Sequence[Sequence[OwedRun]], timings: Timings) -> None:
        self._left = hours
        self._timings = timings
        self._paid: set[int] = set()
        self._startups = []
        self.runs: dict[Point, list[tuple[int, Point]]] = defaultdict(list)
        """Each point's runs, with the numbers of their starts."""
        for number, runs in enumerate(starts):
            self._startups.append(max(timings.of(run.point).startup_seconds or 0 for run in runs))
            for run in runs:
                self.runs[run.owner].append((number, run.point))

    def price(self, owner: Point) -> float | None:
        paid = set()
        gpu_seconds = 0.0
        for start, point in self.runs[owner]:
            seconds = self._timings.of(point).run_seconds
            if seconds is None or not point.labels.gpus:
                return None
            if start not in self._paid and start not in paid:
                seconds += self._startups[start]
                paid.add(start)
            gpu_seconds += point.labels.gpus * seconds
        return gpu_seconds / HOUR

    def buy(self, owner: Point) -> bool:
        hours = self.price(owner)
        if hours is None or hours > self._left + ROUNDING:
            return False
        self._left -= hours
        self._paid.update(start for start, _ in self.runs[owner])
        return True


class _Curve:
    def __init__(self) -> None:
        self.waiting: list[Point] = []
        self.known: list[float] = []

    def next(self) -> tuple[tuple[int, float], Point]:
        """The point that would tell most, and its rank among those of all curves. The lowest comes first."""
        highest = max(self.waiting, key=_place)
        lowest = min(self.waiting, key=_place)
        if not self.known:
            return (_NO_ENDS_KNOWN, 0), highest
        if _place(highest) > max(self.known):
            return (_ONE_END_KNOWN, 0), highest
        if _place(lowest) < min(self.known):
            return (_ONE_END_KNOWN, 0), lowest
        farthest = max(self.waiting, key=self._distance)
        return (_BETWEEN, -self._distance(farthest)), farthest

    def _distance(self, point: Point) -> float:
        return min(abs(_place(point) - place) for place in self.known)


def choose(purse: Purse, known: Iterable[Point]) -> BudgetSplit:
    """`known` are the points that have their results already, so that a later sweep fills the gaps."""
    by_name: dict[tuple[str, str], _Curve] = defaultdict(_Curve)
    for point in purse.runs:
        by_name[point.config, point.workload].waiting.append(point)
    for point in known:
        by_name[point.config, point.workload].known.append(_place(point))
    curves = list(by_name.values())

    queue: list[tuple[tuple[int, float], int, Point]] = []

    def enqueue(number: int) -> None:
        if curves[number].waiting:
            rank, point = curves[number].next()
            heapq.heappush(queue, (rank, number, point))

    for number in range(len(curves)):
        enqueue(number)
    kept, passed_over = [], []
    while queue:
        _, number, point = heapq.heappop(queue)
        curves[number].waiting.remove(point)
        if purse.buy(point):
            kept.append(point)
            curves[number].known.append(_place(point))
        else:
            passed_over.append(point)
        enqueue(number)
    return BudgetSplit(kept, {point: purse.price(point) for point in passed_over})


def _place(point: Point) -> float:
    """A load without a limit on its concurrency lies beyond all others."""
    return math.log2(point.conc or 2**32)
