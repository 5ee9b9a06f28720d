"""Call a function: one of the script's own, or one of a shared library that it has sourced."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from govern.shell import assignments, flow
from govern.shell.input_files import reach_files, reach_variables
from govern.shell.nodes import Function
from govern.shell.parser import parse
from govern.shell.shell import HelperFails, Shell, Undecided
from govern.shell.state import ALWAYS, ARGUMENTS, OUTPUT, RAN_UNREAD_CODE, Definition, Frame, Value
from govern.shell.steps import WORKSPACE
from govern.shell.unknowns import Unmodelled

_DEEPEST = 24


def call(shell: Shell, name: str, function: Definition, arguments: list[str]) -> None:
    if len(shell.callers) > _DEEPEST or shell.callers.count(name) > 2:
        raise Unmodelled(f"{name} calls itself")
    if function.condition != ALWAYS:
        # Where it is not defined, bash looks for a program of this name.
        shell.record("note", "if defined", function.condition, name, *arguments)
    frame: Frame = {}
    assignments.hide(shell, frame, ARGUMENTS)
    shell.state.values[ARGUMENTS] = tuple(arguments)
    # `Shell.coming_back` would cost too much here, since scripts call functions in loops.
    saved = shell.path, shell.line, shell.anchor, shell.callers, shell.sources, shell.frames
    if function.path != shell.path:
        shell.path = function.path
        shell.sources = (f"{WORKSPACE}/{function.path}", *shell.sources)
    shell.anchor = function.anchor
    shell.callers += (name,)
    shell.frames = [*shell.frames, frame]
    try:
        flow.within(shell, flow.FUNCTION, lambda: shell.run(function.body))
    finally:
        shell.path, shell.line, shell.anchor, shell.callers, shell.sources, shell.frames = saved
        assignments.restore(shell, frame)


def load_library(shell: Shell, path: str, words: list[str]) -> None:
    """Of its top level, only what touches a known variable is evaluated. The others are unknown anyway."""
    shell.found.shared[path] = None
    shell.libraries = (path, *shell.libraries)
    shell.record("note", "source", *words)
    known = sorted({*shell.given, *shell.own_variables()} - {"PWD", "IFS"})
    answer: Any = shell.files.ask_library(path, "=" + " ".join(known))
    statements, exports, is_open = answer
    state = shell.state
    if statements:
        after = _values_after(shell, path, "\n".join(statements))
        for name in after.keys() & known:
            if after[name] != shell.value(name):
                state.values[name] = after[name]
                shell.set_by_library.append((name, after[name]))
                if name in shell.given:
                    state.exported[name] = ALWAYS
    state.exported |= dict.fromkeys(exports, ALWAYS)
    if is_open:
        state.values[RAN_UNREAD_CODE] = ALWAYS
    shell.finish("0")


def _values_after(shell: Shell, path: str, code: str) -> dict[str, Value]:
    with shell.coming_back(), _leaving_no_trace(shell):
        shell.sources = (f"{WORKSPACE}/{path}", *shell.sources)
        shell.anchor = shell.anchor or shell.line
        flow.within(shell, flow.FUNCTION, lambda: shell.run(parse(code).body))
        return shell.state.values


@contextmanager
def _leaving_no_trace(shell: Shell) -> Iterator[None]:
    """Run code on a copy of the state, and drop the steps and faults that it gives."""
    state, landings, parked = shell.state, shell.landings, shell.parked
    faults, places = dict(shell.found.faults), dict(shell.places)
    first_step = len(shell.found.steps)
    shell.state, shell.landings, shell.parked = state.copy(), [], []
    try:
        yield
    finally:
        shell.state, shell.landings, shell.parked = state, landings, parked
        shell.found.faults, shell.places = faults, places
        del shell.found.steps[first_step:]


def call_library(shell: Shell, words: list[str]) -> bool:
    """False where no library that has been sourced defines the function."""
    name = words[0]
    if not name.isidentifier():
        return False
    for path in shell.libraries:
        described: Any = shell.files.ask_library(path, name)
        if described:
            break
    else:
        return False
    text, reads, writes = described
    if text and _run_helper(shell, text, words):
        return True
    if not shell.state.functions.keys().isdisjoint([*reads, *words]):
        raise Unmodelled(f"{name}, of a shared library, may call a function of the script's")
    read = shell.own_variables({*reads, *words} - shell.state.exported.keys() - {"PWD"})
    if read:
        shell.record("note", "variables", repr(sorted(read.items())))
    step = shell.record("run", *words, text=shell.input)
    shell.found.steps[-1] = step._replace(calls_library=True)
    reach_files(shell, [*words, *map(str, read.values())])
    reach_variables(shell, step)
    call_name = shell.fresh(name)[1:-1]
    for variable in writes:
        if variable not in ("IFS", "PWD"):
            shell.assign(variable, f"‹${variable} after {call_name}›")
    if shell.state.values[OUTPUT] is not None:
        shell.print(f"‹output of {call_name}›")
    shell.conclude(f"‹{call_name} succeeds›")
    return True


def _run_helper(shell: Shell, text: str, words: list[str]) -> bool:
    """False where it meets an unknown value. Then nothing has happened."""
    function = parse(text).body.statements[0]
    assert isinstance(function, Function)
    definition = Definition(function.body, text, shell.path, shell.anchor or shell.line)
    before = shell.state
    parked = len(shell.parked)
    was_in_helper = shell.in_helper
    places = dict(shell.places)
    shell.state = before.copy()
    shell.in_helper = True
    try:
        call(shell, words[0], definition, words[1:])
    except (Undecided, Unmodelled) as reason:
        if was_in_helper:
            raise
        shell.state = before
        del shell.parked[parked:]
        if isinstance(reason, HelperFails):
            shell.fault("exit", reason.status)
        return False
    finally:
        shell.in_helper = was_in_helper
        shell.places = places
    return True
