"""Step from commit to commit. What cannot be read keeps its last good state until a commit mends it."""

from collections.abc import Mapping
from typing import NamedTuple

from govern.changes.change import Change
from govern.changes.events import Event
from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.formats.configs import Unreadable
from govern.git.trees import Entry, Tree, commit_tree
from govern.history.records import CommitRecord, Sides, record
from govern.model.points import Point, distinct
from govern.settings.load import FILE
from govern.support.errors import GovernError

Files = dict[str, Entry | None]


class Backlog(NamedTuple):
    """What a commit leaves unreadable. With it, a replay can go on from that commit."""

    files: Files
    """The last good govern.toml or changelog, in place of one that cannot be read."""
    configs: dict[str, tuple[str, str | None, Files]]
    """The master of each config that cannot be read, and the commit and `files` of its last good state."""


class Replay:
    def __init__(self, project: Project, commit: str | None, backlog: Backlog) -> None:
        """Start after `commit`, or with None before the first."""
        self._project = project
        self._tree = commit_tree(project.repository, commit, "history")
        self._base = project.snapshot(self._with(self._tree, backlog.files))
        self._earlier: dict[str | None, Snapshot] = {}
        self._points: dict[str, list[Point]] = {}
        self.backlog = backlog

    def step(self, commit: str, edits: Mapping[str, Entry | None]) -> CommitRecord:
        self._tree = self._tree.edited(edits, commit[:8], commit)
        change, files, faults = self._change()
        head = change.head
        faults += [Unreadable(master.path, *master.fault) for master in head.masters if master.fault]
        faults = [fault for fault in faults if self._tree.resolve(fault.path) in edits]
        sides, held = self._compare(change)
        stalled = [key for key in held if key not in self.backlog.configs]
        for key in (key for key in change.dirty + stalled if key in held and key in head.pieces):
            found = head.faults(head.config(key))
            faults += [fault for fault in found if key in stalled or fault.path in edits]

        others = [Event("file-unreadable", unreadable=fault) for fault in dict.fromkeys(faults)]
        others += change.entry_events
        for key in head.pieces if change.changelog.appended else ():
            if (
                key not in sides
                and key not in held
                and any(new.names(key) for new in change.changelog.appended)
            ):
                sides[key] = (points := self._last_good(key), points)
        self._base, self.backlog = head, Backlog(files, held)
        judged = head.layout.changelog not in files and bool(head.tree.resolve(head.layout.changelog))
        return record(change, sides, others, held, judged)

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
        change = Change(base, head)
        if fault := change.changelog.fault:
            faults.append(Unreadable(head.layout.changelog, *fault))
            files[head.layout.changelog] = _entry(base.tree, base.layout.changelog)
            change = Change(base, self._project.snapshot(self._with(self._tree, files)))
        return change, files, faults

    def _compare(self, change: Change) -> tuple[dict[str, Sides], dict[str, tuple[str, str | None, Files]]]:
        """The configs that may differ and can be read, and the backlog of those that cannot."""
        base, head = change.base, change.head
        held = dict(self.backlog.configs)
        broken = {master.path for master in head.masters if master.fault}
        missing = [key for key in (*base.pieces, *held) if key not in head.pieces]
        sides = {}
        for key in dict.fromkeys(
            [*change.dirty, *(key for key in head.pieces if key not in base.pieces), *missing]
        ):
            master = held[key][0] if key in held else (base.pieces.get(key) or head.pieces[key]).path
            if key in head.pieces:
                readable = head.config(key).usable
            else:
                readable = not broken or (master not in broken and master in head.tree.entries)
            if readable:
                after = distinct(head.config(key).points) if key in head.pieces else []
                sides[key] = (self._last_good(key), after)
                self._points[key] = after
                held.pop(key, None)
            else:
                held.setdefault(key, (master, base.tree.commit, self.backlog.files))
        return sides, held

    def _last_good(self, key: str) -> list[Point]:
        if key not in self._points:
            snapshot = self._base
            if key in self.backlog.configs:
                _, commit, files = self.backlog.configs[key]
                if commit not in self._earlier:
                    tree = commit_tree(self._project.repository, commit, "history")
                    self._earlier[commit] = self._project.snapshot(self._with(tree, files))
                snapshot = self._earlier[commit]
            self._points[key] = distinct(snapshot.config(key).points) if key in snapshot.pieces else []
        return self._points[key]

    @staticmethod
    def _with(tree: Tree, files: Files) -> Tree:
        return tree.edited(files, tree.label, tree.commit)


def is_readable(project: Project, commit: str) -> bool:
    """Whether a commit leaves no backlog, so that a replay may start there and skip all before it."""
    try:
        snapshot = project.at(commit)
        snapshot.points()
    except GovernError:
        return False
    return not snapshot.changelog.document.fault


def _entry(tree: Tree, path: str) -> Entry | None:
    real = tree.resolve(path)
    return tree.entries[real] if real else None
