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
from govern.check.patches import Patches, Site
from govern.check.waivers import Waiver, read_waivers
from govern.shell.reach import is_shell

_NAMES_ONLY = ("--first-parent", "-m", "-z", "--format=", "--name-only", "--no-show-signature")


class Need(NamedTuple):
    """A patch that a config runs, or with no config, one in an input that all may run."""

    config: str | None
    site: Site
    waiver: Waiver | None


class Side:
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

    def is_about(self, waiver: Waiver, site: Site) -> bool:
        """A waiver is about the files and configs that it names, or else the files that it came in with."""
        if waiver.mentions(posixpath.basename(site.path)):
            return True
        keys = [key for key in self.snapshot.pieces if waiver.lists(key) or waiver.mentions(key)]
        if any(site.identity in self.identities(key) for key in keys):
            return True
        scripts = [
            path
            for path in filter(is_shell, self.snapshot.tree.entries)
            if waiver.mentions(posixpath.basename(path))
        ]
        if keys or scripts:
            return any(self.patches.leads_to(path, site) for path in scripts)
        return site.path in self._came_with(waiver.path)

    def _came_with(self, path: str) -> list[str]:
        tree = self.snapshot.tree
        if path not in self._filed_with:
            # Git fails where there is no commit yet, and then no waiver has a history.
            found = tree.repository.attempt("rev-list", "--first-parent", tree.commit or "HEAD", "--", path)
            self._filed_with[path] = [
                name
                for commit in found.stdout.decode().split()[-1:]
                for name in tree.repository.text("show", *_NAMES_ONLY, commit).split("\0")
            ]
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
        self.base, self.head = Side(change.base), Side(change.head)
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
            if (
                finding.rule in waiver.rules
                and waiver.lists(finding.config or "")
                and not waiver.expired
                and (finding.rule != "changelog-missing" or self.is_added(waiver))
            ):
                self.excused[waiver.path].add(finding.rule)
                why = (f"reason: {waiver.reason}",) if waiver.reason else ()
                return replace(
                    finding, severity="note", hint="", details=finding.details + why, waiver=waiver.path
                )
        return finding

    @cached_property
    def needs(self) -> list[Need]:
        """The patches that the change makes reachable or takes a waiver from. In an audit, every patch."""
        found = []
        for key, site, is_new in self._sites():
            if is_new or self._audit:
                found.append(Need(key, site, self._covering(key, site, is_new=is_new)))
            elif self._waiver_altered and self._was_covered(key, site):
                found.append(Need(key, site, self._covering(key, site, is_new=False)))
        return found

    def _sites(self) -> Iterator[tuple[str | None, Site, bool]]:
        change, patches = self._change, self.head.patches
        head = change.head
        everything = self._audit or self._waiver_altered
        for key in head.pieces if everything else [key for key in change.dirty if key in head.pieces]:
            for site in patches.of_config(key):
                yield key, site, site.identity not in self._ran_before(key)
        for path in sorted(head.tree.entries if everything else change.paths & head.tree.entries.keys()):
            if (everything or change.differs(path)) and patches.is_common(path):
                for site in patches.in_file(path):
                    yield None, site, self._is_written_here(site)

    @cached_property
    def _waiver_altered(self) -> bool:
        folder = self._change.base.layout.waivers
        return any(map(self._change.differs, self._change.base.tree.under(folder))) and any(
            self._change.differs(waiver.path) and waiver.is_for_patch for waiver in self.base.waivers
        )

    def _ran_before(self, key: str) -> set[str]:
        """A key that is new may be an old config under another name."""
        base, head = self._change.base.pieces, self._change.head.pieces
        if key in base and not self._change.base.config(key).usable:
            return self._written_before
        return set().union(*map(self.base.identities, [key] if key in base else base.keys() - head.keys()))

    def _is_written_here(self, site: Site) -> bool:
        return self._change.differs(site.path) and site.identity not in self._written_before

    @cached_property
    def _written_before(self) -> set[str]:
        """The patches that base has in the files and configs that the change touches."""
        change = self._change
        sites = [
            site for path in filter(change.differs, change.paths) for site in self.base.patches.in_file(path)
        ]
        return {site.identity for site in sites}.union(*map(self.base.identities, change.dirty))

    def _covering(self, key: str | None, site: Site, *, is_new: bool) -> Waiver | None:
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
            covering += [waiver] if covers else []
        return min(covering, key=lambda waiver: len(waiver.missing_parts()), default=None)

    def _was_covered(self, key: str | None, site: Site) -> bool:
        return any(
            waiver.well_named and self.base.is_about(waiver, site) for waiver in _in_force(self.base, key)
        )


def _in_force(side: Side, key: str | None) -> list[Waiver]:
    return [
        waiver
        for waiver in side.waivers
        if waiver.is_for_patch
        and not waiver.expired
        and (not (key and waiver.configs) or waiver.lists(key or ""))
    ]
