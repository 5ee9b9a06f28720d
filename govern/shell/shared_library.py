"""What a launch script needs to know of a shared library, such as `benchmark_lib.sh`.

The library stays outside fingerprints. A helper that only computes is evaluated like the script's own code.
Any other function is one step, which may read and set the variables that its text names.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from govern.shell import nodes
from govern.shell.command_reader import DECLARATIONS
from govern.shell.parser import parse

_PURE_BUILTINS = {
    ":",
    "[",
    "break",
    "continue",
    "echo",
    "exit",
    "false",
    "printf",
    "return",
    "shift",
    "test",
    "true",
    "unset",
}
_PURE_TOOLS = {"basename", "cut", "dirname", "head", "paste", "seq", "sort", "tail", "tr", "wc"}
_PURE = DECLARATIONS | _PURE_BUILTINS | _PURE_TOOLS
"""The commands that a function may use and still only compute."""
_SETS_ITS_WORDS = {"export", "mapfile", "read", "readarray", "unset", "printf", "let"}
_NAME = re.compile(r"[A-Za-z_]\w*")
_COPY = re.compile(r'^\s*export (\w+)="?\$\{(\w+)(##?|%%?)([\w*/.-]+)\}"?\s*$', re.MULTILINE)
_FUNCTION = re.compile(r"^\w+\(\) \{\n.*?^\}\n", re.MULTILINE | re.DOTALL)


class _Uses(NamedTuple):
    commands: set[str]
    reads: set[str]
    writes: set[str]
    exports: set[str]
    own: set[str]


def read_library(text: str) -> dict[str, Any]:
    """Plain data, to be cached by blob."""
    functions: dict[str, str] = {}
    statements = []
    for statement, written in _statements(text):
        if isinstance(statement, nodes.Function):
            functions[statement.name] = statement.text
        else:
            statements.append((written, _uses(written)))
    return {
        "functions": {name: _described(name, functions) for name in functions},
        "statements": [(written, sorted(uses.writes)) for written, uses in statements if uses.writes],
        "exports": sorted({name for _, uses in statements for name in uses.exports}),
        "is_open": any(not uses.commands.isdisjoint({"source", "."}) for _, uses in statements),
        "copies": _copies(text),
    }


def _statements(text: str) -> Iterator[tuple[nodes.Node, str]]:
    """Versions of a library share most functions, so each that stands alone is parsed by itself."""
    cuts = [0, *(end for found in _FUNCTION.finditer(text) for end in found.span()), len(text)]
    programs = [parse(text[start:end]) for start, end in pairwise(cuts)]
    if any(program.error for program in programs):
        programs = [parse(text)]
    for program in programs:
        for statement, written in zip(program.body.statements, program.texts, strict=True):
            # The comments after a statement are no part of it.
            yield statement, re.sub(r"(?:\n[ \t]*(?:#.*)?)+\Z", "", written)


def _copies(text: str) -> list[tuple[str, ...]]:
    """The variables that a launcher sets once, by trimming another: `export NAME=${MODEL##*/}`."""
    return [found for found in _COPY.findall(text) if len(re.findall(rf"\b{found[0]}=", text)) == 1]


def _described(name: str, functions: dict[str, str]) -> tuple[str, list[str], list[str]]:
    """Its text if it only computes, and the variables that it reads and sets."""
    reached = [name]
    reads: set[str] = set()
    writes: set[str] = set()
    is_pure = True
    for function in reached:
        uses = _uses(functions[function])
        reads |= uses.reads - uses.own
        # It may call a function that it expects the script to define.
        reads |= {called for called in uses.commands if "_" in called and called not in functions}
        writes |= uses.writes - uses.own
        reached += [
            called for called in sorted(uses.commands) if called in functions and called not in reached
        ]
        is_pure &= all(called in functions or called in _PURE for called in uses.commands)
    text = ""
    if is_pure:
        text = functions[name]
    return text, sorted(reads), sorted(writes)


@lru_cache(maxsize=1024)
def _uses(text: str) -> _Uses:
    uses = _Uses(set(), set(), set(), set(), set())
    pending: list[Any] = [parse(text).body]
    while pending:
        node = pending.pop()
        if isinstance(node, nodes.Word) and node.literal is not None:
            continue
        if isinstance(node, nodes.Simple) and node.words and node.assignments:
            # In `NAME=value program`, only the program gets the variable. The value is still read.
            pending += [assignment.value for assignment in node.assignments]
            node = node._replace(assignments=[])
        _note(node, uses)
        pending += [part for part in node if isinstance(part, tuple | list) and type(part) is not nodes.Text]
    return uses


def _note(node: Any, uses: _Uses) -> None:
    if isinstance(node, nodes.Parameter):
        uses.reads.add(node.name)
        if node.operator.endswith("="):
            uses.writes.add(node.name)
    elif isinstance(node, nodes.Assignment | nodes.For):
        uses.writes.add(node.name)
    elif isinstance(node, nodes.Calculation | nodes.Arithmetic):
        written = " ".join(part.text for part in node.expression.parts if isinstance(part, nodes.Text))
        uses.reads.update(_NAME.findall(written))
        if re.search(r"\+\+|--|(?<![=!<>])=(?!=)", written):
            uses.writes.update(_NAME.findall(written))
    elif isinstance(node, nodes.Simple) and node.words and isinstance(node.words[0], nodes.Word):
        command = node.words[0].literal or "?"
        uses.commands.add(command)
        names = [word.literal for word in node.words[1:] if isinstance(word, nodes.Word)]
        names += [word.name for word in node.words[1:] if isinstance(word, nodes.Assignment)]
        variables = {name for name in names if name and name.isidentifier()}
        if command in _SETS_ITS_WORDS and (command != "printf" or "-v" in names):
            uses.writes.update(variables)
        if command == "export":
            uses.exports.update(variables)
        if command == "local":
            uses.own.update(variables)
