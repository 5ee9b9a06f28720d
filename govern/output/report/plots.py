"""Draw laid-out plots as SVG or PNG."""

import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Literal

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

COLOURS: Mapping[Ink, str] = {
    "paper": "#ffffff",
    "text": "#1c2330",
    "faint": "#667085",
    "grid": "#e8ebf0",
    "base": "#8a93a3",
    "head": "#1f66d6",
    "worse": "#cf3a2b",
}
_DASH, _GAP = 5, 4
_TITLE_HEIGHT = 28
# Pillow does not smooth lines, so a plot is drawn large and then halved.
_ZOOM = 4


def files(report: Report, kind: Literal["png", "svg"]) -> dict[str, bytes]:
    """A file name and its content for each plot that has a point."""
    if kind == "png":
        require_extra("sweep", "saving PNG plots", "PIL")
    drawn: dict[str, bytes] = {}
    for curve in report.curves:
        stem = re.sub(r"[^a-z0-9.]+", "-", curve.title.lower()).strip("-.")[:150]
        for axis in AXES:
            if shapes := lay_out(curve, axis):
                name, twin = f"{stem}-{axis.name}.{kind}", 1
                while name in drawn:
                    twin += 1
                    name = f"{stem}-{twin}-{axis.name}.{kind}"
                drawn[name] = _png(shapes, curve.title) if kind == "png" else _svg_file(shapes, curve.title)
    return drawn


def _heading(title: str) -> PlotText:
    text = wording.one_line(title)
    return PlotText((WIDTH / 2, -6), text, "text", max(6, min(14, round(WIDTH * 1.8 / len(text)))))


def _svg_file(shapes: Sequence[PlotShape], title: str) -> bytes:
    paper = tag("rect", y=-_TITLE_HEIGHT, width=WIDTH, height=HEIGHT + _TITLE_HEIGHT, fill=COLOURS["paper"])
    return tag(
        "svg",
        paper,
        (_element(shape, COLOURS) for shape in (_heading(title), *shapes)),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 {-_TITLE_HEIGHT} {WIDTH} {HEIGHT + _TITLE_HEIGHT}",
        width=WIDTH,
        height=HEIGHT + _TITLE_HEIGHT,
        font_family="Helvetica, Arial, sans-serif",
    ).encode()


def inline_svg(shapes: Sequence[PlotShape], description: str) -> Markup:
    """For a page whose style sheet defines a variable for each ink."""
    colours = {ink: f"var(--{ink})" for ink in COLOURS}
    elements = (_element(shape, colours) for shape in shapes)
    return tag("svg", elements, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=description)


def _element(shape: PlotShape, colours: Mapping[Ink, str]) -> Markup:
    colour = colours[shape.ink]
    if isinstance(shape, PlotLine):
        return tag(
            "polyline",
            points=" ".join(f"{x:.1f},{y:.1f}" for x, y in shape.spots),
            fill="none",
            stroke=colour,
            stroke_width=shape.width,
            stroke_dasharray=f"{_DASH} {_GAP}" if shape.dashed else None,
        )
    x, y = shape.spot
    if isinstance(shape, PlotDot):
        fill = colours["paper"] if shape.hollow else colour
        tip = tag("title", shape.tip) if shape.tip else ""
        return tag("circle", tip, cx=x, cy=y, r=shape.radius - 1, fill=fill, stroke=colour, stroke_width=2)
    turn = f"rotate(-90 {x:g} {y:g})" if shape.upright else None
    return tag(
        "text",
        shape.text,
        x=x,
        y=y,
        fill=colour,
        font_size=shape.size,
        text_anchor=shape.anchor,
        transform=turn,
    )


def _png(shapes: Sequence[PlotShape], title: str) -> bytes:
    from PIL import Image, ImageDraw, ImageFont

    def pixel(spot: Spot) -> Spot:
        return spot[0] * _ZOOM, (spot[1] + _TITLE_HEIGHT) * _ZOOM

    image = Image.new("RGB", (WIDTH * _ZOOM, (HEIGHT + _TITLE_HEIGHT) * _ZOOM), COLOURS["paper"])
    draw = ImageDraw.Draw(image)
    for shape in (_heading(title), *shapes):
        colour = COLOURS[shape.ink]
        if isinstance(shape, PlotLine):
            for ends in _dashes(shape.spots) if shape.dashed else pairwise(shape.spots):
                draw.line([pixel(end) for end in ends], colour, round(shape.width * _ZOOM))
        elif isinstance(shape, PlotDot):
            fill = COLOURS["paper"] if shape.hollow else colour
            draw.circle(pixel(shape.spot), shape.radius * _ZOOM, fill, colour, 2 * _ZOOM)
        else:
            # Pillow's own font, since a GPU host often has none.
            font = ImageFont.load_default(shape.size * _ZOOM)
            anchor = {"start": "ls", "middle": "ms", "end": "rs"}[shape.anchor]
            if shape.upright:
                mask = Image.new("L", image.size)
                ImageDraw.Draw(mask).text((image.width / 2, image.height / 2), shape.text, 255, font, anchor)
                x, y = pixel(shape.spot)
                shift = round(x - image.width / 2), round(y - image.height / 2)
                image.paste(colour, mask=mask.rotate(90, translate=shift))
            else:
                draw.text(pixel(shape.spot), shape.text, colour, font, anchor)
    stream = io.BytesIO()
    image.reduce(2).save(stream, "PNG")
    return stream.getvalue()


def _dashes(spots: Sequence[Spot]) -> Iterator[tuple[Spot, Spot]]:
    for (x, y), (end_x, end_y) in pairwise(spots):
        length = math.dist((x, y), (end_x, end_y))
        for offset in range(0, math.ceil(length), _DASH + _GAP):
            start, stop = (
                (x + (end_x - x) * along / length, y + (end_y - y) * along / length)
                for along in (offset, min(offset + _DASH, length))
            )
            yield start, stop
