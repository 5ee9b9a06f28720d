"""Find the launch script, setup script and other files that a point runs."""

import json
import posixpath
import re
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from govern.git.trees import matches
from govern.model.points import Problem, Script
from govern.model.rows import Row, exported, gpu_family
from govern.model.runners import Runner
from govern.model.sources import Sources
from govern.settings.scenarios import VIDEO
from govern.shell.reach import is_shell
from govern.support.hashing import hash_value
from govern.yaml.document import dig, mapping

_FIELD = re.compile(r"\{([\w-]+)(?:=([^?{}]*)\?([^{}]*))?\}")
_CALLED_FILE = re.compile(r"(?<!\S)[\w.][\w./-]*\.(?:sh|py)\b")


def known_variables(row: Row) -> dict[str, str]:
    """What the launcher exports for every point of a row, by which a script's branches can be ruled out."""
    names = ("framework", "model-prefix", "precision")
    return {name.upper().replace("-", "_"): row.fields[name] for name in names} | exported(row.fields)


class Reached:
    """The files that one variant of one row reaches."""

    def __init__(
        self, sources: Sources, row: Row, runner: Runner, recipe: dict[str, Any], named: bool
    ) -> None:
        """`named` says that the row names a recipe, whether or not it was found."""
        self._sources = sources
        self._layout = sources.layout
        self._env = known_variables(row)
        self._model = row.fields["model"].rpartition("/")[2]
        self.scripts: dict[str, Script] = {}
        self.shared: dict[str, None] = {}
        self.unresolved: list[str] = []
        self.problems: list[Problem] = []
        for launcher in runner.launchers if self._layout.launcher else ():
            if path := sources.resolve(self._layout.launcher.replace("{launcher}", launcher)):
                self.shared[path] = None
        self.launch_scripts = () if "srt-recipe" in row.fields else self._launch_scripts(row, runner, named)
        for name in (recipe.get("setup_script"), exported(row.fields).get("SRTCTL_SETUP_SCRIPT")):
            if name:
                self._add_named(str(name), self._layout.setup_scripts, "setup script")
        if row.scenario == VIDEO:
            self._add_named(row.fields["spec"], [self._layout.video_specs], "video spec")
        for mentioned in self._mentions(recipe):
            if path := sources.resolve(self._layout.path(mentioned)):
                self._add(path)

    def _launch_scripts(self, row: Row, runner: Runner, named: bool) -> tuple[str, ...]:
        found: set[str] = set()
        tried: list[str] = []
        for launcher in runner.launchers:
            candidates = self._candidates(row, launcher, named)
            tried += candidates[:1]
            if path := next(filter(None, map(self._sources.resolve, candidates)), None):
                found.add(path)
        # By content, so that renaming a script leaves the fingerprint alone.
        for path in sorted(found, key=self._sources.digest):
            self._add(path)
        if tried and not found:
            self.unresolved.append("launch script")
            self.problems.append(Problem(f"the launch script {tried[0]} does not exist", certain=True))
        elif not found and not named:
            self.unresolved.append("launch script")
            self.problems.append(
                Problem("the row names no recipe, and no launch script applies", certain=False)
            )
        return tuple(sorted(found))

    def _candidates(self, row: Row, launcher: str, named: bool) -> list[str]:
        fields = row.fields | {"gpu": gpu_family(launcher), "launcher": launcher, "scenario": row.scenario}
        for rule in self._layout.scripts:
            if (
                rule.get("multinode", row.multinode) == row.multinode
                and (not named or rule.get("with-recipe"))
                and _any_match(launcher, rule.get("launchers"))
                and _any_match(fields["framework"], rule.get("frameworks"))
            ):
                layout = self._layout
                parts = (rule["paths"], layout.script_folders or ["."], layout.script_suffixes)
                templates, names = _templates(*map(tuple, parts))
                values = tuple((name, str(fields.get(name, ""))) for name in names)
                return _filled(templates, values, layout.root)
        return []

    def _add_named(self, name: str, folders: list[str], kind: str) -> None:
        for folder in folders:
            if path := self._sources.resolve(f"{folder}/{name}"):
                self._add(path)
                return
        self.unresolved.append(name)
        self.problems.append(Problem(f"the {kind} {name} is not in the repository", certain=False, name=name))

    def _mentions(self, recipe: dict[str, Any]) -> list[str]:
        """Files that the client calls or replays, or that any value names through the container's mount."""
        found: list[str] = _CALLED_FILE.findall(str(dig(recipe, "benchmark", "command") or ""))
        if traces := dig(recipe, "benchmark", "env", "TRACE_FILE"):
            found.append(str(traces))
        text = json.dumps(recipe, sort_keys=True, ensure_ascii=False) if recipe else ""
        for mount in self._layout.mounts:
            found += re.findall(rf"{re.escape(mount)}/([\w./+-]+)", text)
        return found

    def _add(self, entry: str) -> None:
        if self._sources.is_shared(entry):
            self.shared[entry] = None
            return
        files = [entry]
        if is_shell(entry):
            reached = self._sources.reach(entry, self._env)
            files = list(reached.files)
            self.shared |= dict.fromkeys(reached.shared)
        for path in files:
            self.scripts.setdefault(path, Script(path, self._digest(path)))

    def _digest(self, path: str) -> str:
        """In a table of settings by model, the other models' entries do not count."""
        if any(matches(path, pattern) for pattern in self._layout.model_tables):
            table = mapping(self._sources.yaml(path).value)
            if own := {name: entry for name, entry in table.items() if name.startswith(self._model)}:
                return hash_value(own)
        return self._sources.digest(path)


def _any_match(name: str, patterns: list[str] | None) -> bool:
    return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


@cache
def _templates(
    paths: tuple[str, ...], folders: tuple[str, ...], suffixes: tuple[str, ...]
) -> tuple[tuple[str, ...], set[str]]:
    """Each path in each folder with each suffix, and the fields that they name."""
    templates = dict.fromkeys(
        path.replace("{folder}", folder).replace(".sh", f"{suffix}.sh")
        for folder in folders
        for path in paths
        for suffix in suffixes
    )
    return tuple(templates), {found[1] for template in templates for found in _FIELD.finditer(template)}


@cache
def _filled(templates: tuple[str, ...], values: tuple[tuple[str, str], ...], root: str) -> list[str]:
    """`{field}` gives the field's value, and `{field=value?text}` the text if it has that value."""

    def replace(found: re.Match[str]) -> str:
        value = dict(values)[found[1]]
        return value if found[2] is None else found[3] if value == found[2] else ""

    return [posixpath.normpath(posixpath.join(root, _FIELD.sub(replace, template))) for template in templates]
