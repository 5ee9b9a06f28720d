"""When a comparison that is measured pair by pair may stop.

Looking after every pair gives noise several chances to pass for a change. So the chance of a false claim is
shared out among the looks, and the shares add up to 1 however many pairs there come to be.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from govern.report.metrics import INTERACTIVITY, THROUGHPUT

if TYPE_CHECKING:
    from govern.report.comparison import Comparison

MOST_PAIRS = 5

_SHARES = (0.15, 0.15, 0.3, 0.2, 0.1)
"""Of the looks after 1 to 5 pairs."""


def share_of_look(pairs: int) -> float:
    if pairs <= len(_SHARES):
        return _SHARES[pairs - 1]
    beyond = pairs - len(_SHARES)
    return (1 - sum(_SHARES)) / (beyond * (beyond + 1))


def is_settled(metrics: Mapping[str, "Comparison"]) -> bool:
    """By the two metrics that place a point on its curve. A loss that may be a regression keeps it open."""
    judged = [metrics[metric.name] for metric in (THROUGHPUT, INTERACTIVITY)]
    judged = [comparison for comparison in judged if comparison.verdict]
    if any(comparison.verdict == "inconclusive" and comparison.regression for comparison in judged):
        return False
    verdicts = {comparison.verdict for comparison in judged}
    return verdicts == {"same"} or "better" in verdicts or "worse" in verdicts
