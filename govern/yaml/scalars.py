"""Unquoted scalars, typed as PyYAML types them.

Launchers read these files with PyYAML. ruamel's YAML 1.1 differs from it: `y`, `n` and `1e5` are text here.
"""

import re
from functools import lru_cache
from typing import Any

_WORDS: dict[str, bool | None] = {"": None, "~": None} | {
    spelling: value
    for words, value in (("null", None), ("true yes on", True), ("false no off", False))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(
    r"""(?P<decimal>[-+]?(?:0|[1-9][0-9_]*))
      | (?P<float>(?:[-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+][0-9]+)?)
      | (?P<prefixed>[-+]?0(?:b_*[01][01_]*|x_*[0-9a-fA-F][0-9a-fA-F_]*))
      | (?P<octal>[-+]?0[0-7_]+)
      | (?P<base60>[-+]?(?:[1-9][0-9_]*(?::[0-5]?[0-9])+|[0-9][0-9_]*(?::[0-5]?[0-9])+\.[0-9_]*))
      | (?P<special>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))""",
    re.VERBOSE,
)
_AMBIGUOUS = re.compile(
    r"(?i:yes|no|on|off)|[-+]?(?:0[0-9]{2,}|[1-9][0-9]*(?::[0-5]?[0-9])+|[0-9]+(?:\.[0-9]*[eE]|[eE][-+]?)[0-9]{1,2})"
)
_MAX_DIGITS = 1000


@lru_cache(maxsize=8192)
def read_plain(text: str) -> tuple[Any, bool]:
    """The value, and whether YAML 1.2 would read another."""
    return _value(text), _AMBIGUOUS.fullmatch(text) is not None


def _value(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if len(text) > _MAX_DIGITS:
        return text
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    digits = text.replace("_", "")
    match number.lastgroup:
        case "decimal" | "prefixed":
            return int(digits, 0)
        case "octal":
            return int(digits, 8)
        case "float":
            return float(digits)
        case "special":
            return float(digits.replace(".", ""))
        case _:
            return _base60(digits)


def _base60(digits: str) -> float:
    """YAML 1.1 reads `1:30` as 90."""
    total: float = 0
    for part in digits.lstrip("+-").split(":"):
        if "." in digits:
            total = total * 60 + float(part)
        else:
            total = total * 60 + int(part)
    if digits.startswith("-"):
        return -total
    return total
