"""Values in the one form that is both hashed and handed to a program.

Files spell one word of a command in many ways: `8` or `"8"`, JSON with or without spaces, a mapping or
the JSON text of it. `finished` gives all such spellings one form, and `words` turns that form into the
command's words. So two values are hashed alike exactly when they give the same words.
"""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

from govern.support import limits
from govern.yaml.document import Keys

_LONGEST_WHOLE_NUMBER = 18


def finished(value: Any) -> Any:
    """A flag's value: True for a bare flag, a list for several words, or else one word."""
    if value is True:
        return True
    if isinstance(value, list):
        return [_finished_word(item) for item in value]
    return _finished_word(value)


def words(value: Any) -> list[str]:
    """The words that follow a flag with this finished value."""
    if value is True:
        return []
    if isinstance(value, list):
        return [_text(item) for item in value]
    return [_text(value)]


def hashed(value: Any) -> Any:
    """A finished value as it is hashed. A list of one gives the same word as its item."""
    if value == []:
        return True
    if isinstance(value, list) and len(value) == 1:
        return value[0]
    return value


def variables(written: Mapping[str, Any]) -> dict[str, str]:
    """An environment as a process gets it. A null leaves its variable unset."""
    return {name: _text(decode(value)) for name, value in written.items() if value is not None}


def whole_number(value: Any) -> int | None:
    if type(value) is int:
        return value
    is_digits = isinstance(value, str) and value.isascii() and value.isdecimal()
    if is_digits and len(value) <= _LONGEST_WHOLE_NUMBER:
        return int(value)
    return None


def real_number(value: Any) -> float | None:
    """None unless the value is a finite number, or the text of one."""
    if isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    if not math.isfinite(number):
        return None
    return number


def decode(value: Any) -> Any:
    """The data in the text of a JSON object or array. Anything else stays as it is."""
    if not isinstance(value, str) or value.lstrip()[:1] not in ("{", "["):
        return value
    try:
        decoded = json.loads(value)
    except (ValueError, RecursionError):
        return value
    if not _is_within(decoded, limits.NESTING):
        return value
    return decoded


def unquoted(value: Any) -> Any:
    """The number that text spells, if the number would be written back as the same text."""
    if not isinstance(value, str) or not value[-1:].isdigit():
        return value
    if not (value[0].isdigit() or value[0] == "-"):
        return value
    try:
        number = json.loads(value)
    except (ValueError, RecursionError):
        return value
    if str(number) != value:
        return value
    return number


def flattened(settings: Mapping[str, Any], keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Each value under nested mappings, and inside JSON objects. A list is one value."""
    for key, written in settings.items():
        value = decode(written)
        if not isinstance(value, dict):
            yield (*keys, key), written
        elif value:
            yield from flattened(value, (*keys, key))
        else:
            yield (*keys, key), value


def _finished_word(value: Any) -> Any:
    value = decode(value)
    if isinstance(value, dict):
        return value
    # As a list, the array `[1, 2]` would be taken for two words.
    return unquoted(_text(value))


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return str(value)


def _is_within(value: Any, levels: int) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return True
    return levels > 0 and all(_is_within(item, levels - 1) for item in value)
