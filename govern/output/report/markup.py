"""HTML and SVG built so that any plain string is escaped on its way in."""

from collections.abc import Iterable
from functools import lru_cache
from html import escape

from govern.output.report.wording import one_line


class Markup(str):
    """Text that is already safe."""

    __slots__ = ()


def tag(name: str, /, *children: str | Iterable[str], **attributes: str | float | None) -> Markup:
    """An element. In attribute names, `_` stands for `-`, and a trailing one is dropped."""
    parts = ["<", name, *map(_attribute, attributes.items()), ">"]
    for child in children:
        for part in (child,) if isinstance(child, str) else child:
            parts.append(part if isinstance(part, Markup) else _escaped(part))
    return Markup(f"{''.join(parts)}</{name}>")


# A page repeats a few colours, sizes and words a hundred thousand times.
@lru_cache(maxsize=4096)
def _attribute(attribute: tuple[str, str | float | None]) -> str:
    key, value = attribute
    if value is None:
        return ""
    text = _escaped(value) if isinstance(value, str) else f"{round(value, 1):g}"
    return f' {key.rstrip("_").replace("_", "-")}="{text}"'


@lru_cache(maxsize=4096)
def _escaped(text: str) -> str:
    return escape(one_line(text))
