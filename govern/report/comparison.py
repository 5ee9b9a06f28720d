"""Base against head: an interval and a verdict for each metric, with runs as the samples.

Intervals are t intervals on the log ratio, and hold together across everything compared at once. A point's
noise is estimated twice, and the narrower interval is used: from its own runs alone (paired, or by Welch's
method), and with the noise that the report's other points show in the same metric. No interval is narrower
than the noise floor of the settings allows.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple

from govern.report.settings import ReportSettings

Verdict = Literal["better", "worse", "same", "inconclusive"]

# Points are never exactly as noisy as each other, so borrowed noise is inflated, and only trusted so far.
_BORROWED_VARIANCE_MARGIN = 2
_MOST_POOLED_FREEDOM = 18
# A point this much noisier than even that has noise of its own.
_MOST_EXCESS_VARIANCE = 3


class _Noise(NamedTuple):
    """The variance of log values, and the degrees of freedom behind it."""

    variance: float
    freedom: int


@dataclass(frozen=True)
class Samples:
    """One metric of one point: a positive value for each run."""

    metric: str
    higher_is_better: bool
    base: Sequence[float]
    head: Sequence[float]
    paired: bool = False
    """The nth runs of both sides were made back to back."""
    comparable: bool = True
    """False where more than the change differs between the sides, such as the hardware."""
    threshold: float | None = None
    """In place of the settings' regression threshold."""

    @property
    def testable(self) -> bool:
        return self.comparable and min(len(self.base), len(self.head)) > 1

    @cached_property
    def noises(self) -> tuple[_Noise, _Noise]:
        return _noise(self.base), _noise(self.head)


class Comparison(NamedTuple):
    base: float | None
    head: float | None
    base_runs: int
    head_runs: int
    delta_pct: float | None = None
    interval_pct: tuple[float, float] | None = None
    verdict: Verdict | None = None
    regression: bool = False

    @property
    def has_runs(self) -> bool:
        return self.base_runs > 0 or self.head_runs > 0


def compare(family: Sequence[Samples], settings: ReportSettings) -> list[Comparison]:
    """Compare every metric of every point of one report, correcting for how many there are."""
    tested = [samples for samples in family if samples.testable]
    noises_by_metric: defaultdict[str, list[_Noise]] = defaultdict(list)
    for samples in tested:
        noises_by_metric[samples.metric] += samples.noises
    pools = {metric: _pool(noises) for metric, noises in noises_by_metric.items()}
    # Bonferroni's correction, halved again because the narrower of two intervals is used.
    alpha = (1 - settings.confidence) / max(len(tested), 1) / 2
    comparisons = []
    for samples in family:
        half_width = None
        if samples.testable:
            half_width = _half_width(samples, pools[samples.metric], alpha, settings)
        comparisons.append(_judge(samples, half_width, settings))
    return comparisons


def carry(values: Sequence[float]) -> Comparison:
    """An unchanged point: both sides are the same runs."""
    if not values:
        return Comparison(None, None, 0, 0)
    mean = fmean(values)
    return Comparison(mean, mean, len(values), len(values), delta_pct=0.0, verdict="same")


def _judge(samples: Samples, half_width: float | None, settings: ReportSettings) -> Comparison:
    base = _mean(samples.base)
    head = _mean(samples.head)
    base_runs, head_runs = len(samples.base), len(samples.head)
    if base is None or head is None:
        return Comparison(base, head, base_runs, head_runs)

    delta = (head - base) / base * 100
    if samples.higher_is_better:
        gain = delta
    else:
        gain = -delta
    interval = None
    if half_width is not None:
        interval = _interval_pct(head / base, half_width)
    verdict = _verdict(gain, interval, settings.minimum_effect)
    threshold = samples.threshold
    if threshold is None:
        threshold = settings.regression_threshold
    is_regression = -gain > threshold
    return Comparison(base, head, base_runs, head_runs, delta, interval, verdict, is_regression)


def _mean(values: Sequence[float]) -> float | None:
    if not values:
        return None
    return fmean(values)


def _interval_pct(ratio: float, half_width: float) -> tuple[float, float]:
    # Two wild runs can give a width whose exponential is no float.
    spread = math.exp(min(half_width, 50))
    return (ratio / spread - 1) * 100, (ratio * spread - 1) * 100


