"""Draw laid-out plots as SVG. A PNG is made from the SVG."""

import re
from collections.abc import Callable, Mapping, Sequence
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
    lay_out,
)
from govern.output.report.markup import Markup, tag
from govern.report.contents import Report
from govern.support.extras import require_extra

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
_TITLE_HEIGHT = 28
_PNG_SCALE = 2
# vl-convert carries Liberation Sans, since a GPU host often has no font.
_FONTS = "Liberation Sans, Helvetica, Arial, sans-serif"


def files(report: Report, kind: PlotFormat) -> dict[str, bytes]:
    """A file name and its content for each plot that has a point."""
    encode: Callable[[str], bytes] = str.encode
    if kind == "png":
        require_extra("sweep", "saving PNG plots", "vl_convert")
        encode = _png
    drawn: dict[str, bytes] = {}
    for curve in report.curves:
        stem = re.sub(r"[^a-z0-9.]+", "-", curve.title.lower()).strip("-.")[:150]
        for axis in AXES:
            shapes = lay_out(curve, axis)
            if shapes:
                name = _unused_name(stem, f"{axis.name}.{kind}", drawn)
                drawn[name] = encode(_svg_file([_heading(curve.title), *shapes]))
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


def _png(svg: str) -> bytes:
    from vl_convert import svg_to_png

    return svg_to_png(svg, scale=_PNG_SCALE)


def _svg_file(shapes: Sequence[PlotShape]) -> Markup:
    height = HEIGHT + _TITLE_HEIGHT
    paper = tag("rect", y=-_TITLE_HEIGHT, width=WIDTH, height=height, fill=COLOURS["paper"])
    elements = [_element(shape, COLOURS) for shape in shapes]
    return tag(
        "svg",
        paper,
        elements,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 {-_TITLE_HEIGHT} {WIDTH} {height}",
        width=WIDTH,
        height=height,
        font_family=_FONTS,
    )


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
        dashes = "5 4"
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
