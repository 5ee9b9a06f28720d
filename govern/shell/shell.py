"""The shell that a script is evaluated in: its variables, its output, and both sides of an unknown test.

Where a test is unknown, each branch runs on a copy of the state, and the two are joined afterwards. A path
that leaves by `return`, `break` or `exit` is parked, and is joined in where it lands.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import repeat
from typing import Any, Literal, Protocol

from govern.shell.nodes import Node
from govern.shell.reach import Files
from govern.shell.state import ALWAYS, ARGUMENTS, FILE, INPUT, OUTPUT, STATUS, State, Value, as_array, join
from govern.shell.steps import UNSET, WORKSPACE, Evaluation, Place, Remark, Step
from govern.shell.unknowns import SEVERAL, Unmodelled, applied, is_known, negated, unknown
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
_CHANGING = frozenset({"RANDOM", "SRANDOM", "SECONDS", "EPOCHSECONDS", "EPOCHREALTIME", "BASHPID", "_"})
_AT_START: dict[str, Value] = {"IFS": " \t\n", STATUS: "0", OUTPUT: None, INPUT: None}


class Repository(Files, Protocol):
    def is_executable(self, path: str) -> bool: ...

    def library(self, path: str, subject: str) -> object:
        """What a shared library says of a function's name, or of `=` and the variables that are known."""


class TooLong(Exception):
    """Evaluation has passed its limit on steps."""


class Undecided(Exception):
    """A helper of a shared library met an unknown value."""


