"""The files that one variant of one row runs or reads."""

import json
import re
from typing import Any

from govern.formats.files import InputFiles, find_setup_script
from govern.formats.inferencex.rows import Row
from govern.formats.inferencex.runners import Runner
from govern.formats.inferencex.scripts import script_candidates
from govern.formats.inferencex.workers import exported
from govern.formats.script_runs import ScriptRun
from govern.formats.sources import COPIES, Sources
from govern.model.launch import SetupScript
from govern.model.points import Problem
from govern.settings.scenarios import AGENTIC
from govern.shell.reach import is_shell
from govern.yaml.document import dig, mapping

LAUNCH_SCRIPT = "launch script"
_AGENTIC_ENTRY = "-AgentX"
_CALLED_FILE = re.compile(r"(?<!\S)[\w.][\w./-]*\.(?:sh|py)\b")


def row_variables(row: Row) -> dict[str, str]:
    """What the launcher exports for every point of a row, by which a script's branches can be ruled out."""
    fields = row.fields
    labels = {
        "FRAMEWORK": fields["framework"],
        "MODEL_PREFIX": fields["model-prefix"],
        "PRECISION": fields["precision"],
    }
    return labels | exported(fields)


def find_video_spec(sources: Sources, name: str) -> str | None:
    found = (sources.resolve(f"{folder}/{name}") for folder in sources.layout.video_specs)
    return next(filter(None, found), None)


class RowInputs:
    def __init__(self, sources: Sources, row: Row, runner: Runner, *, evaluates: bool = True) -> None:
        self._sources = sources
        self._layout = sources.layout
        self._row = row
        self._runner = runner
        self.files = InputFiles(sources, row_variables(row), row.fields["model"], evaluates=evaluates)
        if evaluates and row.scenario != AGENTIC:
            self.files.other_entries = _AGENTIC_ENTRY
        self.run: ScriptRun | None = None
        """What the launch script does, where it alone starts the engine, on one node."""
        self.launch_scripts: tuple[str, ...] = ()
        self.setup: SetupScript | None = None
        self.unseen: list[str] = []
        self.problems: list[Problem] = []
        for path in self._launchers():
            self.files.add_shared(path)

    def add_launch_scripts(self, variables: dict[str, str], *, has_recipe: bool) -> None:
        """`has_recipe` says that the row names a recipe, whether or not it was found."""
        found: set[str] = set()
        tried: list[str] = []
        for launcher in self._runner.launchers:
            candidates = script_candidates(self._layout, self._row, launcher, has_recipe=has_recipe)
            tried += candidates[:1]
            path = next(filter(None, map(self._sources.resolve, candidates)), None)
            if path:
                found.add(path)
        if found and self._row.multinode and self.files.evaluates:
            variables = self._from_launchers(variables) | variables
        paths = list(found)
        if paths[1:]:
            # By content, so that renaming a script leaves the fingerprint alone.
            paths.sort(key=self._sources.digest)
        is_whole_launch = len(paths) == 1 and not (self._row.multinode or has_recipe)
        for path in paths:
            run = self.files.add_launch_script(path, variables, finds_server=is_whole_launch)
            if is_whole_launch:
                self.run = run
        self.launch_scripts = tuple(sorted(found))
        if tried and not found:
            self.unseen.append(LAUNCH_SCRIPT)
            self.problems.append(Problem(f"the launch script {tried[0]} does not exist", certain=True))
        elif not found and not has_recipe:
            self.unseen.append(LAUNCH_SCRIPT)
            message = "the row names no recipe, and no launch script applies"
            self.problems.append(Problem(message, certain=False))
            self._add_any_script()

    def add_setup_scripts(self, of_recipe: str | None) -> None:
        """The row's setting wins. Launchers differ in that, so both count."""
        of_row = exported(self._row.fields).get("SRTCTL_SETUP_SCRIPT")
        for name in filter(None, (of_recipe, of_row)):
            path = find_setup_script(self._sources, name)
            self.setup = SetupScript(name, path)
            if path:
                self.files.add(path, "setup")
            else:
                self._note_absent("setup script", name)

    def add_video_spec(self) -> None:
        """Of the sets in a spec, only the row's counts."""
        fields = self._row.fields
        path = find_video_spec(self._sources, fields["spec"])
        if path is None:
            self._note_absent("video spec", fields["spec"])
            return
        spec = self._sources.yaml(path).value
        sets = mapping(spec, "sets")
        if fields["set"] in sets:
            spec = spec | {"sets": {fields["set"]: sets[fields["set"]]}}
        self.files.add_part(path, spec, "script")

    def add_mentions(self, body: dict[str, Any]) -> None:
        """Files that the client calls or replays, or that any value names through the container's mount."""
        names: list[str] = _CALLED_FILE.findall(str(dig(body, "benchmark", "command") or ""))
        traces = dig(body, "benchmark", "env", "TRACE_FILE")
        if traces:
            names.append(str(traces))
        for mount in self._layout.mounts:
            text = json.dumps(body, sort_keys=True, ensure_ascii=False)
            names += re.findall(rf"{re.escape(mount)}/([\w./+-]+)", text)
        for name in names:
            path = self._sources.resolve(self._layout.path(name))
            if path:
                self.files.add(path, "script")
        # The command may quote a name, which may then hold spaces.
        quoted = re.findall(r"""(["'])(.*?)\1""", str(dig(body, "benchmark", "command") or ""))
        self.files.add_named(text for _, text in quoted)

    def _from_launchers(self, variables: dict[str, str]) -> dict[str, str]:
        """What every launcher makes of a job's variables in the same way, such as the model's short name."""
        copies = [self._sources.ask_library(path, COPIES) for path in self._launchers()]
        if not copies or not copies[0] or any(other != copies[0] for other in copies):
            return {}
        from govern.shell.strings import edited

        made = {}
        for name, source, operator, pattern in copies[0]:
            value = edited(variables.get(source, ""), operator, [pattern])
            if value:
                made[name] = value
        return made

    def _launchers(self) -> list[str]:
        pattern = self._layout.launcher
        if not pattern:
            return []
        paths = [pattern.replace("{launcher}", launcher) for launcher in self._runner.launchers]
        return list(filter(None, map(self._sources.resolve, paths)))

    def _add_any_script(self) -> None:
        """With neither a rule nor a launcher, any of the project's scripts may be the one that runs."""
        if self._launchers():
            return
        for path in self._sources.under(self._layout.root):
            is_tooling = "/." in f"/{path}"
            if is_shell(path) and not is_tooling and self._sources.resolve(path) == path:
                self.files.add(path, "unread")

    def _note_absent(self, kind: str, name: str) -> None:
        self.unseen.append(name)
        self.problems.append(Problem(f"the {kind} {name} is not in the repository", certain=False, name=name))
