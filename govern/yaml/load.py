"""Build plain data from ruamel's parser events.

Its own loaders recurse without a limit, expand aliases without a limit, and cannot both report a repeated key
and go on.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.scanner import Scanner

from govern.support import limits
from govern.yaml.document import Document, Keys
from govern.yaml.scalars import read_plain
from govern.yaml.tabs import StrayTab, refusing_tabs

T = TypeVar("T")

_ANCHOR_BEFORE_TEXT = re.compile(r"[&*]([\w-]+)(?=[:?])", re.ASCII)
_COLON_IN_TEXT = re.compile(r""":(?<!["']:)(?=[^\s,\[\]{}])""")
_CONFLICT_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)
_LOOKALIKE = re.compile("[\uff0c\uff1a\u201c\u201d\u00a0\u3000]")
_COUNTED_FROM = 50_000  # Characters.
_STANDARD_TAG = "tag:yaml.org,2002:"
_TYPES = {"int": int, "float": float, "bool": bool, "null": type(None)}


class _Refused(Exception):
    def __init__(self, event: Any, reason: str) -> None:
        self.fault = (event.start_mark.line + 1, reason)


class _PastLimit(_Refused):
    pass


def load(content: bytes) -> Document:
    marker = _CONFLICT_MARKER.search(content)
    if marker:
        return _unreadable(content, marker.start(), "a merge conflict marker is left")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        return _unreadable(content, error.start, "the file is not saved as UTF-8")
    try:
        return from_events(text, lambda stream: _build(text, stream))
    except StrayTab as tab:
        line = text.count("\n", 0, tab.offset) + 1
        return Document(None, (line, "a tab stands outside quotes and comments, where only spaces may"))
    except _Refused as refusal:
        return Document(None, refusal.fault)
    except MarkedYAMLError as error:
        return Document(None, _explain(error, text))
    except YAMLError as error:
        return _unreadable(content, getattr(error, "position", 0), str(error).partition("\n")[0])


def _unreadable(content: bytes, offset: int, reason: str) -> Document:
    line = content.count(b"\n", 0, offset) + 1
    return Document(None, (line, reason))


def _build(text: str, stream: Iterator[Any]) -> Document:
    if "\t" in text:
        stream = refusing_tabs(text, stream)
    return _Builder(stream).document()


def from_events(text: str, consume: Callable[[Iterator[Any]], T]) -> T:
    try:
        return consume(_quick_events(text))
    except MarkedYAMLError as error:
        # The C parser alone refuses `{image: repo:tag}`, and a block scalar whose text starts with a tab.
        if not str(error.problem).startswith(("found unexpected ':'", "found a tab character where")):
            raise
    _refuse_past_limits(text)
    lenient = YAML(typ="safe", pure=True)
    lenient.Scanner = _Scanner
    return consume(lenient.parse(text))


def _quick_events(text: str) -> Iterator[Any]:
    from _ruamel_yaml import CParser

    return iter(CParser(text).get_event, None)


def _refuse_past_limits(text: str) -> None:
    """The Python parser is 20 times slower, so the C parser counts first, in a copy that it can read."""
    if len(text) < _COUNTED_FROM:
        return
    readable = _COLON_IN_TEXT.sub("_", text).replace("\t", "_")
    try:
        _Builder(_quick_events(readable)).document()
    except _PastLimit:
        raise
    except (_Refused, YAMLError):
        pass  # The copy's faults need not be the file's.


class _Scanner(Scanner):
    """Ends an anchor's name where PyYAML and the C parser do, so that either parser gives the same data."""

    def scan_anchor(self, token: Any) -> Any:
        name = _ANCHOR_BEFORE_TEXT.match(self.reader.prefix(256))
        if name is None:
            return super().scan_anchor(token)
        start = self.reader.get_mark()
        self.reader.forward(name.end())
        return token(name[1], start, self.reader.get_mark())


def _explain(error: MarkedYAMLError, text: str) -> tuple[int, str]:
    lines = text.split("\n")
    line = min((error.problem_mark or error.context_mark).line, len(lines) - 1)
    reason = str(error.problem)
    if error.context and error.context_mark and error.context_mark.line != line:
        reason += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    if lines[line].lstrip(" ").startswith("\t"):
        reason += "; this line is indented with a tab"
    else:
        # A line that lacks a real colon reads on into the next, where the parser then stops.
        for which, number in (("this line", line), ("the line before", max(line - 1, 0))):
            found = _LOOKALIKE.search(lines[number].partition("#")[0])
            if found:
                character = f"{found[0]!r} (U+{ord(found[0]):04X})"
                reason += f"; {which} holds {character}, which is not YAML punctuation"
                break
    return line + 1, reason


