"""The description lines that govern drafts from events: new configs, settings, and then the search space."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from govern.authoring.drafted_lines import continuing, drafted_line, is_extent
from govern.authoring.setting_statements import Statement, setting_statements
from govern.changes.change import Change
from govern.changes.differences import SCRIPT
from govern.changes.events import Event
from govern.changes.topologies import chance_pairs, concurrencies, which_points
from govern.model.points import Point, distinct
from govern.support import placeholders
from govern.support.words import count

_MOST_LINES = 20
_JOINED_WIDTH = 280
_MOST_LISTED = 3


class _Fact(NamedTuple):
    """A line before its configs are named."""

    text: str
    points: list[Point]
    extent: str
    """Those points in words."""


def retirements(events: Sequence[Event]) -> list[str]:
    points = [event.before for event in events if event.before]
    if not points:
        return []
    keys = _keys(points)
    statement = "Retire this config"
    if len(keys) > 1:
        statement = "Retire these configs"
    return [drafted_line(statement, keys, count(len(points), "point"))]


def facts(change: Change, events: Sequence[Event], prose: Sequence[str] = ()) -> list[str]:
    """What happened, less what the author's `prose` already has."""
    written = "\n".join(prose)

    def is_news(text: str) -> bool:
        return text not in written and continuing(text) not in written

    others = [event for event in events if event.config not in change.renames]
    statements = [statement for statement in setting_statements(change, others) if is_news(statement.text)]
    found = [fact for fact in _renames(change, events) if is_news(fact.text)]
    found += [fact for fact in _new_configs(change, others) if is_news(fact.text)]
    found += _joined(change, statements)
    found += [fact for fact in _search_space(change, others) if is_news(fact.text)]
    if len(found) > _MOST_LINES:
        rest = found[_MOST_LINES - 1 :]
        points = distinct(point for fact in rest for point in fact.points)
        summary = _Fact(f"Make {len(rest):,} more changes", points, count(len(points), "point"))
        found[_MOST_LINES - 1 :] = [summary]
    return _lines(found, _keys(event.point for event in events if event.point))


def _lines(found: list[_Fact], every_key: list[str]) -> list[str]:
    """A key is written in full once. Later it is shortened, or left out if the line is about all keys."""
    named: set[str] = set()
    lines = []
    for fact in found:
        keys = _keys(fact.points)
        names = []
        if not set(keys) == set(every_key) == named:
            for key in keys:
                if key in named:
                    names.append(_shortened(key, every_key))
                else:
                    names.append(key)
        named.update(keys)
        lines.append(drafted_line(fact.text, names, fact.extent))
    return list(dict.fromkeys(lines))


def _shortened(key: str, every_key: list[str]) -> str:
    """The shortest pattern, such as `*-disagg`, that matches no other key of the entry."""
    words = key.split("-")
    for start in range(len(words) - 1, 1, -1):
        ending = "-" + "-".join(words[start:])
        if sum(other.endswith(ending) for other in every_key) == 1:
            return f"*{ending}"
    return key


def _keys(points: Iterable[Point]) -> list[str]:
    return list(dict.fromkeys(point.config for point in points))


def _renames(change: Change, events: Sequence[Event]) -> Iterator[_Fact]:
    for new, old in change.renames.items():
        points = [event.after for event in events if event.after and event.config == new]
        if points:
            yield _Fact(f"Rename `{old}` to `{new}`", points, count(len(points), "point"))


def _new_configs(change: Change, events: Sequence[Event]) -> Iterator[_Fact]:
    by_text = defaultdict(list)
    for event in events:
        point = event.after
        if not point or point.config in change.base.pieces:
            continue
        if not (point.launch.model and point.launch.hardware.family):
            continue
        text = f"Add `{point.launch.model}` on `{point.launch.hardware.family}`"
        if point.image and not placeholders.in_prose(point.image):
            text += f" with `{point.image}`"
        by_text[text].append(point)
    for text, points in by_text.items():
        yield _Fact(text, points, count(len(points), "point"))


