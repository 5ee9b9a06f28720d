"""Which points a sweep is about, and why each is."""

from collections.abc import Sequence
from typing import NamedTuple

from govern.changes.change import Change
from govern.changes.events import Event
from govern.changes.snapshot import Snapshot
from govern.model.points import Point, distinct
from govern.sweep.asking import named_keys


class SelectedPoint(NamedTuple):
    point: Point
    event: Event | None = None
    before: Point | None = None
    """The point in base, where base would run it otherwise."""
    shared_edits: tuple[str, ...] = ()
    """The edited shared inputs that may reach it."""


def explained(points: Sequence[Point], change: Change, *, include_shared: bool) -> list[SelectedPoint]:
    events = {event.after.id: event for event in change.point_events if event.after}
    selected = []
    for point in distinct(points):
        event = events.get(point.id)
        if event:
            selected.append(SelectedPoint(point, event, event.before))
        elif include_shared and change.reaches_shared_edit(point):
            twins = (
                old for old in change.base.points_of(point.config) if old.fingerprint == point.fingerprint
            )
            selected.append(SelectedPoint(point, None, next(twins, None), tuple(change.shared_edits)))
        else:
            selected.append(SelectedPoint(point))
    return selected


def drift_control(selected: Sequence[SelectedPoint], head: Snapshot) -> Point | None:
    """An unchanged point of the same configs. Measured again, it shows whether the machine has drifted."""
    changed = {one.point.id for one in selected}
    siblings = head.points(dict.fromkeys(one.point.config for one in selected))
    return next((point for point in siblings if point.id not in changed), None)


def named_but_unaffected(change: Change, points: Sequence[Point]) -> list[str]:
    """Configs that a new entry asks to have measured, though nothing that they run has changed."""
    touched = {point.config for point in points}
    return [key for key in named_keys(change) if key not in touched]


def fingerprints(selected: Sequence[SelectedPoint]) -> set[str]:
    """Base's too, since `--ab` adds to its results."""
    return {point.fingerprint for one in selected for point in (one.before, one.point) if point}
