"""Give a command its input, and write what it prints to a file."""

from collections.abc import Callable, Sequence

from govern.shell import expansion
from govern.shell.input_files import reach_files
from govern.shell.nodes import Redirect
from govern.shell.shell import Shell
from govern.shell.state import FILE, INPUT, OUTPUT, PIPE

_NOWHERE = ("/dev/null", "/dev/stderr")
_OF_ERRORS = ("2>&", "2>", "2>>", "&>", "&>>")


def redirected(
    shell: Shell, redirects: list[Redirect], body: Callable[[], None], words: Sequence[str] = ()
) -> None:
    given = None
    output: tuple[str, str] | None = None
    wiring = shell.wiring
    for descriptor, operator, (word,) in redirects:
        target = expansion.string(shell, word)
        is_output = descriptor in ("", "1") and ">" in operator
        if operator.startswith("<<") and descriptor in ("", "0"):
            given = target
            if operator == "<<<":
                given += "\n"
            continue
        wiring += ((descriptor.removeprefix("1") + operator, target),)
        if operator == "<" and descriptor in ("", "0"):
            given = _content(shell, target)
        elif is_output and target in ("2", "/dev/stderr") and _keeps_errors(wiring):
            # Errors are kept somewhere, so this is no message to the terminal.
            continue
        elif is_output and target not in ("1", "/dev/stdout"):
            output = (operator, target)
        elif target not in ("1", "2", *_NOWHERE):
            shell.record("note", "opens", descriptor + operator, target)

    replaced: dict[str, str | None] = {}
    if given is not None:
        replaced[INPUT] = given
    if output:
        replaced[OUTPUT] = ""
        if output == (">&", "2") or output[1] in _NOWHERE:
            replaced[OUTPUT] = None
    saved = {name: shell.state.values[name] for name in replaced}
    shell.state.values |= replaced
    outer = shell.wiring
    shell.wiring = wiring
    parked = len(shell.parked)
    line = shell.line
    try:
        body()
        # The redirection also ends for each path that left the body early. The present path comes last.
        states = [state for _, state in shell.parked[parked:]]
        states.append(shell.state)
        for state in states:
            shell.state = state
            shell.line = line
            if output and state.alive and isinstance(state.values[OUTPUT], str):
                write(shell, *output, str(state.values[OUTPUT]), words)
            state.values |= saved
    finally:
        shell.wiring = outer


def _keeps_errors(wiring: Sequence[tuple[str, str]]) -> bool:
    return any(how in _OF_ERRORS and to != "/dev/null" for how, to in wiring)


def write(shell: Shell, operator: str, target: str, text: str, words: Sequence[str]) -> None:
    values = shell.state.values
    shell.written_names.add(FILE + target)
    before = values.get(FILE + target)
    if not operator.endswith(">>"):
        values[FILE + target] = text
    elif isinstance(before, str):
        values[FILE + target] = before + text
    else:
        values[FILE + target] = None
    # A program's own step already says where its output goes.
    steps = shell.found.steps
    is_of_last_step = steps and steps[-1].words == tuple(words) and (operator, target) in steps[-1].wiring
    if not is_of_last_step:
        shell.record("write", operator, target, *words, text=text)
        reach_files(shell, [text])


def _content(shell: Shell, path: str) -> str:
    piped = shell.state.values.get(PIPE + path)
    if isinstance(piped, str):
        return piped
    if path == "/dev/null":
        return ""
    shell.record("note", "reads", path)
    reach_files(shell, [path])
    return shell.fresh(f"content of {path}")
