"""Which published curve a point lies on. A curve spans config keys, images and topologies."""

from collections.abc import Sequence
from typing import NamedTuple

from govern.model.points import Point
from govern.model.rows import AGENTIC, FIXED, gpu_family


class CurveKey(NamedTuple):
    model: str
    precision: str
    gpu: str
    framework: str
    workload: str
    speculation: str
    """Empty unless it separates curves, as it does at fixed lengths."""
    statistic: str

    @property
    def title(self) -> str:
        speculation = f", {self.speculation}" if self.speculation else ""
        return f"{self.model} {self.precision} on {self.gpu}, {self.framework}, {self.workload}{speculation}"


def curve_of(point: Point) -> CurveKey:
    job = point.job
    return CurveKey(
        job["model-prefix"],
        job["precision"],
        gpu_family(job["runner"]),
        job["framework"],
        point.workload,
        job["spec-decoding"] if point.scenario == FIXED and job["spec-decoding"] != "none" else "",
        "p90" if point.scenario == AGENTIC else "median",
    )


def labels(points: Sequence[Point]) -> list[str]:
    """The shortest ends of their ids that tell the points of one curve apart."""
    tails = [point.id.removeprefix(f"{point.config}/{point.workload}/") for point in points]
    for names in ([f"c{point.conc}" for point in points], tails):
        if len(set(names)) == len(names):
            return names
    return [f"{point.config}/{tail}" for point, tail in zip(points, tails, strict=True)]
