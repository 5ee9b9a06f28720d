"""Events: what happened to points and entries between two trees."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from govern.changelog.entries import Entry
from govern.changes.differences import Difference, entry_differences, point_differences
from govern.formats.configs import Unreadable
from govern.model.points import Point, distinct

TYPES = (
    "point-added",
    "point-changed",
    "point-removed",
    "entry-appended",
    "entry-rewritten",
    "entry-removed",
    "file-unreadable",
)

_PAIRINGS: tuple[Callable[[Point], Hashable], ...] = (
    lambda point: (point.identity, point.fingerprint, point.reference),
    lambda point: (point.identity, point.fingerprint),
    lambda point: (point.identity, point.reference),
    lambda point: point.identity,
    lambda point: (point.workload, point.conc, point.reference, point.labels.speculation),
    lambda point: (point.workload, point.conc),
)


@dataclass(frozen=True, eq=False)
class Event:
    """One thing that happened. A point event has `before`, `after` or both."""

    type: str
    before: Point | None = None
    after: Point | None = None
    old_entry: Entry | None = None
    new_entry: Entry | None = None
    unreadable: Unreadable | None = None

    @property
    def point(self) -> Point | None:
        """The point as it is afterwards, or as it was if it is gone."""
        return self.after or self.before

    @property
    def entry(self) -> Entry | None:
        return self.new_entry or self.old_entry

    @property
    def config(self) -> str | None:
        if self.point:
            return self.point.config
        if self.unreadable:
            return self.unreadable.config
        return None

    @cached_property
    def changes(self) -> list[Difference]:
        """The fields that differ, worked out on request."""
        if self.before and self.after:
            return point_differences(self.before, self.after)
        if self.old_entry and self.new_entry:
            return entry_differences(self.old_entry.fields, self.new_entry.fields)
        return []

    def to_json(self) -> dict[str, Any]:
        point, entry, fault = self.point, self.entry, self.unreadable
        data: dict[str, Any] = {
            "type": self.type,
            "config": self.config,
            "point": point and point.id,
            "conc": point and point.conc,
            "changes": [change._asdict() for change in self.changes],
        }
        if point:
            data["fingerprint"] = point.fingerprint
        if self.before and self.after:
            data["previous"] = {"point": self.before.id, "fingerprint": self.before.fingerprint}
        if entry:
            data |= {"path": entry.changelog.path, "line": entry.line, "entry": entry.value}
        if fault:
            data |= {"path": fault.path, "line": fault.line, "reason": fault.reason}
        # YAML has .nan and .inf, and JSON has neither.
        return dict(json.loads(json.dumps(data), parse_constant=str))


def _name(point: Point) -> str | None:
    if point.named:
        return point.identity
    return None


def point_events(before: list[Point], after: list[Point]) -> list[Event]:
    """The events of one config: additions and changes in head's order, then removals."""
    old, new = distinct(before), distinct(after)
    partners: dict[Point, Point] = {}
    for pairing in _PAIRINGS:
        waiting = defaultdict(list)
        for point in old:
            waiting[pairing(point), _name(point)].append(point)
        for point in new:
            group = waiting.get((pairing(point), _name(point)))
            if group and point not in partners:
                partners[point] = group.pop(0)
        taken = set(partners.values())
        old = [point for point in old if point not in taken]
    events = []
    for point in new:
        if point not in partners:
            events.append(Event("point-added", after=point))
        elif partners[point].fingerprint != point.fingerprint:
            events.append(Event("point-changed", partners[point], point))
    return events + [Event("point-removed", before=point) for point in old]
