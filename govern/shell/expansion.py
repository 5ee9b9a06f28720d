"""Turn words into values.

The order is bash's: braces first (braces.py), then parameters (parameters.py), arithmetic and substitutions
from left to right, and last field splitting and globs (splitting.py).
"""

import re
from collections.abc import Iterator

from govern.shell import flow, parameters, patterns
from govern.shell.arithmetic import calculate
from govern.shell.braces import brace_expansions
from govern.shell.nodes import Calculation, Parameter, Part, Substitution, Text, Word
from govern.shell.shell import Shell
from govern.shell.splitting import BARE, QUOTED, SPLIT, Piece, split_words
from govern.shell.state import DEFAULT_IFS, ERREXIT, INPUT, NOUNSET, PIPE, SUBSTITUTION_STATUS
from govern.shell.unknowns import (
    SEVERAL,
    applied,
    is_known,
)

_ONE_WORD = re.compile(r"[^ \t\n*?]+")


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
        if parameters.is_whole_array(part):
            return parameters.whole_array(shell, part)
    found = []
    for parts in brace_expansions(shell, word.parts):
        found += split_words(shell, list(pieces(shell, parts)))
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
    text = "".join([text for text, _ in pieces(shell, word.parts)])
    if SEVERAL in text:
        return text.replace(SEVERAL, "‹")
    return text


def _plain_value(shell: Shell, part: Part) -> str | None:
    """Most words are one variable that holds plain text, and they take this short way."""
    if type(part) is not Parameter or part.operator or part.prefix or part.subscript:
        return None
    if not part.name.isidentifier():
        return None
    value = shell.value(part.name)
    if type(value) is not str:
        return None
    if is_known(value):
        return value
    # Under `set -u`, reading the host's variable may end the script.
    if part.quoted and SEVERAL not in value and not shell.state.values.get(NOUNSET):
        return value
    return None


def _is_one_word(shell: Shell, value: str) -> bool:
    return shell.state.values["IFS"] == DEFAULT_IFS and _ONE_WORD.fullmatch(value) is not None


def pattern(shell: Shell, word: Word) -> str:
    """A word's value, with a backslash before each special character that was quoted."""
    written = ""
    for text, how in pieces(shell, word.parts):
        if how == QUOTED:
            written += patterns.escaped(text)
        else:
            written += text
    return written


def number(shell: Shell, word: Word) -> str:
    return str(calculate(string(shell, word), shell))


def subscript(shell: Shell, name: str, index: Word) -> str:
    """An associative array's key is text, and any other index is arithmetic."""
    if isinstance(shell.state.values.get(name), dict):
        return string(shell, index)
    return number(shell, index)


def pieces(shell: Shell, parts: tuple[Part, ...]) -> Iterator[Piece]:
    for part in parts:
        if isinstance(part, Text):
            if part.quoted:
                yield part.text, QUOTED
            elif part is parts[0] and part.text.partition("/")[0] == "~":
                yield f"{shell.scalar('HOME')}{part.text[1:]}", QUOTED
            else:
                yield part.text, BARE
            continue
        how = SPLIT
        if part.quoted:
            how = QUOTED
        if isinstance(part, Parameter):
            yield from parameters.expand(shell, part, how)
        elif isinstance(part, Calculation):
            yield number(shell, part.expression), QUOTED
        else:
            yield _substitution(shell, part), how


def _substitution(shell: Shell, part: Substitution) -> str:
    def body() -> None:
        if part.kind == "$":
            # Bash turns `set -e` off inside `$(...)`.
            shell.state.values[ERREXIT] = None
        if part.kind == ">":
            shell.state.values[INPUT] = shell.fresh("piped text")
        shell.run(part.body)

    line = shell.line
    wiring = shell.wiring
    status = shell.status
    shell.wiring = ((part.kind, ""),)
    try:
        printed = flow.subshell(shell, body, captures=part.kind != ">")
    finally:
        shell.line = line
        shell.wiring = wiring
    shell.state.values[SUBSTITUTION_STATUS] = shell.status
    shell.finish(status)
    if part.kind == "$":
        return printed.rstrip("\n")
    if part.kind == "<":
        name = applied("pipe", printed)
    else:
        name = shell.fresh("pipe")
    shell.state.values[PIPE + name] = printed
    return name
