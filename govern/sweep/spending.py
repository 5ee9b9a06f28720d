"""What a real sweep has used of its GPU-hours, and whether there is room for the next run.

Prices are estimates, so each run is replaced by what it really took as soon as it ends. Where runs have taken
longer than their prices, those still to come are expected to do so too.
"""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from govern.sweep.budget import ROUNDING
from govern.sweep.cost import HOUR
from govern_runner.job import Measurement


class RunPrice(NamedTuple):
    gpus: int
    seconds: float
    """With the engine's start, if it is that start's first run. 0 where it is unknown."""


class Spending:
    def __init__(self, limit: float | None = None, prices: Mapping[str, RunPrice] | None = None) -> None:
        """`prices` are by the id of a measurement. Any other run is an earlier sweep's, which paid for it."""
        self._limit = math.inf if limit is None else limit
        self._prices = prices or {}
        self._underway: set[str] = set()
        self._expected = 0.0
        """What the runs that have ended were priced at."""
        self.used = 0.0
        self.refused: set[str] = set()
        """The ids of the measurements that there was no room for."""

    def has_room(self, measurements: Iterable[Measurement]) -> bool:
        coming = {measurement.id for measurement in measurements}
        if coming.isdisjoint(self._prices):
            return True
        ids = self._underway | coming
        pace = 1.0
        if self._expected:
            pace = max(self.used / self._expected, 1)
        return self.used + pace * sum(map(self._priced_at, ids)) <= self._limit + ROUNDING

    def is_underway(self, measurement: Measurement) -> bool:
        return measurement.id in self._underway

    def begin(self, measurements: Iterable[Measurement]) -> None:
        self._underway.update(measurement.id for measurement in measurements)

    def refuse(self, measurements: Iterable[Measurement]) -> None:
        self.refused.update(measurement.id for measurement in measurements)

    def end(self, measurement: Measurement, seconds: float | None) -> None:
        """`seconds` is how long it held its GPUs. Where nothing timed it, its price stands."""
        self._underway.discard(measurement.id)
        price = self._prices.get(measurement.id)
        if price is None:
            return
        if seconds is None:
            seconds = price.seconds
        self._expected += self._priced_at(measurement.id)
        self.used += price.gpus * seconds / HOUR

    def _priced_at(self, measurement_id: str) -> float:
        price = self._prices.get(measurement_id, RunPrice(0, 0))
        return price.gpus * price.seconds / HOUR
