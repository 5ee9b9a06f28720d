"""Split a master at its config keys, so that an edit costs one config's parse instead of the file's.

The file is cut at each line that starts a top-level key, and what is known of a piece is cached under its
hash. If any piece might read otherwise alone than it does in the file, the file is parsed whole.
"""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from govern.git.repository import TooLarge
from govern.git.trees import Tree
from govern.support.cache import Cache
from govern.support.hashing import digest
from govern.yaml.document import Document, Keys
from govern.yaml.read import read_content
from govern.yaml.splitting import must_parse_whole

_KEY_START = re.compile(rb"\n(?=[^\s#%-])")
_PROLOGUE = re.compile(rb"(?:\xef\xbb\xbf)?(?:(?:---)?[ \t]*(?:#[^\n]*)?\r?\n)*")
# These reach across config keys: a document's end, a directive, and a merge into the top level.
_NOT_PIECEWISE = re.compile(rb"\n(?:\.\.\.|%|<<)")
_OTHER_LINE_BREAK = re.compile(rb"\r(?!\n)|\xc2\x85|\xe2\x80[\xa8\xa9]")


class Piece(NamedTuple):
    """The text that defines one config: its own lines, or the whole master where they do not stand alone."""

    key: str
    path: str
    text: bytes
    first_line: int
    digest: str
    """Equal digests mean equal entries."""
    value: Any = None
    places: Mapping[Keys, Keys] | None = None
    """Set where the entry is not written under its key. It is then `value`, and `text` is empty. This says
    where in the file the entry as a whole is, and any of its top-level parts that is elsewhere."""

    def entry(self, cache: Cache) -> Any:
        if self.places:
            return self.value
        return read_content(cache, self.text).value[self.key]

    def place(self, keys: Keys) -> Keys:
        """The way through the file to the value that `keys` lead to in the entry."""
        if not self.places:
            return self.key, *keys
        if keys[:1] in self.places:
            return *self.places[keys[:1]], *keys[1:]
        return *self.places[()], *keys


class Master(NamedTuple):
    path: str
    pieces: tuple[Piece, ...] = ()
    fault: tuple[int, str] | None = None
    duplicates: tuple[tuple[Keys, int], ...] = ()
    ambiguous: tuple[tuple[Keys, int, str], ...] = ()


def read_master(cache: Cache, tree: Tree, path: str) -> Master:
    return cache.recent(("master", path, tree.oid(path)), lambda: _read_master(cache, tree, path))


def _read_master(cache: Cache, tree: Tree, path: str) -> Master:
    try:
        content = tree.read(path)
    except TooLarge as error:
        return Master(path, fault=(1, error.cause))
    return split_master(cache, path, content) or whole_master(cache, path, content)


def split_master(cache: Cache, path: str, content: bytes) -> Master | None:
    """None where some piece does not stand alone."""
    first = _first_key(content)
    if _NOT_PIECEWISE.search(b"\n" + content[first:]) or must_parse_whole(content):
        return None
    starts = [found.end() for found in _KEY_START.finditer(content, first)]
    texts = [content[start:end] for start, end in pairwise([0, *starts, len(content)])]
    digests = [digest(text) for text in texts]
    cache.load(f"piece:{name}" for name in digests)
    pieces: dict[str, Piece] = {}
    duplicates: list[tuple[Keys, int]] = []
    ambiguous: list[tuple[Keys, int, str]] = []
    line = 1
    for text, name in zip(texts, digests, strict=True):
        facts = cache.get(f"piece:{name}")
        if facts is None:
            facts = _piece_facts(text, read_content(cache, text))
            cache.put(f"piece:{name}", facts)
        if not facts:
            return None
        key, lines, own_duplicates, own_ambiguous = facts
        if key in pieces:
            duplicates.append(((key,), line))
        duplicates += [(keys, line + at - 1) for keys, at in own_duplicates]
        ambiguous += [(keys, line + at - 1, scalar) for keys, at, scalar in own_ambiguous]
        pieces[key] = Piece(key, path, text, line, name)
        line += lines
    return Master(path, tuple(pieces.values()), None, tuple(duplicates), tuple(ambiguous))


def _first_key(content: bytes) -> int:
    prologue = _PROLOGUE.match(content)
    if prologue is None:
        return 0
    return prologue.end()


def _piece_facts(text: bytes, document: Document) -> tuple[Any, ...]:
    """Its key, its number of lines, and its duplicates and ambiguities. Empty unless it stands alone."""
    if not isinstance(document.value, dict) or len(document.value) != 1:
        return ()
    if _OTHER_LINE_BREAK.search(text):
        return ()  # YAML starts a line there, and the patterns above do not.
    (key,) = document.value
    from_key = text[_first_key(text) :].lstrip(b"'\"")
    if not key or not from_key.startswith(key.encode(errors="replace")):
        return ()  # Indented, in braces or behind a tag: what follows may not continue the same mapping.
    return key, text.count(b"\n"), document.duplicates, document.ambiguous


def whole_master(cache: Cache, path: str, content: bytes) -> Master:
    document = read_content(cache, content)
    if document.fault:
        return Master(path, fault=document.fault)
    if not isinstance(document.value, dict | None):
        return Master(path, fault=(1, "a master must map config keys to their settings"))
    pieces = []
    for key, entry in (document.value or {}).items():
        version = digest(ascii((key, entry)).encode())
        pieces.append(Piece(key, path, content, 1, version))
    return Master(path, tuple(pieces), None, document.duplicates, document.ambiguous)
