"""Pareto frontiers, by the rules that InferenceX signs a curve off with."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

Coordinates = tuple[float, float]
"""Latency or interactivity, then throughput per GPU."""


def frontier(places: Mapping[str, Coordinates], *, higher_x_is_better: bool) -> list[str]:
    """The names on the frontier, from the best x onwards. A plateau counts, and a duplicate does not."""

    def best_first(name: str) -> tuple[float, float]:
        x, y = places[name]
        if higher_x_is_better:
            return -x, -y
        return x, -y

    kept: list[str] = []
    last: Coordinates | None = None
    for name in sorted(places, key=best_first):
        place = places[name]
        if last is None or (place[1] >= last[1] and place != last):
            kept.append(name)
            last = place
    return kept


def covered(place: Coordinates, edge: Sequence[Coordinates]) -> bool:
    """Whether an interactivity frontier dominates the place, or passes through or over it."""
    x, y = place
    if any(edge_x >= x and edge_y >= y for edge_x, edge_y in edge):
        return True
    return any(_is_under(place, left, right) for left, right in pairwise(sorted(edge)))


def _is_under(place: Coordinates, left: Coordinates, right: Coordinates) -> bool:
    """Whether the place is on or below the segment from left to right."""
    x, y = place
    left_x, left_y = left
    right_x, right_y = right
    if not left_x <= x <= right_x:
        return False
    # The slopes are compared multiplied out, since the segment may be upright.
    return (y - left_y) * (right_x - left_x) <= (right_y - left_y) * (x - left_x)
