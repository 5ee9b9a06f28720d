"""Draw laid-out plots as SVG or PNG."""

import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

from govern.output.report import wording
from govern.output.report.chart import (
    AXES,
    HEIGHT,
    WIDTH,
    Ink,
    PlotDot,
    PlotLine,
    PlotShape,
    PlotText,
    Spot,
    lay_out,
)
from govern.output.report.markup import Markup, tag
from govern.report.contents import Report
from govern.support.extras import require_extra

if TYPE_CHECKING:
    from PIL.Image import Image as Canvas

PlotFormat = Literal["png", "svg"]

COLOURS: Mapping[Ink, str] = {
    "paper": "#ffffff",
    "text": "#1c2330",
    "faint": "#667085",
    "grid": "#e8ebf0",
    "base": "#8a93a3",
    "head": "#1f66d6",
    "worse": "#cf3a2b",
    "mixed": "#b87800",
}
_DASH, _GAP = 5, 4
_TITLE_HEIGHT = 28
# Pillow does not smooth lines, so a plot is drawn large and then halved.
_ZOOM = 4


def files(report: Report, kind: PlotFormat) -> dict[str, bytes]:
    """A file name and its content for each plot that has a point."""
    draw = _svg_file
    if kind == "png":
        require_extra("sweep", "saving PNG plots", "PIL")
        draw = _png
    drawn: dict[str, bytes] = {}
    for curve in report.curves:
        stem = re.sub(r"[^a-z0-9.]+", "-", curve.title.lower()).strip("-.")[:150]
        for axis in AXES:
            shapes = lay_out(curve, axis)
            if shapes:
                name = _unused_name(stem, f"{axis.name}.{kind}", drawn)
                drawn[name] = draw([_heading(curve.title), *shapes])
    return drawn


def _unused_name(stem: str, ending: str, taken: Mapping[str, bytes]) -> str:
    name = f"{stem}-{ending}"
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}-{ending}"
    return name


def _heading(title: str) -> PlotText:
    text = wording.one_line(title)
    size_that_fits = round(WIDTH * 1.8 / len(text))
    size = max(6, min(14, size_that_fits))
    return PlotText((WIDTH / 2, -6), text, "text", size)


def _svg_file(shapes: Sequence[PlotShape]) -> bytes:
    height = HEIGHT + _TITLE_HEIGHT
    paper = tag("rect", y=-_TITLE_HEIGHT, width=WIDTH, height=height, fill=COLOURS["paper"])
    elements = [_element(shape, COLOURS) for shape in shapes]
    svg = tag(
        "svg",
        paper,
        elements,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 {-_TITLE_HEIGHT} {WIDTH} {height}",
        width=WIDTH,
        height=height,
        font_family="Helvetica, Arial, sans-serif",
    )
    return svg.encode()


def inline_svg(shapes: Sequence[PlotShape], description: str) -> Markup:
    """For a page whose style sheet defines a variable for each ink."""
    colours = {ink: f"var(--{ink})" for ink in COLOURS}
    elements = (_element(shape, colours) for shape in shapes)
    return tag("svg", elements, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=description)


def _element(shape: PlotShape, colours: Mapping[Ink, str]) -> Markup:
    if isinstance(shape, PlotLine):
        return _svg_line(shape, colours[shape.ink])
    if isinstance(shape, PlotDot):
        return _svg_dot(shape, colours)
    return _svg_text(shape, colours[shape.ink])


def _svg_line(line: PlotLine, colour: str) -> Markup:
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in line.spots)
    dashes = None
    if line.dashed:
        dashes = f"{_DASH} {_GAP}"
    return tag(
        "polyline",
        points=points,
        fill="none",
        stroke=colour,
        stroke_width=line.width,
        stroke_dasharray=dashes,
    )


def _svg_dot(dot: PlotDot, colours: Mapping[Ink, str]) -> Markup:
    x, y = dot.spot
    tip = ""
    if dot.tip:
        tip = tag("title", dot.tip)
    fill, stroke = colours[dot.fill], colours[dot.ink]
    return tag("circle", tip, cx=x, cy=y, r=dot.radius - 1, fill=fill, stroke=stroke, stroke_width=2)


def _svg_text(text: PlotText, colour: str) -> Markup:
    x, y = text.spot
    turn = None
    if text.upright:
        turn = f"rotate(-90 {x:g} {y:g})"
    return tag(
        "text", text.text, x=x, y=y, fill=colour, font_size=text.size, text_anchor=text.anchor, transform=turn
    )


def _png(shapes: Sequence[PlotShape]) -> bytes:
    from PIL import Image, ImageDraw

    canvas = Image.new("RGB", (WIDTH * _ZOOM, (HEIGHT + _TITLE_HEIGHT) * _ZOOM), COLOURS["paper"])
    draw = ImageDraw.Draw(canvas)
    for shape in shapes:
        colour = COLOURS[shape.ink]
        if isinstance(shape, PlotLine):
            for start, end in _strokes(shape):
                draw.line([_pixel(start), _pixel(end)], colour, round(shape.width * _ZOOM))
        elif isinstance(shape, PlotDot):
            draw.circle(_pixel(shape.spot), shape.radius * _ZOOM, COLOURS[shape.fill], colour, 2 * _ZOOM)
        else:
            _png_text(canvas, shape, colour)
    stream = io.BytesIO()
    canvas.reduce(2).save(stream, "PNG")
    return stream.getvalue()


def _png_text(canvas: "Canvas", text: PlotText, colour: str) -> None:
    from PIL import Image, ImageDraw, ImageFont

    # Pillow's own font, since a GPU host often has none.
    font = ImageFont.load_default(text.size * _ZOOM)
    anchor = {"start": "ls", "middle": "ms", "end": "rs"}[text.anchor]
    x, y = _pixel(text.spot)
    if not text.upright:
        ImageDraw.Draw(canvas).text((x, y), text.text, colour, font, anchor)
        return
    # Pillow cannot turn text, so it is drawn in the middle of a mask, which is turned and moved.
    middle_x, middle_y = canvas.width / 2, canvas.height / 2
    mask = Image.new("L", canvas.size)
    ImageDraw.Draw(mask).text((middle_x, middle_y), text.text, 255, font, anchor)
    shift = round(x - middle_x), round(y - middle_y)
    canvas.paste(colour, mask=mask.rotate(90, translate=shift))


def _pixel(spot: Spot) -> Spot:
    x, y = spot
    return x * _ZOOM, (y + _TITLE_HEIGHT) * _ZOOM


def _strokes(line: PlotLine) -> Iterator[tuple[Spot, Spot]]:
    for start, end in pairwise(line.spots):
        if not line.dashed:
            yield start, end
            continue
        length = math.dist(start, end)
        for dash_start in range(0, math.ceil(length), _DASH + _GAP):
            dash_end = min(dash_start + _DASH, length)
            yield _along(start, end, dash_start), _along(start, end, dash_end)


def _along(start: Spot, end: Spot, distance: float) -> Spot:
    x, y = start
    end_x, end_y = end
    length = math.dist(start, end)
    return x + (end_x - x) * distance / length, y + (end_y - y) * distance / length