class Shell:
    def __init__(self, files: Repository, root: str, given: Mapping[str, str], runners: Runners) -> None:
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
        self.sources: tuple[str, ...] = ()
        """`BASH_SOURCE`."""
        self.libraries: tuple[str, ...] = ()
        self.wiring: tuple[tuple[str, str], ...] = ()
        self.frames: list[dict[str, tuple[bool, Value, str | None]]] = []
        """For each function that is running, what its local variables hide."""
        self.landings: list[str] = []
        """What may be left from here, innermost last: `shell`, `function`, `loop` or `round`."""
        self.parked: list[tuple[int, State]] = []
        self.in_condition = False
        self.in_helper = False
        self.forks = 0
        self.written_names: set[str] = set()
        """The names under which any path keeps a file that the script wrote."""
        self.budget = limits.SCRIPT_STEPS
        self.places: dict[str, Place] = {}
        self.counts: Counter[str] = Counter()
        self.looked_up: set[tuple[str, str, str]] = set()
        self.set_by_library: list[tuple[str, Value]] = []
        self.searched_env: Mapping[str, str] = {}
        self._env_source: object = None
        self._env: dict[str, str] = {}

    def start(self, folder: str) -> None:
        self.state.values |= _AT_START | {"PWD": folder, ARGUMENTS: ()}

    def run(self, node: Node) -> None:
        self.spend(1)
        if self.state.alive:
            self._runners[type(node)](self, node)

    def test(self, node: Node) -> Truth:
        """Run a condition, in which a failure does not stop the script."""
        outer, self.in_condition = self.in_condition, True
        try:
            self.run(node)
        finally:
            self.in_condition = outer
        return self.succeeded

    def spend(self, steps: int) -> None:
        self.budget -= steps
        if self.budget < 0:
            if all(gap.kind != "limit" for gap in self.found.gaps):
                self.gap(f"it takes more than {limits.SCRIPT_STEPS:,} steps", kind="limit")
            raise TooLong

    def value(self, name: str) -> Value:
        values = self.state.values
        if name in values:
            return values[name]
        if name in _CHANGING:
            return self.fresh(f"${name}")
        if name == "BASH_SOURCE":
            return self.sources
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
            passed = items[: position + 1] if position >= 0 else items[position:]
            if SEVERAL not in "".join(passed):
                return items[position] if -len(items) <= position < len(items) else None
        if name == ARGUMENTS and items == ("‹*$@›",):
            return f"‹${int(index) + 1}›"
        return self.found.guesses.note(applied("item", value, index), *items)

    def assign(self, name: str, value: Value) -> None:
        state = self.state
        if isinstance(value, str) and len(value) > limits.SCRIPT_VALUE:
            raise Unmodelled(f"{name} grows too large")
        is_first = name not in state.values and name not in state.exported
        if is_first and (name in self.given or _USUALLY_EXPORTED.fullmatch(name)):
            state.exported[name] = ALWAYS
        if state.values.get("-a"):
            state.exported[name] = ALWAYS
        state.values[name] = value
        self.places[name] = (self.path, self.line)

    def own_variables(self, among: set[str] | None = None) -> dict[str, Value]:
        """Those that the script has set, and not a function of a shared library."""
        values = self.state.values
        names = sorted(filter(str.isidentifier, values if among is None else among.intersection(values)))
        return {name: values[name] for name in names if not _is_from_library(name, values[name])}

    @property
    def is_open(self) -> bool:
        """Whether code has run that could not be read, and may have defined anything."""
        return bool(self.state.values.get("-open"))

    @property
    def folder(self) -> str:
        return str(self.state.values["PWD"])

    def environment(self) -> dict[str, str]:
        """The same object for as long as nothing in it changes."""
        exported = self.state.exported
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
        for word in words if self.written_names else ():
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
        if isinstance(truth, bool):
            self.finish("0" if truth else "1")
        else:
            self.finish(f"‹status of {truth[1:]}")

    @property
    def succeeded(self) -> Truth:
        status = self.status
        if is_known(status):
            return status == "0"
        if status.startswith("‹status of "):
            return f"‹{status.removeprefix('‹status of ')}"
        return unknown(f"{status} = 0")

    def branch(self, truth: Truth, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        if not self.state.alive:
            return
        if isinstance(truth, bool):
            (then if truth else otherwise)()
            return
        if self.in_helper:
            raise Undecided
        self.spend(10)
        self.forks += 1
        before, parked = self.state, len(self.parked)
        outer = before.guard
        self.state = before.copy(truth)
        then()
        yes = self.state
        self.state = before
        before.guard += (negated(truth),)
        otherwise()
        no = self.state
        if yes.alive and no.alive:
            self.state = join(truth, yes, no, self.inherited, self.found.guesses)
            either = applied("either", yes.guard[len(outer) :], no.guard[len(outer) :])
            self.state.guard = (*outer, either)
        elif yes.alive:
            self.state = yes
        # A path that ended the whole script has left a step that says so.
        if len(self.parked) == parked:
            self.state.guard = outer

    def within(self, landing: str, body: Callable[[], None]) -> None:
        """Run something that can be left early, and join the paths that left it."""
        depth, outer, parked = len(self.landings), self.state.guard, len(self.parked)
        self.landings.append(landing)
        try:
            body()
        finally:
            self.landings.pop()
        if len(self.parked) == parked:
            return
        landed = [state for target, state in self.parked[parked:] if target == depth]
        self.parked[parked:] = [entry for entry in self.parked[parked:] if entry[0] != depth]
        for state in reversed(landed):
            if self.state.alive:
                condition = applied("all", *state.guard[len(outer) :])
                either = applied("either", condition, self.state.guard[len(outer) :])
                self.state = join(condition, state, self.state, self.inherited, self.found.guesses)
                self.state.guard = (*outer, either)
            else:
                self.state = state
        if len(self.parked) == parked:
            self.state.guard = outer

    def leave(self, landing: str, levels: int = 1) -> None:
        depths = []
        for depth in reversed(range(len(self.landings))):
            kind = self.landings[depth]
            if kind == landing:
                depths.append(depth)
            if kind == "shell" or (kind == "function" and landing != "shell"):
                break
        if depths:
            self.parked.append((depths[:levels][-1], self.state.copy()))
        elif landing == "shell":
            self.record("note", "exit", self.status)
        elif "shell" in self.landings:
            return self.leave("shell")
        else:
            raise Unmodelled("it leaves a loop or a function from outside any")
        self.state.alive = False
        return None

    def subshell(self, body: Callable[[], None], *, captures: bool = False) -> str:
        """Run something whose variables are lost afterwards. Gives its output, if that is captured."""
        outer, steps = self.state, len(self.found.steps)
        saved = self.frames, self.libraries
        self.frames = [dict(frame) for frame in self.frames]
        self.state = outer.copy()
        self.state.values["-traps"] = None
        if captures:
            self.state.values[OUTPUT] = ""
        try:
            self.within("shell", body)
        finally:
            inner, self.state = self.state.values, outer
            self.frames, self.libraries = saved
        status, printed = str(inner[STATUS]), inner[OUTPUT]
        if any(step.words[:1] == ("stops unless",) for step in self.found.steps[steps:]):
            status = applied("unless stopped", status)
            printed = printed and self.found.guesses.note(applied("unless stopped", printed), str(printed))
        if inner["-traps"]:
            self.record("note", "traps", repr(inner["-traps"]), repr(sorted(inner.items())))
            if any(name in str(inner["-traps"]) for name in outer.functions):
                raise Unmodelled("a subshell's trap calls a function")
        self.finish(status)
        outer.values[INPUT] = inner[INPUT]
        if len(self.found.steps) > steps:
            outer.values |= {name: inner[name] for name in sorted(self.written_names) if name in inner}
        if captures:
            return str(printed or "")
        outer.values[OUTPUT] = printed
        return ""


def _is_from_library(name: str, value: Value) -> bool:
    return type(value) is str and " after " in value and value.startswith(f"‹${name} after ")
