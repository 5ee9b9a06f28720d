"""Follow both sides of an unknown test, and the paths that leave early.

Where a test is unknown, each branch runs on a copy of the state, and the two are joined afterwards. A path
that leaves by `return`, `break` or `exit` is parked, and is joined in where it lands.
"""

from collections.abc import Callable

from govern.shell.shell import Shell, Truth, Undecided
from govern.shell.state import INPUT, OUTPUT, STATUS, TRAPS, join
from govern.shell.steps import STOPS_UNLESS
from govern.shell.unknowns import Unmodelled, applied, negated

# The landings: what a path can leave.
SHELL = "shell"
"""A subshell or another process, which `exit` leaves."""
FUNCTION = "function"
"""A function or a sourced file, which `return` leaves."""
LOOP = "loop"
"""A whole loop, which `break` leaves."""
ROUND = "round"
"""One round of a loop, which `continue` leaves."""


def branch(shell: Shell, truth: Truth, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
    if not shell.state.alive:
        return
    if isinstance(truth, bool):
        if truth:
            then()
        else:
            otherwise()
        return
    if shell.in_helper:
        raise Undecided
    shell.spend(10)
    shell.forks += 1
    before = shell.state
    outer = before.guard
    parked = len(shell.parked)

    shell.state = before.copy(truth)
    then()
    yes = shell.state

    shell.state = before
    before.guard += (negated(truth),)
    otherwise()
    no = shell.state

    if yes.alive and no.alive:
        shell.state = join(truth, yes, no, shell.inherited, shell.found.guesses)
        either = applied("either", yes.guard[len(outer) :], no.guard[len(outer) :])
        shell.state.guard = (*outer, either)
    elif yes.alive:
        shell.state = yes
    # Only a parked path narrows what follows. One that ended the whole script has left a step that says so.
    if len(shell.parked) == parked:
        shell.state.guard = outer


def within(shell: Shell, landing: str, body: Callable[[], None]) -> None:
    """Run something that can be left early, and join the paths that left it."""
    depth = len(shell.landings)
    outer = shell.state.guard
    parked = len(shell.parked)
    shell.landings.append(landing)
    try:
        body()
    finally:
        shell.landings.pop()
    if len(shell.parked) == parked:
        return
    left = shell.parked[parked:]
    landed = [state for target, state in left if target == depth]
    shell.parked[parked:] = [(target, state) for target, state in left if target != depth]
    for state in reversed(landed):
        if shell.state.alive:
            condition = applied("all", *state.guard[len(outer) :])
            either = applied("either", condition, shell.state.guard[len(outer) :])
            shell.state = join(condition, state, shell.state, shell.inherited, shell.found.guesses)
            shell.state.guard = (*outer, either)
        else:
            shell.state = state
    if len(shell.parked) == parked:
        shell.state.guard = outer


def leave(shell: Shell, landing: str, levels: int = 1) -> None:
    depths = []
    for depth in reversed(range(len(shell.landings))):
        kind = shell.landings[depth]
        if kind == landing:
            depths.append(depth)
        # Nothing reaches out of a process, and only `exit` reaches out of a function.
        if kind == SHELL or (kind == FUNCTION and landing != SHELL):
            break
    if depths:
        # `break 3` in two loops leaves both.
        target = depths[:levels][-1]
        shell.parked.append((target, shell.state.copy()))
    elif landing == SHELL:
        shell.record("note", "exit", shell.status)
    elif SHELL in shell.landings:
        leave(shell, SHELL)
    else:
        raise Unmodelled("it leaves a loop or a function from outside any")
    shell.state.alive = False


def subshell(shell: Shell, body: Callable[[], None], *, captures: bool = False) -> str:
    """Run something whose variables are lost afterwards. Gives its output, if that is captured."""
    outer = shell.state
    frames = shell.frames
    libraries = shell.libraries
    first_step = len(shell.found.steps)
    shell.frames = [dict(frame) for frame in frames]
    shell.state = outer.copy()
    shell.state.values[TRAPS] = None
    if captures:
        shell.state.values[OUTPUT] = ""
    try:
        within(shell, SHELL, body)
    finally:
        inner = shell.state.values
        shell.state = outer
        shell.frames = frames
        shell.libraries = libraries

    status = str(inner[STATUS])
    printed = inner[OUTPUT]
    if any(step.words[:1] == (STOPS_UNLESS,) for step in shell.found.steps[first_step:]):
        status = applied("unless stopped", status)
        if printed:
            printed = shell.found.guesses.note(applied("unless stopped", printed), str(printed))
    if inner[TRAPS]:
        shell.record("note", "traps", repr(inner[TRAPS]), repr(sorted(inner.items())))
        if any(name in str(inner[TRAPS]) for name in outer.functions):
            raise Unmodelled("a subshell's trap calls a function")

    # What outlives a process: its status, the input that it took, the files that it wrote, and its output.
    shell.finish(status)
    outer.values[INPUT] = inner[INPUT]
    if len(shell.found.steps) > first_step:
        outer.values |= {name: inner[name] for name in sorted(shell.written_names) if name in inner}
    if captures:
        return str(printed or "")
    outer.values[OUTPUT] = printed
    return ""
