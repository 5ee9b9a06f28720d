"""The commands that bash runs by itself."""

import posixpath
from collections.abc import Callable

from govern.shell import assignments, flow, reading, tools
from govern.shell.arithmetic import calculate
from govern.shell.naming import repository_path
from govern.shell.predicates import in_single_brackets, nonzero
from govern.shell.shell import HelperFails, Shell
from govern.shell.state import (
    ALLEXPORT,
    ALWAYS,
    ARGUMENTS,
    ERREXIT,
    FOLDER_STACK,
    NOUNSET,
    PIPEFAIL,
    STATUS_BEFORE,
    TRAPS,
)
from govern.shell.unknowns import SEVERAL, Unmodelled, applied, as_several, is_known

_OPTION_LETTERS = {
    "errexit": "e",
    "nounset": "u",
    "allexport": "a",
    "xtrace": "x",
    "verbose": "v",
    "errtrace": "E",
}
# Tracing, job control and the inheritance of traps are accepted, and nothing reads them.
_MODELLED_OPTIONS = {ERREXIT, NOUNSET, ALLEXPORT, PIPEFAIL, "-x", "-v", "-E", "-m"}
_HARMLESS_SHOPTS = {"-s", "-u", "nullglob", "globstar", "dotglob", "extglob", "failglob"}


def _set(shell: Shell, arguments: list[str]) -> None:
    values = shell.state.values
    if not arguments:
        assignments.list_definitions(shell, "set", "", [])
    remaining = list(arguments)
    while remaining and remaining[0] != "--" and remaining[0].startswith(("-", "+")):
        word = remaining.pop(0)
        sign = word[0]
        for letter in word[1:]:
            option = letter
            if letter == "o" and remaining:
                option = remaining.pop(0)
            option = _OPTION_LETTERS.get(option, option)
            key = f"-{option}"
            if key not in _MODELLED_OPTIONS:
                raise Unmodelled(f"it uses `set {sign}{option}`")
            if sign == "-":
                values[key] = ALWAYS
            else:
                values[key] = None
    if remaining[:1] == ["--"]:
        values[ARGUMENTS] = tuple(remaining[1:])
    elif remaining:
        values[ARGUMENTS] = tuple(remaining)


def _shopt(shell: Shell, arguments: list[str]) -> None:
    if not _HARMLESS_SHOPTS.issuperset(arguments):
        raise Unmodelled("it changes how bash works with `shopt`")
    shell.record("note", "shopt", *arguments)


def _shift(shell: Shell, arguments: list[str]) -> None:
    count = "".join(arguments) or "1"
    items = shell.array(ARGUMENTS)
    if not count.isdecimal() or SEVERAL in "".join(items[: int(count)]):
        shell.state.values[ARGUMENTS] = (as_several(applied("shift", items, count)),)
        shell.conclude(applied("can shift", items, count))
    elif int(count) > len(items):
        shell.finish("1")
    else:
        shell.state.values[ARGUMENTS] = items[int(count) :]


def _cd(shell: Shell, arguments: list[str]) -> None:
    values = shell.state.values
    target = next((word for word in arguments if word not in ("--", "-P", "-L")), str(shell.scalar("HOME")))
    if target == "-":
        target = str(shell.scalar("OLDPWD"))
    folder = target
    if not target.startswith("/"):
        folder = f"{shell.folder}/{target}"
    if target.startswith("‹"):
        folder = shell.found.guesses.note(applied("cd", shell.folder, target), target)
    elif is_known(folder):
        folder = posixpath.normpath(folder)
    if not _surely_exists(shell, folder):
        shell.record("note", "cd", folder)
        shell.conclude(shell.fresh("cd succeeds"))
    values["OLDPWD"] = shell.folder
    values["PWD"] = folder


def _surely_exists(shell: Shell, folder: str) -> bool:
    # It asks for a file in the folder, since the top of the repository has no path of its own.
    inside = repository_path(shell, f"{folder}/x")
    if inside is None:
        return False
    holds_script = shell.path.startswith(inside.removesuffix("x"))
    return holds_script or shell.files.has_folder(posixpath.dirname(inside))


