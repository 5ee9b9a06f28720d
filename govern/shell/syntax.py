"""A parsed script, with the few questions that every reader asks of its tree."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser, Query, QueryCursor

# One query finds these in C; walking every node from Python costs several times as much.
_WANTED = """
(comment) @comment
[(string) (raw_string) (ansi_c_string) (expansion) (regex) (heredoc_start)] @quoted
(heredoc_end) @heredoc
(array) @array
(variable_assignment) @assignment
"""


class Script(NamedTuple):
    text: bytes
    code: str  # the text with comments blanked, one character a byte, so that offsets match the tree
    root: Node
    captures: dict[str, list[Node]]

    def nodes(self, kind: str) -> list[Node]:
        return sorted(self.captures.get(kind, ()), key=lambda node: node.start_byte)

    def at(self, offset: int) -> Node:
        return self.root.descendant_for_byte_range(offset, offset + 1) or self.root


@cache
def _grammar() -> tuple[Language, Query]:
    language = Language(tree_sitter_bash.language())
    return language, Query(language, _WANTED)


def parse(source: bytes) -> Script:
    text = source.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    language, query = _grammar()
    root = Parser(language).parse(text).root_node
    captures = QueryCursor(query).captures(root)
    code = bytearray(text)
    for comment in captures.get("comment", ()):
        start, end = comment.byte_range
        code[start:end] = b" " * (end - start)
    return Script(text, code.decode("latin-1"), root, captures)


def text_of(node: Node | None) -> str:
    if node is None or node.text is None:
        return ""
    return node.text.decode(errors="replace")


def ancestors(node: Node) -> Iterator[Node]:
    parent = node.parent
    while parent:
        yield parent
        parent = parent.parent


_LITERAL_PART = re.compile(r"""'([^']*)'|"((?:[^"\\$`]|\\.)*)"|\\(.)|([^'"\\$`()\s]+)""", re.DOTALL)


def literal(word: str) -> str | None:
    """The value of a shell word that expands nothing, else None."""
    value, offset = "", 0
    while offset < len(word):
        part = _LITERAL_PART.match(word, offset)
        if not part:
            return None
        single, double, escaped, bare = part.groups()
        if double:
            value += re.sub(r'\\([$`"\\])|\\\n', r"\1", double)
        else:
            value += single or escaped or bare or ""
        offset = part.end()
    return value
