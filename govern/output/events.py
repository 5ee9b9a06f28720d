"""Events as a table of changes: grouped by config, with like changes on one line."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from click import style

from govern.changes.change import Change
from govern.changes.events import Event
from govern.changes.topologies import concurrencies, which_points
from govern.changes.wording import difference_text, fold
from govern.model.points import Point, distinct
from govern.support.words import count, one_line, some

_POINTS_WIDTH = 60


def sides(change: Change) -> str:
    text = f"base {change.base.tree.label}, head {change.head.tree.label}"
    if change.is_empty:
        text += ": they are the same"
    return text


def by_config(events: Sequence[Event]) -> dict[str, list[Event]]:
    grouped = defaultdict(list)
    for event in events:
        if event.point:
            grouped[event.point.config].append(event)
    return grouped


def tally(events: Sequence[Event]) -> str:
    kinds = Counter(event.type.removeprefix("point-") for event in events if event.point)
    return ", ".join(f"{kinds[kind]} {kind}" for kind in ("added", "changed", "removed") if kinds[kind])


def table_rows(events: Sequence[Event], points: Sequence[Point] = ()) -> list[tuple[str, str]]:
    """Which points, and what happened to them. `points` are all that the config has afterwards."""
    changed = {event.after for event in events if event.after}
    unchanged = [point for point in distinct(points) if point not in changed]
    among = points or [event.point for event in events if event.point]
    rows = []
    for text, group in fold(events).items():
        if all(point.shape in text.split() for point in group):
            rows.append((concurrencies(group), text))
        else:
            rows.append((which_points(group, among), text))
    if unchanged:
        rows.append((which_points(unchanged, among), f"unchanged ({count(len(unchanged), 'point')})"))
    return rows


def other_event_text(event: Event) -> str:
    """An event that is not about a point."""
    fault = event.unreadable
    if fault:
        reason = fault.reason
        if fault.config:
            reason = f"{fault.config}: {reason}"
        return f"{fault.path}:{fault.line}: unreadable: {reason}"
    entry = event.entry
    assert entry
    what = "; ".join(map(difference_text, event.changes)) or f"{', '.join(entry.keys)} ({entry.link})"
    return f"{entry.changelog.path}:{entry.line}: {event.type.replace('-', ' ')}: {what}"


def notes(change: Change) -> Iterator[str]:
    """What the events do not show."""
    for new, old in change.renames.items():
        yield f"{old} is renamed to {new}; its points keep their fingerprints and their results"
    unseen = sorted({name for point in change.affected() for name in point.unresolved})
    if unseen:
        yield f"the content of {some(unseen)} could not be seen"
    for key, paths in change.unread_edits.items():
        yield f"{key} cannot be read, and may have changed with {some(paths)}"
    if change.shared_edits:
        yield f"shared inputs changed, and stay outside fingerprints: {', '.join(change.shared_edits)}"


def summary(change: Change) -> str:
    configs = len({point.config for point in change.affected()})
    if not change.point_events and change.unreadable:
        return "some points could not be read, and no other point changed"
    if not change.point_events:
        return "no point changed"
    affected = count(len(change.affected()), "affected point")
    return f"{affected} in {count(configs, 'config')} ({tally(change.point_events)})"


def config_rows(change: Change) -> Iterator[tuple[str, str, list[tuple[str, str]]]]:
    """Each touched config's key, tally and table."""
    for key, events in by_config(change.events).items():
        points = change.head.points_of(key)
        yield key, tally(events), table_rows(events, points)


def aligned(rows: Sequence[tuple[str, str]], indent: str = "  ") -> Iterator[str]:
    """Points that are too long for their column get a line of their own, above all that happened to them."""
    width = max((len(points) for points, _ in rows if len(points) <= _POINTS_WIDTH), default=0)
    for points, group in groupby(rows, key=lambda row: row[0]):
        label = points
        if len(points) > _POINTS_WIDTH:
            yield f"{indent}{points}"
            label = ""
        for _, text in group:
            yield f"{indent}{label:<{width}}  {one_line(text)}"


def diff_lines(change: Change, cost_lines: Iterable[str] = ()) -> Iterator[str]:
    yield sides(change)
    for key, counts, rows in config_rows(change):
        yield f"\n{style(one_line(key), bold=True)}: {counts}"
        yield from aligned(rows)
    yield ""
    yield from (one_line(other_event_text(event)) for event in change.events if not event.point)
    yield from (f"note: {one_line(note)}" for note in notes(change))
    yield from cost_lines
    yield summary(change)


def diff_markdown(change: Change, cost: str) -> str:
    from govern.output import gfm

    blocks = [f"## {summary(change).capitalize()}", gfm.text(sides(change)), cost]
    for key, counts, rows in config_rows(change):
        cells = [(gfm.text(points), gfm.text(what)) for points, what in rows]
        blocks += [f"### {gfm.text(key)}: {counts}", gfm.table(("Points", "Change"), cells)]
    others = [other_event_text(event) for event in change.events if not event.point]
    blocks.append(gfm.bullets(map(gfm.prose, [*others, *notes(change)])))
    return "\n\n".join(filter(None, blocks))