def _pushd(shell: Shell, arguments: list[str]) -> None:
    shell.state.values[FOLDER_STACK] = (shell.folder, *shell.array(FOLDER_STACK))
    _cd(shell, arguments)


def _popd(shell: Shell, arguments: list[str]) -> None:
    folders = shell.array(FOLDER_STACK)
    if folders:
        shell.state.values["PWD"] = folders[0]
        shell.state.values[FOLDER_STACK] = folders[1:]


def _printf(shell: Shell, arguments: list[str]) -> None:
    if arguments[:1] != ["-v"]:
        shell.print(tools.printf(arguments))
    elif "".join(arguments[1:2]).isidentifier():
        shell.assign(arguments[1], tools.printf(arguments[2:]))
    else:
        raise Unmodelled("it sets a variable whose name is unknown")


def _test(shell: Shell, arguments: list[str]) -> None:
    truth = in_single_brackets(shell, arguments)
    if truth is None:
        shell.finish("2")
    else:
        shell.conclude(truth)


def _bracket(shell: Shell, arguments: list[str]) -> None:
    if arguments[-1:] == ["]"]:
        _test(shell, arguments[:-1])
    else:
        shell.finish("2")


def _let(shell: Shell, arguments: list[str]) -> None:
    for expression in arguments:
        shell.conclude(nonzero(calculate(expression, shell)))


def _trap(shell: Shell, arguments: list[str]) -> None:
    shell.record("note", "trap", *arguments)
    if arguments[1:] and arguments[0] not in ("-", ""):
        shell.state.values[TRAPS] = (*shell.array(TRAPS), arguments[0])


def _leaving_loop(landing: str) -> Callable[[Shell, list[str]], None]:
    def leave(shell: Shell, arguments: list[str]) -> None:
        levels = "".join(arguments) or "1"
        if not levels.isdecimal():
            raise Unmodelled("it leaves an unknown number of loops")
        flow.leave(shell, landing, max(int(levels), 1))

    return leave


def _leaving(landing: str) -> Callable[[Shell, list[str]], None]:
    def leave(shell: Shell, arguments: list[str]) -> None:
        if arguments:
            status = arguments[0]
        else:
            status = str(shell.state.values[STATUS_BEFORE])
        if status.lstrip("-").isdecimal():
            status = str(int(status) % 256)
        shell.finish(status)
        has_failed = landing == flow.SHELL and status != "0" and is_known(status)
        if has_failed and not shell.state.guard and flow.SHELL not in shell.landings:
            if shell.in_helper:
                raise HelperFails(status)
            shell.fault("exit", status)
        flow.leave(shell, landing)

    return leave


def _unmodelled(shell: Shell, arguments: list[str]) -> None:
    raise Unmodelled("it uses `alias`, `coproc`, `getopts` or `select`")


BUILTINS: dict[str, Callable[[Shell, list[str]], None]] = {
    ":": lambda shell, arguments: None,
    "[": _bracket,
    "alias": _unmodelled,
    "break": _leaving_loop(flow.LOOP),
    "cd": _cd,
    "continue": _leaving_loop(flow.ROUND),
    "coproc": _unmodelled,
    "echo": lambda shell, arguments: shell.print(tools.echo(arguments)),
    "exit": _leaving(flow.SHELL),
    "false": lambda shell, arguments: shell.finish("1"),
    "getopts": _unmodelled,
    "let": _let,
    "mapfile": reading.mapfile,
    "popd": _popd,
    "printf": _printf,
    "pushd": _pushd,
    "pwd": lambda shell, arguments: shell.print(f"{shell.folder}\n"),
    "read": reading.read,
    "readarray": reading.mapfile,
    "return": _leaving(flow.FUNCTION),
    "select": _unmodelled,
    "set": _set,
    "shift": _shift,
    "shopt": _shopt,
    "test": _test,
    "trap": _trap,
    "true": lambda shell, arguments: None,
    "unset": assignments.unset,
}
"""Each starts with a status of 0."""
