"""Pareto frontiers, by the rules that InferenceX signs a curve off with."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

Coordinates = tuple[float, float]
"""Latency or interactivity, then throughput per GPU."""


def frontier(places: Mapping[str, Coordinates], *, higher_x_is_better: bool) -> list[str]:
    """The names on the frontier, from the best x onwards. A plateau counts, and a duplicate does not."""
    sign = -1 if higher_x_is_better else 1
    kept: list[str] = []
    for name in sorted(places, key=lambda name: (sign * places[name][0], -places[name][1])):
        if not kept or (places[name][1] >= places[kept[-1]][1] and places[name] != places[kept[-1]]):
            kept.append(name)
    return kept


def covered(place: Coordinates, edge: Sequence[Coordinates]) -> bool:
    """Whether an interactivity frontier dominates the place, or passes through or over it."""
    x, y = place
    if any(edge_x >= x and edge_y >= y for edge_x, edge_y in edge):
        return True
    return any(
        left_x <= x <= right_x and (y - left_y) * (right_x - left_x) <= (right_y - left_y) * (x - left_x)
        for (left_x, left_y), (right_x, right_y) in pairwise(sorted(edge))
    )