def _verdict(gain: float, interval: tuple[float, float] | None, minimum_effect: float) -> Verdict:
    if interval is None:
        return "inconclusive"
    low, high = interval
    excludes_zero = low > 0 or high < 0
    if excludes_zero and abs(gain) >= minimum_effect:
        if gain > 0:
            return "better"
        return "worse"
    if -minimum_effect < low and high < minimum_effect:
        return "same"
    return "inconclusive"


def _half_width(samples: Samples, pool: _Noise, alpha: float, settings: ReportSettings) -> float:
    base, head = samples.noises
    both = _pool([base, head])
    # This turns the variance of one run into that of the difference of the two means.
    scale = 1 / len(samples.base) + 1 / len(samples.head)
    base_part = base.variance / len(samples.base)
    head_part = head.variance / len(samples.head)
    # With unequal counts either estimate can be the flattering one.
    variance = max(base_part + head_part, both.variance * scale)

    if samples.paired:
        ratios = [after / before for before, after in zip(samples.base, samples.head, strict=True)]
        of_ratios = _noise(ratios)
        alone = _Noise(of_ratios.variance / len(ratios), of_ratios.freedom)
    elif variance:
        welch = (base_part + head_part) ** 2 / (base_part**2 / base.freedom + head_part**2 / head.freedom)
        alone = _Noise(variance, int(welch + 1e-9))
    else:
        alone = both
    borrowed = _borrowed(_Noise(variance, both.freedom), both, pool, scale)
    width = min(_t_width(alone, alpha), _t_width(borrowed, alpha))

    z_critical = -NormalDist().inv_cdf(alpha / 2)
    floor = z_critical * math.log1p(settings.noise_floor / 100) * math.sqrt(scale)
    return max(width, floor)


def _t_width(noise: _Noise, alpha: float) -> float:
    return t_critical(alpha, noise.freedom) * math.sqrt(noise.variance)


def _borrowed(own: _Noise, both: _Noise, pool: _Noise, scale: float) -> _Noise:
    """Three runs say little about noise, so a point that is no noisier than the rest borrows theirs."""
    others_freedom = pool.freedom - both.freedom
    if not others_freedom:
        return own
    others_squares = max(pool.variance * pool.freedom - both.variance * both.freedom, 0)
    assumed = _BORROWED_VARIANCE_MARGIN * others_squares / others_freedom * scale
    if own.variance > assumed * _MOST_EXCESS_VARIANCE:
        return own
    freedom = min(pool.freedom, max(_MOST_POOLED_FREEDOM, own.freedom))
    return _Noise(max(own.variance, assumed), freedom)


def _noise(values: Sequence[float]) -> _Noise:
    logs = [math.log(value) for value in values]
    means = [fmean(logs)] * len(logs)
    # `statistics.variance` works in exact fractions, which is too slow for thousands of points.
    squares = math.dist(logs, means) ** 2
    freedom = len(logs) - 1
    return _Noise(squares / freedom, freedom)


def _pool(noises: Sequence[_Noise]) -> _Noise:
    squares = sum(noise.variance * noise.freedom for noise in noises)
    freedom = sum(noise.freedom for noise in noises)
    return _Noise(squares / freedom, freedom)


@cache
def t_critical(alpha: float, freedom: int) -> float:
    """The t that Student's distribution exceeds, in either direction, with probability alpha.

    SciPy has this, but would triple the install that a hook builds.
    """
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        if _central_mass(angle, freedom) < 1 - alpha:
            low = angle
        else:
            high = angle
    return math.sqrt(freedom) * math.tan(high)


def _central_mass(angle: float, freedom: int) -> float:
    """P(|T| < sqrt(freedom) tan(angle)), by the finite series of Abramowitz and Stegun 26.7.3 and 26.7.4."""
    is_odd = freedom % 2 == 1
    if is_odd:
        first, term = 2, math.cos(angle)
    else:
        first, term = 1, 1.0
    total = 0.0
    for k in range(first, freedom, 2):
        total += term
        term *= math.cos(angle) ** 2 * k / (k + 1)
    total *= math.sin(angle)
    if is_odd:
        return (angle + total) * 2 / math.pi
    return total
