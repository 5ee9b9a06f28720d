"""Short wording for counts, lists and durations."""

from collections.abc import Sequence


def count(number: int, noun: str, plural: str | None = None) -> str:
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def some(names: Sequence[str], shown: int = 3) -> str:
    text = ", ".join(names[:shown])
    if len(names) > shown:
        text += f" and {len(names) - shown} more"
    return text


def capped(lines: Sequence[str], most: int, remark: str = "") -> tuple[str, ...]:
    """At most this many lines, of which the last counts any that are left out."""
    if len(lines) <= most:
        return tuple(lines)
    return *lines[: most - 1], f"and {len(lines) - most + 1} more{remark}"


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    if value >= 1000:
        return f"{value:,.0f}"
    if value >= 10:
        return f"{value:.1f}"
    return f"{value:#.3g}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.1f} h"


def one_line(text: str) -> str:
    """A file's text must not break a line or steer the terminal."""
    if text.isprintable():
        return text
    return "".join(map(_visible, text))


def _visible(character: str) -> str:
    if character.isprintable():
        return character
    return ascii(character)[1:-1]
