"""Parameter expansion: `$name`, and all that can stand in `${...}`.

An operand is a word in its turn, so this module and expansion.py call each other.
"""

import re
from collections.abc import Iterable, Iterator
from typing import TypeGuard

from govern.shell import expansion
from govern.shell.nodes import Parameter, Part, Text
from govern.shell.shell import Shell
from govern.shell.splitting import NEXT, QUOTED, Piece
from govern.shell.state import ARGUMENTS, NOUNSET, SCRIPT_NAME
from govern.shell.strings import edited, sliced
from govern.shell.unknowns import SEVERAL, Unmodelled, applied, as_several, is_known, known_part, unknown
from govern.support import limits

_DEFAULTING = ("-", "=", "+", "?")
"""How the operators end that ask whether a variable is set."""
_EACH_ITEM = (Text("@", False),)
_EVERY_ITEM = ((Text("*", False),), _EACH_ITEM)


def expand(shell: Shell, part: Parameter, how: str) -> Iterator[Piece]:
    name = part.name
    if not name or part.operator in ("@", "*"):
        raise Unmodelled("it uses an unusual expansion")
    every = name
    if part.subscript and part.subscript.parts in _EVERY_ITEM:
        every = str(part.subscript.parts[0][0])
    if every in ("@", "*"):
        yield from _array(shell, part, how, joins=every == "*")
        return
    value = _scalar(shell, part)
    operator = part.operator
    if operator[-1:] in _DEFAULTING:
        yield from _defaulted(shell, part, value, how)
        return
    if shell.state.values.get(NOUNSET):
        _require_set(shell, name, value)
    value = value or ""
    if part.prefix == "#":
        yield _length(value), how
    elif operator:
        yield _operated(shell, part, value), how
    else:
        yield value, how


def is_whole_array(part: Part) -> TypeGuard[Parameter]:
    """`"${name[@]}"`, in which scripts keep their longest lists of words."""
    if type(part) is not Parameter or not part.quoted or part.operator or part.prefix:
        return False
    return part.name.isidentifier() and part.subscript is not None and part.subscript.parts == _EACH_ITEM


