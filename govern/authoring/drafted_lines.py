"""The form of a drafted description line.

Drafted lines follow a narrow grammar, with values in backticks. So a later run can tell its own lines, which
it refreshes, from an author's, which it keeps: one word added anywhere makes a line the author's.

A line is one or more statements, and then in brackets the configs and points that they hold for:

    Change `tp` from `4` to `8`; set `enforce-eager` (alpha: c1, c4).

Each config is named in full at least once, which is how a refresh knows the keys that were drafted.
"""

import re
from collections.abc import Sequence

from govern.support import placeholders

_CONCS = r"c\d+(?:, c\d+|, \.\.\.)*"
_SHAPE = r"`[\w.-]+/[\w.-]+`"
# Each @ stands for a name or a value in backticks.
_STATEMENTS = (
    r"[Cc]hange @(?: from @ to @)?",
    r"[Rr]eplace @ with @ in @",
    rf"[Ss]et @(?: to @| to @ at {_CONCS}(?:, @ at {_CONCS})*)?",
    r"[Dd]rop @(?:, which was @)?",
    r"[Ee]xtend @ with @",
    r"(?:[Ee]dit|[Rr]un|[Ss]top running) @",
    r"Add @ on @(?: with @)?",
    rf"(?:Add|Remove) {_SHAPE}",
    rf"Add {_CONCS} to @",
    rf"Remove {_CONCS} from @",
    rf"Sweep @ at {_CONCS} in place of {_CONCS}",
    r"Rename @ to @",
    r"Retire(?: this config| these configs)?",
    r"Make [\d,]+ (?:more )?changes?",
)
_STATEMENT = "|".join(_STATEMENTS).replace("@", "`[^`]*`")
_NAME = r"[^\s()]+"
_EXTENTS = (
    _CONCS,
    rf"{_NAME} at {_CONCS}(?:; {_NAME} at {_CONCS})*",
    r"(?:all )?[\d,]+ points?",
    rf"[\d,]+ points of {_NAME}(?: and {_NAME})*",
    r"[\d,]+ points? added, [\d,]+ removed",
)
_EXTENT = "|".join(_EXTENTS)
_DRAFTED = re.compile(
    rf"(?![a-z])(?:{_STATEMENT})(?:; (?:{_STATEMENT}))* \((?:\S+(?:, \S+)*: )?(?:{_EXTENT})\)\."
)


def is_drafted(line: str) -> bool:
    return _DRAFTED.fullmatch(line) is not None


def as_prose(line: str) -> str:
    """An author's line that reads like a drafted one loses its full stop, so that a refresh keeps it."""
    if is_drafted(line):
        return line.removesuffix(".")
    return line


def keys_named(line: str) -> list[str]:
    """The configs that a drafted line names in full."""
    brackets = line.rpartition(" (")[2]
    names = brackets.rpartition(": ")[0].split(", ")
    return [name for name in names if "*" not in name]


def continuing(statement: str) -> str:
    """The statement as it reads after a semicolon."""
    return statement[0].lower() + statement[1:]


def is_extent(text: str) -> bool:
    return re.fullmatch(_EXTENT, text) is not None and not placeholders.in_prose(text)


def drafted_line(statement: str, keys: Sequence[str], extent: str) -> str:
    """A name that looks like a placeholder is left out, so that the entry passes `check`."""
    choices = [f"{statement} ({extent})."]
    if keys:
        choices.insert(0, f"{statement} ({', '.join(keys)}: {extent}).")
    for line in choices:
        if is_drafted(line) and not placeholders.in_prose(line):
            return line
    return f"Make 1 change ({extent})."
