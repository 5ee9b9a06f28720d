"""How much a metric varies from one engine start to the next.

An engine start has luck of its own, which all of its runs share. So the runs of one point in one start are
averaged into one sample. And points that were measured in the same starts form a cluster, which says no more
about the noise than the best-measured of them does.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple


class Noise(NamedTuple):
    """The variance of log values, and the degrees of freedom behind it."""

    variance: float = 0
    freedom: int = 0


class Repeats:
    """One metric of one point on one side: a positive value for each run."""

    def __init__(self, values: Sequence[float], starts: Sequence[str | None] = ()) -> None:
        """`starts` names each run's engine start. A run that names none counts as having had its own."""
        self.values = values
        logs = list(map(math.log, values))
        self.starts = set(filter(None, starts))
        by_start: dict[Hashable, list[float]] = defaultdict(list)
        if self.starts:
            for number, (log, start) in enumerate(zip(logs, starts, strict=True)):
                by_start[start or number].append(log)
        self.runs = len(logs)
        self.share = 1 / max(self.runs, 1)
        """This turns the variance of one sample into that of the mean of all runs."""
        if 0 < len(by_start) < self.runs:
            self.share = sum((len(runs) / self.runs) ** 2 for runs in by_start.values())
            logs = [fmean(runs) for runs in by_start.values()]
        self.samples = len(logs)
        self.noise = noise_of(logs)


class NoisePool:
    """The noise of many points in one metric."""

    def __init__(self, members: Iterable[Repeats]) -> None:
        self._cluster_of: dict[Repeats, int] = {}
        self._clusters = []
        for number, cluster in enumerate(_clusters([one for one in members if one.noise.freedom])):
            self._cluster_of |= dict.fromkeys(cluster, number)
            variance = pooled([one.noise for one in cluster]).variance
            self._clusters.append(Noise(variance, max(one.noise.freedom for one in cluster)))
        self._whole = pooled(self._clusters)
        self.noisiest = max((one.noise.variance for one in self._cluster_of), default=0.0)

    def apart_from(self, *own: Repeats) -> Noise:
        """What the others add to what these say themselves."""
        squares, freedom = self._whole.variance * self._whole.freedom, self._whole.freedom
        for number in {self._cluster_of[one] for one in own if one in self._cluster_of}:
            squares -= self._clusters[number].variance * self._clusters[number].freedom
            freedom -= self._clusters[number].freedom
        if not freedom:
            return Noise()
        return Noise(max(squares, 0) / freedom, freedom)


def noise_of(logs: Sequence[float]) -> Noise:
    freedom = len(logs) - 1
    if freedom < 1:
        return Noise()
    means = [fmean(logs)] * len(logs)
    # `statistics.variance` works in exact fractions, which is too slow for thousands of points.
    return Noise(math.dist(logs, means) ** 2 / freedom, freedom)


def pooled(noises: Sequence[Noise]) -> Noise:
    freedom = sum(noise.freedom for noise in noises)
    if not freedom:
        return Noise()
    return Noise(sum(noise.variance * noise.freedom for noise in noises) / freedom, freedom)


def _clusters(members: Sequence[Repeats]) -> list[list[Repeats]]:
    """Those that are linked by shared engine starts, directly or through others."""
    in_start = defaultdict(list)
    for member in members:
        for start in member.starts:
            in_start[start].append(member)
    clusters = []
    seen: set[Repeats] = set()
    for member in members:
        if member in seen:
            continue
        seen.add(member)
        cluster = [member]
        for reached in cluster:
            for start in reached.starts:
                linked = [other for other in in_start.pop(start, []) if other not in seen]
                seen.update(linked)
                cluster += linked
        clusters.append(cluster)
    return clusters
