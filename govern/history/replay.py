"""Step from commit to commit. What cannot be read keeps its last good state until a commit mends it."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from govern.changelog.entries import matching_keys
from govern.changes.change import Change, Focus
from govern.changes.events import Event, point_events
from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.formats.configs import Unreadable
from govern.git.trees import FileEntry, Tree, commit_tree
from govern.history.records import CommitRecord, Sides, record, removed_by
from govern.model.points import Point, distinct
from govern.settings.load import FILE
from govern.support.errors import GovernError

Files = dict[str, FileEntry | None]
Held = dict[str, tuple[str, str | None, Files]]
"""The master of each config that cannot be read, and the commit and `files` of its last good state."""


class Backlog(NamedTuple):
    """What a commit leaves unreadable. With it, a replay can go on from that commit."""

    files: Files
    """The last good govern.toml or changelog, in place of one that cannot be read."""
    configs: Held


class Replay:
    def __init__(
        self, project: Project, commit: str | None, backlog: Backlog, focus: Focus | None = None
    ) -> None:
        """Start after `commit`, or with None before the first.

        With `focus`, the records say the same of those configs as they would without, and nothing of others.
        """
        self._project = project
        self._focus = focus
        self._tree = commit_tree(project.repository, commit, "history")
        self._base = project.snapshot(self._with(self._tree, backlog.files))
        self._earlier: dict[str | None, Snapshot] = {}
        self._points: dict[str, list[Point]] = {}
        held = {key: backlog.configs[key] for key in self._in_focus(backlog.configs)}
        self.backlog = Backlog(backlog.files, held)

    def step(self, commit: str, edits: Mapping[str, FileEntry | None]) -> CommitRecord:
        self._tree = self._tree.edited(edits, commit[:8], commit)
        change, files, faults = self._change()
        head = change.head
        sides, held = self._compare(change)
        departed = self._departed(change, sides)

        others = {}
        for fault, keys in self._new_faults(change, faults, held, edits).items():
            others[Event("file-unreadable", unreadable=fault)] = keys
        for event in change.entry_events:
            others[event] = _keys_named(change, event)
        for key in self._asked_for(change):
            if key not in sides and key not in held:
                points = self._last_good(key)
                sides[key] = (points, points)

        self._base, self.backlog = head, Backlog(files, held)
        judged = head.layout.changelog not in files and bool(head.tree.resolve(head.layout.changelog))
        return record(change, sides, departed, others, judged=judged)

    def _in_focus(self, keys: Iterable[str]) -> list[str]:
        if self._focus is None:
            return list(keys)
        return list(filter(self._focus, keys))

    def _asked_for(self, change: Change) -> list[str]:
        """The configs that a new entry names."""
        appended = change.changelog.appended
        if not appended:
            return []
        keys = self._in_focus(change.head.pieces)
        return [key for key in keys if any(entry.names(key) for entry in appended)]

    def _change(self) -> tuple[Change, Files, list[Unreadable]]:
        """The change to the present tree, with the last good settings and changelog where it needs them."""
        base = self._base
        files: Files = {}
        faults = []
        try:
            head = self._project.snapshot(self._tree)
        except GovernError as error:
            faults.append(Unreadable(FILE, 1, error.cause))
            files[FILE] = _entry(base.tree, FILE)
            head = self._project.snapshot(self._with(self._tree, files))
        change = Change(base, head, focus=self._focus)
        fault = change.changelog.fault
        if fault:
            faults.append(Unreadable(head.layout.changelog, *fault))
            files[head.layout.changelog] = _entry(base.tree, base.layout.changelog)
            head = self._project.snapshot(self._with(self._tree, files))
            change = Change(base, head, focus=self._focus)
        return change, files, faults

    def _compare(self, change: Change) -> tuple[dict[str, Sides], Held]:
        """The configs that may differ and can be read, and the backlog of those that cannot."""
        base, head = change.base, change.head
        held = dict(self.backlog.configs)
        new = [key for key in head.pieces if key not in base.pieces]
        missing = [key for key in (*base.pieces, *held) if key not in head.pieces]
        sides = {}
        for key in self._in_focus(dict.fromkeys([*change.dirty, *new, *missing])):
            if key in held:
                master = held[key][0]
            else:
                master = (base.pieces.get(key) or head.pieces[key]).path
            if _can_tell(head, key, master):
                after = distinct(head.points_of(key))
                sides[key] = (self._last_good(key), after)
                self._points[key] = after
                held.pop(key, None)
            else:
                held.setdefault(key, (master, base.tree.commit, self.backlog.files))
        return sides, held

    def _departed(self, change: Change, sides: dict[str, Sides]) -> list[Point]:
        """The points that left a config whose text was edited, in case a config in `sides` gained them."""
        if not any(event.before is None for pair in sides.values() for event in point_events(*pair)):
            return []
        base, head = change.base, change.head
        departed = []
        for key, piece in base.pieces.items():
            if change.keeps_text(key) or key in self.backlog.configs:
                continue
            if key in sides:
                departed += removed_by(point_events(*sides[key]))
            elif base.config(key).usable and _can_tell(head, key, piece.path):
                departed += removed_by(point_events(base.points_of(key), head.points_of(key)))
        return departed

    def _new_faults(
        self, change: Change, of_files: list[Unreadable], held: Held, edited: Collection[str]
    ) -> dict[Unreadable, list[str]]:
        """What the commit makes unreadable, each with the keys that it is about."""
        head = change.head
        of_masters = [Unreadable(master.path, *master.fault) for master in head.masters if master.fault]
        faults: dict[Unreadable, list[str]] = {}
        for fault in [*of_files, *of_masters]:
            if self._tree.resolve(fault.path) not in edited:
                continue
            if fault.path == head.layout.changelog:
                faults[fault] = []
            else:
                faults[fault] = sorted(held)
        stalled = [key for key in held if key not in self.backlog.configs]
        for key in sorted({*change.dirty, *stalled} & held.keys() & head.pieces.keys()):
            for fault in head.faults(head.config(key)):
                is_new = key in stalled or fault.path in edited
                if is_new and key not in faults.setdefault(fault, []):
                    faults[fault].append(key)
        return faults

    def _last_good(self, key: str) -> list[Point]:
        if key not in self._points:
            snapshot = self._base
            if key in self.backlog.configs:
                _, commit, files = self.backlog.configs[key]
                if commit not in self._earlier:
                    tree = commit_tree(self._project.repository, commit, "history")
                    self._earlier[commit] = self._project.snapshot(self._with(tree, files))
                snapshot = self._earlier[commit]
            self._points[key] = distinct(snapshot.points_of(key))
        return self._points[key]

    @staticmethod
    def _with(tree: Tree, files: Files) -> Tree:
        return tree.edited(files, tree.label, tree.commit)


def is_readable(project: Project, commit: str, focus: Focus | None = None) -> bool:
    """Whether a commit leaves no backlog, so that a replay may start there and skip all before it."""
    try:
        snapshot = project.at(commit)
        snapshot.points(key for key in snapshot.pieces if focus is None or focus(key))
    except GovernError:
        return False
    return not snapshot.changelog.document.fault


def _can_tell(head: Snapshot, key: str, master: str) -> bool:
    """Whether a config's points can be read, or it is really gone and not only in a broken master."""
    if key in head.pieces:
        return head.config(key).usable
    broken = {master.path for master in head.masters if master.fault}
    return not broken or (master not in broken and master in head.tree.entries)


def _keys_named(change: Change, event: Event) -> list[str]:
    """The keys that an event's entries spell out, and the configs that their patterns match."""
    keys = set()
    for entry in filter(None, (event.old_entry, event.new_entry)):
        for pattern in entry.keys:
            if "*" in pattern:
                keys.update(matching_keys(pattern, change.base.pieces | change.head.pieces))
            else:
                keys.add(pattern)
    return sorted(keys)


def _entry(tree: Tree, path: str) -> FileEntry | None:
    real = tree.resolve(path)
    if real is None:
        return None
    return tree.entries[real]
