"""A point's curve, and its name there."""

from collections.abc import Sequence

from govern.model.curves import CurveKey, published_curve
from govern.model.points import Point, distinct


def curve_of(point: Point) -> CurveKey:
    return published_curve(point.scenario, point.job)


def whole_curves(points: Sequence[Point], through: Sequence[Point] | None) -> list[Point]:
    """The points that share a curve with any of `through`, or all."""
    wanted = set(map(curve_of, points if through is None else through))
    return [point for point in distinct(points) if curve_of(point) in wanted]


def labels(points: Sequence[Point]) -> list[str]:
    """The shortest ends of their ids that tell the points of one curve apart."""
    tails = [point.id.removeprefix(f"{point.config}/{point.workload}/") for point in points]
    for names in ([f"c{point.conc}" for point in points], tails):
        if len(set(names)) == len(names):
            return names
    return [f"{point.config}/{tail}" for point, tail in zip(points, tails, strict=True)]
