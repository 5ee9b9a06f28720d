"""Which points a sweep is about, and why each is."""

from collections.abc import Sequence
from typing import NamedTuple

from govern.changes.change import Change
from govern.changes.events import Event
from govern.changes.snapshot import Snapshot
from govern.model.points import Point, distinct


class Wanted(NamedTuple):
    point: Point
    event: Event | None = None
    before: Point | None = None
    """The point in base, where base would run it otherwise."""
    shared_edits: tuple[str, ...] = ()
    """The edited shared inputs that may reach it."""


def affected(change: Change, *, include_shared: bool) -> list[Wanted]:
    return explained(change.affected(include_shared=include_shared), change, include_shared=include_shared)


def explained(points: Sequence[Point], change: Change, *, include_shared: bool) -> list[Wanted]:
    events = {event.after.id: event for event in change.point_events if event.after}
    edits = tuple(change.shared_edits) if include_shared else ()
    found = []
    for point in distinct(points):
        if event := events.get(point.id):
            found.append(Wanted(point, event, event.before))
        elif edits and change.reaches_shared_edit(point):
            old = change.base.config(point.config).points
            twin = next((other for other in old if other.fingerprint == point.fingerprint), None)
            found.append(Wanted(point, None, twin, edits))
        else:
            found.append(Wanted(point))
    return found


def whole_configs(points: Sequence[Point], change: Change) -> list[Point]:
    """InferenceX replaces a published curve with whatever ran, unless the change is append-only."""
    chosen = {point.id for point in points}
    found = []
    for key in dict.fromkeys(point.config for point in points):
        naming = [entry for entry in change.changelog.appended if entry.runs_throughput and entry.names(key)]
        kinds = {event.type for event in change.point_events if event.config == key}
        adds_only = naming and all(entry.says("append-only") for entry in naming) and kinds <= {"point-added"}
        found += [point for point in change.head.points([key]) if point.id in chosen or not adds_only]
    return found


def drift_control(wanted: Sequence[Wanted], head: Snapshot) -> Point | None:
    """An unchanged point of the same configs. Measured again, it shows whether the machine has drifted."""
    changed = {one.point.id for one in wanted}
    siblings = head.points(dict.fromkeys(one.point.config for one in wanted))
    return next((point for point in siblings if point.id not in changed), None)


def named_but_unaffected(change: Change, points: Sequence[Point]) -> list[str]:
    """Configs that a new entry asks to have measured, though nothing that they run has changed."""
    entries = [entry for entry in change.changelog.appended if entry.runs_throughput]
    touched = {point.config for point in points}
    return [key for key in change.head.pieces if key not in touched and any(e.names(key) for e in entries)]
