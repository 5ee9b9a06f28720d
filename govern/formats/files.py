"""Gather the repository's files that a launch runs or reads."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from govern.formats.script_runs import ScriptRun, script_run
from govern.formats.sources import Sources
from govern.git.trees import matches
from govern.model import values
from govern.model.launch import NOTHING, FilePurpose, InputFile, Role, ScriptRemark
from govern.shell.reach import is_shell
from govern.support.hashing import hash_value
from govern.yaml.document import leaves, mapping

SETUP_MOUNT = "/configs"
"""Where a container sees the folder of setup scripts."""

# A path may be a part of a value: `adapter=lora/a.json`, `a.yaml,b.yaml`, or a word of a command.
_SEPARATORS = re.compile(r"""[\s=,:;"']+""")
_PATH_HINT = re.compile(r"/|\.[A-Za-z]\w*$")
_LONGEST_PATH = 1024


def find_setup_script(sources: Sources, name: str) -> str | None:
    found = (sources.resolve(f"{folder}/{name}") for folder in sources.layout.setup_scripts)
    return next(filter(None, found), None)


class InputFiles:
    def __init__(
        self,
        sources: Sources,
        variables: Mapping[str, str] = NOTHING,
        model: str = "",
        *,
        evaluates: bool = True,
    ) -> None:
        """`variables` are what scripts are known to be given. `model` picks an entry in a model table.

        Without `evaluates`, scripts are read as text only, as they were under fingerprint scheme 1.
        """
        self.evaluates = evaluates
        self.other_entries = ""
        """How the names of a model table's entries end that are for another scenario."""
        self.gaps: list[ScriptRemark] = []
        self.faults: list[ScriptRemark] = []
        self._sources = sources
        self._layout = sources.layout
        self._variables = variables
        self._model = model.rpartition("/")[2]
        self._files: dict[str, InputFile] = {}
        self._shared: dict[str, None] = {}

    @property
    def files(self) -> tuple[InputFile, ...]:
        return tuple(self._files.values())

    @property
    def digests(self) -> dict[str, str]:
        return {file.path: file.digest for file in self._files.values()}

    @property
    def shared(self) -> tuple[str, ...]:
        """The shared inputs that were met on the way. They stay outside the fingerprint."""
        return tuple(self._shared)

    def add_shared(self, path: str) -> None:
        self._shared[path] = None

    def add_part(self, path: str, part: Any, purpose: FilePurpose = "named") -> None:
        """A file of which only this part counts."""
        self._files.setdefault(path, InputFile(path, hash_value(part), purpose))

    def add(self, entry: str, purpose: FilePurpose = "named") -> None:
        """A file, and for a script all that it calls or reads."""
        if self._sources.is_shared(entry):
            self.add_shared(entry)
            return
        if not is_shell(entry):
            self._add_file(entry, purpose)
            return
        reached = self._sources.reach(entry, self._variables)
        self._shared |= dict.fromkeys(reached.shared)
        lines: dict[str, list[int] | None] = dict.fromkeys(reached.files)
        if self.evaluates and purpose != "unread":
            # It may be sourced, so its text counts. Evaluating it finds more files, and rules patches out.
            run = script_run(self._sources, entry, self._variables, is_launch=False)
            # Whoever runs it gives it more variables than these.
            faults = map(ScriptRemark._make, run.faults)
            self.faults += [fault for fault in faults if fault.kind != "not given"]
            if not run.gaps:
                lines = {path: [] for path in lines}
            lines |= {path: reached_lines for path, _, reached_lines in run.files}
        for path, reached_lines in lines.items():
            self._add_file(path, purpose, lines=reached_lines)

    def add_launch_script(
        self, entry: str, variables: Mapping[str, str], *, finds_server: bool
    ) -> ScriptRun | None:
        """A script that is started with these variables. It counts by what it does with them.

        With `finds_server`, the engine's settings are left out of that, and the caller must hash them.
        """
        if not self.evaluates or self._sources.is_shared(entry):
            self.add(entry, "script")
            return None
        run = script_run(self._sources, entry, variables, is_launch=True, finds_server=finds_server)
        self._add_run(entry, run, {entry})
        return run

    def _add_run(self, entry: str, run: ScriptRun, started: set[str]) -> None:
        self.gaps += map(ScriptRemark._make, run.gaps)
        self.faults += map(ScriptRemark._make, run.faults)
        self._shared |= dict.fromkeys(run.shared)
        for path, digest, lines in run.files:
            self._add_file(path, "script", digest, lines)
        if run.gaps:
            self._add_as_text(entry)
        for path, variables in run.handed_on:
            if path in started:
                self._add_as_text(path)
            else:
                started.add(path)
                self._add_run(path, script_run(self._sources, path, variables, is_launch=False), started)

    def _add_as_text(self, entry: str) -> None:
        reached = self._sources.reach(entry, self._variables)
        self._shared |= dict.fromkeys(reached.shared)
        for path in reached.files:
            self._add_file(path, "script")

    def _add_file(
        self, path: str, purpose: FilePurpose, digest: str | None = None, lines: list[int] | None = None
    ) -> None:
        """Without `digest`, its text counts. Without `lines`, any of them may run."""
        known = self._files.get(path)
        reached = None
        if known is None:
            if lines is not None:
                reached = frozenset(lines)
            blob = digest and self._sources.oid(path)
            self._files[path] = InputFile(path, digest or self._digest(path), purpose, reached, blob)
        elif known.lines is not None:
            # It is reached in a second way, which may use other parts of it.
            if lines is not None:
                reached = known.lines.union(lines)
            self._files[path] = known._replace(digest=self._digest(path), lines=reached, blob=None)

    def add_of_role(self, role: Role) -> None:
        """The files and folders that an engine's arguments and variables name."""
        arguments = list(_texts({"args": dict(role.args), "config": dict(role.config)}))
        variables = list(_texts(dict(role.env)))
        # A flag's value needs no look of a path: `--chat-template plain` may name a file.
        self._add_texts(arguments, "named", whole_values=True)
        self._add_texts(variables, "named")
        for text in (*arguments, *variables):
            self._add_folder(text)

    def add_named(self, written: Iterable[Any], purpose: FilePurpose = "named") -> None:
        """The files that these values name, at any depth."""
        self._add_texts([text for value in written for text in _texts(value)], purpose)

    def _add_texts(self, texts: list[str], purpose: FilePurpose, *, whole_values: bool = False) -> None:
        names = []
        for text in texts:
            if whole_values:
                names.append(text)
            if "/" in text or "." in text:
                names += filter(_PATH_HINT.search, (text, *_SEPARATORS.split(text)))
        for name in dict.fromkeys(names):
            path = self._find(name)
            if path is None or path in self._files:
                continue
            self.add(path, purpose)
            if path in self._files and path.endswith((".yaml", ".yml", ".json")):
                # An engine's file of settings may name further files.
                self.add_named([self._sources.try_yaml(path).value], purpose)

    def _add_folder(self, text: str) -> None:
        if "/" not in text:
            return
        layout = self._layout
        for folder in self._candidates(text):
            # The project as a whole, or the place of its results, is a working folder and no input.
            is_workspace = not folder or f"{layout.results}/".startswith(f"{folder}/")
            if not is_workspace and self._sources.has_folder(folder):
                for path in filter(None, map(self._sources.resolve, self._sources.under(folder))):
                    self.add(path)
                return

    def _find(self, name: str) -> str | None:
        found = filter(None, map(self._sources.resolve, self._candidates(name)))
        return next(found, None)

    def _candidates(self, name: str) -> list[str]:
        """The paths in the repository that a name may stand for."""
        if not name or len(name) > _LONGEST_PATH or "\n" in name:
            return []
        layout = self._layout
        if not name.startswith("/"):
            return [layout.path(name)]
        for mount in layout.mounts:
            if name.startswith(f"{mount}/"):
                return [layout.path(name.removeprefix(mount).lstrip("/"))]
        inside = name.removeprefix(f"{SETUP_MOUNT}/")
        if inside and inside != name:
            return [posixpath.normpath(f"{folder}/{inside}") for folder in layout.setup_scripts]
        return []

    def _digest(self, path: str) -> str:
        """In a table of settings by model, the other models' entries do not count."""
        if any(matches(path, pattern) for pattern in self._layout.model_tables):
            table = mapping(self._sources.yaml(path).value)
            own = {name: entry for name, entry in table.items() if name.startswith(self._model)}
            if self.other_entries:
                own = {name: entry for name, entry in own.items() if not name.endswith(self.other_entries)}
            if own:
                return hash_value(own)
        return self._sources.digest(path)


def _texts(written: Any) -> Iterator[str]:
    """Every text in a value, inside JSON too. The order of keys has no bearing on theirs."""
    value = values.decode(written)
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key in sorted(value):
            yield from _texts(value[key])
    elif isinstance(value, list):
        for _, item in leaves(value):
            yield from _texts(item)
