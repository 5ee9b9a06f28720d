"""Base against head: an interval and a verdict for each metric, with engine starts as the samples.

Intervals are t intervals on the log ratio, and hold together across everything compared at once. A point's
noise is estimated twice, and the narrower interval is used: from its own runs alone (paired, or by Welch's
method), and with the noise of other points in the same metric. Those are the report's other points, or the
stored repeats on its curve where they say more. A side with one sample has only the latter. No interval is
narrower than the noise floor of the settings allows.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple

from govern.report.noise import Noise, NoisePool, Repeats, noise_of, pooled
from govern.report.settings import ReportSettings
from govern.report.stopping import share_of_look

Verdict = Literal["better", "worse", "same", "inconclusive"]

# Points are never exactly as noisy as each other, so borrowed noise is inflated, and only trusted so far.
_BORROWED_VARIANCE_MARGIN = 2
_MOST_POOLED_FREEDOM = 18
# It is inflated more for a point that has never been repeated.
_STRANGER_VARIANCE_MARGIN = 5
# A point this much noisier than even that has noise of its own.
_MOST_EXCESS_VARIANCE = 3
# Stored repeats stand in for a side's own only when there are this many degrees of freedom in them.
_LEAST_KNOWN_FREEDOM = 4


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
    repeats: tuple[Repeats, Repeats] | None = None
    """Base and head with their engine starts. Without it, each run had its own."""
    known: NoisePool | None = None
    """The noise of the stored repeats on its curve."""
    known_includes_own: bool = False
    """Whether some of those repeats are of the point itself."""
    sequential: bool = False
    """Whether the pairs were looked at one by one, to stop at the first verdict."""

    @cached_property
    def sides(self) -> tuple[Repeats, Repeats]:
        return self.repeats or (Repeats(self.base), Repeats(self.head))

    @cached_property
    def known_noise(self) -> Noise:
        if self.known is None:
            return Noise()
        return self.known.apart_from(*self.sides)

    @property
    def has_own_noise(self) -> bool:
        base, head = self.sides
        return base.samples > 1 and head.samples > 1

    @property
    def testable(self) -> bool:
        if not (self.comparable and self.base and self.head):
            return False
        return self.has_own_noise or self.known_noise.freedom >= _LEAST_KNOWN_FREEDOM


class Comparison(NamedTuple):
    base: float | None
    head: float | None
    base_runs: int
    head_runs: int
    delta_pct: float | None = None
    interval_pct: tuple[float, float] | None = None
    verdict: Verdict | None = None
    regression: bool = False
    stored_noise: bool = False
    """Whether the interval rests on the stored repeats of the point's curve."""

    @property
    def has_runs(self) -> bool:
        return self.base_runs > 0 or self.head_runs > 0


def compare(family: Sequence[Samples], settings: ReportSettings) -> list[Comparison]:
    """Compare every metric of every point of one report, correcting for how many there are."""
    tested = [samples for samples in family if samples.testable]
    sides_by_metric: defaultdict[str, dict[Repeats, None]] = defaultdict(dict)
    for samples in tested:
        sides_by_metric[samples.metric] |= dict.fromkeys(samples.sides)
    pools = {metric: NoisePool(sides) for metric, sides in sides_by_metric.items()}
    # Bonferroni's correction, halved again because the narrower of two intervals is used.
    alpha = (1 - settings.confidence) / max(len(tested), 1) / 2
    comparisons = []
    for samples in family:
        if not samples.testable:
            comparisons.append(_judge(samples, None, settings))
            continue
        own_alpha = alpha
        if samples.sequential:
            own_alpha *= share_of_look(len(samples.head))
        half_width, stored_noise = _half_width(samples, pools[samples.metric], own_alpha, settings)
        comparison = _judge(samples, half_width, settings)
        if stored_noise:
            comparison = comparison._replace(stored_noise=True)
        comparisons.append(comparison)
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


def _half_width(
    samples: Samples, pool: NoisePool, alpha: float, settings: ReportSettings
) -> tuple[float, bool]:
    """Also tells whether it rests on stored repeats."""
    base, head = samples.sides
    scale = base.share + head.share
    z_critical = -NormalDist().inv_cdf(alpha / 2)
    floor = z_critical * math.log1p(settings.noise_floor / 100) * math.sqrt(scale)
    if not samples.has_own_noise:
        return max(_t_width(_known_alone(samples), alpha), floor), True

    both = pooled([base.noise, head.noise])
    base_part = base.noise.variance * base.share
    head_part = head.noise.variance * head.share
    # With unequal counts either estimate can be the flattering one.
    variance = max(base_part + head_part, both.variance * scale)
    if samples.paired and base.samples == head.samples == base.runs:
        ratios = [after / before for before, after in zip(samples.base, samples.head, strict=True)]
        of_ratios = noise_of([math.log(ratio) for ratio in ratios])
        alone = Noise(of_ratios.variance / len(ratios), of_ratios.freedom)
    elif variance:
        parts = base_part**2 / base.noise.freedom + head_part**2 / head.noise.freedom
        alone = Noise(variance, int((base_part + head_part) ** 2 / parts + 1e-9))
    else:
        alone = both

    # The choice goes by how much each knows, and not by what it says, so it adds no chance of a false claim.
    others = pool.apart_from(base, head)
    is_stored = samples.known_noise.freedom > others.freedom
    if is_stored:
        others = samples.known_noise
    own = Noise(variance, both.freedom)
    borrowed = _borrowed(own, others, scale)
    own_width, borrowed_width = _t_width(alone, alpha), _t_width(borrowed, alpha)
    is_stored = is_stored and borrowed != own and borrowed_width < own_width
    return max(min(own_width, borrowed_width), floor), is_stored


def _t_width(noise: Noise, alpha: float) -> float:
    return t_critical(alpha, noise.freedom) * math.sqrt(noise.variance)


def _borrowed(own: Noise, others: Noise, scale: float) -> Noise:
    """Three runs say little about noise, so a point that is no noisier than the rest borrows theirs."""
    if not others.freedom:
        return own
    assumed = _BORROWED_VARIANCE_MARGIN * others.variance * scale
    if own.variance > assumed * _MOST_EXCESS_VARIANCE:
        return own
    freedom = min(own.freedom + others.freedom, max(_MOST_POOLED_FREEDOM, own.freedom))
    return Noise(max(own.variance, assumed), freedom)


def _known_alone(samples: Samples) -> Noise:
    """One sample cannot show that its point is a noisy one, so it is taken for the noisiest on its curve."""
    assert samples.known
    base, head = samples.sides
    known = samples.known_noise
    margin = _BORROWED_VARIANCE_MARGIN
    if not samples.known_includes_own:
        margin = _STRANGER_VARIANCE_MARGIN
    variance = max(margin * known.variance, samples.known.noisiest)
    return Noise(variance * (base.share + head.share), min(known.freedom, _MOST_POOLED_FREEDOM))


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
