"""The description lines that govern drafts from events.

They follow a narrow grammar, with values in backticks. So a later run can tell its own lines, which it
refreshes, from an author's, which it keeps: one word added anywhere makes a line the author's.

A line is one or more statements, and then in brackets the points that they hold for. Each config is named
there at least once, which is how a refresh knows the keys that were drafted.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from govern.changes.change import Change
from govern.changes.differences import SCRIPT, Difference
from govern.changes.events import Event
from govern.changes.topologies import beyond_topology, chance_pairs, concurrencies, which_points
from govern.changes.wording import field_name, value_text
from govern.model.points import Point, distinct
from govern.support import placeholders
from govern.support.words import count

_LINES = 20
_VALUE_WIDTH = 250
_JOINED_WIDTH = 160
_MOST_LISTED = 3

_CONCS = r"c\d+(?:, c\d+|, \.\.\.)*"
_SHAPE = r"`[\w.-]+/[\w.-]+`"
_STATEMENT = (
    r"[Cc]hange @(?: from @ to @)?|[Ss]et @ to @|[Dd]rop @, which was @|(?:[Ee]dit|[Rr]un|[Ss]top running) @"
    rf"|(?:Add|Remove) {_SHAPE}|Add {_CONCS} to @|Remove {_CONCS} from @"
    r"|Retire|Make [\d,]+ (?:more )?changes?"
).replace("@", "`[^`]*`")
_PLACE = rf"[^\s()]+ at {_CONCS}"
_EXTENT = rf"{_CONCS}|{_PLACE}(?:; {_PLACE})*|(?:all )?[\d,]+ points?"
_DRAFTED = re.compile(
    rf"(?![a-z])(?:{_STATEMENT})(?:; (?:{_STATEMENT}))* \((?:\S+(?:, \S+)*: )?(?:{_EXTENT})\)\."
)

_Told = dict[str, list[Point]]
"""Statements, each with the points that it holds for."""


def is_drafted(line: str) -> bool:
    return _DRAFTED.fullmatch(line) is not None


def as_prose(line: str) -> str:
    """An author's line that reads like a drafted one loses its full stop, so that a refresh keeps it."""
    return line.removesuffix(".") if is_drafted(line) else line


def retirements(events: Sequence[Event]) -> list[str]:
    points = [event.before for event in events if event.before]
    if not points:
        return []
    return [_line("Retire", _keys(points), count(len(points), "point"))]


def facts(change: Change, events: Sequence[Event], prose: Sequence[str] = ()) -> list[str]:
    """What happened, less what `prose` already has: the image, other settings, and then the search space."""
    edits = _unsaid(_edits(events), prose)
    told = [*_joined(edits), *_unsaid(_resizings(change, events), prose).items()]
    rest = told[_LINES - 1 :]
    if len(rest) > 1:
        points = [point for _, group in rest for point in group]
        told[_LINES - 1 :] = [(f"Make {len(rest):,} more changes", distinct(points))]

    every_key = {event.config for event in events}
    named: set[str] = set()
    lines = []
    for statement, points in told:
        keys = _keys(points)
        if set(keys) == every_key == named:
            keys = []
        named.update(keys)
        lines.append(_line(statement, keys, _extent(change, statement, points)))
    return list(dict.fromkeys(lines))


def _keys(points: Sequence[Point]) -> list[str]:
    return list(dict.fromkeys(point.config for point in points))


def _continuing(statement: str) -> str:
    return statement[0].lower() + statement[1:]


def _unsaid(told: _Told, prose: Sequence[str]) -> _Told:
    written = "\n".join(prose)
    return {
        statement: points
        for statement, points in told.items()
        if statement not in written and _continuing(statement) not in written
    }


def _edits(events: Sequence[Event]) -> _Told:
    """What changed in the points that stay, the image first and then the widest."""
    by_chance = chance_pairs(events)
    told: _Told = defaultdict(list)
    for event in events:
        if not (event.before and event.after):
            continue
        if event in by_chance:
            statements = list(map(_statement, beyond_topology(event)))
        else:
            statements = list(map(_statement, event.changes)) or ["Make 1 change"]
        for statement in dict.fromkeys(statements):
            told[statement].append(event.after)
    return dict(sorted(told.items(), key=lambda item: (not _is_image(item[0]), -len(item[1]))))


def _is_image(statement: str) -> bool:
    return statement.startswith("Change `image`")


def _joined(edits: _Told) -> Iterator[tuple[str, list[Point]]]:
    """Short statements about the same points share a line. An image has its own."""
    by_points: dict[tuple[Point, ...], list[str]] = defaultdict(list)
    for statement, points in edits.items():
        if _is_image(statement) or statement.startswith("Make "):
            yield statement, points
            continue
        lines = by_points[tuple(points)]
        if lines and len(lines[-1] + statement) <= _JOINED_WIDTH:
            lines[-1] += f"; {_continuing(statement)}"
        else:
            lines.append(statement)
    for group, lines in by_points.items():
        for line in lines:
            yield line, list(group)


def _resizings(change: Change, events: Sequence[Event]) -> _Told:
    """The topologies and concurrencies that are added, and then those that are removed."""
    by_chance = chance_pairs(events)
    added = [event.after for event in events if event.after and (event in by_chance or not event.before)]
    removed = [event.before for event in events if event.before and (event in by_chance or not event.after)]
    told: _Told = defaultdict(list)
    for verb, preposition, points, side in (
        ("Add", "to", added, change.head),
        ("Remove", "from", removed, change.base),
    ):
        by_shape = defaultdict(list)
        for point in points:
            by_shape[point.config, point.shape].append(point)
        for (key, shape), group in by_shape.items():
            statement = f"{verb} `{shape}`"
            if len(group) < sum(point.shape == shape for point in distinct(side.points_of(key))):
                statement = f"{verb} {concurrencies(group)} {preposition} `{shape}`"
            told[statement] += group
    return told


def _extent(change: Change, statement: str, points: list[Point]) -> str:
    keys = _keys(points)
    how_many = count(len(points), "point")
    if statement.startswith(("Add c", "Remove c", "Make ")):
        return how_many
    if statement.startswith(("Add ", "Remove ")):
        if len(keys) == 1:
            return concurrencies(points)
        return how_many
    whole = distinct(point for key in keys for point in change.head.points_of(key))
    if len(points) > _MOST_LISTED and _holds_for_all(change, statement, points, whole):
        return f"all {count(len(whole), 'point')}"
    listed = which_points(points, whole)
    if len(keys) > 1 or placeholders.in_prose(listed) or not re.fullmatch(_EXTENT, listed):
        return how_many
    return listed


def _holds_for_all(change: Change, statement: str, points: list[Point], whole: list[Point]) -> bool:
    """Points that the change adds have no edits, but they may get the new image or the edited script too."""
    others = {point.id: point for point in whole}
    for point in points:
        others.pop(point.id, None)
    added = {event.after.id for event in change.point_events if event.after and not event.before}
    if not others.keys() <= added:
        return False
    if _is_image(statement):
        return all(point.image == points[0].image for point in others.values())
    return all(
        any(statement == f"Edit `{file.path}`" for file in point.launch.files) for point in others.values()
    )


def _line(statement: str, keys: list[str], extent: str) -> str:
    """A name that looks like a placeholder is left out, so that the entry passes `check`."""
    lines = [f"{statement} ({extent}).", f"Make 1 change ({extent})."]
    if keys:
        lines.insert(0, f"{statement} ({', '.join(keys)}: {extent}).")
    return next(line for line in lines if is_drafted(line) and not placeholders.in_prose(line))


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
