"""A change: two snapshots, and the events between them."""

from functools import cached_property
from typing import Any

from govern.changelog.edits import Edits
from govern.changelog.links import LinkForm
from govern.changes.events import Event, point_events
from govern.changes.snapshot import Snapshot, Unreadable
from govern.model.points import Point, distinct
from govern.model.sources import Question
from govern.settings.load import Settings


class Change:
    def __init__(self, base: Snapshot, head: Snapshot, gate: Settings | None = None) -> None:
        self.base = base
        self.head = head
        self.gate = gate or base.settings
        """The settings that judge the change: base's, so that a change cannot switch off its own gate."""

    @cached_property
    def paths(self) -> set[str]:
        """Files that may differ. A working file is listed before it is hashed: ask `differs` to be sure."""
        return self.base.tree.differing(self.head.tree)

    def differs(self, path: str) -> bool:
        old, new = self.base.tree, self.head.tree
        if path not in self.paths:
            return False
        return path not in old.entries or path not in new.entries or old.oid(path) != new.oid(path)

    @property
    def is_empty(self) -> bool:
        return not any(map(self.differs, self.paths))

    @cached_property
    def dirty(self) -> list[str]:
        """The keys whose entry or inputs differ. Every other config has the same points on both sides."""
        old, new = self.base.pieces, self.head.pieces
        alike = [key for key, piece in new.items() if key in old and old[key].digest == piece.digest]
        layout = self.head.layout
        inert = {*(master.path for master in self.head.masters), layout.changelog}
        if self.base.layout.digest != layout.digest:
            alike = []
        elif any(self.differs(path) for path in self.paths - inert):
            traces = self.base.traces(alike)
            asked: dict[Question, Any] = {}
            for trace in traces.values():
                asked |= trace.asked
            revised = self.head.answers.revised(asked, self.base.tree, self.paths)
            alike = [key for key in alike if traces[key].asked.keys().isdisjoint(revised)]
        else:
            self.base.prime()
        self.head.inherit(self.base, alike)
        clean = set(alike)
        return [key for key in new | old if key not in clean and not self._hidden(key)]

    def _hidden(self, key: str) -> bool:
        """A config that one side lacks may only be in a master that does not parse there."""
        for side, other in ((self.base, self.head), (self.head, self.base)):
            if key not in side.pieces:
                broken = [master.path for master in side.masters if master.fault]
                return any(
                    path == other.pieces[key].path or path not in other.tree.entries for path in broken
                )
        return False

    @cached_property
    def unreadable(self) -> list[Unreadable]:
        """Why some points cannot be compared."""
        found = [Unreadable(master.path, *master.fault) for master in self.head.masters if master.fault]
        broken = {fault.path for fault in found}
        found += [
            Unreadable(master.path, master.fault[0], f"in base, {master.fault[1]}")
            for master in self.base.masters
            if master.fault and master.path not in broken and master.path in self.head.tree.entries
        ]
        for key in self.dirty:
            found += self.head.faults(self.head.config(key)) if key in self.head.pieces else []
        return list(dict.fromkeys(found))

    def require_readable(self) -> None:
        for fault in self.unreadable:
            raise fault.error(self.head.tree)

    @cached_property
    def point_events(self) -> list[Event]:
        events = []
        for key in self.dirty:
            if key not in self.head.pieces or self.head.config(key).usable:
                sides = (
                    side.config(key).points if key in side.pieces else [] for side in (self.base, self.head)
                )
                events += point_events(*sides)
        return events

    @cached_property
    def changelog(self) -> Edits:
        return Edits(self.base.changelog, self.head.changelog)

    @cached_property
    def links(self) -> LinkForm:
        return LinkForm(self.gate.link or self.head.settings.link, self.base.changelog)

    @property
    def entry_events(self) -> list[Event]:
        edits = self.changelog
        if edits.fault:
            return []
        return [
            *(Event("entry-removed", old_entry=entry) for entry in edits.removed),
            *(Event("entry-rewritten", old_entry=old, new_entry=new) for old, new in edits.rewritten),
            *(Event("entry-appended", new_entry=entry) for entry in edits.appended),
        ]

    @cached_property
    def events(self) -> list[Event]:
        faults = list(self.unreadable)
        if fault := self.changelog.fault:
            faults.append(Unreadable(self.head.changelog.path, *fault))
        return [
            *(Event("file-unreadable", unreadable=fault) for fault in faults),
            *self.point_events,
            *self.entry_events,
        ]

    @cached_property
    def shared_edits(self) -> list[str]:
        """Shared inputs whose content changed. Neither comments nor a move to another folder count."""
        old, new = (
            {
                path: (path.rpartition("/")[2], side.digest(path))
                for path in self.paths & side.tree.entries.keys()
                if side.layout.is_shared(path) and self.differs(path)
            }
            for side in (self.base, self.head)
        )
        unmatched = set(old.values()) ^ set(new.values())
        return sorted(path for path, content in (old | new).items() if content in unmatched)

    def reaches_shared_edit(self, point: Point) -> bool:
        """A launcher or helper reaches the points that run it. Any other shared input may reach all."""
        return any(path in point.shared or self.head.layout.reaches_all(path) for path in self.shared_edits)

    def affected(self, *, include_shared: bool = False) -> list[Point]:
        """The added and changed points, each once."""
        points = [event.after for event in self.point_events if event.after]
        if include_shared and self.shared_edits:
            points += filter(self.reaches_shared_edit, self.head.points())
        return distinct(points)
