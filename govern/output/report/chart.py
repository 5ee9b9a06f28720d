"""Lay out one plot of a curve as lines, dots and text.

A plotting library takes a tenth of a second a figure, and a report can hold hundreds.

A *place* is a point's two figures, and a *spot* is its pixel. Shapes are drawn in the order of the list:
axes and legend, a thread from each point's base to its head, the two frontiers, the dots, and the labels.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from govern.output.report import wording
from govern.report.contents import ComparedPoint, Curve, ReportSide
from govern.report.frontier import Coordinates
from govern.report.metrics import INTERACTIVITY, LATENCY, THROUGHPUT, Metric

AXES = (INTERACTIVITY, LATENCY)
WIDTH, HEIGHT = 600, 400
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, WIDTH - 20, 40, HEIGHT - 52
_LABEL_SIZE = 11
_LOG_SCALE_RATIO = 30
_MOST_STEPS = 6

Ink = Literal["paper", "text", "faint", "grid", "base", "head", "worse", "mixed"]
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

    @property
    def fill(self) -> Ink:
        if self.hollow:
            return "paper"
        return self.ink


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


class _Label(NamedTuple):
    dot: Spot
    text: str
    ink: Ink


class _Box(NamedTuple):
    """The room that a dot or a label takes, by its middle. All are one line high."""

    x: float
    y: float
    half_width: float

    def overlaps(self, other: "_Box") -> bool:
        return abs(self.x - other.x) < self.half_width + other.half_width and abs(self.y - other.y) < 10


class _Scale:
    """Round tick values that span the data, and where a value falls between two pixels."""

    def __init__(self, values: Sequence[float], start: float, end: float, *, may_be_log: bool) -> None:
        low, high = min(values), max(values)
        self.start = start
        self.end = end
        self.is_log = may_be_log and high / low > _LOG_SCALE_RATIO
        if self.is_log:
            self.ticks = _log_ticks(low, high)
        else:
            self.ticks = linear_ticks(high * 1.04)

    def pixel(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        if self.is_log:
            share = math.log(value / low) / math.log(high / low)
        else:
            share = value / high
        return self.start + share * (self.end - self.start)


def linear_ticks(high: float) -> list[float]:
    power = 10.0 ** math.floor(math.log10(high / _MOST_STEPS))
    round_steps = [power * factor for factor in (1, 2, 2.5, 5, 10, 20)]
    step = min(step for step in round_steps if high / step <= _MOST_STEPS)
    return [step * index for index in range(math.ceil(high / step) + 1)]


def _log_ticks(low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    factors = [1]
    if len(powers) < 7:
        factors = [1, 2, 5]
    ticks = []
    for power in powers:
        ticks += [factor * 10.0**power for factor in factors]
    first = max(tick for tick in ticks if tick < low)
    last = min(tick for tick in ticks if tick > high)
    return [tick for tick in ticks if first <= tick <= last]


def lay_out(curve: Curve, axis: Metric) -> list[PlotShape]:
    """Throughput against the axis, base under head. Empty when no point has both figures."""
    base_places = curve.places("base", axis)
    head_places = curve.places("head", axis)
    places = [*base_places.values(), *head_places.values()]
    if not places:
        return []
    across = _Scale([x for x, _ in places], _LEFT, _RIGHT, may_be_log=True)
    up = _Scale([y for _, y in places], _BOTTOM, _TOP, may_be_log=False)
    base = {name: (across.pixel(x), up.pixel(y)) for name, (x, y) in base_places.items()}
    head = {name: (across.pixel(x), up.pixel(y)) for name, (x, y) in head_places.items()}

    shapes = [*_axes(across, up, axis.label(curve.statistic), curve.throughput), *_legend()]
    for name, spot in head.items():
        if name in base:
            shapes.append(PlotLine([base[name], spot], "faint", 0.6))
    base_frontier = [base[name] for name in curve.frontier("base", axis)]
    head_frontier = [head[name] for name in curve.frontier("head", axis)]
    shapes.append(PlotLine(base_frontier, "base", 1.6, dashed=True))
    shapes.append(PlotLine(head_frontier, "head", 2.2))

    labels = []
    for row in curve.all_rows:
        if row.id not in base or row.status == "unchanged":
            continue
        spot = base[row.id]
        tip = _tip(row, "base", base_places[row.id], axis)
        shapes.append(PlotDot(spot, "base", 3.5, hollow=row.source == "carried", tip=tip))
        # A base point beside its head point shares that one's label.
        if row.id not in head or math.dist(spot, head[row.id]) > 40:
            labels.append(_Label(spot, f"c{row.conc}", "base"))
    for row in curve.all_rows:
        if row.id not in head:
            continue
        spot = head[row.id]
        tip = _tip(row, "head", head_places[row.id], axis)
        dot_ink: Ink = "head"
        label_ink: Ink = "text"
        if row.is_trade_off:
            dot_ink = label_ink = "mixed"
        elif row.regressions:
            dot_ink = label_ink = "worse"
        shapes.append(PlotDot(spot, dot_ink, hollow=row.source == "carried", tip=tip))
        labels.append(_Label(spot, f"c{row.conc}", label_ink))

    # Head's labels get the first choice of room.
    labels.reverse()
    shapes += _placed_labels(labels, [*base.values(), *head.values()])
    return shapes


def _tip(row: ComparedPoint, side: ReportSide, place: Coordinates, axis: Metric) -> str:
    x, y = place
    figures = f"{wording.figure(y)} {THROUGHPUT.unit}, {wording.figure(x)} {axis.unit}"
    return f"{row.id} ({side}, {wording.source(row)}): {figures}"


def _axes(across: _Scale, up: _Scale, title: str, throughput: Metric) -> Iterator[PlotShape]:
    for tick in across.ticks:
        x = across.pixel(tick)
        yield PlotLine([(x, _TOP), (x, _BOTTOM)], "grid")
        yield PlotText((x, _BOTTOM + 18), f"{tick:,.7g}")
    for tick in up.ticks:
        y = up.pixel(tick)
        yield PlotLine([(_LEFT, y), (_RIGHT, y)], "grid")
        yield PlotText((_LEFT - 8, y + 4), f"{tick:,.7g}", anchor="end")
    yield PlotLine([(_LEFT, _TOP), (_LEFT, _BOTTOM), (_RIGHT, _BOTTOM)], "faint")
    if across.is_log:
        title += ", log scale"
    yield PlotText(((_LEFT + _RIGHT) / 2, HEIGHT - 12), title, "text", 13)
    yield PlotText((16, (_TOP + _BOTTOM) / 2), throughput.label(""), "text", 13, upright=True)


def _legend() -> Iterator[PlotShape]:
    left, middle = _LEFT, 12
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
    yield PlotDot((left + 440, middle), "mixed")
    yield PlotText((left + 451, middle + 4), "trade-off", "text", anchor="start")
    below = middle + 16
    yield PlotLine([(left, below), (left + 28, below)], "faint", 0.6)
    yield PlotText((left + 34, below + 4), "one point, from base to head", "text", anchor="start")


def _placed_labels(labels: Sequence[_Label], dots: Sequence[Spot]) -> Iterator[PlotText]:
    taken = [_Box(x, y, 5.0) for x, y in dots]
    for label in labels:
        box = _least_covering_box(label, taken)
        taken.append(box)
        yield PlotText((box.x, box.y + 4), label.text, label.ink, _LABEL_SIZE)


def _least_covering_box(label: _Label, taken: Sequence[_Box]) -> _Box:
    """The side of its dot, within the plot, where a label covers least."""
    x, y = label.dot
    half_width = len(label.text) * _LABEL_SIZE * 0.3
    reach = half_width + 5
    choices = []
    for right, down in ((reach, -10), (-reach, -10), (reach, 11), (-reach, 11), (0, -14), (0, 15)):
        box = _Box(x + right, y + down, half_width)
        if box.x - half_width > _LEFT and box.x + half_width < WIDTH:
            choices.append(box)
    near = [box for box in taken if abs(box.x - x) < 70 and abs(box.y - y) < 30]

    def covered(choice: _Box) -> int:
        return sum(choice.overlaps(box) for box in near)

    return min(choices, key=covered)
