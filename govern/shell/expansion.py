"""Turn words into values: braces, parameters, substitutions, splitting and globs."""

import re
from collections.abc import Iterator

from govern.shell import patterns
from govern.shell.arithmetic import calculate
from govern.shell.nodes import Calculation, Parameter, Part, Substitution, Text, Word
from govern.shell.shell import Shell
from govern.shell.state import ARGUMENTS, INPUT
from govern.shell.strings import edited, sliced
from govern.shell.unknowns import (
    SEVERAL,
    UNKNOWN,
    Unmodelled,
    applied,
    as_several,
    is_known,
    known_part,
    unknown,
)
from govern.support import limits

Piece = tuple[str, str]
"""Text, and how it is taken: `quoted`, `bare` as it was written, `split`, or `next` to start another word."""

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}|\{(-?\d+)\.\.(-?\d+)(?:\.\.(\d+))?\}")
_HELD = re.compile(r"\0(\d+)\0")
_ONE_WORD = re.compile(r"[^ \t\n*?]+")
_DEFAULT_IFS = " \t\n"


def fields(shell: Shell, word: Word) -> list[str]:
    """The arguments that a word gives."""
    for flag, line in word.flags:
        shell.places[flag] = (shell.path, line)
    if word.literal is not None:
        return [word.literal]
    if len(word.parts) == 1:
        (part,) = word.parts
        value = _plain_value(shell, part)
        if value is not None and (part.quoted or _is_one_word(shell, value)):
            return [value]
    found = []
    for parts in _brace_expansions(shell, word.parts):
        found += _split(shell, list(_pieces(shell, parts)))
    shell.spend(len(found) // 8)
    return found


def string(shell: Shell, word: Word) -> str:
    """A word's value where nothing is split, as in an assignment."""
    for flag, line in word.flags:
        shell.places[flag] = (shell.path, line)
    if word.literal is not None:
        return word.literal
    if len(word.parts) == 1:
        value = _plain_value(shell, word.parts[0])
        if value is not None:
            return value
    text = "".join([text for text, _ in _pieces(shell, word.parts)])
    if SEVERAL in text:
        return text.replace(SEVERAL, "‹")
    return text


def _plain_value(shell: Shell, part: Part) -> str | None:
    """Most words are one variable that holds known text, and they take this short way."""
    if type(part) is not Parameter or part.operator or part.prefix or part.subscript:
        return None
    value = shell.value(part.name) if part.name.isidentifier() else None
    if type(value) is str and is_known(value):
        return value
    return None


def _is_one_word(shell: Shell, value: str) -> bool:
    return shell.state.values["IFS"] == _DEFAULT_IFS and _ONE_WORD.fullmatch(value) is not None


def pattern(shell: Shell, word: Word) -> str:
    """A word's value, with a backslash before each special character that was quoted."""
    pieces = _pieces(shell, word.parts)
    return "".join(patterns.escaped(text) if how == "quoted" else text for text, how in pieces)


def number(shell: Shell, word: Word) -> str:
    return str(calculate(string(shell, word), shell))


def has_braces(shell: Shell, word: Word) -> bool:
    return word.literal is None and len(_brace_expansions(shell, word.parts)) > 1


def _brace_expansions(shell: Shell, parts: tuple[Part, ...]) -> list[tuple[Part, ...]]:
    if not any(type(part) is Text and not part.quoted and "{" in part.text for part in parts):
        return [parts]
    # Each part that braces cannot act on is held by its number.
    template = ""
    for position, part in enumerate(parts):
        is_bare = isinstance(part, Text) and not part.quoted and is_known(part.text)
        template += part.text if is_bare and isinstance(part, Text) else f"\0{position}\0"
    expansions = []
    for text in _alternatives(shell, template):
        stretches = enumerate(_HELD.split(text))
        expansions.append(
            tuple(parts[int(piece)] if at % 2 else Text(piece, False) for at, piece in stretches)
        )
    return expansions


def _alternatives(shell: Shell, text: str) -> list[str]:
    found = _BRACES.search(text)
    if found is None:
        if re.search(r"\{\w\.\.\w\}|\{.*,.*\}", text):
            raise Unmodelled("it uses braces in an unusual way")
        return [text]
    before, after = text[: found.start()], text[found.end() :]
    if before.count("{") > before.count("}") or re.search(r"[{.]-?0\d", found[0]):
        raise Unmodelled("it uses braces in an unusual way")
    if found[1]:
        choices = found[1].split(",")
    else:
        first, last, step = int(found[2]), int(found[3]), int(found[4] or 1) or 1
        shell.spend(abs(last - first) // step)
        direction = 1 if first <= last else -1
        choices = list(map(str, range(first, last + direction, step * direction)))
    endings = _alternatives(shell, after)
    shell.spend(len(choices) * len(endings))
    return [before + choice + ending for choice in choices for ending in endings]


def _pieces(shell: Shell, parts: tuple[Part, ...]) -> Iterator[Piece]:
    for part in parts:
        if isinstance(part, Text):
            if part.quoted:
                yield part.text, "quoted"
            elif part is parts[0] and part.text.partition("/")[0] == "~":
                yield f"{shell.scalar('HOME')}{part.text[1:]}", "quoted"
            else:
                yield part.text, "bare"
            continue
        how = "quoted" if part.quoted else "split"
        if isinstance(part, Parameter):
            yield from _parameter(shell, part, how)
        elif isinstance(part, Calculation):
            yield number(shell, part.expression), "quoted"
        else:
            yield _substitution(shell, part), how


def _split(shell: Shell, pieces: list[Piece]) -> list[str]:
    ways = {how for _, how in pieces}
    if ways == {"quoted"}:
        return ["".join([text for text, _ in pieces])]
    words: list[str] = []
    current: str | None = None
    is_glob = False

    def end_word() -> None:
        nonlocal current, is_glob
        if current is not None:
            words.append(_glob(shell, current) if is_glob else current)
        current, is_glob = None, False

    for text, how in pieces:
        if how == "next":
            end_word()
            continue
        stretches = [text]
        if how == "split":
            stretches = split_fields(shell, text)
        elif how == "bare":
            stretches = [as_several(text)]
        for position, stretch in enumerate(stretches):
            if position:
                end_word()
            if stretch or how == "quoted":
                current = (current or "") + stretch
            if how != "quoted" and ("*" in stretch or "?" in stretch):
                is_glob |= bool(re.search(r"[*?]", known_part(stretch)))
    end_word()
    return words


def split_fields(shell: Shell, text: str) -> list[str]:
    """An empty string at either end says that the text starts or ends with a separator."""
    separators = shell.scalar("IFS")
    if separators is None:
        separators = _DEFAULT_IFS
    if not separators:
        return [text]
    if not is_known(separators) or (separators != _DEFAULT_IFS and not is_known(text)):
        return [as_several(shell.found.guesses.note(applied("split", text, separators), text))]
    boundary = f"[{re.escape(separators)}]"
    if is_known(text):
        stretches = re.split(f"{boundary}+", text)
        if separators.strip() and re.search(f"^{boundary}|{boundary}{{2}}", text):
            raise Unmodelled("it splits text that has empty fields")
        return stretches
    stretches = [""]
    for position, stretch in enumerate(UNKNOWN.split(as_several(text))):
        first, *others = [stretch] if position % 2 else re.split(f"{boundary}+", stretch)
        stretches[-1] += first
        stretches += others
    return stretches


def _glob(shell: Shell, written: str) -> str:
    shell.record("note", "glob", written)
    return as_several(shell.found.guesses.note(shell.fresh(f"files {written}"), written))


def _substitution(shell: Shell, part: Substitution) -> str:
    def body() -> None:
        if part.kind == "$":
            shell.state.values["-e"] = None
        if part.kind == ">":
            shell.state.values[INPUT] = shell.fresh("piped text")
        shell.run(part.body)

    line, wiring, status = shell.line, shell.wiring, shell.status
    shell.wiring = ((part.kind, ""),)
    try:
        printed = shell.subshell(body, captures=part.kind != ">")
    finally:
        shell.line, shell.wiring = line, wiring
    shell.state.values["-substituted"] = shell.status
    shell.finish(status)
    if part.kind == "$":
        return printed.rstrip("\n")
    name = applied("pipe", printed) if part.kind == "<" else shell.fresh("pipe")
    shell.state.values[f"pipe:{name}"] = printed
    return name


def _parameter(shell: Shell, part: Parameter, how: str) -> Iterator[Piece]:
    name = part.name
    if not name or part.operator in ("@", "*"):
        raise Unmodelled("it uses an unusual expansion")
    every = name
    if part.subscript and part.subscript.parts in ((Text("*", False),), (Text("@", False),)):
        every = str(part.subscript.parts[0][0])
    if every in ("@", "*"):
        yield from _array(shell, part, how, joins=every == "*")
        return
    value = _scalar(shell, part)
    operator = part.operator
    if operator[-1:] in ("-", "=", "+", "?"):
        yield from _defaulted(shell, part, value, how)
        return
    if shell.state.values.get("-u"):
        _require_set(shell, name, value)
    value = value or ""
    if part.prefix == "#":
        yield str(len(value)) if is_known(value) and value.isascii() else applied("length", value), how
    elif operator:
        yield _operated(shell, part, value), how
    else:
        yield value, how


def _scalar(shell: Shell, part: Parameter) -> str | None:
    if part.name == "#":
        return _count(shell.array(ARGUMENTS))
    if part.subscript is None:
        value = shell.scalar(part.name)
    else:
        value = shell.element(part.name, subscript(shell, part.name, part.subscript))
    if part.prefix != "!":
        return value
    if not value or not re.fullmatch(r"\w+", value):
        return applied("variable named", value, shell.own_variables())
    return shell.scalar(value)


def subscript(shell: Shell, name: str, index: Word) -> str:
    if isinstance(shell.state.values.get(name), dict):
        return string(shell, index)
    return number(shell, index)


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
    is_set = bool(value) or (value == "" and ":" not in part.operator)
    if is_set != (kind == "+"):
        yield value or "", how
    elif kind == "=":
        value = string(shell, operand)
        shell.assign(part.name, value)
        yield value, how
    elif kind == "?":
        if not shell.state.guard:
            shell.fault("unset", part.name)
        shell.record("note", "needs", part.name)
    else:
        for flag, line in operand.flags:
            shell.places[flag] = (shell.path, line)
        if how == "quoted":
            yield "", how
        for text, taken in _pieces(shell, operand.parts):
            yield text, taken if taken == "next" or (taken, how) == ("quoted", "split") else how


def _defaulted_unknown(shell: Shell, part: Parameter, value: str) -> str:
    kind = part.operator[-1]
    if kind == "?":
        shell.record("note", "needs", value)
        return value
    steps = len(shell.found.steps)
    other = string(shell, part.operands[0])
    subject = part.name if value == f"‹${part.name}›" else value
    operator = part.operator.replace("=", "-")
    if operator == ":-" and not other:
        return value
    if not part.quoted and any(inner.quoted for inner in part.operands[0].parts):
        operator += " quoted "
    if len(shell.found.steps) > steps:
        shell.record("note", "only for", subject, operator, str(len(shell.found.steps) - steps))
    likely = ["", other] if kind == "+" else [other, value] if other else [value]
    result = shell.found.guesses.note(unknown(f"${{{subject}{operator}{other}}}"), *likely)
    if kind == "=":
        shell.assign(part.name, result)
    return result


def _operated(shell: Shell, part: Parameter, value: str) -> str:
    if part.operator == ":":
        operands = [number(shell, operand) for operand in part.operands]
    else:
        operands = [pattern(shell, part.operands[0])]
        operands += [string(shell, operand) for operand in part.operands[1:]]
    result = edited(value, part.operator, operands)
    if result is not None:
        return result
    guesses = shell.found.guesses
    likely = [edited(text, part.operator, operands) or text for text in guesses.spellings(value)]
    return guesses.note(applied("edit", value, part.operator, *operands), *likely)


def _array(shell: Shell, part: Parameter, how: str, *, joins: bool) -> Iterator[Piece]:
    name = ARGUMENTS if part.name in "@*" else part.name
    items = shell.array(name)
    kind = part.operator[-1:]
    if part.prefix == "#":
        yield _count(items), how
        return
    if part.prefix == "!":
        items = _keys(shell, name, items)
    if kind in ("-", "+", "=", "?"):
        if items and not known_part("".join(items)) and not is_known("".join(items)):
            other = tuple(_pieces(shell, part.operands[0].parts))
            result = applied("array", items, part.operator, other)
            yield as_several(shell.found.guesses.note(result, " ".join(items))), "quoted"
            return
        is_set = bool(" ".join(items)) if ":" in part.operator else bool(items)
        if kind == "+" or not is_set:
            if is_set or kind != "+":
                yield from _defaulted(shell, part, "set" if is_set else None, how)
            return
    elif part.operator == ":":
        bounds = [number(shell, operand) for operand in part.operands]
        items = sliced((str(shell.scalar("0")), *items) if name == ARGUMENTS else items, bounds)
    elif part.operator:
        items = tuple(_operated(shell, part, item) for item in items)
    if sum(map(len, items)) + 8 * len(items) > limits.SCRIPT_VALUE:
        raise Unmodelled(f"{name} grows too large")
    if joins and how == "quoted":
        separators = shell.scalar("IFS")
        separator = " " if separators is None else separators[:1]
        if not is_known(separator) or (separator != " " and SEVERAL in "".join(items)):
            yield applied("join", separators, *items), how
        else:
            yield separator.join(items).replace(SEVERAL, "‹"), how
        return
    for position, item in enumerate(items):
        if position:
            yield " ", "next"
        yield item, how


def _keys(shell: Shell, name: str, items: tuple[str, ...]) -> tuple[str, ...]:
    value = shell.value(name)
    if isinstance(value, dict) or SEVERAL in "".join(items):
        return (as_several(applied("keys", value)),)
    return tuple(map(str, range(len(items))))
