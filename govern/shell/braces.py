"""Brace expansion: `{a,b}` and `{1..4}`. Bash does it first, on the word as it is written."""

import re

from govern.shell.nodes import Part, Text, Word
from govern.shell.shell import Shell
from govern.shell.unknowns import Unmodelled, is_known

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}|\{(-?\d+)\.\.(-?\d+)(?:\.\.(\d+))?\}")
_HELD = re.compile(r"\0(\d+)\0")
_LETTERS_OR_NESTED = re.compile(r"\{\w\.\.\w\}|\{.*,.*\}")
_PADDED = re.compile(r"[{.]-?0\d")


def has_braces(shell: Shell, word: Word) -> bool:
    return word.literal is None and len(brace_expansions(shell, word.parts)) > 1


def brace_expansions(shell: Shell, parts: tuple[Part, ...]) -> list[tuple[Part, ...]]:
    """The parts of each word that these parts stand for."""
    if not any(type(part) is Text and not part.quoted and "{" in part.text for part in parts):
        return [parts]
    # Each part that braces cannot act on is held by its number.
    template = ""
    for position, part in enumerate(parts):
        if isinstance(part, Text) and not part.quoted and is_known(part.text):
            template += part.text
        else:
            template += f"\0{position}\0"
    return [_filled(text, parts) for text in _alternatives(shell, template)]


def _filled(template: str, held: tuple[Part, ...]) -> tuple[Part, ...]:
    parts: list[Part] = []
    for position, stretch in enumerate(_HELD.split(template)):
        if position % 2:
            parts.append(held[int(stretch)])
        else:
            parts.append(Text(stretch, False))
    return tuple(parts)


def _alternatives(shell: Shell, text: str) -> list[str]:
    found = _BRACES.search(text)
    if found is None:
        if _LETTERS_OR_NESTED.search(text):
            raise Unmodelled("it uses braces in an unusual way")
        return [text]
    before, after = text[: found.start()], text[found.end() :]
    is_nested = before.count("{") > before.count("}")
    if is_nested or _PADDED.search(found[0]):
        raise Unmodelled("it uses braces in an unusual way")
    if found[1]:
        choices = found[1].split(",")
    else:
        choices = _sequence(shell, int(found[2]), int(found[3]), int(found[4] or 1))
    endings = _alternatives(shell, after)
    shell.spend(len(choices) * len(endings))
    return [before + choice + ending for choice in choices for ending in endings]


def _sequence(shell: Shell, first: int, last: int, step: int) -> list[str]:
    # Bash takes a step of 0 for 1.
    step = step or 1
    shell.spend(abs(last - first) // step)
    if first <= last:
        numbers = range(first, last + 1, step)
    else:
        numbers = range(first, last - 1, -step)
    return list(map(str, numbers))
