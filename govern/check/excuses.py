"""Decide which waiver covers a patch, and which excuses a finding."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from govern.changelog.links import PENDING
from govern.changes.change import Change
from govern.changes.snapshot import Snapshot
from govern.check.findings import Finding
from govern.check.patches import Patches, PatchSite
from govern.check.waivers import Waiver, read_waivers
from govern.shell.reach import is_shell

_NAMES_ONLY = ("--first-parent", "-m", "-z", "--format=", "--name-only", "--no-show-signature")


class ReachedPatch(NamedTuple):
    """A patch that would run, and so needs a waiver."""

    config: str | None
    """None for a patch in a shared input, which any config may run."""
    site: PatchSite
    waiver: Waiver | None
    """The waiver that covers it, if there is one."""


class WaiversAndPatches:
    """One tree's waivers and patches."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.patches = Patches(snapshot)
        self._filed_with: dict[str, list[str]] = {}

    @cached_property
    def waivers(self) -> list[Waiver]:
        return read_waivers(self.snapshot.cache, self.snapshot.tree, self.snapshot.layout.waivers)

    def identities(self, key: str) -> set[str]:
        return {site.identity for site in self.patches.of_config(key)}

    def is_about(self, waiver: Waiver, site: PatchSite) -> bool:
        """A waiver is about the files and configs that it names, or else the files that it came in with."""
        if waiver.mentions(posixpath.basename(site.path)):
            return True
        keys = [key for key in self.snapshot.pieces if waiver.lists(key) or waiver.mentions(key)]
        if any(site.identity in self.identities(key) for key in keys):
            return True
        shell_files = filter(is_shell, self.snapshot.tree.entries)
        scripts = [path for path in shell_files if waiver.mentions(posixpath.basename(path))]
        if keys or scripts:
            return any(self.patches.leads_to(path, site) for path in scripts)
        return site.path in self._came_with(waiver.path)

    def _came_with(self, path: str) -> list[str]:
        tree = self.snapshot.tree
        if path not in self._filed_with:
            # Git fails where there is no commit yet, and then no waiver has a history.
            found = tree.repository.attempt("rev-list", "--first-parent", tree.commit or "HEAD", "--", path)
            commits = found.stdout.decode().split()
            names = []
            if commits:
                names = tree.repository.text("show", *_NAMES_ONLY, commits[-1]).split("\0")
            self._filed_with[path] = names
        return self._filed_with[path]


def path_in_base(change: Change, path: str) -> str | None:
    """Where base has the waiver at `path`, which may have moved or been renamed. None if it is new."""
    base, head = change.base.tree, change.head.tree
    if path in base.entries:
        return path
    name = posixpath.basename(path)
    for folder in (change.base.layout.waivers, change.gate.layout.waivers):
        if posixpath.join(folder, name) in base.entries:
            return posixpath.join(folder, name)
    for gone in sorted(change.paths - head.entries.keys()):
        if gone.endswith(".md") and (posixpath.basename(gone) == name or base.oid(gone) == head.oid(path)):
            return gone
    return None