def whole_array(shell: Shell, part: Parameter) -> list[str]:
    items = shell.array(part.name)
    _require_small(part.name, items)
    shell.spend(len(items) // 8)
    return list(items)


def _require_small(name: str, items: tuple[str, ...]) -> None:
    if sum(map(len, items)) + 8 * len(items) > limits.SCRIPT_VALUE:
        raise Unmodelled(f"{name} grows too large")


def _length(value: str) -> str:
    # The length of other text depends on the host's locale.
    if is_known(value) and value.isascii():
        return str(len(value))
    return applied("length", value)


def _scalar(shell: Shell, part: Parameter) -> str | None:
    if part.name == "#":
        return _count(shell.array(ARGUMENTS))
    if part.subscript is None:
        value = shell.scalar(part.name)
    else:
        value = shell.element(part.name, expansion.subscript(shell, part.name, part.subscript))
    if part.prefix != "!":
        return value
    if not value or not re.fullmatch(r"\w+", value):
        return applied("variable named", value, shell.own_variables())
    return shell.scalar(value)


def _require_set(shell: Shell, name: str, value: str | None) -> None:
    """Under `set -u`, reading an unset variable ends the script."""
    if value is None:
        if not shell.state.guard:
            shell.fault("unset", name)
        shell.record("note", "needs", name)
    elif value == f"‹${name}›" and name not in shell.state.exported:
        if not shell.state.guard and not shell.is_open:
            shell.fault("not given", name)
        shell.record("note", "needs", name)


def _count(items: tuple[str, ...]) -> str:
    if SEVERAL in "".join(items):
        return applied("count", *items)
    return str(len(items))


def _defaulted(shell: Shell, part: Parameter, value: str | None, how: str) -> Iterator[Piece]:
    """`${name:-word}` and its kin."""
    kind = part.operator[-1]
    operand = part.operands[0]
    if value and not known_part(value):
        yield _defaulted_unknown(shell, part, value), how
        return
    # With a colon, an empty value counts as unset.
    is_set = bool(value) or (value == "" and ":" not in part.operator)
    # `+` takes its word where the variable is set, and the others where it is not.
    takes_word = is_set == (kind == "+")
    if not takes_word:
        yield value or "", how
    elif kind == "=":
        value = expansion.string(shell, operand)
        shell.assign(part.name, value)
        yield value, how
    elif kind == "?":
        if not shell.state.guard:
            shell.fault("unset", part.name)
        shell.record("note", "needs", part.name)
    else:
        for flag, line in operand.flags:
            shell.places[flag] = (shell.path, line)
        if how == QUOTED:
            # `"${name:-}"` is one argument, though its word has no pieces.
            yield "", how
        for text, taken in expansion.pieces(shell, operand.parts):
            if taken in (NEXT, QUOTED):
                yield text, taken
            else:
                yield text, how


def _defaulted_unknown(shell: Shell, part: Parameter, value: str) -> str:
    kind = part.operator[-1]
    if kind == "?":
        shell.record("note", "needs", value)
        return value
    steps = len(shell.found.steps)
    other = expansion.string(shell, part.operands[0])
    subject = value
    if value == f"‹${part.name}›":
        subject = part.name
    operator = part.operator.replace("=", "-")
    if operator == ":-" and not other:
        return value
    if not part.quoted and any(inner.quoted for inner in part.operands[0].parts):
        operator += " quoted "
    if len(shell.found.steps) > steps:
        # The word ran programs, which bash does only where it takes the word.
        shell.record("note", "only for", subject, operator, str(len(shell.found.steps) - steps))
    if kind == "+":
        likely = ["", other]
    elif other:
        likely = [other, value]
    else:
        likely = [value]
    result = shell.found.guesses.note(unknown(f"${{{subject}{operator}{other}}}"), *likely)
    if kind == "=":
        shell.assign(part.name, result)
    return result


def _operated(shell: Shell, part: Parameter, value: str) -> str:
    if part.operator == ":":
        operands = [expansion.number(shell, operand) for operand in part.operands]
    else:
        operands = [expansion.pattern(shell, part.operands[0])]
        operands += [expansion.string(shell, operand) for operand in part.operands[1:]]
    result = edited(value, part.operator, operands)
    if result is not None:
        return result
    guesses = shell.found.guesses
    likely = [edited(text, part.operator, operands) or text for text in guesses.spellings(value)]
    return guesses.note(applied("edit", value, part.operator, *operands), *likely)


def _array(shell: Shell, part: Parameter, how: str, *, joins: bool) -> Iterator[Piece]:
    """`$@` and `${name[@]}`, or with `joins`, `$*` and `${name[*]}`."""
    name = part.name
    if name in ("@", "*"):
        name = ARGUMENTS
    items = shell.array(name)
    if part.prefix == "#":
        yield _count(items), how
        return
    if part.prefix == "!":
        items = _keys(shell, name, items)
    if part.operator[-1:] in _DEFAULTING:
        instead = _array_default(shell, part, items, how)
        if instead is not None:
            yield from instead
            return
    elif part.operator == ":":
        bounds = [expansion.number(shell, operand) for operand in part.operands]
        if name == ARGUMENTS:
            # A slice of the arguments counts from `$0`.
            items = (str(shell.scalar(SCRIPT_NAME)), *items)
        items = sliced(items, bounds)
    elif part.operator:
        items = tuple(_operated(shell, part, item) for item in items)
    _require_small(name, items)
    if joins and how == QUOTED:
        yield _joined(shell, items), how
        return
    for position, item in enumerate(items):
        if position:
            yield " ", NEXT
        yield item, how


def _array_default(shell: Shell, part: Parameter, items: tuple[str, ...], how: str) -> Iterable[Piece] | None:
    """`${name[@]:-word}` and its kin. None where the array stands as it is."""
    text = "".join(items)
    if text and not known_part(text):
        other = tuple(expansion.pieces(shell, part.operands[0].parts))
        result = applied("array", items, part.operator, other)
        return [(as_several(shell.found.guesses.note(result, " ".join(items))), QUOTED)]
    is_set = bool(items)
    if ":" in part.operator:
        is_set = bool(" ".join(items))
    if part.operator.endswith("+"):
        if is_set:
            return _defaulted(shell, part, "set", how)
        return []
    if is_set:
        return None
    return _defaulted(shell, part, None, how)


def _joined(shell: Shell, items: tuple[str, ...]) -> str:
    """`"$*"` puts the first character of IFS between the items."""
    separators = shell.scalar("IFS")
    separator = " "
    if separators is not None:
        separator = separators[:1]
    if not is_known(separator) or (separator != " " and SEVERAL in "".join(items)):
        return applied("join", separators, *items)
    return separator.join(items).replace(SEVERAL, "‹")


def _keys(shell: Shell, name: str, items: tuple[str, ...]) -> tuple[str, ...]:
    value = shell.value(name)
    if isinstance(value, dict) or SEVERAL in "".join(items):
        return (as_several(applied("keys", value)),)
    return tuple(map(str, range(len(items))))
