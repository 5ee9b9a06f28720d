"""The shell that a script is evaluated in: where it stands, its variables, and the steps that it records.

What differs between the two sides of an unknown test is in its `State`. flow.py forks and joins that.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import repeat
from typing import Any, Literal, Protocol

from govern.shell.nodes import Node
from govern.shell.reach import Files
from govern.shell.state import (
    ALLEXPORT,
    ALWAYS,
    ARGUMENTS,
    DEFAULT_IFS,
    FILE,
    INPUT,
    OUTPUT,
    RAN_UNREAD_CODE,
    READONLY,
    STATUS,
    Frame,
    State,
    Value,
    as_array,
)
from govern.shell.steps import LIMIT, UNSET, WORKSPACE, Evaluation, Place, Remark, Step
from govern.shell.unknowns import ANY_ARGUMENTS, SEVERAL, Unmodelled, applied, is_known, unknown
from govern.support import limits

Truth = bool | str
"""A string is an unknown condition."""
Runners = Mapping[type, Callable[["Shell", Any], None]]
"""What evaluates each kind of node."""

# The host is likely to have exported these, so a plain assignment reaches programs too.
_USUALLY_EXPORTED = re.compile(
    r"HOME|LANG|TMPDIR|TZ|(?:|PYTHON|LD_LIBRARY_|LIBRARY_|C)PATH|LD_PRELOAD|\w+_VISIBLE_DEVICES"
    r"|(?:LC|OMP|NCCL|RCCL|HSA|HF|UCX|TORCH|PYTORCH|SLURM)_\w+"
)
# Bash gives these a new value each time.
_CHANGING = frozenset({"RANDOM", "SRANDOM", "SECONDS", "EPOCHSECONDS", "EPOCHREALTIME", "BASHPID", "_"})
_STATUS_OF = "‹status of "
"""How the status of an unknown test starts. The rest is the test, so `succeeded` can give it back."""
_AT_START: dict[str, Value] = {"IFS": DEFAULT_IFS, STATUS: "0", OUTPUT: None, INPUT: None}


class ScriptFiles(Files, Protocol):
    def is_executable(self, path: str) -> bool: ...

    def ask_library(self, path: str, subject: str) -> object:
        """What a shared library says of a function's name, or of `=` and the variables that are known."""


class TooLong(Exception):
    """Evaluation has passed its limit on steps."""


class Undecided(Exception):
    """A helper of a shared library met an unknown value."""


class HelperFails(Undecided):
    """A library's helper is sure to end the script with this status."""

    def __init__(self, status: str) -> None:
        super().__init__(status)
        self.status = status


