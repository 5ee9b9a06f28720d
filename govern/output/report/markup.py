"""HTML and SVG built so that any plain string is escaped on its way in."""

from collections.abc import Iterable
from html import escape

from govern.output.report.wording import one_line


class Markup(str):
    """Text that is already safe."""

    __slots__ = ()


def tag(name: str, /, *children: str | Iterable[str], **attributes: str | float | None) -> Markup:
    """An element. In attribute names, `_` stands for `-`, and a trailing one is dropped."""
    start = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_value(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    inner = "".join(
        part if isinstance(part, Markup) else escape(one_line(part), quote=False)
        for child in children
        for part in ((child,) if isinstance(child, str) else child)
    )
    return Markup(f"<{name}{start}>{inner}</{name}>")


def _value(value: str | float) -> str:
    return escape(one_line(value)) if isinstance(value, str) else f"{round(value, 1):g}"