class _Builder:
    def __init__(self, stream: Iterator[Any]) -> None:
        self.stream = stream
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        """Each anchor's value, with its size in values and its depth."""
        self.anchor_lines: dict[str, int] = {}
        self.duplicates: list[tuple[Keys, int]] = []
        self.ambiguous: list[tuple[Keys, int, str]] = []
        self.written_values = 0
        self.values = 0
        """How many there would be if each alias were written out."""
        self.aliased_values = 0
        self.deepest = 0

    def document(self) -> Document:
        value = None
        starts = (event for event in self.stream if isinstance(event, events.DocumentStartEvent))
        for number, start in enumerate(starts):
            if number:
                raise _Refused(start, "a second YAML document starts here")
            value = self.node(next(self.stream), ())
        return Document(value, None, tuple(self.duplicates), tuple(self.ambiguous))

    def node(self, event: Any, keys: Keys) -> Any:
        self.count(event)
        if type(event) is events.AliasEvent:
            return self.alias(event, keys)
        if not event.anchor:
            return self.content(event, keys)
        if event.anchor in self.anchor_lines:
            first = self.anchor_lines[event.anchor]
            raise _Refused(event, f"the anchor &{event.anchor} is already defined on line {first}")
        self.anchor_lines[event.anchor] = event.start_mark.line + 1
        # The name is unusable until its value is complete, which rules out cycles.
        values = self.values
        deepest = self.deepest
        self.deepest = len(keys)
        value = self.content(event, keys)
        self.anchors[event.anchor] = (value, self.values - values, self.deepest - len(keys))
        self.deepest = max(self.deepest, deepest)
        return value

    def count(self, event: Any) -> None:
        self.written_values += 1
        if self.written_values > limits.YAML_VALUES:
            raise _PastLimit(event, f"the file is past the limit of {limits.YAML_VALUES:,} keys and values")

    def alias(self, event: Any, keys: Keys) -> Any:
        if event.anchor not in self.anchors:
            raise _Refused(
                event, f"*{event.anchor} has no complete anchor before it (quote it, if it is text)"
            )
        value, size, depth = self.anchors[event.anchor]
        self.values += size
        self.aliased_values += size
        if self.aliased_values > limits.ALIAS_VALUES:
            raise _Refused(event, f"aliases expand past the limit of {limits.ALIAS_VALUES:,} values")
        self.descend(event, len(keys) + depth)
        return value

    def descend(self, event: Any, depth: int) -> None:
        if depth > limits.NESTING:
            raise _PastLimit(event, f"nesting is past the limit of {limits.NESTING} levels")
        self.deepest = max(self.deepest, depth)

    def content(self, event: Any, keys: Keys) -> Any:
        if type(event) is events.ScalarEvent:
            # Long text weighs more, or a few aliases to it could fill the memory.
            self.values += 1 + len(event.value) // 256
            return self.scalar(event, keys)
        self.values += 1
        self.descend(event, len(keys) + 1)
        if event.tag not in (None, f"{_STANDARD_TAG}map", f"{_STANDARD_TAG}seq"):
            raise _Refused(event, f"the tag {event.tag} is not supported")
        if type(event) is events.MappingStartEvent:
            return self.mapping(keys)
        items: list[Any] = []
        for item in self.stream:
            if type(item) is events.SequenceEndEvent:
                break
            items.append(self.node(item, (*keys, len(items))))
        return items

    def scalar(self, event: Any, keys: Keys) -> Any:
        if event.implicit[0]:
            value, ambiguous = read_plain(event.value)
            if ambiguous:
                self.ambiguous.append((keys, event.start_mark.line + 1, event.value))
            return value
        if event.tag in (None, f"{_STANDARD_TAG}str"):
            return event.value
        value, _ = read_plain(event.value)
        wanted = _TYPES.get(event.tag.removeprefix(_STANDARD_TAG))
        if wanted is float and type(value) is int:
            return float(event.value)
        if type(value) is not wanted:
            raise _Refused(event, f"the tag {event.tag} is not supported for {event.value!r}")
        return value

    def mapping(self, keys: Keys) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key in self.stream:
            if type(key) is events.MappingEndEvent:
                break
            if type(key) is not events.ScalarEvent:
                raise _Refused(
                    key, "a mapping key must be plain text (quote a value that starts with a brace)"
                )
            if key.value == "<<" and key.implicit[0]:
                merged |= _merged(key, self.node(next(self.stream), keys))
                continue
            if key.anchor:
                self.node(key, keys)
            else:
                self.count(key)
            here = (*keys, key.value)
            if key.value in own:
                self.duplicates.append((here, key.start_mark.line + 1))
            own[key.value] = self.node(next(self.stream), here)
        if merged:
            return merged | own
        return own


def _merged(key: Any, value: Any) -> dict[str, Any]:
    """What `<<` brings in. Of several mappings, the first wins."""
    sources = [value]
    if isinstance(value, list):
        sources = value
    merged: dict[str, Any] = {}
    for source in reversed(sources):
        if not isinstance(source, dict):
            raise _Refused(key, "<< takes a mapping or a list of mappings")
        merged |= source
    return merged
