"""The rule on changes that promise to leave published points alone."""

from collections import defaultdict
from collections.abc import Iterator

from govern.changelog.entries import Entry
from govern.changes.change import Change
from govern.changes.wording import fold
from govern.check.review import Review
from govern.check.rules import rule
from govern.model.curves import appended_curve
from govern.model.faults import Fault, point_fault
from govern.support.words import count

_DROP = "remove `append-only: true`, so that the whole config is measured"
_SHOWN = 4


@rule("append-only", "error", waivable=False)
def append_only(review: Review) -> Iterator[Fault]:
    """An `append-only: true` change alters or removes a point, adds none, or mixes images.

    An append-only change measures only its new points, and adds them to the published curve. That is sound
    only if all of these hold:

    - Every old point keeps its fingerprint, whether you edit a master, a recipe, a script or a golden curve.
    - Every new entry of the change is append-only, and each one adds a point.
    - The new points use the same image as the curve that they join.

    A new point that starts a new curve only gets a warning.
    """
    change = review.change
    entries = [entry for entry in review.new_entries if entry.says("append-only")]
    if not entries:
        return
    path = change.head.changelog.path
    line = entries[0].line_of(("append-only",))
    for key in change.unread_edits:
        message = f"{key} cannot be read, so nothing shows that its old points are left alone"
        yield Fault(path, line, message, f"mend the config, or {_DROP}", key)
    if change.unreadable:
        return
    yield from _entry_faults(review)
    yield from _disturbed_points(change, path, line)
    yield from _curve_faults(change, entries)


def _entry_faults(review: Review) -> Iterator[Fault]:
    path = review.change.head.changelog.path
    extended = {event.config or "" for event in review.change.point_events if event.type == "point-added"}
    for entry in review.new_entries:
        if not entry.says("append-only"):
            message = "this entry is not append-only, and another new one is"
            yield Fault(path, entry.line, message, "make two changes")
        elif not any(map(entry.names, extended)):
            yield Fault(path, entry.line_of(("append-only",)), "an append-only entry adds no point", _DROP)


def _disturbed_points(change: Change, path: str, line: int) -> Iterator[Fault]:
    disturbed = defaultdict(list)
    for event in change.point_events:
        if event.before:
            disturbed[event.before.config].append(event)
    for key, events in disturbed.items():
        message = f"an append-only change alters or removes {count(len(events), 'point')} of {key}"
        details = [f"{count(len(points), 'point')}: {text}" for text, points in fold(events).items()]
        yield Fault(path, line, message, f"undo that, or {_DROP}", key, details=tuple(details[:_SHOWN]))


def _curve_faults(change: Change, entries: list[Entry]) -> Iterator[Fault]:
    images = defaultdict(set)
    for key in change.base.pieces:
        if any(entry.names(key) for entry in entries):
            for old in change.base.config(key).points:
                images[appended_curve(old)].add(old.image)
    for event in change.point_events:
        point = event.after
        if point is None or event.before:
            continue
        published = images[appended_curve(point)]
        if not published:
            message = "new points start a curve that the entry's configs did not have"
            yield point_fault(point, (), message, _DROP, soft=True)
        elif published != {point.image}:
            message = f"new points on {point.image} join a curve measured on {', '.join(sorted(published))}"
            yield point_fault(point, (), message, _DROP)