def _joined(change: Change, statements: list[Statement]) -> Iterator[_Fact]:
    """Short statements about the same points share a line. An image has its own."""
    sharing: dict[tuple[tuple[Point, ...], str], list[str]] = defaultdict(list)
    for statement in statements:
        extent = _extent(change, statement)
        if statement.path in ("image", ""):
            yield _Fact(statement.text, statement.points, extent)
            continue
        texts = sharing[tuple(statement.points), extent]
        if texts and len(texts[-1] + statement.text) <= _JOINED_WIDTH:
            texts[-1] += f"; {continuing(statement.text)}"
        else:
            texts.append(statement.text)
    for (points, extent), texts in sharing.items():
        for text in texts:
            yield _Fact(text, list(points), extent)


def _extent(change: Change, statement: Statement) -> str:
    """All points, whole topologies, or concurrencies: the first of these that is true."""
    points = statement.points
    keys = _keys(points)
    whole = distinct(point for key in keys for point in change.head.points_of(key))
    ids = {point.id for point in points}
    others = [point for point in whole if point.id not in ids]
    if len(points) > _MOST_LISTED and all(_holds_for(statement, point, change) for point in others):
        return f"all {count(len(whole), 'point')}"

    how_many = count(len(points), "point")
    if len(keys) > 1:
        return how_many
    shapes = list(dict.fromkeys(point.shape for point in points))
    is_whole_topologies = not any(point.shape in shapes for point in others)
    if others and is_whole_topologies and len(points) > _MOST_LISTED >= len(shapes):
        text = f"{how_many} of {' and '.join(shapes)}"
    else:
        text = which_points(points, whole)
    if is_extent(text):
        return text
    return how_many


def _holds_for(statement: Statement, point: Point, change: Change) -> bool:
    """A point that is new has no edits, but it may have the new image or run the edited script too."""
    if any(old.id == point.id for old in change.base.points_of(point.config)):
        return False
    if statement.path == "image":
        return point.image == statement.points[0].image
    return any(SCRIPT + file.path == statement.path for file in point.launch.files)


def _search_space(change: Change, events: Sequence[Event]) -> Iterator[_Fact]:
    """One fact for each topology that gains or loses points. Those that only lose come last."""
    by_chance = chance_pairs(events)
    added = defaultdict(list)
    removed = defaultdict(list)
    for event in events:
        if event.before and event.after and event not in by_chance:
            continue
        if event.after:
            added[event.after.config, event.after.shape].append(event.after)
        if event.before:
            removed[event.before.config, event.before.shape].append(event.before)

    by_text: dict[str, list[_Fact]] = defaultdict(list)
    for key, shape in added | removed:
        before = [point for point in distinct(change.base.points_of(key)) if point.shape == shape]
        after = [point for point in distinct(change.head.points_of(key)) if point.shape == shape]
        fact = _resizing(shape, before, after, added.get((key, shape), []), removed.get((key, shape), []))
        by_text[fact.text].append(fact)
    for text, alike in by_text.items():
        if len(alike) == 1:
            yield alike[0]
            continue
        points = [point for fact in alike for point in fact.points]
        extent = count(len(points), "point")
        if all(fact.extent == concurrencies(points) for fact in alike):
            extent = concurrencies(points)
        yield _Fact(text, points, extent)


def _resizing(
    shape: str, before: list[Point], after: list[Point], added: list[Point], removed: list[Point]
) -> _Fact:
    if added and removed:
        text = f"Sweep `{shape}` at {concurrencies(after)} in place of {concurrencies(before)}"
        extent = f"{count(len(added), 'point')} added, {len(removed):,} removed"
        return _Fact(text, added + removed, extent)
    if added and len(added) == len(after):
        return _Fact(f"Add `{shape}`", added, concurrencies(added))
    if added:
        return _Fact(f"Add {concurrencies(added)} to `{shape}`", added, count(len(added), "point"))
    if len(removed) == len(before):
        return _Fact(f"Remove `{shape}`", removed, concurrencies(removed))
    return _Fact(f"Remove {concurrencies(removed)} from `{shape}`", removed, count(len(removed), "point"))
