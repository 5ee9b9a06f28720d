"""Loops. One whose length is known is run round by round. Any other is summed up in one round."""

from collections.abc import Callable

from govern.shell import expansion, nodes
from govern.shell.shell import Shell, Undecided
from govern.shell.state import STATUS, Value
from govern.shell.unknowns import SEVERAL, as_several, unknown

_FORKING_ROUNDS = 8
"""A loop that polls for something would repeat the same unknown test in each of many rounds."""


def run_for(shell: Shell, loop: nodes.For) -> None:
    items = [item for word in loop.items for item in expansion.fields(shell, word)]

    def one_round(item: str) -> None:
        shell.assign(loop.name, item)
        shell.within("round", lambda: shell.run(loop.body))

    def rounds() -> None:
        forks = shell.forks
        for position, item in enumerate(items):
            if not shell.state.alive:
                return
            if SEVERAL in item or (shell.forks > forks and len(items) - position > _FORKING_ROUNDS):
                rest = items[position:]
                shell.record("note", "for", *rest)
                each = shell.found.guesses.note(shell.fresh("each item"), *rest)
                _summarise(shell, lambda: one_round(each))  # noqa: B023 (it is called at once)
                return
            one_round(item)

    shell.finish("0")
    shell.within("loop", rounds)


def run_while(shell: Shell, loop: nodes.While) -> None:
    def body() -> None:
        shell.within("round", lambda: shell.run(loop.body))
        status = shell.status
        if loop.step:
            shell.run(loop.step)
        shell.state.values["-loop"] = status

    def leave() -> None:
        shell.finish(str(shell.state.values["-loop"]))
        shell.leave("loop")

    def one_round() -> None:
        shell.branch(shell.test(loop.condition), body, leave)

    def rounds() -> None:
        forks, steps = shell.forks, len(shell.found.steps)
        while shell.state.alive:
            if shell.forks > forks or len(shell.found.steps) > steps + 200:
                _summarise(shell, one_round)
                return
            one_round()

    shell.state.values["-loop"] = "0"
    shell.within("loop", rounds)
    shell.state.values["-loop"] = "0"


def _summarise(shell: Shell, one_round: Callable[[], None]) -> None:
    """Run one round in which every variable that the loop changes is unknown.

    The steps note what those variables hold before the loop and after a round. That fixes all rounds.
    """
    if shell.in_helper:
        raise Undecided
    name = shell.fresh("loop")[1:-1]
    before = shell.state
    steps, parked, counts = len(shell.found.steps), len(shell.parked), shell.counts.copy()
    changed: dict[str, Value] = {STATUS: None}
    while True:
        shell.state = before.copy(unknown(f"a round of {name}"))
        _make_unknown(shell, changed, f"in {name}")
        start = dict(shell.state.values)
        one_round()
        end = shell.state.values if shell.state.alive else start
        more = {
            key: value for key, value in end.items() if key not in changed and _differs(key, value, start)
        }
        if not more:
            break
        changed |= more
        del shell.found.steps[steps:], shell.parked[parked:]
        shell.counts = counts.copy()
        shell.looked_up.clear()
    after, shell.state = shell.state, before
    keys = sorted(changed)
    carried = [(key, before.values.get(key, "‹as it was›"), end.get(key)) for key in keys]
    shell.record("note", name, repr(carried), repr(after.guard), repr(sorted(after.exported.items())))
    if after.alive:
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
