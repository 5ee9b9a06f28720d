"""Values that depend on the host or on a program's output.

A value is a string, in which each unknown stretch is the expression that makes it, between ‹ and ›.
So `--port ‹$PORT›` can be joined, split, hashed and shown like any other text. Two stretches are written
alike only if they are made alike. One that starts with ‹* stands for any number of words.
"""

import re
from functools import lru_cache
from hashlib import sha256
from itertools import islice, product

UNKNOWN = re.compile(r"(‹[^›]*›)")
SEVERAL = "‹*"
"""How a stretch starts that stands for any number of words."""
ANY_ARGUMENTS = "‹*$@›"
"""The arguments of a script or a function whose caller is not known."""

_LONGEST = 90
_LONGEST_GUESS = 20_000
_SPELLINGS = 12


class Unmodelled(Exception):
    """Bash would do something here that the evaluator cannot follow."""


def is_known(text: str) -> bool:
    return "‹" not in text


@lru_cache(maxsize=4096)
def unknown(expression: str) -> str:
    """A long or deeply nested expression is cut short, and its hash keeps it apart from others."""
    flat = expression.replace("‹", "«").replace("›", "»")
    if len(flat) > _LONGEST or "«" in expression:
        flat = f"{flat[: _LONGEST - 30]}… #{short_hash(expression)}"
    return f"‹{flat}›"


def applied(operation: str, *operands: object) -> str:
    return unknown(f"{operation}({', '.join(map(repr, operands))})")


def negated(condition: str) -> str:
    if condition.startswith("‹not "):
        return f"‹{condition.removeprefix('‹not ')}"
    return f"‹not {condition[1:]}"


def as_several(text: str) -> str:
    """What an expansion without quotes gives: each unknown stretch may be split."""
    return text.replace(SEVERAL, "‹").replace("‹", SEVERAL)


def known_part(text: str) -> str:
    if is_known(text):
        return text
    return UNKNOWN.sub("", text)


def short_hash(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]


class Guesses:
    """What unknown values are likely to be. They lead to files and patches, and never decide a test."""

    def __init__(self) -> None:
        self._likely: dict[str, tuple[str, ...]] = {}
        self._spelled: dict[str, list[str]] = {}

    def note(self, value: str, *likely: str) -> str:
        stretch = value.replace(SEVERAL, "‹")
        self._likely[stretch] = likely
        self._spelled.pop(stretch, None)
        return value

    def spellings(self, text: str) -> list[str]:
        """The text with each guess filled in, and `${NAME}` or `${_}` where there is none."""
        if is_known(text):
            return [text]
        choices = [self._of_stretch(stretch) for stretch in UNKNOWN.split(text) if stretch]
        return ["".join(choice) for choice in islice(product(*choices), _SPELLINGS)]

    def _of_stretch(self, stretch: str) -> list[str]:
        if is_known(stretch):
            return [stretch]
        stretch = stretch.replace(SEVERAL, "‹")
        if stretch not in self._spelled:
            name = stretch[2:-1]
            is_variable = stretch[1] == "$" and name.isidentifier()
            # This is set first, since a guess may lead back to its own value.
            if is_variable:
                self._spelled[stretch] = [f"${{{name}}}"]
            else:
                self._spelled[stretch] = ["${_}"]
            spelled = [text for likely in self._likely.get(stretch, ()) for text in self.spellings(likely)]
            short = [text for text in dict.fromkeys(spelled) if len(text) <= _LONGEST_GUESS]
            if short:
                self._spelled[stretch] = short[:_SPELLINGS]
        return self._spelled[stretch]
