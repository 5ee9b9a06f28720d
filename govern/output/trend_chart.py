"""Draw one metric of a config's points along its revisions, as SVG.

Revisions are evenly spaced, since several often share a day and others are months apart.
"""

import math
from collections.abc import Iterator

from govern.history.timeline import CommitStep
from govern.output.log import commit_text
from govern.output.report.chart import linear_ticks
from govern.output.report.markup import Markup, tag
from govern.report.metrics import THROUGHPUT, Metric
from govern.support.words import figure
from govern.sweep.measurements import MeanFigures
from govern.sweep.trends import Trend, TrendLine

_WIDTH, _HEIGHT = 440, 280
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, _WIDTH - 8, 24, _HEIGHT - 40
_MOST_DATES = 4
_COLDEST_HUE, _HUE_RANGE = 265, 245


def chart(trend: Trend, metric: Metric) -> Markup:
    values = [_value(span.measurement, metric) for line in trend.series for span in line.spans]
    highest = max(filter(None, values), default=None)
    if highest is None:
        return tag("p", f"No result has {metric.title.lower()}.")
    frame = _Frame(len(trend.revisions), linear_ticks(highest * 1.04))
    shapes = [*_axes(trend, frame), *_image_marks(trend, frame)]
    for line, colour in zip(trend.series, colours(trend), strict=True):
        shapes.append(tag("g", _line(trend, line, metric, frame), class_="series", style=f"color:{colour}"))
    description = f"{metric.title} at each commit. The table under Figures holds the same numbers."
    return tag("svg", shapes, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=description)


def colours(trend: Trend) -> list[str]:
    """From blue at the lowest concurrency to red at the highest."""
    last = max(len(trend.series) - 1, 1)
    hues = [_COLDEST_HUE - _HUE_RANGE * place / last for place in range(len(trend.series))]
    return [f"oklch(0.64 0.17 {hue:.0f})" for hue in hues]


def revision_text(step: CommitStep | None) -> str:
    if step is None:
        return "uncommitted"
    return commit_text(step)


class _Frame:
    def __init__(self, columns: int, ticks: list[float]) -> None:
        self.ticks = ticks
        self.column_width = (_RIGHT - _LEFT) / columns

    def x(self, column: float) -> float:
        """The middle of a column."""
        return _LEFT + self.column_width * (column + 0.5)

    def y(self, value: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * value / self.ticks[-1]


def _axes(trend: Trend, frame: _Frame) -> Iterator[Markup]:
    for tick in frame.ticks:
        y = frame.y(tick)
        yield tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, class_="grid")
        yield tag("text", f"{tick:,.7g}", x=_LEFT - 6, y=y + 4, text_anchor="end")
    columns = len(trend.revisions)
    for column in range(columns - 1, -1, -math.ceil(columns / _MOST_DATES)):
        step = trend.revisions[column].step
        texts = ["uncommitted"]
        if step and step.pr:
            texts = [step.commit.date, f"#{step.pr}"]
        elif step:
            texts = [step.commit.date, step.commit.id[:8]]
        x = frame.x(column)
        yield tag("line", x1=x, x2=x, y1=_BOTTOM, y2=_BOTTOM + 5, class_="tick")
        for row, text in enumerate(texts):
            yield tag("text", text, x=min(x, _WIDTH - 40), y=_BOTTOM + 18 + 15 * row, text_anchor="middle")


def _image_marks(trend: Trend, frame: _Frame) -> Iterator[Markup]:
    """Numbered as in the list under the charts."""
    marked = [(column, revision) for column, revision in enumerate(trend.revisions) if revision.new_images]
    for number, (column, revision) in enumerate(marked, 1):
        x = frame.x(column - 0.5)
        label = str(number)
        if frame.column_width > 60:
            label = f"image {number}"
        yield tag(
            "g",
            tag("title", f"{revision_text(revision.step)}: new image {', '.join(revision.new_images)}"),
            tag("line", x1=x, x2=x, y1=_TOP - 6, y2=_BOTTOM),
            tag("text", label, x=x, y=_TOP - 10, text_anchor="middle"),
            class_="mark",
        )


def _line(trend: Trend, line: TrendLine, metric: Metric, frame: _Frame) -> Iterator[Markup]:
    dots = []
    previous: tuple[int, float] | None = None
    for span in line.spans:
        value = _value(span.measurement, metric)
        if value is None:
            continue
        x, y = frame.x(span.first), frame.y(value)
        if previous:
            column, height = previous
            kind = None
            if column < span.first - 1:
                kind = "gap"
            yield tag("line", x1=frame.x(column), x2=x, y1=height, y2=y, class_=kind)
        end = frame.x(span.last)
        if span.last == len(trend.revisions) - 1:
            end = _RIGHT
        yield tag("line", x1=x, x2=end, y1=y, y2=y)
        previous = (span.last, y)

        hollow = None
        if not span.measurement.verified:
            hollow = "hollow"
        version = revision_text(trend.revisions[span.first].step)
        tip = f"{line.label}, {version}: {figure(value)} {metric.unit}"
        dots.append(tag("circle", tag("title", tip), cx=x, cy=y, r=3.5, class_=hollow))
    yield from dots


def _value(measurement: MeanFigures, metric: Metric) -> float | None:
    if metric.name == THROUGHPUT.name:
        return measurement.throughput
    return measurement.interactivity
