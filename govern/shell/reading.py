"""The builtins that set variables from their input: `read` and `mapfile`."""

import re
from getopt import GetoptError, getopt

from govern.shell.shell import Shell
from govern.shell.state import DEFAULT_IFS, INPUT
from govern.shell.tools import lines_of
from govern.shell.unknowns import Unmodelled, as_several, is_known


def read(shell: Shell, arguments: list[str]) -> None:
    options, names = _parsed(arguments, "rsa:d:n:p:t:u:")
    given = shell.input
    separators = shell.scalar("IFS")
    if separators is None:
        separators = DEFAULT_IFS
    fills_array = "-a" in options
    has_plain_options = (names or fills_array) and options.keys() <= {"-r", "-a"}
    has_plain_separators = len(separators) == 1 or not separators.strip()
    is_plain = has_plain_options and has_plain_separators
    if given is None or not is_known(given) or "\\" in given or not is_plain:
        _read_unknown(shell, ["read", *arguments, separators], names or ["REPLY"], options.get("-a"))
        return
    line, newline, rest = given.partition("\n")
    shell.state.values[INPUT] = rest
    if fills_array:
        words = _fields(line, separators, None)
        items = words
        if not words[-1]:
            items = words[:-1]
        shell.assign(options["-a"], tuple(items))
    else:
        words = _fields(line, separators, len(names))
    for position, name in enumerate(names):
        shell.assign(name, "".join(words[position : position + 1]))
    # It fails on a last line without a newline, though it has set the variables.
    shell.conclude(bool(newline))


def _fields(line: str, separators: str, most: int | None) -> list[str]:
    """The last of `most` fields holds the rest of the line."""
    if not separators:
        return [line]
    if separators.strip():
        boundary = re.escape(separators)
    else:
        # A run of blanks is one separator, and those at the ends are dropped.
        boundary = f"[{separators}]+"
        line = line.strip(separators)
    if most is None:
        return re.split(boundary, line)
    if line.endswith(separators):
        raise Unmodelled("it reads a line that ends in a separator")
    if most == 1:
        return [line]
    return re.split(boundary, line, maxsplit=most - 1)


def mapfile(shell: Shell, arguments: list[str]) -> None:
    options, names = _parsed(arguments, "td:n:")
    given = shell.input
    name = "".join(names) or "MAPFILE"
    if given is not None and is_known(given) and options.keys() == {"-t"}:
        shell.assign(name, tuple(lines_of(given)))
        shell.state.values[INPUT] = ""
    else:
        _read_unknown(shell, ["mapfile", *arguments], [], name)


def _parsed(arguments: list[str], letters: str) -> tuple[dict[str, str], list[str]]:
    try:
        options, names = getopt(arguments, letters)
    except GetoptError as error:
        raise Unmodelled(f"it uses the option -{error.opt}") from error
    if not all(name.isidentifier() for name in names):
        raise Unmodelled("it sets a variable whose name is unknown")
    return dict(options), names


def _read_unknown(shell: Shell, words: list[str], names: list[str], array: str | None) -> None:
    given = shell.state.values[INPUT]
    shell.record("note", *words, repr(given))
    likely = []
    if isinstance(given, str):
        likely.append(given.strip())
    for name in names:
        shell.assign(name, shell.found.guesses.note(shell.fresh(f"read {name}"), *likely))
    if array:
        shell.assign(array, (as_several(shell.found.guesses.note(shell.fresh(f"read {array}"), *likely)),))
    if given:
        shell.state.values[INPUT] = shell.fresh("rest of the input")
    shell.conclude(shell.fresh("read succeeds"))
