"""The search of `govern bisect`, over builds that are numbered from the good end to the bad.

It knows nothing of images or engines. It asks for one run at a time, and what it asks next depends only on
the values so far. So a search that is given stored values retraces its steps, which is how it resumes.

The two ends are measured in turn until they clearly differ. Each later build is then *good* or *bad* if its
mean is near that end's and clearly not the other's, and is measured again while it is neither. One that stays
*unclear* lies between the two levels, or within the noise of both. The two builds around the step are each
measured twice before the answer stands, so that one stray run cannot name a culprit.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median_low
from typing import Literal

from govern.report.comparison import Comparison, Samples, compare, t_critical
from govern.report.settings import ReportSettings

BisectStatus = Literal["found", "range", "no-difference"]
BuildVerdict = Literal["good", "bad", "unclear", "skipped"]
Measure = Callable[[int, int], float | None]
"""From a build and the number of its run, counting from 0, to the value. None if that run cannot be had."""

_LOOKS = (2, 3, 4, 6, 8)
"""The runs of each end after which the two are compared."""
_MOST_RUNS = 6
_NEAR = 0.35
"""How far from an end's level a build may lie, as a share of the way to the other's."""
_MISTAKE_CHANCE = 0.01


class Halt(Exception):
    """Raised by a `Measure` to end the search with what it knows."""


class UnmeasurableEnd(Exception):
    def __init__(self, build: int) -> None:
        self.build = build


@dataclass(frozen=True)
class Bracket:
    status: BisectStatus
    good: int
    bad: int
    ends_differ: bool
    is_halted: bool = False


class Search(ABC):
    def __init__(self, builds: int, measure: Measure) -> None:
        self.last = builds - 1
        self.values: dict[int, list[float]] = {}
        """Of each build that was tried."""
        self._measure = measure
        self._exhausted: set[int] = set()
        self._ends_differ = False

    @abstractmethod
    def _compare_ends(self) -> bool:
        """Measure the ends until it is settled whether they differ."""

    @abstractmethod
    def _side(self, build: int) -> BuildVerdict:
        """For a build that has values."""

    @abstractmethod
    def _needs_confirming(self, build: int) -> bool:
        """For a build next to the step."""

    def run(self) -> Bracket:
        is_halted = False
        try:
            self._ends_differ = self._compare_ends()
            while self._still_differ():
                build = self._next()
                if build is None:
                    break
                self._take(build)
        except Halt:
            is_halted = True
        good, bad = self.bounds()
        ends_differ = self._still_differ()
        status: BisectStatus = "range"
        if not (ends_differ or is_halted):
            status = "no-difference"
        elif bad == good + 1 and not is_halted:
            status = "found"
        return Bracket(status, good, bad, ends_differ, is_halted)

    def verdict(self, build: int) -> BuildVerdict:
        if not self.values[build]:
            return "skipped"
        if not self._still_differ():
            return "unclear"
        return self._side(build)

    def bounds(self) -> tuple[int, int]:
        """The first bad build, and the last good one before it."""
        if not self._still_differ():
            return 0, self.last
        bad = min(build for build in self.values if self.verdict(build) == "bad")
        good = max(build for build in self.values if build < bad and self.verdict(build) == "good")
        return good, bad

    def _still_differ(self) -> bool:
        return self._ends_differ

    def _next(self) -> int | None:
        good, bad = self.bounds()
        tried = sorted(build for build in self.values if good <= build <= bad)
        unclear = [build for build in tried if self.verdict(build) == "unclear"]
        for build in unclear:
            if len(self.values[build]) < _MOST_RUNS and build not in self._exhausted:
                return build
        gaps = [(left, right) for left, right in pairwise(tried) if right > left + 1]
        if unclear:
            # Only the edges of an unclear stretch can narrow the answer.
            gaps = [(left, right) for left, right in gaps if right <= unclear[0] or left >= unclear[-1]]
        if gaps and len(tried) == 3 and not unclear:
            # One skipped build is passed by. More may be a broken stretch, so the widest gap is halved.
            return median_low(build for build in range(good, bad) if build not in self.values)
        if gaps:
            left, right = max(gaps, key=lambda gap: gap[1] - gap[0])
            return (left + right) // 2
        for build in (bad, good):
            if self._needs_confirming(build) and build not in self._exhausted:
                return build
        return None

    def _take(self, build: int) -> None:
        if build in self._exhausted:
            return
        value = self._measure(build, len(self.values.get(build, [])))
        values = self.values.setdefault(build, [])
        if value is None:
            self._exhausted.add(build)
        else:
            values.append(value)

    def _take_of_end(self, end: int, fewest: int) -> None:
        self._take(end)
        if end in self._exhausted and len(self.values[end]) < fewest:
            raise UnmeasurableEnd(end)


class MetricSearch(Search):
    """For a noisy, positive metric. Distances are between logarithms, as in a report."""

    def __init__(self, builds: int, measure: Measure, settings: ReportSettings) -> None:
        super().__init__(builds, measure)
        self.ends: Comparison | None = None
        """The bad end against the good one."""
        # The looks share the chance of a false alarm, and `compare` halves the chance that it is given.
        chance = 2 * (1 - settings.confidence) / len(_LOOKS)
        self._settings = settings.model_copy(update={"confidence": 1 - chance})

    def _compare_ends(self) -> bool:
        for runs in range(1, _LOOKS[-1] + 1):
            for end in (0, self.last):
                self._take_of_end(end, _LOOKS[0])
            if runs not in _LOOKS:
                continue
            samples = Samples("", higher_is_better=True, base=self.values[0], head=self.values[self.last])
            (self.ends,) = compare([samples], self._settings)
            if self.ends.verdict != "inconclusive":
                return self.ends.verdict != "same"
        return False

    def _side(self, build: int) -> BuildVerdict:
        share = (self._level(build) - self._level(0)) / (self._level(self.last) - self._level(0))
        if build == 0 or (share < _NEAR and self._is_apart(build, self.last)):
            return "good"
        if build == self.last or (share > 1 - _NEAR and self._is_apart(build, 0)):
            return "bad"
        return "unclear"

    def _needs_confirming(self, build: int) -> bool:
        return len(self.values[build]) < 2

    def _level(self, build: int) -> float:
        return fmean(map(math.log, self.values[build]))

    def _is_apart(self, build: int, end: int) -> bool:
        deviation, freedom = self._noise(build)
        error = deviation * math.sqrt(1 / len(self.values[build]) + 1 / len(self.values[end]))
        return abs(self._level(build) - self._level(end)) > t_critical(_MISTAKE_CHANCE, freedom) * error

    def _noise(self, build: int) -> tuple[float, int]:
        """One run's deviation and its degrees of freedom, from the repeats of this build and the ends."""
        squares = 0.0
        freedom = 0
        for repeated in {0, build, self.last}:
            level = self._level(repeated)
            squares += sum((math.log(value) - level) ** 2 for value in self.values[repeated])
            freedom += len(self.values[repeated]) - 1
        floor = math.log1p(self._settings.noise_floor / 100)
        return max(math.sqrt(squares / freedom), floor), freedom


class StartSearch(Search):
    """For whether the engine starts: a value is 1 if it did, and else 0. One start makes a build good."""

    def _compare_ends(self) -> bool:
        self._take_of_end(0, 1)
        if self._side(0) == "bad":
            raise UnmeasurableEnd(0)
        self._take_of_end(self.last, 1)
        return self._side(self.last) == "bad"

    def _still_differ(self) -> bool:
        return self._ends_differ and self._side(self.last) == "bad"

    def _side(self, build: int) -> BuildVerdict:
        if any(self.values[build]):
            return "good"
        return "bad"

    def _needs_confirming(self, build: int) -> bool:
        return self.values[build] == [0]
