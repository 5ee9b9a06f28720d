"""The tests on a variable that must hold for a piece of a script to run.

Only plain comparisons with literal text are read. Any other test is left out, which can only make more
of the script count as reachable.
"""

import re

from tree_sitter import Node

from govern.shell.reach import Condition
from govern.shell.syntax import ancestors, literal, text_of

_VARIABLE = r'"?\$(?:(\w+)|\{(\w+)(?::?-[^}]*)?\})"?'
_COMPARISON = re.compile(_VARIABLE + r"""\s+(==?|!=)\s+(["']?)([\w.*/-]+)\4""")
_TEST = re.compile(r"\[\[?\s+([^][()]*?)\s+\]\]?")


def conditions(node: Node) -> list[Condition]:
    found: list[Condition] = []
    child = node
    for parent in ancestors(node):
        found += _within(parent, child)
        child = parent
    return found


def _within(parent: Node, child: Node) -> list[Condition]:
    """What must hold for a child to run, once its parent does."""
    if parent.type == "if_statement":
        return _of_branch(parent, child)
    if parent.type == "elif_clause" and _in_body(parent, child):
        return _of_test(parent, True)
    if parent.type == "case_statement" and child.type == "case_item":
        return _of_case(parent, child)
    return []


def _in_body(clause: Node, child: Node) -> bool:
    return any(part.type == "then" and part.start_byte < child.start_byte for part in clause.children)


def _of_branch(statement: Node, child: Node) -> list[Condition]:
    if child.type not in ("elif_clause", "else_clause"):
        if _in_body(statement, child):
            return _of_test(statement, True)
        return []
    earlier = [
        part
        for part in statement.children
        if part.type == "elif_clause" and part.start_byte < child.start_byte
    ]
    return [condition for clause in (statement, *earlier) for condition in _of_test(clause, False)]


def _of_test(clause: Node, holds: bool) -> list[Condition]:
    parts = [part for part in clause.children[1:4] if part.type != ";"]
    if len(parts) < 2 or parts[1].type != "then":
        return []
    return _of_comparisons(text_of(parts[0]), holds)


def _of_comparisons(text: str, holds: bool) -> list[Condition]:
    test = _TEST.fullmatch(text)
    if not test or ("&&" in test[1] and "||" in test[1]):
        return []
    terms = [_comparison(term.strip()) for term in re.split(r"&&|\|\|", test[1])]
    known = [term for term in terms if term]
    # Where `a && b` holds or `a || b` fails, each term does so too.
    if len(terms) == 1 or ("&&" in test[1]) == holds:
        return [(name, patterns, equal == holds) for name, patterns, equal in known]
    if not holds or len(known) < len(terms):
        return []
    # `$A == x || $A == y` is one condition with two patterns.
    subject = known[0][0]
    if all(name == subject and equal for name, _, equal in known):
        return [(subject, [patterns[0] for _, patterns, _ in known], True)]
    return []


def _comparison(term: str) -> Condition | None:
    match = _COMPARISON.fullmatch(term)
    if not match or (match[4] and "*" in match[5]):
        return None
    return match[1] or match[2], [match[5]], match[3] != "!="


def _of_case(statement: Node, chosen: Node) -> list[Condition]:
    subject = re.fullmatch(_VARIABLE, text_of(statement.child_by_field_name("value")))
    items = [item for item in statement.children if item.type == "case_item"]
    if not subject or any(item.child_by_field_name("fallthrough") for item in items):
        return []
    found: list[Condition] = []
    for item in items[: items.index(chosen) + 1]:
        patterns = [literal(text_of(value)) for value in item.children_by_field_name("value")]
        if all(patterns):
            found.append((subject[1] or subject[2], [p for p in patterns if p], item == chosen))
    return found
