"""The rule on changes that promise to leave published points alone."""

from collections import defaultdict
from collections.abc import Iterator

from govern.changes.wording import fold
from govern.check.review import Review
from govern.check.rules import rule
from govern.model.curves import appended_curve
from govern.model.faults import Fault, point_fault
from govern.support.words import count

_DROP = "remove `append-only: true`, so that the whole config is measured"


@rule("append-only", "error", waivable=False)
def append_only(review: Review) -> Iterator[Fault]:
    """An `append-only: true` change alters or removes a point, adds none, or mixes images.

    Such a change measures only its new points and adds them to the published curve. So every old point must
    keep its fingerprint, whichever file is edited: a master, a recipe, a script or a golden curve. Every new
    entry of the change must be append-only, and new points must use their curve's image. A point that starts
    a new curve only warns.
    """
    change = review.change
    entries = [entry for entry in review.new_entries if entry.says("append-only")]
    if not entries:
        return
    path = change.head.changelog.path
    for key in change.unread_edits:
        message = f"{key} cannot be read, so nothing shows that its old points are left alone"
        yield Fault(path, entries[0].line_of(("append-only",)), message, f"mend the config, or {_DROP}", key)
    if change.unreadable:
        return
    for entry in review.new_entries:
        if entry not in entries:
            yield Fault(
                path, entry.line, "this entry is not append-only, and another new one is", "make two changes"
            )
    for entry in entries:
        if not any(
            event.type == "point-added" and entry.names(event.config or "") for event in change.point_events
        ):
            yield Fault(path, entry.line_of(("append-only",)), "an append-only entry adds no point", _DROP)
    disturbed = defaultdict(list)
    for event in change.point_events:
        if event.before:
            disturbed[event.before.config].append(event)
    for key, events in disturbed.items():
        message = f"an append-only change alters or removes {count(len(events), 'point')} of {key}"
        details = [f"{count(len(points), 'point')}: {text}" for text, points in fold(events).items()]
        yield Fault(
            path,
            entries[0].line_of(("append-only",)),
            message,
            f"undo that, or {_DROP}",
            key,
            details=tuple(details[:4]),
        )
    yield from _curve_faults(
        review, [key for key in change.base.pieces if any(entry.names(key) for entry in entries)]
    )


def _curve_faults(review: Review, keys: list[str]) -> Iterator[Fault]:
    base = review.change.base
    images = defaultdict(set)
    for old in (old for key in keys for old in base.config(key).points):
        images[appended_curve(old)].add(old.image)
    for event in review.change.point_events:
        if (point := event.after) and not event.before:
            published = images[appended_curve(point)]
            if published and published != {point.image}:
                message = (
                    f"new points on {point.image} join a curve measured on {', '.join(sorted(published))}"
                )
                yield point_fault(point, (), message, _DROP)
            elif not published:
                message = "new points start a curve that the entry's configs did not have"
                yield point_fault(point, (), message, _DROP, soft=True)
