"""Split a changelog at its entries. An entry is parsed only when something asks what it says."""

import re
from collections.abc import Collection
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from govern.settings.scenarios import AGENTIC, FIXED
from govern.support.cache import Cache
from govern.yaml.document import Document, Keys, mapping
from govern.yaml.read import read_content

if TYPE_CHECKING:
    from govern.yaml.locate import Place

EVAL_FIELDS = ("evals-only", "all-evals", "eval-min-prefill-ep")
"""The fields by which an entry asks for evals."""

_FIRST_ITEM = re.compile(rb"(?:\xef\xbb\xbf)?(?:(?:---)?[ \t]*(?:#[^\r\n]*)?\r?\n)*( *)-(?=\s)")


class Changelog:
    def __init__(self, cache: Cache, path: str, content: bytes, fault: tuple[int, str] | None = None) -> None:
        """`fault` says why the file's bytes could not be had."""
        self.cache = cache
        self.path = path
        self.content = content
        self.unread = fault
        first = _FIRST_ITEM.match(content)
        self.indent = b""
        self.preamble = content
        """What stands before the first entry."""
        starts = []
        if first:
            self.indent = first[1]
            self.preamble = content[: first.start(1)]
            later = re.compile(rb"\n(?=%b-\s)" % self.indent).finditer(content, first.end())
            starts = [first.start(1), *(found.end() for found in later)]
        spans = pairwise([*starts, len(content)])
        self.entries = [Entry(self, number, start, end) for number, (start, end) in enumerate(spans)]

    @cached_property
    def document(self) -> Document:
        """The whole file, parsed."""
        if self.unread:
            return Document(None, self.unread)
        return read_content(self.cache, self.content)

    def holding(self, content: bytes) -> "Changelog":
        """Another version of the same file."""
        return Changelog(self.cache, self.path, content)

    def line(self, offset: int) -> int:
        return self.content.count(b"\n", 0, offset) + 1


class Entry:
    def __init__(self, changelog: Changelog, number: int, start: int, end: int) -> None:
        self.changelog = changelog
        self.number = number
        """Its position in the list, from 0."""
        self.start = start
        self.end = end
        self._named: dict[str, bool] = {}

    @property
    def text(self) -> bytes:
        """Its bytes up to the next entry."""
        return self.changelog.content[self.start : self.end]

    @cached_property
    def body(self) -> bytes:
        """Its bytes without the line end, blank lines and comment lines that follow it."""
        body = self.text.rstrip()
        comment = self.changelog.indent + b"#"
        while True:
            last_break = body.rfind(b"\n")
            if last_break <= 0 or not body.startswith(comment, last_break + 1):
                return body
            body = body[:last_break].rstrip()

    @cached_property
    def line(self) -> int:
        return self.changelog.line(self.start)

    @cached_property
    def document(self) -> Document:
        """The entry parsed alone, as a list of one. Lines count from its own first line."""
        return read_content(self.changelog.cache, self.text)

    @cached_property
    def value(self) -> Any:
        """None where it cannot be read."""
        if isinstance(self.document.value, list) and len(self.document.value) == 1:
            return self.document.value[0]
        whole = self.changelog.document.value  # It may use an anchor from another entry.
        if isinstance(whole, list) and len(whole) == len(self.changelog.entries):
            return whole[self.number]
        return None

    @property
    def fields(self) -> dict[str, Any]:
        return mapping(self.value)

    @cached_property
    def keys(self) -> list[str]:
        """Config keys and patterns."""
        return self._texts("config-keys")

    @property
    def description(self) -> list[str]:
        return self._texts("description")

    @property
    def link(self) -> str:
        return str(self.fields.get("pr-link") or "")

    @property
    def scenarios(self) -> list[str]:
        return self._texts("scenario-type") or [FIXED, AGENTIC]

    @property
    def runs_throughput(self) -> bool:
        return not any(map(self.says, ("evals-only", "all-evals", "retired")))

    def says(self, switch: str) -> bool:
        return self.fields.get(switch) is True

    def names(self, config: str) -> bool:
        if config not in self._named:
            self._named[config] = any(key_matches(pattern, config) for pattern in self.keys)
        return self._named[config]

    def covers(self, config: str, scenario: str) -> bool:
        """Whether it asks for that config's points of that scenario to be measured."""
        return self.runs_throughput and scenario in self.scenarios and self.names(config)

    def line_of(self, keys: Keys) -> int:
        """The line of one of its fields in the file."""
        if self.document.fault:
            return self.line
        return self.line + self._outline.nearest((0, *keys)).line - 1

    @cached_property
    def _outline(self) -> "Place":
        from govern.yaml.locate import outline

        return outline(self.text.decode())

    def _texts(self, field: str) -> list[str]:
        value = self.fields.get(field)
        if not isinstance(value, list):
            value = [value]
        return [item for item in value if isinstance(item, str)]


def key_matches(pattern: str, config: str) -> bool:
    """`*` is the only wildcard, and the whole key must match."""
    if "*" not in pattern:
        return pattern == config
    # Compiling a pattern costs as much as trying it on hundreds of keys.
    first, *middle, last = pattern.split("*")
    if not config.startswith(first):
        return False
    rest = config[len(first) :]
    for part in middle:
        if part not in rest:
            return False
        rest = rest[rest.index(part) + len(part) :]
    return rest.endswith(last)


def matching_keys(pattern: str, configs: Collection[str]) -> list[str]:
    if "*" not in pattern:
        if pattern in configs:
            return [pattern]
        return []
    longest = max(pattern.split("*"), key=len)
    return [config for config in configs if longest in config and key_matches(pattern, config)]
