"""Base against head: an interval and a verdict for each metric, with runs as the samples.

Intervals are t intervals on the log ratio, and hold together across everything compared at once.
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


def compare(family: Sequence[Samples], settings: ReportSettings) -> list[Comparison]:
    """Compare every metric of every point of one report, correcting for how many there are."""
    tested = [samples for samples in family if samples.testable]
    sides: defaultdict[str, list[_Noise]] = defaultdict(list)
    for samples in tested:
        sides[samples.metric] += samples.noises
    pools = {metric: _pool(noises) for metric, noises in sides.items()}
    # Bonferroni's correction, halved again because the narrower of two intervals is used.
    alpha = (1 - settings.confidence) / max(len(tested), 1) / 2
    return [
        _judge(s, _half_width(s, pools[s.metric], alpha, settings) if s.testable else None, settings)
        for s in family
    ]


def carry(values: Sequence[float]) -> Comparison:
    """An unchanged point: both sides are the same runs."""
    if not values:
        return Comparison(None, None, 0, 0)
    return Comparison(fmean(values), fmean(values), len(values), len(values), 0.0, verdict="same")


def _judge(samples: Samples, half_width: float | None, settings: ReportSettings) -> Comparison:
    base = fmean(samples.base) if samples.base else None
    head = fmean(samples.head) if samples.head else None
    runs = len(samples.base), len(samples.head)
    if base is None or head is None:
        return Comparison(base, head, *runs)
    delta = (head - base) / base * 100
    gain = delta if samples.higher_is_better else -delta
    interval = None
    verdict: Verdict = "inconclusive"
    if half_width is not None:
        # Two wild runs can give a width whose exponential is no float.
        spread = math.exp(min(half_width, 50))
        interval = low, high = (head / base / spread - 1) * 100, (head / base * spread - 1) * 100
        if (low > 0 or high < 0) and abs(delta) >= settings.minimum_effect:
            verdict = "better" if gain > 0 else "worse"
        elif max(-low, high) < settings.minimum_effect:
            verdict = "same"
    return Comparison(base, head, *runs, delta, interval, verdict, -gain > settings.regression_threshold)


def _half_width(samples: Samples, pool: _Noise, alpha: float, settings: ReportSettings) -> float:
    base, head = samples.noises
    both = _pool([base, head])
    scale = 1 / len(samples.base) + 1 / len(samples.head)
    base_part, head_part = base.variance / len(samples.base), head.variance / len(samples.head)
    # With unequal counts either estimate can be the flattering one.
    variance = max(base_part + head_part, both.variance * scale)

    if samples.paired:
        ratios = _noise([after / before for before, after in zip(samples.base, samples.head, strict=True)])
        alone = _Noise(ratios.variance / len(samples.base), ratios.freedom)
    elif variance:
        welch = (base_part + head_part) ** 2 / (base_part**2 / base.freedom + head_part**2 / head.freedom)
        alone = _Noise(variance, int(welch + 1e-9))
    else:
        alone = both

    estimates = alone, _borrowed(_Noise(variance, both.freedom), both, pool, scale)
    width = min(t_critical(alpha, noise.freedom) * math.sqrt(noise.variance) for noise in estimates)
    floor = -NormalDist().inv_cdf(alpha / 2) * math.log1p(settings.noise_floor / 100) * math.sqrt(scale)
    return max(width, floor)


def _borrowed(own: _Noise, both: _Noise, pool: _Noise, scale: float) -> _Noise:
    """Three runs say little about noise, so a point that is no noisier than the rest borrows theirs."""
    others = pool.freedom - both.freedom
    if not others:
        return own
    squares = max(pool.variance * pool.freedom - both.variance * both.freedom, 0)
    assumed = _BORROWED_VARIANCE_MARGIN * squares / others * scale
    if own.variance > assumed * _MOST_EXCESS_VARIANCE:
        return own
    freedom = min(pool.freedom, max(_MOST_POOLED_FREEDOM, own.freedom))
    return _Noise(max(own.variance, assumed), freedom)


def _noise(values: Sequence[float]) -> _Noise:
    logs = list(map(math.log, values))
    return _Noise(math.dist(logs, [fmean(logs)] * len(logs)) ** 2 / (len(logs) - 1), len(logs) - 1)


def _pool(noises: Sequence[_Noise]) -> _Noise:
    freedom = sum(noise.freedom for noise in noises)
    return _Noise(sum(noise.variance * noise.freedom for noise in noises) / freedom, freedom)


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
    odd = freedom % 2
    term, total = math.cos(angle) if odd else 1.0, 0.0
    for k in range(1 + odd, freedom, 2):
        total += term
        term *= math.cos(angle) ** 2 * k / (k + 1)
    total *= math.sin(angle)
    return (angle + total) * 2 / math.pi if odd else total