class Shell:
    def __init__(self, files: ScriptFiles, root: str, given: Mapping[str, str], runners: Runners) -> None:
        self.files = files
        self.root = root
        self.given = given
        self._runners = runners
        self.found = Evaluation()
        self.state = State()
        self.start(f"{WORKSPACE}/{root}".rstrip("/"))
        self.path = ""
        self.line = 0
        self.anchor = 0
        """The line of the command whose text is being run, if any is."""
        self.callers: tuple[str, ...] = ()
        """The functions that are running, outermost first. Text for another shell has an empty name."""
        self.sources: tuple[str, ...] = ()
        """`BASH_SOURCE`."""
        self.libraries: tuple[str, ...] = ()
        """The shared libraries that have been sourced, the latest first."""
        self.wiring: tuple[tuple[str, str], ...] = ()
        self.frames: list[Frame] = []
        """For each function that is running, what its local variables hide."""
        self.landings: list[str] = []
        """What may be left from here, innermost last. flow.py lists the kinds."""
        self.parked: list[tuple[int, State]] = []
        """Each path that has left, with the position in `landings` at which it lands."""
        self.in_condition = False
        self.in_helper = False
        """Whether a shared library's function is being tried, which must stop at anything unknown."""
        self.stage_statuses: tuple[str, ...] = ()
        """Those of a pipeline's stages, until the next command has run. `PIPESTATUS` is made from them."""
        self.forks = 0
        self.written_names: set[str] = set()
        """The names under which any path keeps a file that the script wrote."""
        self.readonly_names: set[str] = set()
        """The variables that any path has made read-only."""
        self.budget = limits.SCRIPT_STEPS
        self.places: dict[str, Place] = {}
        self.counts: Counter[str] = Counter()
        """How often `fresh` has given each unknown value."""
        self.looked_up: set[tuple[str, str, str]] = set()
        """Each text that has been searched for files, with the folder and the script at that time."""
        self.set_by_library: list[tuple[str, Value]] = []
        """What the top level of shared libraries assigned, which stays outside fingerprints."""
        self.searched_env: Mapping[str, str] = {}
        """The last environment that was searched for files."""
        self._env_source: object = None
        self._env: dict[str, str] = {}

    def start(self, folder: str) -> None:
        self.state.values |= _AT_START | {"PWD": folder, ARGUMENTS: ()}

    @contextmanager
    def coming_back(self) -> Iterator[None]:
        """Run other code, and stand at the present command again afterwards."""
        path, line, anchor = self.path, self.line, self.anchor
        callers, sources, wiring = self.callers, self.sources, self.wiring
        try:
            yield
        finally:
            self.path, self.line, self.anchor = path, line, anchor
            self.callers, self.sources, self.wiring = callers, sources, wiring

    def run(self, node: Node) -> None:
        self.budget -= 1
        if self.budget < 0:
            self._give_up()
        if self.state.alive:
            self._runners[type(node)](self, node)

    def test(self, node: Node) -> Truth:
        """Run a condition, in which a failure does not stop the script."""
        outer = self.in_condition
        self.in_condition = True
        try:
            self.run(node)
        finally:
            self.in_condition = outer
        return self.succeeded

    def spend(self, steps: int) -> None:
        self.budget -= steps
        if self.budget < 0:
            self._give_up()

    def _give_up(self) -> None:
        if all(gap.kind != LIMIT for gap in self.found.gaps):
            self.gap(f"it takes more than {limits.SCRIPT_STEPS:,} steps", kind=LIMIT)
        raise TooLong

    def value(self, name: str) -> Value:
        values = self.state.values
        if name in values:
            return values[name]
        if name in _CHANGING:
            return self.fresh(f"${name}")
        if name == "BASH_SOURCE":
            return self.sources
        if name == "PIPESTATUS":
            return applied("statuses", self.stage_statuses, self.status)
        if name.isdecimal():
            return self.element(ARGUMENTS, str(int(name) - 1))
        return self.inherited(name)

    def inherited(self, name: str) -> Value:
        if not name.isidentifier() and name not in "$!-":
            return None
        self.found.read[name] = None
        if name in self.given:
            return self.given[name]
        return f"‹${name}›"

    def is_from_host(self, name: str) -> bool:
        return name not in self.state.values and self.value(name) == f"‹${name}›"

    def scalar(self, name: str) -> str | None:
        value = self.value(name)
        if value is None or isinstance(value, str):
            return value
        return self.element(name, "0")

    def array(self, name: str) -> tuple[str, ...]:
        """No array is inherited, so one that nothing has set is empty."""
        if name not in self.state.values and not self.is_open and self.is_from_host(name):
            return ()
        return as_array(self.value(name))

    def element(self, name: str, index: str) -> str | None:
        value = self.value(name)
        if isinstance(value, dict) and is_known(index + "".join(value)):
            return value.get(index)
        items = as_array(value)
        if is_known(index) and not isinstance(value, dict) and index.lstrip("-").isdecimal():
            position = int(index)
            # A negative index counts from the end. No item on the way may stand for several.
            if position >= 0:
                passed = items[: position + 1]
            else:
                passed = items[position:]
            if SEVERAL not in "".join(passed):
                if -len(items) <= position < len(items):
                    return items[position]
                return None
        if name == ARGUMENTS and items == (ANY_ARGUMENTS,):
            return f"‹${int(index) + 1}›"
        return self.found.guesses.note(applied("item", value, index), *items)

    def assign(self, name: str, value: Value) -> None:
        state = self.state
        if isinstance(value, str) and len(value) > limits.SCRIPT_VALUE:
            raise Unmodelled(f"{name} grows too large")
        if name in self.readonly_names and state.values.get(READONLY + name):
            raise Unmodelled(f"it assigns to {name}, which is read-only")
        is_first = name not in state.values and name not in state.exported
        if is_first and (name in self.given or _USUALLY_EXPORTED.fullmatch(name)):
            state.exported[name] = ALWAYS
        if state.values.get(ALLEXPORT):
            state.exported[name] = ALWAYS
        state.values[name] = value
        self.places[name] = (self.path, self.line)

    def own_variables(self, among: set[str] | None = None) -> dict[str, Value]:
        """Those that the script has set, and not a function of a shared library."""
        values = self.state.values
        candidates: Iterable[str] = values
        if among is not None:
            candidates = among.intersection(values)
        names = sorted(filter(str.isidentifier, candidates))
        return {name: values[name] for name in names if not _is_from_library(name, values[name])}

    @property
    def is_open(self) -> bool:
        """Whether code has run that could not be read, and may have defined anything."""
        return bool(self.state.values.get(RAN_UNREAD_CODE))

    @property
    def folder(self) -> str:
        return str(self.state.values["PWD"])

    def environment(self) -> dict[str, str]:
        """The same object for as long as nothing in it changes."""
        exported = self.state.exported
        # A name that is exported but was never assigned reads as an array, which no program gets.
        current = list(map(self.state.values.get, exported, repeat(())))
        if (exported, current, self.given) != self._env_source:
            self._env_source = (exported.copy(), current, self.given)
            settings = zip(exported.items(), current, strict=True)
            env = {name: self._exported_value(name, mark, value) for (name, mark), value in settings}
            self._env = {name: text for name, text in env.items() if text is not None}
        return self._env

    def _exported_value(self, name: str, mark: str, value: Value) -> str | None:
        """None where programs get what the job, the host or a shared library gave."""
        if value is not None and not isinstance(value, str):
            return None
        if _is_from_library(name, value) or (name, value) in self.set_by_library:
            return None
        if value is None or not mark:
            return UNSET
        if name in self.given and value == self.inherited(name):
            return None
        if mark == ALWAYS:
            return value
        return applied("exported", mark, value)

    def fresh(self, what: str) -> str:
        """An unknown value that may differ each time. A step must say what makes it."""
        self.counts[what] += 1
        if self.counts[what] == 1:
            return unknown(what)
        return unknown(f"{what} #{self.counts[what]}")

    def record(self, kind: Literal["run", "write", "note"], *words: str, text: str | None = None) -> Step:
        if self.in_helper:
            raise Undecided
        self.spend(10)
        env: Mapping[str, str] = {}
        written = {}
        places = {}
        if kind == "run":
            env = self.environment()
            places = self.places.copy()
            if self.written_names:
                written = self._written_files(words)
        step = Step(
            kind,
            words,
            self.state.guard,
            env,
            text,
            self.wiring,
            self.folder,
            self.path,
            self.line,
            self.anchor or self.line,
            self.callers,
            written,
            places,
        )
        self.found.steps.append(step)
        return step

    def _written_files(self, words: tuple[str, ...]) -> dict[str, str]:
        """A program that is told of a file may also change it."""
        values = self.state.values
        written = {}
        for word in words:
            path = word.rpartition("=")[2]
            content = values.get(FILE + path)
            if isinstance(content, str) and words[0] not in ("cat", "ls"):
                written[path] = content
                values[FILE + path] = None
        return written

    def fault(self, kind: str, subject: str = "") -> None:
        if not self.anchor:
            self.found.faults[Remark(kind, self.path, self.line, subject)] = None

    def gap(self, reason: str, kind: str = "gap") -> None:
        self.found.gaps[Remark(kind, self.path, self.anchor or self.line, reason)] = None

    @property
    def input(self) -> str | None:
        """What is left to read. None where the script's own input is read."""
        given = self.state.values[INPUT]
        if isinstance(given, str):
            return given
        return None

    def print(self, text: str) -> None:
        """What goes to the terminal has no bearing on a run."""
        printed = self.state.values[OUTPUT]
        if isinstance(printed, str):
            if len(printed) > limits.SCRIPT_VALUE:
                raise Unmodelled("its output grows too large")
            self.state.values[OUTPUT] = printed + text

    @property
    def status(self) -> str:
        return str(self.state.values[STATUS])

    def finish(self, status: str) -> None:
        self.state.values[STATUS] = status

    def conclude(self, truth: Truth) -> None:
        """Set the status from a test."""
        if isinstance(truth, str):
            self.finish(_STATUS_OF + truth[1:])
        elif truth:
            self.finish("0")
        else:
            self.finish("1")

    @property
    def succeeded(self) -> Truth:
        status = self.status
        if is_known(status):
            return status == "0"
        if status.startswith(_STATUS_OF):
            return "‹" + status.removeprefix(_STATUS_OF)
        return unknown(f"{status} = 0")


def _is_from_library(name: str, value: Value) -> bool:
    return type(value) is str and " after " in value and value.startswith(f"‹${name} after ")
