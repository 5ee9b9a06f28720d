"""What a script's bytes say, as plain data that can be cached by blob."""

import re

from tree_sitter import Node

from govern.shell.digest import digest
from govern.shell.reach import ScriptFacts
from govern.shell.references import find_references
from govern.shell.syntax import Script, ancestors, literal, parse, text_of

_COPY = re.compile(r'"?\$(?:(\w+)|\{(\w+)(?::?[-=?].*)?\})"?')
# One pattern a keyword: a pattern that starts with fixed text is searched many times faster.
_SET_AT_RUN_TIME = [re.compile(rf"{keyword} ([\w -]+)") for keyword in ("for", "read", "unset")]
_PASSED = [re.compile(rb"""%b +(?=["']?\w+=)""" % keyword) for keyword in (b"env", b"-e")]
_PASSED.append(re.compile(rb"""export +(?=["']\w+=)"""))


def read_script(source: bytes) -> ScriptFacts:
    script = parse(source)
    references, folders = find_references(script)
    assignments = _passed_on(script)
    copies: dict[str, str] = {}
    for node in script.nodes("assignment"):
        name, _, word = text_of(node).partition("=")
        value = literal(word)
        if value is not None and name.isidentifier():
            assignments.append((name, value, node.start_point[0] + 1))
        origin = ""
        if value is None and name.isidentifier():
            origin = _copied_variable(node, name, word)
        name = name.rstrip("+")
        # It is a copy only if all of its assignments copy the same variable.
        if copies.get(name, origin) != origin:
            origin = ""
        copies[name] = origin
    for pattern in _SET_AT_RUN_TIME:
        for names in pattern.findall(script.code):
            copies.update(dict.fromkeys(names.split(), ""))
    return {
        "digest": digest(script),
        "references": references,
        "folders": folders,
        "copies": copies,
        "assignments": sorted(assignments, key=lambda assignment: assignment[2]),
    }


def _copied_variable(assignment: Node, name: str, word: str) -> str:
    """The variable whose value it surely holds afterwards, or ""."""
    copy = _COPY.fullmatch(word)
    if copy is None:
        return ""
    origin = copy[1] or copy[2]
    if origin == name or _always_runs(assignment):
        return origin
    return ""


def _always_runs(assignment: Node) -> bool:
    return all(parent.type in ("declaration_command", "program") for parent in ancestors(assignment))


def _passed_on(script: Script) -> list[tuple[str, str, int]]:
    """Assignments that are arguments to the parser: `env A=1 cmd`, `docker run -e A=1`, `export "A=1"`."""
    found = []
    for match in (match for pattern in _PASSED for match in pattern.finditer(script.text)):
        keyword = script.at(match.start())
        if keyword.start_byte != match.start() or keyword.type not in ("word", "export"):
            continue
        if keyword.parent and keyword.parent.type == "command_name":
            keyword = keyword.parent
        node = keyword.next_named_sibling
        while node and node.type != "variable_assignment" and re.match(r"""["']?\w+=""", text_of(node)):
            word = literal(text_of(node))
            if word:
                name, _, value = word.partition("=")
                found.append((name, value, node.start_point[0] + 1))
            node = node.next_named_sibling
    return found
