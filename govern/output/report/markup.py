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
    parts = ["<", name]
    for key, value in attributes.items():
        if value is not None:
            parts.append(_attribute(key, value))
    parts.append(">")
    for child in children:
        if isinstance(child, str):
            parts.append(_safe(child))
        else:
            parts += map(_safe, child)
    parts.append(f"</{name}>")
    return Markup("".join(parts))


def _safe(text: str) -> str:
    if isinstance(text, Markup):
        return text
    return _escaped(text)


# A page repeats a few colours, sizes and words a hundred thousand times.
@lru_cache(maxsize=4096)
def _attribute(key: str, value: str | float) -> str:
    name = key.rstrip("_").replace("_", "-")
    if isinstance(value, str):
        return f' {name}="{_escaped(value)}"'
    return f' {name}="{round(value, 1):g}"'


@lru_cache(maxsize=4096)
def _escaped(text: str) -> str:
    return escape(one_line(text))
