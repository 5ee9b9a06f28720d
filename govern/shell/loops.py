"""Loops. One whose length is known is run round by round. Any other is summed up in one round."""

from collections.abc import Callable

from govern.shell import expansion, flow, nodes
from govern.shell.shell import Shell, Undecided
from govern.shell.state import ROUND_STATUS, STATUS, Value
from govern.shell.unknowns import SEVERAL, Unmodelled, as_several, unknown

_FORKING_ROUNDS = 8
"""A loop that polls for something would repeat the same unknown test in each of many rounds."""
_MOST_STEPS = 200
"""A `while` loop that has recorded more steps may never end, as with `while true; do sleep 1; done`."""


def run_for(shell: Shell, loop: nodes.For) -> None:
    items = [item for word in loop.items for item in expansion.fields(shell, word)]

    def one_round(item: str) -> None:
        shell.assign(loop.name, item)
        flow.within(shell, flow.ROUND, lambda: shell.run(loop.body))

    def rounds() -> None:
        forks = shell.forks
        for position, item in enumerate(items):
            if not shell.state.alive:
                return
            is_polling = shell.forks > forks and len(items) - position > _FORKING_ROUNDS
            if SEVERAL in item or is_polling:
                rest = items[position:]
                shell.record("note", "for", *rest)
                each = shell.found.guesses.note(shell.fresh("each item"), *rest)
                _summarise(shell, lambda: one_round(each))  # noqa: B023 (it is called at once)
                return
            one_round(item)

    # A loop with no round succeeds. A first round sees the status from before the loop.
    if not items:
        shell.finish("0")
    flow.within(shell, flow.LOOP, rounds)


def run_while(shell: Shell, loop: nodes.While) -> None:
    def body() -> None:
        flow.within(shell, flow.ROUND, lambda: shell.run(loop.body))
        status = shell.status
        if loop.step:
            shell.run(loop.step)
        shell.state.values[ROUND_STATUS] = status

    def leave() -> None:
        shell.finish(str(shell.state.values[ROUND_STATUS]))
        flow.leave(shell, flow.LOOP)

    def one_round() -> None:
        flow.branch(shell, shell.test(loop.condition), body, leave)

    def rounds() -> None:
        forks, steps = shell.forks, len(shell.found.steps)
        while shell.state.alive:
            if shell.forks > forks or len(shell.found.steps) > steps + _MOST_STEPS:
                _summarise(shell, one_round)
                return
            one_round()

    shell.state.values[ROUND_STATUS] = "0"
    flow.within(shell, flow.LOOP, rounds)
    shell.state.values[ROUND_STATUS] = "0"


def _summarise(shell: Shell, one_round: Callable[[], None]) -> None:
    """Run one round in which every variable that the loop changes is unknown.

    The steps note what those variables hold before the loop and after a round. That fixes all rounds.
    """
    if shell.in_helper:
        raise Undecided
    name = shell.fresh("loop")[1:-1]
    before = shell.state
    steps = len(shell.found.steps)
    parked = len(shell.parked)
    counts = shell.counts.copy()
    changed: dict[str, Value] = {STATUS: None}
    # An unknown variable may open a branch that changes others. So the round is retried until no more do.
    while True:
        shell.state = before.copy(unknown(f"a round of {name}"))
        _make_unknown(shell, changed, f"in {name}")
        start = dict(shell.state.values)
        one_round()
        end = start
        if shell.state.alive:
            end = shell.state.values
        more = {
            key: value for key, value in end.items() if key not in changed and _differs(key, value, start)
        }
        if not more:
            break
        changed |= more
        del shell.found.steps[steps:], shell.parked[parked:]
        shell.counts = counts.copy()
        shell.looked_up.clear()
    after = shell.state
    shell.state = before
    keys = sorted(changed)
    carried = [(key, before.values.get(key, "‹as it was›"), end.get(key)) for key in keys]
    shell.record("note", name, repr(carried), repr(after.guard), repr(sorted(after.exported.items())))
    if after.alive:
        for function, definition in before.functions.items():
            if after.functions.get(function) != definition:
                raise Unmodelled(f"a loop defines the function {function} again")
        before.functions = after.functions
        before.exported |= {
            key: unknown(f"exported in {name}") for key in after.exported.keys() - before.exported
        }
    _make_unknown(shell, {key: end.get(key) for key in keys}, f"at the end of {name}")


def _differs(key: str, value: Value, start: dict[str, Value]) -> bool:
    if key not in start:
        return value is not None or key.isidentifier()
    return start[key] != value


def _make_unknown(shell: Shell, changed: dict[str, Value], when: str) -> None:
    for key, sample in changed.items():
        value = unknown(f"{key} {when}")
        if isinstance(sample, tuple):
            shell.state.values[key] = (as_several(shell.found.guesses.note(value, *sample)),)
        elif isinstance(sample, str):
            shell.state.values[key] = shell.found.guesses.note(value, sample)
        else:
            shell.state.values[key] = value
