"""Read the words of a command line as flags."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from govern.engines.base import Engine
from govern.model.launch import Role

_FLAG = re.compile(r"--?[A-Za-z]")


class ServedRole(NamedTuple):
    role: Role
    refusal: str | None
    """Why govern could not start the engine with these very words."""


def flags_in(words: Sequence[str]) -> dict[str, Any]:
    """Each flag as it is spelled, dashes and all: True, one word, or a list of several.

    Of a repeated flag the last counts. Words before the first flag are under the empty name.
    """
    following: dict[str, list[str]] = {}
    flag = ""
    for word in words:
        if not _FLAG.match(word):
            following.setdefault(flag, []).append(word)
            continue
        flag, equals, value = word.partition("=")
        following.pop(flag, None)  # It may have another spelling too, and then its place decides.
        following[flag] = []
        if equals:
            following[flag].append(value)
    return {name: _value(found) for name, found in following.items()}


def served_by(engine: Engine, words: Sequence[str], env: Mapping[str, Any]) -> ServedRole:
    """The one role of an engine that is started with these words after its model."""
    flags = {}
    refusal = None
    for spelling, value in flags_in(words).items():
        head, dot, rest = spelling.partition(".")
        if head.startswith("--"):
            flags[spelling.removeprefix("--")] = value
        elif head in engine.short_flags:
            flags[engine.short_flags[head] + dot + rest] = value
        else:
            flags[spelling] = value
            refusal = f"govern cannot tell what {spelling or value} means to {engine.name}; write a --flag"
    return ServedRole(engine.role("agg", engine.gathered(flags), env), refusal)


def _value(words: list[str]) -> Any:
    if not words:
        return True
    if len(words) == 1:
        return words[0]
    return words
