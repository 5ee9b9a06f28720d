"""Assignments, and the commands that bash runs by itself."""

import posixpath
import re
from collections.abc import Callable
from getopt import GetoptError, getopt

from govern.shell import expansion, tools
from govern.shell.arithmetic import calculate
from govern.shell.naming import repository_path
from govern.shell.nodes import Assignment, Text, Word
from govern.shell.predicates import in_single_brackets, nonzero
from govern.shell.shell import Shell
from govern.shell.state import ALWAYS, ARGUMENTS, INPUT, Value
from govern.shell.unknowns import SEVERAL, Unmodelled, applied, as_several, is_known

_OPTIONS = {"errexit": "e", "nounset": "u", "allexport": "a", "xtrace": "x", "verbose": "v", "errtrace": "E"}
_HARMLESS_SHOPTS = {"-s", "-u", "nullglob", "globstar", "dotglob", "extglob", "failglob"}


def assigned_value(shell: Shell, assignment: Assignment) -> Value:
    name, index, appends, written, _ = assignment
    old = shell.state.values.get(name)
    if isinstance(written, list):
        if isinstance(old, dict):
            return (old if appends else {}) | _table(shell, assignment)
        items = []
        for word in written:
            if isinstance(word.parts[0], Text) and re.match(r"\[\w+\]=", word.parts[0].text):
                raise Unmodelled("it numbers the items of an array")
            items += expansion.fields(shell, word)
        shell.spend(len(items) // 8)
        return (*shell.array(name), *items) if appends else tuple(items)
    text = expansion.string(shell, written)
    if index is None and not isinstance(old, tuple | dict):
        return (shell.scalar(name) or "") + text if appends else text
    key = expansion.subscript(shell, name, index) if index else "0"
    if appends:
        text = (shell.element(name, key) or "") + text
    if isinstance(old, dict) and is_known(key):
        return old | {key: text}
    known = shell.array(name)
    if key.isdecimal() and int(key) <= len(known) and SEVERAL not in "".join(known):
        return (*known[: int(key)], text, *known[int(key) + 1 :])
    return (as_several(applied("with item", old, key, text)),)


def _table(shell: Shell, assignment: Assignment) -> dict[str, str]:
    table = {}
    for word in assignment.value if isinstance(assignment.value, list) else ():
        key, separator, value = expansion.string(shell, word).partition("]=")
        if not (separator and key.startswith("[")):
            raise Unmodelled("it fills an associative array without keys")
        table[key[1:]] = value
    return table


def declare(shell: Shell, command: str, arguments: list[str | Assignment]) -> None:
    options = "".join(word for word in arguments if isinstance(word, str) and word.startswith(("-", "+")))
    operands = [word for word in arguments if not isinstance(word, str) or not word.startswith(("-", "+"))]
    shell.finish("0")
    if "f" in options.lower() or "p" in options or not operands:
        _list_definitions(shell, command, options, [word for word in operands if isinstance(word, str)])
        return
    if set(options) - set("-aAgrx" + ("n" if command == "export" else "")):
        raise Unmodelled(f"it uses `{command} {options}`")
    is_local = command not in ("export", "readonly") and "g" not in options and bool(shell.frames)
    # Every argument is expanded before any is assigned.
    declared = [_declared(shell, operand, is_table="A" in options) for operand in operands]
    for name, has_value, value in declared:
        if is_local and name not in shell.frames[-1]:
            hide(shell, shell.frames[-1], name)
            shell.assign(name, None)
        if has_value:
            shell.assign(name, value)
        elif "A" in options and not isinstance(shell.state.values.get(name), dict):
            shell.assign(name, {})
        if "n" in options:
            shell.assign(name, shell.value(name))
            shell.state.exported[name] = ""
        elif command == "export" or "x" in options:
            shell.state.exported[name] = ALWAYS


def _declared(shell: Shell, operand: str | Assignment, *, is_table: bool) -> tuple[str, bool, Value]:
    if isinstance(operand, Assignment):
        if isinstance(operand.value, Word) and expansion.has_braces(shell, operand.value):
            raise Unmodelled("braces make several assignments of one")
        value = _table(shell, operand) if is_table else assigned_value(shell, operand)
        return operand.name, True, value
    name, equals, text = operand.partition("=")
    if not name.isidentifier():
        forget(shell, "export", operand)
        return "_", False, None
    return name, bool(equals), text


def _list_definitions(shell: Shell, command: str, options: str, names: list[str]) -> None:
    functions = shell.state.functions
    listed: object = [shell.state.values.get(name) for name in names] or shell.own_variables()
    if "f" in options.lower():
        listed = [functions[name].text for name in names or functions if name in functions]
    if "F" in options and names and all(name in functions for name in names):
        shell.print("".join(f"{name}\n" for name in names))
        return
    shell.record("note", command, options, *names, repr(listed))
    shell.print(shell.fresh(f"output of {command}"))
    shell.conclude(shell.fresh(f"{command} succeeds"))


def hide(shell: Shell, frame: dict[str, tuple[bool, Value, str | None]], name: str) -> None:
    state = shell.state
    frame.setdefault(name, (name in state.values, state.values.get(name), state.exported.get(name)))


def restore(shell: Shell, frame: dict[str, tuple[bool, Value, str | None]]) -> None:
    state = shell.state
    for name, (was_set, value, mark) in frame.items():
        state.values.pop(name, None)
        state.exported.pop(name, None)
        if was_set:
            state.values[name] = value
        if mark is not None:
            state.exported[name] = mark


def forget(shell: Shell, how: str, code: str, *, only: set[str] | None = None) -> None:
    """Code runs that cannot be read. It may read any variable, and set any but the job's."""
    own = shell.own_variables()
    texts = [function.text for function in shell.state.functions.values()]
    shell.record("run", how, code, text=repr((own, texts)))
    count = shell.fresh(how)[1:-1]
    for name in own if only is None else sorted(only):
        if name not in shell.given and name not in ("PWD", "IFS"):
            old = own.get(name)
            value = shell.found.guesses.note(
                f"‹${name} since {count}›", *([old] if isinstance(old, str) else [])
            )
            shell.state.values[name] = value
    shell.state.values["-open"] = ALWAYS
    shell.print(shell.fresh(f"output of {how}"))
    shell.conclude(shell.fresh(f"{how} succeeds"))


def _unset(shell: Shell, arguments: list[str]) -> None:
    for name in arguments:
        if "-f" in arguments:
            shell.state.functions = {key: kept for key, kept in shell.state.functions.items() if key != name}
        elif name.isidentifier():
            # It may have been the host's, so programs see a difference.
            was_local = name in shell.state.values and name not in shell.state.exported
            shell.assign(name, None)
            if not was_local:
                shell.state.exported[name] = ""
        elif name.startswith("‹"):
            # Scripts do this to clear the host's variables, whose names `env` lists.
            shell.record("note", "unset", name, *sorted(shell.own_variables()))
        elif name != "-v":
            raise Unmodelled("it unsets an item of an array")


def _set(shell: Shell, arguments: list[str]) -> None:
    values = shell.state.values
    if not arguments:
        _list_definitions(shell, "set", "", [])
    remaining = list(arguments)
    while remaining and remaining[0] != "--" and remaining[0].startswith(("-", "+")):
        sign, *letters = list(remaining.pop(0))
        for letter in letters:
            option = remaining.pop(0) if letter == "o" and remaining else letter
            option = _OPTIONS.get(option, option)
            if option not in ("e", "u", "a", "x", "v", "E", "m", "pipefail"):
                raise Unmodelled(f"it uses `set {sign}{option}`")
            values[f"-{option}"] = ALWAYS if sign == "-" else None
    if remaining:
        values[ARGUMENTS] = tuple(remaining[remaining[0] == "--" :])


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
    folder = target if target.startswith("/") else f"{shell.folder}/{target}"
    if target.startswith("‹"):
        folder = shell.found.guesses.note(applied("cd", shell.folder, target), target)
    elif is_known(folder):
        folder = posixpath.normpath(folder)
    inside = repository_path(shell, f"{folder}/x")
    if inside is None or not (
        f"/{shell.path}".startswith(f"/{inside[:-1]}") or shell.files.has_folder(inside[:-2])
    ):
        shell.record("note", "cd", folder)
        shell.conclude(shell.fresh("cd succeeds"))
    values["OLDPWD"], values["PWD"] = shell.folder, folder


def _pushd(shell: Shell, arguments: list[str]) -> None:
    shell.state.values["-folders"] = (shell.folder, *shell.array("-folders"))
    _cd(shell, arguments)


def _popd(shell: Shell, arguments: list[str]) -> None:
    folders = shell.array("-folders")
    if folders:
        shell.state.values["PWD"], shell.state.values["-folders"] = folders[0], folders[1:]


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


def _parsed(arguments: list[str], letters: str) -> tuple[dict[str, str], list[str]]:
    try:
        options, names = getopt(arguments, letters)
    except GetoptError as error:
        raise Unmodelled(f"it uses the option -{error.opt}") from error
    if not all(name.isidentifier() for name in names):
        raise Unmodelled("it sets a variable whose name is unknown")
    return dict(options), names


def _read(shell: Shell, arguments: list[str]) -> None:
    options, names = _parsed(arguments, "rsa:d:n:p:t:u:")
    given, separators = shell.state.values[INPUT], shell.scalar("IFS")
    separators = " \t\n" if separators is None else separators
    is_plain = names or "-a" in options
    is_plain = (
        is_plain and options.keys() <= {"-r", "-a"} and (len(separators) == 1 or not separators.strip())
    )
    if not isinstance(given, str) or not is_known(given) or "\\" in given or not is_plain:
        _read_unknown(shell, ["read", *arguments, separators], names or ["REPLY"], options.get("-a"))
        return
    line, newline, shell.state.values[INPUT] = given.partition("\n")
    words = [line]
    if separators:
        boundary = re.escape(separators) if separators.strip() else f"[{separators}]+"
        line = line if separators.strip() else line.strip(separators)
        words = re.split(boundary, line, maxsplit=0 if "-a" in options else len(names) - 1 or -1)
        if line.endswith(separators) and "-a" not in options:
            raise Unmodelled("it reads a line that ends in a separator")
    if "-a" in options:
        shell.assign(options["-a"], tuple(words if words[-1] else words[:-1]))
    for position, name in enumerate(names):
        shell.assign(name, "".join(words[position : position + 1]))
    shell.conclude(bool(newline))


def _mapfile(shell: Shell, arguments: list[str]) -> None:
    options, names = _parsed(arguments, "td:n:")
    given, name = shell.state.values[INPUT], "".join(names) or "MAPFILE"
    if isinstance(given, str) and is_known(given) and options.keys() == {"-t"}:
        shell.assign(name, tuple(given.removesuffix("\n").split("\n")) if given else ())
        shell.state.values[INPUT] = ""
    else:
        _read_unknown(shell, ["mapfile", *arguments], [], name)


def _read_unknown(shell: Shell, words: list[str], names: list[str], array: str | None) -> None:
    given = shell.state.values[INPUT]
    shell.record("note", *words, repr(given))
    likely = [given.strip()] if isinstance(given, str) else []
    for name in names:
        shell.assign(name, shell.found.guesses.note(shell.fresh(f"read {name}"), *likely))
    if array:
        shell.assign(array, (as_several(shell.found.guesses.note(shell.fresh(f"read {array}"), *likely)),))
    shell.state.values[INPUT] = given and shell.fresh("rest of the input")
    shell.conclude(shell.fresh("read succeeds"))


def _trap(shell: Shell, arguments: list[str]) -> None:
    shell.record("note", "trap", *arguments)
    if arguments[1:] and arguments[0] not in ("-", ""):
        shell.state.values["-traps"] = (*shell.array("-traps"), arguments[0])


def _leaving(landing: str) -> Callable[[Shell, list[str]], None]:
    def leave(shell: Shell, arguments: list[str]) -> None:
        if landing in ("loop", "round"):
            levels = "".join(arguments) or "1"
            if not levels.isdecimal():
                raise Unmodelled("it leaves an unknown number of loops")
            shell.leave(landing, max(int(levels), 1))
            return
        status = arguments[0] if arguments else str(shell.state.values["-before"])
        shell.finish(str(int(status) % 256) if status.lstrip("-").isdecimal() else status)
        has_failed = landing == "shell" and shell.status != "0" and is_known(shell.status)
        if has_failed and not shell.state.guard and "shell" not in shell.landings:
            shell.fault("exit", shell.status)
        shell.leave(landing)

    return leave


def _unmodelled(shell: Shell, arguments: list[str]) -> None:
    raise Unmodelled("it uses `alias`, `coproc`, `getopts` or `select`")


BUILTINS: dict[str, Callable[[Shell, list[str]], None]] = {
    ":": lambda shell, arguments: None,
    "[": _bracket,
    "alias": _unmodelled,
    "break": _leaving("loop"),
    "cd": _cd,
    "continue": _leaving("round"),
    "coproc": _unmodelled,
    "echo": lambda shell, arguments: shell.print(tools.echo(arguments)),
    "exit": _leaving("shell"),
    "false": lambda shell, arguments: shell.finish("1"),
    "getopts": _unmodelled,
    "let": _let,
    "mapfile": _mapfile,
    "popd": _popd,
    "printf": _printf,
    "pushd": _pushd,
    "pwd": lambda shell, arguments: shell.print(f"{shell.folder}\n"),
    "read": _read,
    "readarray": _mapfile,
    "return": _leaving("function"),
    "select": _unmodelled,
    "set": _set,
    "shift": _shift,
    "shopt": _shopt,
    "test": _test,
    "trap": _trap,
    "true": lambda shell, arguments: None,
    "unset": _unset,
}
"""Each starts with a status of 0."""
