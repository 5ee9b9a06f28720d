"""Bash's patterns, as regular expressions. A quoted character has a backslash before it."""

import re
from functools import lru_cache

from govern.shell.unknowns import Unmodelled

_CLASSES = {
    "alnum": "A-Za-z0-9",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "space": r" \t\n\r\f\v",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_BRACKET = r"\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]])*\]"
_GLOB_TOKEN = re.compile(rf"\\.|{_BRACKET}|[@+*?!]\(|.", re.DOTALL)
_REGEX_TOKEN = re.compile(rf"\\.|{_BRACKET}|.", re.DOTALL)
_IN_BRACKET = re.compile(r"\[:(\w+):\]|\\(.)|(.)", re.DOTALL)
_MOST_STARS = 6


def escaped(text: str) -> str:
    return re.sub(r"([][\\*?.^$+(){}|!-])", r"\\\1", text)


@lru_cache(maxsize=1024)
def glob(pattern: str) -> re.Pattern[str]:
    if pattern.count("*") > _MOST_STARS:
        raise Unmodelled("a pattern has too many stars")
    translated = ""
    for token in _GLOB_TOKEN.findall(pattern):
        if token == "*":
            translated += ".*"
        elif token == "?":
            translated += "."
        elif token[0] == "\\" or len(token) == 1:
            translated += re.escape(token[-1])
        elif token[0] == "[":
            translated += _bracket(token)
        else:
            raise Unmodelled("it uses an extended pattern")
    return _compiled(translated)


@lru_cache(maxsize=256)
def regex(pattern: str) -> re.Pattern[str] | None:
    """None where Python might read a POSIX expression otherwise, or take very long over it."""
    if re.search(r"\\[A-Za-z0-9<>]|\(\?|[*+?}][?+]|[*+}]\)[*+{]|\|[^()]*\)[*+{]", pattern):
        return None
    translated = ""
    for token in _REGEX_TOKEN.findall(pattern):
        if token[0] == "[" and token[1:]:
            translated += _bracket(token, negations="^")
        elif token == "$":
            # Python's `$` also matches before a last newline.
            translated += r"\Z"
        else:
            translated += token
    return _compiled(translated)


def _bracket(token: str, negations: str = "!^") -> str:
    inside = token[1:-1]
    translated = "["
    if inside[:1] and inside[0] in negations:
        translated += "^"
        inside = inside[1:]
    for name, quoted, plain in _IN_BRACKET.findall(inside):
        if name and name not in _CLASSES:
            raise Unmodelled(f"it uses the class [:{name}:]")
        if plain == "-":
            translated += plain
        else:
            translated += _CLASSES.get(name) or re.escape(quoted or plain)
    return translated + "]"


def _compiled(translated: str) -> re.Pattern[str]:
    try:
        return re.compile(translated, re.DOTALL)
    except re.error as error:
        raise Unmodelled("a pattern is malformed") from error
