"""Lay out one plot of a curve as lines, dots and text, for SVG and PNG to draw alike.

A plotting library takes a tenth of a second a figure, and a report can hold hundreds.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from govern.output.report import wording
from govern.report.contents import Curve, ReportSide
from govern.report.metrics import INTERACTIVITY, LATENCY, THROUGHPUT, Metric

AXES = (INTERACTIVITY, LATENCY)
WIDTH, HEIGHT = 600, 400
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, WIDTH - 20, 40, HEIGHT - 52
_LABEL_SIZE = 11
_LOG_SCALE_RATIO = 30

Ink = Literal["paper", "text", "faint", "grid", "base", "head", "worse"]
Spot = tuple[float, float]


@dataclass(frozen=True)
class PlotLine:
    spots: Sequence[Spot]
    ink: Ink
    width: float = 1
    dashed: bool = False


@dataclass(frozen=True)
class PlotDot:
    spot: Spot
    ink: Ink
    radius: float = 4.5
    hollow: bool = False
    tip: str = ""


@dataclass(frozen=True)
class PlotText:
    spot: Spot
    """On the baseline."""
    text: str
    ink: Ink = "faint"
    size: int = 12
    anchor: Literal["start", "middle", "end"] = "middle"
    upright: bool = False
    """Reads from bottom to top."""


PlotShape = PlotLine | PlotDot | PlotText


class _Scale:
    """Round tick values that span the data, and where a value falls between two pixels."""

    def __init__(self, values: Sequence[float], start: float, end: float, *, may_be_log: bool) -> None:
        low, high = min(values), max(values)
        self.log = may_be_log and high / low > _LOG_SCALE_RATIO
        self.ticks = _log_ticks(low, high) if self.log else _linear_ticks(high * 1.04)
        self.start, self.end = start, end

    def __call__(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        share = math.log(value / low) / math.log(high / low) if self.log else value / high
        return self.start + share * (self.end - self.start)


def _linear_ticks(high: float) -> list[float]:
    power = 10.0 ** math.floor(math.log10(high / 6))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10, 20) if high / (power * factor) <= 6)
    return [step * index for index in range(math.ceil(high / step) + 1)]


def _log_ticks(low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    ticks = [factor * 10.0**power for power in powers for factor in ((1, 2, 5) if len(powers) < 7 else (1,))]
    first, last = max(t for t in ticks if t < low), min(t for t in ticks if t > high)
    return [tick for tick in ticks if first <= tick <= last]


def lay_out(curve: Curve, axis: Metric) -> list[PlotShape]:
    """Throughput against the axis, base under head. Empty when no point has both figures."""
    places = {side: curve.places(side, axis) for side in ("base", "head")}
    every = [place for side in places.values() for place in side.values()]
    if not every:
        return []
    x = _Scale([place[0] for place in every], _LEFT, _RIGHT, may_be_log=True)
    y = _Scale([place[1] for place in every], _BOTTOM, _TOP, may_be_log=False)
    base, head = ({name: (x(a), y(b)) for name, (a, b) in side.items()} for side in places.values())
    shapes = [*_axes(x, y, axis.label(curve.statistic)), *_legend()]
    shapes += [PlotLine([base[name], spot], "faint", 0.6) for name, spot in head.items() if name in base]
    shapes.append(PlotLine([base[name] for name in curve.frontier("base", axis)], "base", 1.6, dashed=True))
    shapes.append(PlotLine([head[name] for name in curve.frontier("head", axis)], "head", 2.2))

    labels: list[tuple[Spot, str, Ink]] = []
    sides: tuple[tuple[ReportSide, dict[str, Spot]], ...] = (("base", base), ("head", head))
    for side, spots in sides:
        for row in curve.all_rows:
            if row.id not in spots or (side == "base" and row.status == "unchanged"):
                continue
            ink: Ink = "worse" if side == "head" and row.regressions else side
            across, up = map(wording.figure, places[side][row.id])
            tip = f"{row.id} ({side}, {wording.source(row)}): {up} {THROUGHPUT.unit}, {across} {axis.unit}"
            shapes.append(
                PlotDot(spots[row.id], ink, 3.5 if side == "base" else 4.5, row.source == "carried", tip)
            )
            # A base point beside its head point shares that one's label.
            if side == "head" or row.id not in head or math.dist(base[row.id], head[row.id]) > 40:
                labels.append((spots[row.id], f"c{row.conc}", "text" if ink == "head" else ink))
    return shapes + list(_labels(labels[::-1], [*base.values(), *head.values()]))


def _axes(x: _Scale, y: _Scale, title: str) -> Iterator[PlotShape]:
    for tick in x.ticks:
        yield PlotLine([(x(tick), _TOP), (x(tick), _BOTTOM)], "grid")
        yield PlotText((x(tick), _BOTTOM + 18), f"{tick:,.7g}")
    for tick in y.ticks:
        yield PlotLine([(_LEFT, y(tick)), (_RIGHT, y(tick))], "grid")
        yield PlotText((_LEFT - 8, y(tick) + 4), f"{tick:,.7g}", anchor="end")
    yield PlotLine([(_LEFT, _TOP), (_LEFT, _BOTTOM), (_RIGHT, _BOTTOM)], "faint")
    yield PlotText(((_LEFT + _RIGHT) / 2, HEIGHT - 12), title + (", log scale" if x.log else ""), "text", 13)
    yield PlotText((16, (_TOP + _BOTTOM) / 2), THROUGHPUT.label(""), "text", 13, upright=True)


def _legend() -> Iterator[PlotShape]:
    left, middle = _LEFT, 20
    yield PlotLine([(left, middle), (left + 28, middle)], "base", 1.6, dashed=True)
    yield PlotDot((left + 14, middle), "base", 3.5)
    yield PlotText((left + 34, middle + 4), "base frontier", "text", anchor="start")
    yield PlotLine([(left + 130, middle), (left + 158, middle)], "head", 2.2)
    yield PlotDot((left + 144, middle), "head")
    yield PlotText((left + 164, middle + 4), "head frontier", "text", anchor="start")
    yield PlotDot((left + 268, middle), "head", hollow=True)
    yield PlotText((left + 279, middle + 4), "carried", "text", anchor="start")
    yield PlotDot((left + 348, middle), "worse")
    yield PlotText((left + 359, middle + 4), "regression", "text", anchor="start")


def _labels(labels: Sequence[tuple[Spot, str, Ink]], dots: Sequence[Spot]) -> Iterator[PlotText]:
    """Put each label on the side of its dot where it covers least."""
    taken = [(x, y, 5.0) for x, y in dots]
    for (x, y), text, ink in labels:
        half = len(text) * _LABEL_SIZE * 0.3
        near = [box for box in taken if abs(box[0] - x) < 70 and abs(box[1] - y) < 30]
        reach = half + 5
        offsets = ((reach, -10), (-reach, -10), (reach, 11), (-reach, 11), (0, -14), (0, 15))
        middle_x, middle_y = min(
            ((x + dx, y + dy) for dx, dy in offsets if x + dx - half > _LEFT and x + dx + half < WIDTH),
            key=lambda at: sum(abs(at[0] - a) < half + w and abs(at[1] - b) < 10 for a, b, w in near),
        )
        taken.append((middle_x, middle_y, half))
        yield PlotText((middle_x, middle_y + 4), text, ink, _LABEL_SIZE)
