"""Find the engine patches that a point would run, and those that shared inputs hold."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from govern.changes.snapshot import Snapshot
from govern.git.repository import TooLarge
from govern.model.points import Point
from govern.model.scripts import known_variables
from govern.model.sources import Sources
from govern.shell.reach import PatchFacts, is_shell, may_hold, reach, walk
from govern.support.hashing import digest
from govern.yaml.document import leaves

_POINT_VARIABLES = {
    "TP": "tp",
    "EP_SIZE": "ep",
    "DP_ATTENTION": "dp-attn",
    "CONC": "conc",
    "SPEC_DECODING": "spec-decoding",
    "KV_OFFLOADING": "kv-offloading",
}
_RUNS = re.compile(r"command|cmd|preamble|setup|script|hook", re.IGNORECASE)


class Site(NamedTuple):
    """One patch, where it is written."""

    path: str
    line: int
    what: str
    identity: str
    """The same wherever the patch is moved to."""


class Patches:
    """One tree's patches. A file is parsed when it is first asked about, and remembered by its blob."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._sources = Sources(snapshot.answers)
        self._of_config: dict[str, list[Site]] = {}

    def of_config(self, key: str) -> list[Site]:
        """Nothing where the tree has no such config."""
        if key not in self._of_config:
            points = self._snapshot.config(key).points if key in self._snapshot.pieces else []
            self._of_config[key] = list(
                dict.fromkeys(site for point in points for site in self._of_point(point))
            )
        return self._of_config[key]

    def _of_point(self, point: Point) -> list[Site]:
        """The patches in a point's own inputs, less the branches that its settings rule out."""
        sites = list(self._in_recipe(point))
        if not any(self._holds_patch(script.path) for script in point.scripts):
            return sites
        visits = [(self._facts(path), path, known) for path, known in self._visits(point)]
        routines = [(facts[""], path, known) for facts, path, known in visits if "" in facts]
        called = {""}
        for routine, path, known in routines:
            sites += [
                Site(path, patch["line"], patch["what"], patch["identity"])
                for patch in routine["patches"]
                if may_hold(patch["conditions"], known)
            ]
            names = {name for name, needs in routine["calls"] if may_hold(needs, known)} - called
            called |= names
            routines += [
                (facts[name], at, env) for facts, at, env in visits for name in facts if name in names
            ]
        return sites

    def in_file(self, path: str) -> list[Site]:
        """Every patch that a file holds, whatever would make it run."""
        patches = (patch for routine in self._facts(path).values() for patch in routine["patches"])
        return list(dict.fromkeys(Site(path, p["line"], p["what"], p["identity"]) for p in patches))

    def leads_to(self, script: str, site: Site) -> bool:
        return site.path in reach(self._sources, script, self._snapshot.layout.root).files

    def is_common(self, path: str) -> bool:
        """Whether a file is a shared input, or a setup script that a launcher chooses."""
        layout, tree = self._snapshot.layout, self._snapshot.tree
        if layout.is_shared(path):
            return True
        folder, name = posixpath.split(path)
        if folder not in layout.setup_scripts or not layout.launcher:
            return False
        launchers = filter(None, map(tree.resolve, tree.glob(layout.launcher.replace("{launcher}", "*"))))
        return any(
            posixpath.basename(named) == name
            for launcher in launchers
            if name.encode(errors="replace") in tree.read(launcher)
            for named, _ in self._sources.script(launcher)["references"]
        )

    def _holds_patch(self, path: str) -> bool:
        return any(routine["patches"] for routine in self._facts(path).values())

    def _visits(self, point: Point) -> Iterator[tuple[str, dict[str, str]]]:
        """Each of the point's own files, with the variables known inside it."""
        root, of_row = self._snapshot.layout.root, known_variables(point.row)
        known = _point_variables(point) | of_row
        followed: set[str] = set()
        for script in point.scripts:
            if not is_shell(script.path) and script.path not in followed:
                yield script.path, known
            elif script.path not in followed:
                followed.update(reach(self._sources, script.path, root, of_row).files)
                visits = walk(self._sources, script.path, root, known)
                yield from (visit for visit in visits if not self._sources.is_shared(visit[0]))

    def _in_recipe(self, point: Point) -> Iterator[Site]:
        """A recipe may mount files over the engine, or hold shell of its own."""
        if not point.recipe:
            return
        for keys, value in leaves(point.recipe.variant.body):
            name = next((key for key in reversed(keys) if isinstance(key, str)), "")
            if isinstance(value, str) and any("mount" in str(key) for key in keys):
                value = f"srun -v '{value if ':' in value else f'{name}:{value}'}'"
            elif not (isinstance(value, str) and _RUNS.search(name)):
                continue
            text = value.encode(errors="replace")
            facts = self._snapshot.cache.memo(f"patches:{digest(text)}", lambda: _read("a.sh", text))  # noqa: B023
            for patch in facts[""]["patches"]:
                line = self._line_of(point.recipe.path, name)
                yield Site(point.recipe.path, line, patch["what"], patch["identity"])

    def _line_of(self, path: str, key: str) -> int:
        content = self._snapshot.tree.read(path)
        return content.count(b"\n", 0, max(content.find(f"{key}:".encode()), 0)) + 1

    def _facts(self, path: str) -> PatchFacts:
        tree = self._snapshot.tree
        if (kind := _kind(path)) and tree.resolve(path) == path:
            with suppress(TooLarge):
                key = f"patches:{kind}:{tree.oid(path)}"
                return self._snapshot.cache.memo(key, lambda: _read(path, tree.read(path)))
        return {}


def _point_variables(point: Point) -> dict[str, str]:
    """What a launcher exports for this point alone. Roles of a multi-node point have sizes of their own."""
    job: dict[str, Any] = point.job
    known = {name: str(job[field]).lower() for name, field in _POINT_VARIABLES.items() if field in job}
    if point.row.multinode:
        known.pop("CONC")
    if "kv-offloading" in job:
        known["KV_OFFLOAD_BACKEND"] = job.get("kv-offload-backend", {}).get("name", "none")
    return known


def _kind(path: str) -> str | None:
    if path.endswith(("sitecustomize.py", "usercustomize.py")):
        return "startup"
    return (
        "shell"
        if is_shell(path)
        else {".py": "python", ".patch": "diff", ".diff": "diff"}.get(posixpath.splitext(path)[1])
    )


def _read(path: str, content: bytes) -> PatchFacts:
    from govern.shell import patches

    return {
        "shell": patches.read_patches,
        "python": patches.read_python_patches,
        "startup": patches.read_startup_patches,
        "diff": patches.read_diff_patches,
    }[_kind(path) or ""](content)
