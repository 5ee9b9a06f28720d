"""The answer of `--swept`: does the sweep at that commit still hold?"""

from collections.abc import Iterator, Sequence
from typing import Any

from govern.changes.events import Event
from govern.changes.topologies import which_points
from govern.changes.wording import difference_text, field_name
from govern.model.points import Point
from govern.support.words import capped, count, some
from govern.sweep.swept import Swept
from govern_runner.redaction import is_secret

_CHANGES_SHOWN = 4
_LINES_SHOWN = 12


def changes_text(event: Event) -> str:
    texts = []
    for change in event.changes:
        if is_secret(change.path.rpartition(".")[2]):
            texts.append(field_name(change.path))
        else:
            texts.append(difference_text(change))
    return some(texts, _CHANGES_SHOWN)


def since_text(swept: Swept, point: Point) -> str:
    """Why the sweep does not hold for a point."""
    event = swept.event_of(point)
    if event and event.before:
        return f"changed since the sweep: {changes_text(event)}"
    if event:
        return "added since the sweep"
    return "shared inputs changed since the sweep"


def swept_lines(swept: Swept, points: Sequence[Point], *, everything: bool = False) -> Iterator[str]:
    held = [point for point in points if swept.holds(point)]
    verb = "are as they were"
    if len(points) == 1:
        verb = "is as it was"
    yield f"{len(held):,} of {count(len(points), 'point')} {verb} swept at {swept.then.tree.label}"
    groups: dict[tuple[str, str], list[Point]] = {}
    for point in points:
        if not swept.holds(point):
            groups.setdefault((point.config, since_text(swept, point)), []).append(point)
    for point in swept.removed(points):
        groups.setdefault((point.config, f"removed since the sweep: {point.shape}"), []).append(point)
    lines = []
    for (key, text), group in groups.items():
        among = [point for point in points if point.config == key]
        lines.append(f"{key} {which_points(group, among)}: {text}")
    if not everything:
        lines = list(capped(lines, _LINES_SHOWN, ", which --verbose lists"))
    for line in lines:
        yield f"  {line}"

    shared = sum(map(swept.has_other_shared_inputs, held))
    if shared:
        remedy = "--include-shared counts them"
        yield f"note: shared inputs that may reach {shared:,} of those that hold have changed since; {remedy}"
    unseen = sorted({name for point in held for name in point.unresolved})
    if unseen:
        yield f"note: the content of {some(unseen)} could not be seen, then or now"


def swept_json(swept: Swept, points: Sequence[Point]) -> dict[str, Any]:
    held = [point for point in points if swept.holds(point)]
    return {
        "commit": swept.then.tree.commit,
        "points": len(points),
        "held": len(held),
        "other_shared_inputs": sum(map(swept.has_other_shared_inputs, held)),
        "removed": [point.id for point in swept.removed(points)],
    }
