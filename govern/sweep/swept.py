"""`--swept REV`: which points are as they were at a commit that was swept elsewhere."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from govern.changelog.entries import Entry
from govern.changes.change import Change
from govern.changes.events import Event, point_events
from govern.changes.project import Project
from govern.model.points import Point
from govern.sweep.asking import named_keys

_NOT_ASKING = ("config-keys", "description", "pr-link")


class Swept:
    def __init__(self, project: Project, rev: str, change: Change, *, include_shared: bool) -> None:
        self._project = project
        self._change = change
        self._include_shared = include_shared
        self._events: dict[str, list[Event]] = {}
        self.then = project.at(rev)
        self.then.require_masters()

    def holds(self, point: Point) -> bool:
        if self._twin(point) is None:
            return False
        return not (self._include_shared and self.has_other_shared_inputs(point))

    def has_other_shared_inputs(self, point: Point) -> bool:
        twin = self._twin(point)
        return twin is not None and self.then.shared_hash(twin) != self._change.head.shared_hash(point)

    def event_of(self, point: Point) -> Event | None:
        """What has happened to the point since. None where its fingerprint is the same."""
        return next((event for event in self._events_of(point.config) if event.after is point), None)

    def taken_back(self) -> list[Point]:
        """The points of the configs that new entries name that are as in base, but not as they were swept.

        They are not affected, yet the sweep would publish numbers of other settings for them.
        """
        points = []
        for key in named_keys(self._change):
            points += self._change.head.points_of(key)
        affected = {point.id for point in self._change.affected()}
        return [point for point in points if point.id not in affected and self._twin(point) is None]

    def removed(self, points: Sequence[Point]) -> list[Point]:
        """The swept points that these points' configs no longer have."""
        gone = []
        for key in dict.fromkeys(point.config for point in points):
            gone += [event.before for event in self._events_of(key) if event.before and not event.after]
        return gone

    def asked_the_same_of(self, key: str) -> bool:
        """Whether the new entries asked the same of a config then as they do now."""
        return _asks(self._entries_then, key) == _asks(self._change.changelog.appended, key)

    @cached_property
    def _entries_then(self) -> Sequence[Entry]:
        return self._project.change(self._change.base.tree.commit, self.then.tree.commit).changelog.appended

    def _events_of(self, key: str) -> list[Event]:
        if key not in self._events:
            self._events[key] = point_events(self.then.points_of(key), self._change.head.points_of(key))
        return self._events[key]

    def _twin(self, point: Point) -> Point | None:
        """The point that had its fingerprint. Its config may have been renamed since."""
        for old in self.then.points_of(point.config):
            if old.fingerprint == point.fingerprint:
                return old
        return self._by_fingerprint.get(point.fingerprint)

    @cached_property
    def _by_fingerprint(self) -> dict[str, Point]:
        return {point.fingerprint: point for key in self.then.pieces for point in self.then.points_of(key)}


def _asks(entries: Sequence[Entry], key: str) -> list[dict[str, Any]]:
    asks = []
    for entry in entries:
        if entry.names(key):
            asks.append({name: value for name, value in entry.fields.items() if name not in _NOT_ASKING})
    return asks
