"""A change: two snapshots, and the events between them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from govern.changelog.edits import Edits
from govern.changelog.links import LinkForm
from govern.changes.events import Event, point_events
from govern.changes.snapshot import Snapshot
from govern.formats.configs import Unreadable
from govern.formats.sources import Question
from govern.model.points import Point, distinct
from govern.settings.load import Settings

Focus = Callable[[str], bool]
"""Whether a config's key is among those that a question is about."""


class Change:
    def __init__(
        self, base: Snapshot, head: Snapshot, gate: Settings | None = None, focus: Focus | None = None
    ) -> None:
        """With `focus`, the points of all other configs are left out."""
        self._focus = focus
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
        keys = list(self.head.pieces | self.base.pieces)
        if self._focus:
            keys = list(filter(self._focus, keys))
        clean = self._clean_keys(keys)
        self.head.inherit(self.base, clean)
        others = set(keys) - set(clean)
        return [key for key in keys if key in others and not self._hidden(key)]

    def keeps_text(self, key: str) -> bool:
        """Whether both sides have the config, and write it alike."""
        old, new = self.base.pieces.get(key), self.head.pieces.get(key)
        return old is not None and new is not None and old.digest == new.digest

    def _clean_keys(self, keys: list[str]) -> list[str]:
        base, head = self.base, self.head
        if base.settings.digest != head.settings.digest:
            return []
        alike = list(filter(self.keeps_text, keys))
        catalogue = base.catalogue & head.catalogue
        edits_only_catalogue = not any(map(self.differs, self.paths - catalogue))
        # That shortcut starts from the traces of all configs, which a focus is there to avoid.
        if edits_only_catalogue and not self._focus and not base.reads_catalogue():
            return alike
        traces = base.traces(alike)
        asked: dict[Question, Any] = {}
        for trace in traces.values():
            asked |= trace.asked
        revised = head.answers.revised(asked, base.tree, self.paths)
        return [key for key in alike if traces[key].asked.keys().isdisjoint(revised)]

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
        for master in self.base.masters:
            if master.fault and master.path not in broken and master.path in self.head.tree.entries:
                line, reason = master.fault
                found.append(Unreadable(master.path, line, f"in base, {reason}"))
        for key in self.dirty:
            if key in self.head.pieces:
                found += self.head.faults(self.head.config(key))
        return list(dict.fromkeys(found))

    def require_readable(self) -> None:
        for fault in self.unreadable:
            raise fault.error(self.head.tree)

    @cached_property
    def unread_edits(self) -> dict[str, list[str]]:
        """For each config that can be read on neither side, the edited files that might feed it."""
        edits = {}
        for key in self.dirty:
            if key not in self.base.pieces or key not in self.head.pieces:
                continue
            before, after = self.base.config(key), self.head.config(key)
            if before.usable or after.usable:
                continue
            old, new = before.possible_inputs, after.possible_inputs
            paths = {path for path, _ in old.items() ^ new.items()}
            if before.entry != after.entry:
                paths.add(after.path)
            if paths:
                edits[key] = sorted(paths)
        return edits

    @cached_property
    def point_events(self) -> list[Event]:
        events = []
        for key in self.dirty:
            if key not in self.head.pieces or self.head.config(key).usable:
                events += point_events(self.base.points_of(key), self.head.points_of(key))
        return events

    @cached_property
    def renames(self) -> dict[str, str]:
        """The old key of each new config that has exactly the points of a removed one."""
        removed = {}
        for key in self.dirty:
            if key not in self.head.pieces:
                removed[_fingerprints(self.base, key)] = key
        renames = {}
        for key in self.dirty:
            if key in self.base.pieces or not removed:
                continue
            fingerprints = _fingerprints(self.head, key)
            if fingerprints and fingerprints in removed:
                renames[key] = removed.pop(fingerprints)
        return renames

    @cached_property
    def changelog(self) -> Edits:
        return Edits(self.base.changelog, self.head.changelog)

    @property
    def keeps_changelog(self) -> bool:
        """Whether the repository has opted in to entries. Deleting the changelog does not opt out."""
        if self.head.reader.has_changelog or "changelog-missing" in self.gate.severity:
            return True
        return any(side.tree.resolve(side.layout.changelog) for side in (self.base, self.head))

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
        if self.changelog.fault:
            faults.append(Unreadable(self.head.changelog.path, *self.changelog.fault))
        unreadable = [Event("file-unreadable", unreadable=fault) for fault in faults]
        return [*unreadable, *self.point_events, *self.entry_events]

    @cached_property
    def shared_edits(self) -> list[str]:
        """Shared inputs whose content changed. Neither comments nor a move to another folder count."""
        old, new = self._edited_shared_files(self.base), self._edited_shared_files(self.head)
        unmatched = set(old.values()) ^ set(new.values())
        whole = [path for path, content in (old | new).items() if content in unmatched]
        return sorted({*whole, *self.shared_part_edits})

    def _edited_shared_files(self, side: Snapshot) -> dict[str, tuple[str, str | None]]:
        """Each with its name and a hash of what it says."""
        edited = {}
        for path in self.paths & side.tree.entries.keys():
            if side.layout.is_shared(path) and self.differs(path):
                edited[path] = (path.rpartition("/")[2], side.digest(path))
        return edited

    @cached_property
    def shared_part_edits(self) -> dict[str, set[str]]:
        """For each shared input of which points have only a part, the configs whose part changed."""
        edits: dict[str, set[str]] = {}
        for key in self.dirty:
            before, after = self.base.points_of(key), self.head.points_of(key)
            if not (before and after) or before[0].launch.hardware.label != after[0].launch.hardware.label:
                continue
            old, new = before[0].shared_parts, after[0].shared_parts
            unmatched = set(old.values()) ^ set(new.values())
            for path, digest in {**old, **new}.items():
                if digest in unmatched:
                    edits.setdefault(path, set()).add(key)
        return edits

    def reaches_shared_edit(self, point: Point) -> bool:
        """A launcher or helper reaches the points that run it. Any other shared input may reach all."""
        for path in self.shared_edits:
            if path in self.shared_part_edits:
                reaches = point.config in self.shared_part_edits[path]
            else:
                reaches = path in point.shared or self.head.layout.reaches_all(path)
            if reaches:
                return True
        return False

    def affected(self, *, include_shared: bool = False) -> list[Point]:
        """The added and changed points, each once."""
        points = [event.after for event in self.point_events if event.after]
        if include_shared and self.shared_edits:
            points += filter(self.reaches_shared_edit, self.head.points())
        return distinct(points)


def _fingerprints(side: Snapshot, key: str) -> frozenset[str]:
    return frozenset(point.fingerprint for point in side.points_of(key))
