"""What happened to a changelog between two versions.

Entries are compared as bytes, and only those that one side lacks are parsed. An old one is *rewritten* if a
new one resembles it, and otherwise *removed*. The new ones that are left over are *appended*.
"""

from bisect import bisect_left
from collections import defaultdict
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from govern.changelog.entries import Changelog, Entry
from govern.yaml.document import Keys
from govern.yaml.splitting import must_parse_whole


class Rewrite(NamedTuple):
    old: Entry
    new: Entry


class Edits:
    def __init__(self, base: Changelog, head: Changelog) -> None:
        self.base = base
        self.head = head
        # With no entry there is no history to protect: `[]` has to go before the first one can come.
        self.is_append = not base.entries or head.content.startswith(base.content)
        self._settled = _count_settled(base, head)
        old, new = _unmatched(base.entries[self._settled :], head.entries[self._settled :])
        self.rewritten: list[Rewrite] = []
        self.removed: list[Entry] = []
        for entry in old:
            twin = next((other for other in new if _same_entry(entry, other)), None)
            if twin:
                if not (self.is_append and _reads_the_same(entry, twin)):
                    self.rewritten.append(Rewrite(entry, twin))
                new.remove(twin)
            else:
                self.removed.append(entry)
        self.appended = new
        """The entries that base lacks, wherever they sit."""
        edited = [rewrite.new for rewrite in self.rewritten]
        self.touched = sorted([*new, *edited], key=lambda entry: entry.number)

    @cached_property
    def fault(self) -> tuple[int, str] | None:
        """Why head cannot be read. The whole file is parsed only if what is new does not stand alone."""
        head = self.head
        if head.content == self.base.content and not head.unread:
            return None
        if not head.entries or head.preamble != self.base.preamble:
            return head.document.fault
        known = {entry.text for entry in self.base.entries[self._settled :]}
        fresh = [entry for entry in head.entries[self._settled :] if entry.text not in known]
        added = b"".join(entry.text for entry in fresh)
        # A new anchor may repeat an old one. Otherwise history need not be read.
        suspect = added
        if b"&" in added:
            suspect = head.content
        if must_parse_whole(suspect):
            return head.document.fault
        if any(entry.document.fault for entry in fresh):
            return head.document.fault
        return None

    @property
    def duplicates(self) -> list[tuple[Keys, int]]:
        """Keys repeated in new or rewritten entries, with their lines."""
        repeated_before = {new: dict(old.document.duplicates) for old, new in self.rewritten}
        found = []
        for entry in self.touched:
            for keys, line in entry.document.duplicates:
                if keys not in repeated_before.get(entry, ()):
                    found.append((keys[1:], entry.line + line - 1))
        return found


def _count_settled(base: Changelog, head: Changelog) -> int:
    """How many entries at the start are the same on both sides. The last that both have is not counted."""

    def differs(entry: Entry) -> bool:
        return not head.content.startswith(base.content[: entry.end])

    return max(bisect_left(base.entries, True, key=differs) - 1, 0)


def _unmatched(old: list[Entry], new: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """The entries on each side whose bytes the other lacks."""
    waiting: dict[bytes, list[Entry]] = defaultdict(list)
    for entry in old:
        waiting[entry.body].append(entry)
    fresh = []
    for entry in new:
        if waiting[entry.body]:
            waiting[entry.body].pop(0)
        else:
            fresh.append(entry)
    gone = chain.from_iterable(waiting.values())
    return sorted(gone, key=lambda entry: entry.number), fresh


def _reads_the_same(old: Entry, new: Entry) -> bool:
    """An indented comment after the last entry makes its text longer, and leaves it as it was."""
    return bool(old.fields) and old.document == new.document


def _same_entry(old: Entry, new: Entry) -> bool:
    """Whether `new` is `old` edited, as opposed to another entry."""
    if new.body.startswith(old.body):
        return True
    if not (old.fields and new.fields):
        return old.number == new.number
    same_link = old.link == new.link
    alike = [same_link, old.keys == new.keys, old.description == new.description]
    return sum(alike) > 1 or (same_link and old.number == new.number)