class Excuses:
    def __init__(self, change: Change, *, pr: int | None, audit: bool) -> None:
        self._change = change
        self._pr = pr
        self._audit = audit
        self.base, self.head = WaiversAndPatches(change.base), WaiversAndPatches(change.head)
        self._old_paths: dict[str, str | None] = {}
        self.excused: dict[str, set[str]] = defaultdict(set)
        """For each waiver, the rules whose findings it has excused so far."""

    def is_added(self, waiver: Waiver) -> bool:
        return self.old_path(waiver) is None

    def is_edited(self, waiver: Waiver) -> bool:
        """Whether the change adds the waiver or alters its text. A move does neither."""
        old_path = self.old_path(waiver)
        if old_path is None:
            return True
        if old_path == waiver.path:
            return self._change.differs(old_path)
        return self._change.base.tree.oid(old_path) != self._change.head.tree.oid(waiver.path)

    def old_path(self, waiver: Waiver) -> str | None:
        if waiver.path not in self._old_paths:
            self._old_paths[waiver.path] = path_in_base(self._change, waiver.path)
        return self._old_paths[waiver.path]

    def is_misnamed(self, waiver: Waiver) -> bool:
        """A patch's waiver is named after the pull request that adds it."""
        if self._pr is not None and self.is_added(waiver):
            return waiver.name not in (str(self._pr), PENDING)
        return not waiver.well_named

    def excuse(self, finding: Finding) -> Finding:
        """The finding as a note, if a waiver names its rule and its config."""
        for waiver in self.head.waivers:
            if finding.rule not in waiver.rules or not waiver.lists(finding.config or "") or waiver.expired:
                continue
            if finding.rule == "changelog-missing" and not self.is_added(waiver):
                continue
            self.excused[waiver.path].add(finding.rule)
            details = finding.details
            if waiver.reason:
                details += (f"reason: {waiver.reason}",)
            return replace(finding, severity="note", hint="", details=details, waiver=waiver.path)
        return finding

    @cached_property
    def reached_patches(self) -> list[ReachedPatch]:
        """The patches that the change makes reachable or takes a waiver from. In an audit, every patch."""
        found = []
        for key, site, is_new in self._sites():
            if is_new or self._audit:
                found.append(ReachedPatch(key, site, self._covering(key, site, is_new=is_new)))
            elif self._waiver_altered and self._was_covered(key, site):
                found.append(ReachedPatch(key, site, self._covering(key, site, is_new=False)))
        return found

    def _sites(self) -> Iterator[tuple[str | None, PatchSite, bool]]:
        """Each patch in scope, with the config that runs it and whether base lacked it."""
        change, patches = self._change, self.head.patches
        head = change.head
        if self._audit or self._waiver_altered:
            keys, paths = list(head.pieces), list(head.tree.entries)
        else:
            keys = [key for key in change.dirty if key in head.pieces]
            paths = list(filter(change.differs, change.paths & head.tree.entries.keys()))
        for key in keys:
            for site in patches.of_config(key):
                yield key, site, site.identity not in self._ran_before(key)
        for path in filter(patches.is_common, sorted(paths)):
            for site in patches.in_file(path):
                yield None, site, self._is_written_here(site)

    @cached_property
    def _waiver_altered(self) -> bool:
        """Whether the change edits or deletes a patch's waiver."""
        change = self._change
        if not any(map(change.differs, change.base.tree.under(change.base.layout.waivers))):
            return False
        return any(change.differs(waiver.path) and waiver.is_for_patch for waiver in self.base.waivers)

    def _ran_before(self, key: str) -> set[str]:
        base, head = self._change.base, self._change.head
        if key not in base.pieces:
            # A key that is new may be an old config under another name.
            gone = base.pieces.keys() - head.pieces.keys()
            return set().union(*map(self.base.identities, gone))
        if not base.config(key).usable:
            return self._written_before
        return self.base.identities(key)

    def _is_written_here(self, site: PatchSite) -> bool:
        return self._change.differs(site.path) and site.identity not in self._written_before

    @cached_property
    def _written_before(self) -> set[str]:
        """The patches that base has in the files and configs that the change touches."""
        change = self._change
        identities = set()
        for path in filter(change.differs, change.paths):
            identities |= {site.identity for site in self.base.patches.in_file(path)}
        for key in change.dirty:
            identities |= self.base.identities(key)
        return identities

    def _covering(self, key: str | None, site: PatchSite, *, is_new: bool) -> Waiver | None:
        """A new patch needs a waiver from this change. One that is newly reached may rely on an old one."""
        covering = []
        for waiver in _in_force(self.head, key):
            if self.is_misnamed(waiver):
                continue
            # History knows a waiver that has moved by its old path.
            as_filed = waiver._replace(path=self.old_path(waiver) or waiver.path)
            if is_new and self.is_added(waiver):
                covers = True
            elif self.is_edited(waiver) or not is_new:
                covers = self.head.is_about(as_filed, site)
            else:
                covers = not self._is_written_here(site) and self.base.is_about(as_filed, site)
            if covers:
                covering.append(waiver)
        return min(covering, key=lambda waiver: len(waiver.missing_parts()), default=None)

    def _was_covered(self, key: str | None, site: PatchSite) -> bool:
        return any(
            waiver.well_named and self.base.is_about(waiver, site) for waiver in _in_force(self.base, key)
        )


def _in_force(side: WaiversAndPatches, key: str | None) -> list[Waiver]:
    """The waivers that may cover a patch of this config. One that lists configs covers only those."""
    waivers = []
    for waiver in side.waivers:
        if not waiver.is_for_patch or waiver.expired:
            continue
        if key is None or not waiver.configs or waiver.lists(key):
            waivers.append(waiver)
    return waivers
