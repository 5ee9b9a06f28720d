"""Set, declare, hide and unset variables."""

import re

from govern.shell import expansion
from govern.shell.braces import has_braces
from govern.shell.nodes import Assignment, Text, Word
from govern.shell.shell import Shell
from govern.shell.state import ALWAYS, NEVER, RAN_UNREAD_CODE, READONLY, UNLESS_HIDDEN, Frame, Value
from govern.shell.unknowns import SEVERAL, Unmodelled, applied, as_several, is_known

_NUMBERED = re.compile(r"\[\w+\]=")


def assigned_value(shell: Shell, assignment: Assignment) -> Value:
    """What the variable holds after the assignment."""
    name, index, appends, written, _ = assignment
    old = shell.state.values.get(name)
    if isinstance(written, list):
        return _array_value(shell, name, written, appends=appends)
    text = expansion.string(shell, written)
    if index is None and not isinstance(old, tuple | dict):
        if appends:
            return (shell.scalar(name) or "") + text
        return text
    # Text that is assigned to an array without an index goes to its first item.
    key = "0"
    if index:
        key = expansion.subscript(shell, name, index)
    if appends:
        text = (shell.element(name, key) or "") + text
    if isinstance(old, dict) and is_known(key):
        return old | {key: text}
    known = shell.array(name)
    if key.isdecimal() and int(key) <= len(known) and SEVERAL not in "".join(known):
        return (*known[: int(key)], text, *known[int(key) + 1 :])
    return (as_several(applied("with item", old, key, text)),)


def _array_value(shell: Shell, name: str, words: list[Word], *, appends: bool) -> Value:
    old = shell.state.values.get(name)
    if isinstance(old, dict):
        if appends:
            return old | _table(shell, words)
        return _table(shell, words)
    items = []
    for word in words:
        if isinstance(word.parts[0], Text) and _NUMBERED.match(word.parts[0].text):
            raise Unmodelled("it numbers the items of an array")
        items += expansion.fields(shell, word)
    shell.spend(len(items) // 8)
    if appends:
        return (*shell.array(name), *items)
    return tuple(items)


def _table(shell: Shell, words: list[Word]) -> dict[str, str]:
    table = {}
    for word in words:
        key, separator, value = expansion.string(shell, word).partition("]=")
        if not (separator and key.startswith("[")):
            raise Unmodelled("it fills an associative array without keys")
        table[key[1:]] = value
    return table


def declare(shell: Shell, command: str, arguments: list[str | Assignment]) -> None:
    options = "".join(word for word in arguments if isinstance(word, str) and word.startswith(("-", "+")))
    operands = [word for word in arguments if not isinstance(word, str) or not word.startswith(("-", "+"))]
    if "f" in options.lower() or "p" in options or not operands:
        shell.finish("0")
        list_definitions(shell, command, options, [word for word in operands if isinstance(word, str)])
        return
    modelled = "-aAgrx"
    if command == "export":
        # `export -n` takes an export back. For the other commands, `-n` makes a reference.
        modelled += "n"
    if set(options) - set(modelled):
        raise Unmodelled(f"it uses `{command} {options}`")
    is_local = command not in ("export", "readonly") and "g" not in options and bool(shell.frames)
    # Every argument is expanded before any is assigned, and `$?` in it is that of the command before.
    declared = [_declared(shell, operand, is_table="A" in options) for operand in operands]
    shell.finish("0")
    for name, has_value, value in declared:
        if is_local and name not in shell.frames[-1]:
            hide(shell, shell.frames[-1], name)
            if shell.state.values.get(READONLY + name) == UNLESS_HIDDEN:
                hide(shell, shell.frames[-1], READONLY + name)
                shell.state.values[READONLY + name] = None
            shell.assign(name, None)
        if has_value:
            shell.assign(name, value)
        elif "A" in options and not isinstance(shell.state.values.get(name), dict):
            shell.assign(name, {})
        if "n" in options:
            shell.assign(name, shell.value(name))
            shell.state.exported[name] = NEVER
        elif command == "export" or "x" in options:
            shell.state.exported[name] = ALWAYS
        if command == "readonly" or "r" in options:
            _make_readonly(shell, name)


def _make_readonly(shell: Shell, name: str) -> None:
    shell.readonly_names.add(name)
    for frame in reversed(shell.frames):
        if name in frame:
            hide(shell, frame, READONLY + name)
            shell.state.values[READONLY + name] = UNLESS_HIDDEN
            return
    shell.state.values[READONLY + name] = ALWAYS


def _declared(shell: Shell, operand: str | Assignment, *, is_table: bool) -> tuple[str, bool, Value]:
    """The name, whether it is given a value, and that value."""
    if isinstance(operand, Assignment):
        written = operand.value
        if isinstance(written, Word) and has_braces(shell, written):
            raise Unmodelled("braces make several assignments of one")
        if not is_table:
            return operand.name, True, assigned_value(shell, operand)
        if isinstance(written, Word):
            return operand.name, True, {}
        return operand.name, True, _table(shell, written)
    name, equals, text = operand.partition("=")
    if not name.isidentifier():
        forget(shell, "export", operand)
        return "_", False, None
    return name, bool(equals), text


def list_definitions(shell: Shell, command: str, options: str, names: list[str]) -> None:
    """`declare -p`, `export -f` and the like hand definitions on, so the step holds them."""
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


def hide(shell: Shell, frame: Frame, name: str) -> None:
    """Keep a variable as it is now, for `restore`."""
    state = shell.state
    frame.setdefault(name, (name in state.values, state.values.get(name), state.exported.get(name)))


def restore(shell: Shell, frame: Frame) -> None:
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
    names = list(own)
    if only is not None:
        names = sorted(only)
    for name in names:
        if name in shell.given or name in ("PWD", "IFS"):
            continue
        old = own.get(name)
        likely = []
        if isinstance(old, str):
            likely.append(old)
        shell.state.values[name] = shell.found.guesses.note(f"‹${name} since {count}›", *likely)
    shell.state.values[RAN_UNREAD_CODE] = ALWAYS
    shell.print(shell.fresh(f"output of {how}"))
    shell.conclude(shell.fresh(f"{how} succeeds"))


def unset(shell: Shell, arguments: list[str]) -> None:
    for name in arguments:
        if "-f" in arguments:
            shell.state.functions = {key: kept for key, kept in shell.state.functions.items() if key != name}
        elif name.isidentifier():
            # It may have been the host's, so programs see a difference.
            was_local = name in shell.state.values and name not in shell.state.exported
            shell.assign(name, None)
            if not was_local:
                shell.state.exported[name] = NEVER
        elif name.startswith("‹"):
            # Scripts do this to clear the host's variables, whose names `env` lists.
            shell.record("note", "unset", name, *sorted(shell.own_variables()))
        elif name != "-v":
            raise Unmodelled("it unsets an item of an array")
