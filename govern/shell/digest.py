"""Hash what a script would run.

Fingerprints store this hash, so it is defined over the script's own bytes and no node name or tree
shape enters it. The parser only says where comments, quotes, heredocs and arrays lie, which is fixed
by the language. Outside quotes and heredocs, comments and line continuations are dropped and each run
of blanks becomes one space or one newline.
"""

import hashlib
import re

from tree_sitter import Node

from govern.shell.syntax import Script

_ESCAPE = re.compile(rb"\\(.)", re.DOTALL)
_QUOTE = re.compile(rb"""\\.|(['"])""", re.DOTALL)
_ARRAY_EDGE = re.compile(rb"(?<=\()\s+|\s+(?=\))")
# A byte that no script holds stands for each quoted span while the code around it is tidied.
_SPAN = b"\0"
_ARRAY_MARK = b"\1"


def digest(script: Script) -> str:
    text = script.text
    shebang = b""
    if text.startswith(b"#!"):
        shebang = text.partition(b"\n")[0].rstrip()
    code, spans = _split(script)
    hashed = hashlib.sha256()
    for part in (shebang, _tidy(code), *spans):
        hashed.update(b"%d:%b" % (len(part), part))
    return hashed.hexdigest()


def _split(script: Script) -> tuple[bytes, list[bytes]]:
    """The code without its comments, and the spans in which every byte counts."""
    text = script.text
    # The parser is believed up to this offset.
    trusted = 0
    if _SPAN not in text and _ARRAY_MARK not in text:
        trusted = _first_error(script)
    cuts = [(node.start_byte, node.end_byte, "quoted") for node in script.nodes("quoted")]
    cuts += [(node.start_byte, node.end_byte, "comment") for node in script.nodes("comment")]
    for node in script.nodes("array"):
        cuts += [(node.start_byte, node.start_byte, "array"), (node.end_byte, node.end_byte, "array")]
    for node in script.nodes("heredoc"):
        start = _heredoc_start(text, node)
        cuts.append((start, node.end_byte, "quoted"))
        if not _ends_heredoc(text, node):
            trusted = min(trusted, start)

    code, spans, offset = [], [], 0
    for start, end, kind in sorted(cuts, key=lambda cut: (cut[0], cut[2] != "array", -cut[1])):
        if start < offset:
            continue
        between = text[offset:start]
        if end > trusted or _has_quote(between) or (kind == "comment" and not _starts_word(text, start)):
            break
        code.append(between)
        if kind == "quoted":
            code.append(_SPAN)
            spans.append(text[start:end])
        elif kind == "array":
            code.append(_ARRAY_MARK)
        offset = end
    else:
        if trusted == len(text) and not _has_quote(text[offset:]):
            return b"".join(code) + text[offset:], spans
    # From the first place where the parser may be wrong, every byte counts.
    return b"".join(code) + _SPAN, [*spans, text[offset:]]


def _tidy(code: bytes) -> bytes:
    code = _ESCAPE.sub(_spelled_escape, code)
    parts = code.split(_ARRAY_MARK)
    for index in range(1, len(parts), 2):
        if b"$(" not in parts[index] and b"<(" not in parts[index] and b"`" not in parts[index]:
            parts[index] = _ARRAY_EDGE.sub(b"", parts[index]).replace(b"\n", b" ")
    lines = b"".join(parts).replace(b"\t", b" ").split(b"\n")
    code = b"\n".join(filter(None, (b" ".join(filter(None, line.split(b" "))) for line in lines)))
    return code.replace(b"&&\n", b"&& ").replace(b"|\n", b"| ")


def _spelled_escape(escape: re.Match[bytes]) -> bytes:
    """A continuation is dropped. Any other is spelled in hex, so that an escaped space is no blank."""
    if escape[1] == b"\n":
        return b""
    return b"\\%02x" % escape[1][0]


def _has_quote(code: bytes) -> bool:
    return (b'"' in code or b"'" in code) and any(_QUOTE.findall(code))


def _starts_word(text: bytes, offset: int) -> bool:
    while text.endswith(b"\\\n", 0, offset):
        offset -= 2
    return offset == 0 or (text[offset - 1] in b" \t\n;&|()" and not text.endswith(b"\\ ", 0, offset))


def _heredoc_start(text: bytes, end: Node) -> int:
    """The parser leaves a body's leading blanks out of it, but the program that reads it sees them."""
    body = end.prev_sibling
    start = end.start_byte
    if body and body.type == "heredoc_body":
        start = body.start_byte
    newline = text.find(b"\n", len(text[:start].rstrip()), start)
    if newline < 0:
        return start
    return newline


def _ends_heredoc(text: bytes, end: Node) -> bool:
    """The parser also accepts an indented delimiter, or one with text after it. Bash does not."""
    indent = text[text.rfind(b"\n", 0, end.start_byte) + 1 : end.start_byte]
    strips_tabs = end.parent is not None and any(child.type == "<<-" for child in end.parent.children)
    if strips_tabs:
        indent = indent.strip(b"\t")
    if indent:
        return False
    return text[end.end_byte : end.end_byte + 1] in (b"", b"\n")


def _first_error(script: Script) -> int:
    """Where the first statement starts whose error could have hidden a quote, heredoc or comment."""
    if script.root.is_error:
        return 0
    if not script.root.has_error:
        return len(script.text)
    for statement in script.root.children:
        pending = [statement]
        while pending:
            node = pending.pop()
            if node.is_missing or (node.is_error and re.search(rb"""['"`#\n{]|<<""", node.text or b"")):
                return statement.start_byte
            if node.type == "heredoc_redirect" and any(child.is_error for child in node.children):
                return statement.start_byte
            pending += [child for child in node.children if child.has_error]
    return len(script.text)
