"""What a change costs to measure, beside what other ways of measuring it would."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from govern.changes.change import Change
from govern.model.points import Point
from govern.support.errors import GovernError
from govern.sweep import asking
from govern.sweep.cost import Cost, matrix_starts, price, price_starts
from govern.sweep.timing import Timings


class Outlook(NamedTuple):
    affected: Cost
    whole: Cost
    """Of every point of the configs that the change affects or that its entries name."""
    matrix: Cost | None
    """Of the sweep matrix's throughput jobs. None where there is no matrix."""

    def to_json(self) -> dict[str, Any]:
        described: dict[str, Any] = {}
        for name, cost in self._asdict().items():
            described[name] = None
            if cost is not None:
                described[name] = {"points": cost.points} | cost.to_json()
        return described


def outlook(change: Change, timings: Timings) -> Outlook:
    affected = change.affected()
    touched = {point.config for point in affected}
    touched.update(asking.named_keys(change))
    whole = []
    for key in change.head.pieces:
        if key in touched:
            whole += change.head.points_of(key)
    matrix = None
    in_matrix = matrix_of(affected, change)
    if in_matrix is not None:
        matrix = price_starts(matrix_starts(in_matrix), timings)
    return Outlook(price(affected, timings), price(whole, timings), matrix)


def matrix_of(affected: Sequence[Point], change: Change) -> list[Point] | None:
    """None where the format has no matrix, or where the change is too broken to give one."""
    if not change.head.reader.has_matrix or change.unreadable:
        return None
    try:
        asking.require_plannable(change, None)
        return asking.matrix_points(affected, change, partial=False, reruns=True)
    except GovernError:
        return None
