"""The description lines that govern drafts from events.

They follow a narrow grammar, with values in backticks. So a later run can tell its own lines, which it
refreshes, from an author's, which it keeps: one word added anywhere makes a line the author's.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from govern.changes.differences import SCRIPT, Difference
from govern.changes.events import Event
from govern.changes.wording import concurrencies, field_name, value_text
from govern.model.points import Point
from govern.support import placeholders
from govern.support.words import count

_LINES = 20
_VALUE_WIDTH = 250
_STATEMENT = (
    r"Change @(?: from @ to @)?|Set @ to @|Drop @, which was @|(?:Edit|Run|Stop running) @"
    r"|(?:Add|Remove) `[\w.-]+/[\w.-]+`|Retire|Make [\d,]+ (?:more )?changes?"
).replace("@", "`[^`]*`")
_DRAFTED = re.compile(
    rf"(?:{_STATEMENT}) \((?:\S+(?:, \S+)*: )?(?:c\d+(?:, c\d+|, \.\.\.)*|[\d,]+ points?)\)\."
)


def is_drafted(line: str) -> bool:
    return _DRAFTED.fullmatch(line) is not None


def as_prose(line: str) -> str:
    """An author's line that reads like a drafted one loses its full stop, so that a refresh keeps it."""
    return line.removesuffix(".") if is_drafted(line) else line


def retirements(events: Sequence[Event]) -> list[str]:
    return [_line("Retire", [event.before for event in events if event.before])] if events else []


def facts(events: Iterable[Event], prose: Sequence[str] = ()) -> list[str]:
    """One line for each thing that happened, the widest first, less those that `prose` already has."""
    found: dict[str, list[Point]] = defaultdict(list)
    for event in events:
        assert event.point
        for statement in dict.fromkeys(_statements(event)):
            found[statement].append(event.point)
    told = sorted(
        (item for item in found.items() if not any(item[0] in line for line in prose)),
        key=lambda item: (not item[0].startswith("Change `image`"), -len(item[1])),
    )
    if len(rest := told[_LINES - 1 :]) > 1:
        points = list(dict.fromkeys(point for _, points in rest for point in points))
        told[_LINES - 1 :] = [(f"Make {len(rest):,} more changes", points)]
    return list(dict.fromkeys(_line(statement, points) for statement, points in told))


def _line(statement: str, points: list[Point]) -> str:
    """A name that looks like a placeholder is left out, so that the entry passes `check`."""
    keys = list(dict.fromkeys(point.config for point in points))
    listed = len(keys) == 1 and statement != "Retire"
    extent = concurrencies(points) if listed else count(len(points), "point")
    lines = (
        f"{statement} ({', '.join(keys)}: {extent}).",
        f"{statement} ({extent}).",
        f"Make 1 change ({extent}).",
    )
    return next(line for line in lines if is_drafted(line) and not placeholders.in_prose(line))


def _statements(event: Event) -> Iterator[str]:
    if event.before and event.after:
        yield from map(_statement, event.changes) if event.changes else ["Make 1 change"]
    elif point := event.point:
        yield f"{'Add' if event.after else 'Remove'} `{point.shape}`"


def _statement(difference: Difference) -> str:
    path, old, new = difference
    if path.startswith(SCRIPT):
        return f"{'Edit' if old and new else 'Run' if new else 'Stop running'} `{path.removeprefix(SCRIPT)}`"
    name, before, after = field_name(path), value_text(old), value_text(new)
    if old is None:
        statement = f"Set `{name}` to `{after}`"
    elif new is None:
        statement = f"Drop `{name}`, which was `{before}`"
    else:
        statement = f"Change `{name}` from `{before}` to `{after}`"
    telling = before != after and max(len(before), len(after)) <= _VALUE_WIDTH and "`" not in before + after
    return statement if telling and not placeholders.in_prose(statement) else f"Change `{name}`"
