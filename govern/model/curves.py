"""Which curve a point falls on, and what it is called there."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from govern.model.points import Point, distinct
from govern.settings.scenarios import FIXED


class CurveKey(NamedTuple):
    """A published curve. It spans config keys, images, topologies and offload modes."""

    model: str
    workload: str
    gpu: str
    framework: str
    precision: str
    speculation: str
    """Empty unless the lengths are fixed."""

    def __str__(self) -> str:
        return " ".join(word for word in self if word not in ("", "none"))


def curve_of(point: Point) -> CurveKey:
    labels = point.labels
    speculation = ""
    if point.scenario == FIXED:
        speculation = labels.speculation
    gpu = point.launch.hardware.family
    return CurveKey(labels.model, point.workload, gpu, labels.framework, labels.precision, speculation)


def appended_curve(point: Point) -> Hashable:
    """The narrower curve that an append-only change may extend."""
    labels, launch = point.labels, point.launch
    hardware = tuple(topology.hardware for topology in labels.topologies.values() if topology.hardware)
    offloads = labels.offload != "none"
    return curve_of(point), launch.model, launch.hardware.label, labels.disaggregated, offloads, hardware


def whole_curves(points: Sequence[Point], through: Sequence[Point] | None) -> list[Point]:
    """The points that share a curve with any of `through`, or all."""
    if through is None:
        return distinct(points)
    wanted = set(map(curve_of, through))
    return [point for point in distinct(points) if curve_of(point) in wanted]


def short_names(points: Sequence[Point]) -> list[str]:
    """The shortest ends of their ids that tell the points of one curve apart."""
    concurrencies = [f"c{point.conc}" for point in points]
    tails = [point.id.removeprefix(f"{point.config}/{point.workload}/") for point in points]
    for names in (concurrencies, tails):
        if len(set(names)) == len(names):
            return names
    return [f"{point.config}/{tail}" for point, tail in zip(points, tails, strict=True)]
