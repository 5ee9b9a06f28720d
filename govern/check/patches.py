"""Find the engine patches that a point would run, and those that shared inputs hold."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from govern.changes.snapshot import Snapshot
from govern.git.repository import TooLarge
from govern.model.points import Point
from govern.shell.reach import Patch, is_shell, reach
from govern.support.hashing import digest
from govern.yaml.document import Keys, leaves, unnumbered

_RUNS = re.compile(r"command|cmd|preamble|setup|script|hook", re.IGNORECASE)


class PatchSite(NamedTuple):
    """One patch, where it is written."""

    path: str
    line: int
    what: str
    identity: str
    """The same wherever the patch is moved to."""
    build: str
    """The engine of which it installs another build, if that is all that it does."""
    certain: bool


def _site(path: str, patch: Patch) -> PatchSite:
    return PatchSite(path, patch["line"], patch["what"], patch["identity"], patch["build"], patch["certain"])


class Patches:
    """One tree's patches. A file is parsed when it is first asked about, and remembered by its blob."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._sources = snapshot.sources()
        self._of_config: dict[str, list[PatchSite]] = {}

    def of_config(self, key: str) -> list[PatchSite]:
        """Nothing where the tree has no such config."""
        if key not in self._of_config:
            points = self._snapshot.points_of(key)
            # Points that differ only in their concurrency hold the same patches.
            alike = {
                (point.launch, point.origins, repr(point.load._replace(conc=0))): point for point in points
            }
            sites = [site for point in alike.values() for site in self._of_point(point)]
            self._of_config[key] = list(dict.fromkeys(sites))
        return self._of_config[key]

    def _of_point(self, point: Point) -> list[PatchSite]:
        """The patches in a point's own inputs, less the branches that its settings rule out."""
        sites = list(self._in_settings(point))
        for file in point.launch.files:
            if file.purpose == "unread":
                continue
            for patch in self._written_in(file.path):
                if file.lines is None or patch["anchor"] in file.lines:
                    sites.append(_site(file.path, patch))
        return sites

    def in_file(self, path: str) -> list[PatchSite]:
        """Every patch that a file holds, whatever would make it run."""
        return list(dict.fromkeys(_site(path, patch) for patch in self._written_in(path)))

    def leads_to(self, script: str, site: PatchSite) -> bool:
        return site.path in reach(self._sources, script, self._snapshot.layout.root).files

    def is_common(self, path: str) -> bool:
        """Whether a file is a shared input, or a setup script that a launcher chooses."""
        layout, tree = self._snapshot.layout, self._snapshot.tree
        if layout.is_shared(path):
            return True
        folder, name = posixpath.split(path)
        if folder not in layout.setup_scripts or not layout.launcher:
            return False
        for candidate in tree.glob(layout.launcher.replace("{launcher}", "*")):
            launcher = tree.resolve(candidate)
            # Searching the bytes first spares most launchers their parsing.
            if launcher is None or name.encode(errors="replace") not in tree.read(launcher):
                continue
            references = self._sources.script(launcher)["references"]
            if any(posixpath.basename(named) == name for named, _ in references):
                return True
        return False

    def _in_settings(self, point: Point) -> Iterator[PatchSite]:
        """A recipe may mount files over the engine, or hold shell of its own."""
        if not point.origins.documents:
            return
        settings = point.settings
        for field, value in leaves({part: settings[part] for part in ("roles", "extras", "load")}):
            shell = _as_shell(field, value)
            if shell is None:
                continue
            for patch in self._in_shell(shell.encode(errors="replace")):
                _, path, keys = point.origins.origin(field)
                yield _site(path, patch)._replace(line=self._snapshot.line(path, keys))

    def _in_shell(self, text: bytes) -> list[Patch]:
        return self._snapshot.cache.memo(f"patches:{digest(text)}", lambda: _read("shell", text))

    def _written_in(self, path: str) -> list[Patch]:
        tree = self._snapshot.tree
        kind = _kind(path)
        if kind is None or tree.resolve(path) != path:
            return []
        key = f"patches:{kind}:{tree.oid(path)}"
        try:
            return self._snapshot.cache.memo(key, lambda: _read(kind, tree.read(path)))
        except TooLarge:
            return []


def _as_shell(field: Keys, value: Any) -> str | None:
    """The command that a setting is, or that does what it does. None for any other setting."""
    if not isinstance(value, str):
        return None
    name = str(unnumbered(field)[-1])
    if any("mount" in str(key) for key in field):
        mount = value
        if ":" not in value:
            mount = f"{name}:{value}"
        return f"srun -v '{mount}'"
    if _RUNS.search(name):
        return value
    return None


def _kind(path: str) -> str | None:
    if path.endswith(("sitecustomize.py", "usercustomize.py")):
        return "startup"
    if is_shell(path):
        return "shell"
    return {".py": "python", ".patch": "diff", ".diff": "diff"}.get(posixpath.splitext(path)[1])


def _read(kind: str, content: bytes) -> list[Patch]:
    from govern.shell import patches

    readers = {
        "shell": patches.read_patches,
        "python": patches.read_python_patches,
        "startup": patches.read_startup_patches,
        "diff": patches.read_diff_patches,
    }
    return readers[kind](content)
