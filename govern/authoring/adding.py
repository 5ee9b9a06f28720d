"""`changelog add`: the draft of the branch's entry, from the working changelog to its write."""

import re
from collections.abc import Sequence

from govern.authoring.checkout import WorkingChangelog
from govern.authoring.draft import EntryRequest, drafted
from govern.authoring.drafted_lines import as_prose
from govern.authoring.editing import GuardedFiles
from govern.changelog.edits import Edits
from govern.changelog.entries import Entry
from govern.changelog.links import PENDING
from govern.changes.change import Change
from govern.support.errors import GovernError


class Draft:
    """Nothing is written until `write`, which refuses if the file was edited since the draft was made."""

    def __init__(self, change: Change, keys: Sequence[str], messages: Sequence[str]) -> None:
        self.file = WorkingChangelog(GuardedFiles(change.head.tree.repository), change)
        self.change = self.file.change
        self._keys = keys
        self.explain(messages)

    def explain(self, messages: Sequence[str]) -> None:
        """Draft it again, with these lines in the author's own words."""
        if any(re.search("[\ud800-\udfff]", message) for message in messages):
            raise GovernError("a message is not UTF-8", "set the terminal to UTF-8")
        self.lines = [as_prose(message.strip()) for message in messages if message.strip()]
        self.content = drafted(self.change, EntryRequest(self.lines, keys=self._keys, prune=True))
        after = self.change.head.changelog.holding(self.content)
        self.new_entries: list[Entry] = Edits(self.change.base.changelog, after).appended

    @property
    def changes_file(self) -> bool:
        return self.content != self.file.content

    @property
    def old_entries(self) -> list[Entry]:
        return self.change.changelog.appended

    @property
    def awaits_link(self) -> bool:
        return any(entry.link.endswith(PENDING) for entry in self.new_entries)

    def unwritten_lines(self) -> list[str]:
        """The author's lines for which there is no entry."""
        written = {line for entry in self.new_entries for line in entry.description}
        return [line for line in self.lines if line not in written]

    def unchanged_keys(self) -> list[str]:
        """The configs that the entries would have measured again, though none of their points changed."""
        changed = {event.config for event in self.change.point_events}
        listed = [key for entry in self.new_entries if entry.runs_throughput for key in entry.keys]
        return [key for key in listed if key in self.change.head.pieces and key not in changed]

    def write(self) -> None:
        self.file.write(self.content)
