"""The operators of `${name...}` that edit a value."""

import re

from govern.shell import patterns
from govern.shell.unknowns import SEVERAL, applied, as_several, is_known

_LONGEST = 2_000
"""Trying every prefix takes quadratic time."""


def edited(value: str, operator: str, operands: list[str]) -> str | None:
    """None where the result is unknown."""
    if not is_known(value + "".join(operands)) or not value.isascii() or len(value) > _LONGEST * 10:
        return None
    if operator == ":":
        return _substring(value, *map(int, operands))
    if operator[0] in "^,":
        if operands[0]:
            return None
        return _recased(value, operator)
    if len(value) > _LONGEST and "*" in operands[0]:
        return None
    matcher = patterns.glob(operands[0])
    if operator[0] in "#%":
        return _trimmed(value, operator, matcher)
    replacement = "".join(operands[1:])
    if "&" in replacement or "\\" in replacement:
        return None  # Versions of bash differ.
    if operator == "/#":
        return re.sub(rf"(?s)\A(?:{matcher.pattern})", replacement, value, count=1)
    if operator == "/%":
        return re.sub(rf"(?s)(?:{matcher.pattern})\Z", replacement, value, count=1)
    if not operands[0]:
        return value
    if matcher.fullmatch(""):
        return None
    return matcher.sub(replacement, value, count=int(operator == "/"))


def _recased(value: str, operator: str) -> str:
    changed = value.lower()
    if operator[0] == "^":
        changed = value.upper()
    # A single sign changes only the first character.
    if len(operator) == 1:
        return changed[:1] + value[1:]
    return changed


def _trimmed(value: str, operator: str, matcher: re.Pattern[str]) -> str:
    cuts = range(len(value) + 1)
    # The longest prefix and the shortest suffix are those with the last cut.
    if operator in ("##", "%"):
        cuts = cuts[::-1]
    for cut in cuts:
        if operator[0] == "#" and matcher.fullmatch(value, 0, cut):
            return value[cut:]
        if operator[0] == "%" and matcher.fullmatch(value, cut):
            return value[:cut]
    return value


def _substring(value: str, start: int, length: int | None = None) -> str:
    if start < -len(value):
        return ""
    return value[start:][:length]


def sliced(items: tuple[str, ...], bounds: list[str]) -> tuple[str, ...]:
    if not is_known("".join(bounds)) or SEVERAL in "".join(items):
        return (as_several(applied("slice", items, *bounds)),)
    start = int(bounds[0])
    if start < -len(items):
        return ()
    if len(bounds) == 1:
        return items[start:]
    return items[start:][: int(bounds[1])]
