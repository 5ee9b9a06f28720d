"""The changelog on disk. Edits are worked out with the line ends that git stores, and converted back here."""

from collections.abc import Mapping
from pathlib import Path

from govern.authoring.editing import GuardedFiles
from govern.changes.change import Change
from govern.changes.snapshot import Snapshot
from govern.git.repository import TooLarge
from govern.git.trees import working_tree
from govern.support import limits
from govern.support.errors import GovernError


def supposing(change: Change, contents: Mapping[str, bytes]) -> Change:
    """The change as it would be with these files written, by their paths in the repository."""
    head = change.head
    return Change(change.base, Snapshot(head.cache, head.tree.holding(contents), head.settings), change.gate)


class WorkingChangelog:
    """Even where head is the index or a commit, the file to edit is the one on disk."""

    def __init__(self, disk: GuardedFiles, change: Change) -> None:
        self._disk = disk
        self._repository = change.head.tree.repository
        self.path = change.head.layout.changelog
        self._file = self._repository.top / self.path
        self._real_path = self._follow_links()
        if self._file.is_file() and self._file.stat().st_size > limits.FILE_BYTES:
            raise TooLarge(self.path)
        self._on_disk = disk.read(self._file)
        self.content = self._as_stored(change)
        self.change = change
        """The change, with this file as head's changelog."""
        if self.content != change.head.changelog.content or change.head.changelog.unread:
            self.change = supposing(change, {self.path: self.content})

    def files(self, content: bytes) -> dict[Path, bytes]:
        """What to write so that git stores `content`, with the checkout's line ends. Empty if it does."""
        if content == self.content:
            return {}
        if self._is_checked_out_with_crlf():
            content = content.replace(b"\n", b"\r\n")
        return {self._file: content}

    def write(self, content: bytes) -> None:
        self._disk.write(self.files(content))

    def is_hidden_from_git(self) -> bool:
        """Whether `git add` would pass over an edit to it."""
        listing = ("ls-files", "-v", "--cached", "--others", "--exclude-standard")
        tag = self._repository.text("--literal-pathspecs", *listing, "--", self._real_path)[:1]
        # No tag: ignored. S: skip-worktree. Lower case: assume-unchanged.
        return tag in ("", "S") or tag.islower()

    def _follow_links(self) -> str:
        top = self._repository.top.resolve()
        real = self._file.resolve()
        if not real.is_relative_to(top) or real.is_relative_to(top / ".git"):
            raise GovernError(f"{self.path} leads outside the repository", "make it a plain file")
        return real.relative_to(top).as_posix()

    def _as_stored(self, change: Change) -> bytes:
        if self._on_disk is None:
            # A sparse checkout leaves out a file that is not deleted.
            head = change.head
            return Snapshot(head.cache, working_tree(change.base.tree), head.settings).changelog.content
        if b"\r\n" not in self._on_disk:
            return self._on_disk
        if b"\r\n" in change.head.tree.read_from_disk(self._real_path):
            return self._on_disk
        return self._on_disk.replace(b"\r\n", b"\n")

    def _is_checked_out_with_crlf(self) -> bool:
        if self._on_disk is not None:
            return self._on_disk != self.content
        base = self.change.base
        stored = base.changelog.content
        if not stored or b"\r\n" in stored:
            return False
        checked_out = self._repository.run(
            "cat-file", "--filters", f"{base.tree.commit}:{base.changelog.path}"
        )
        return b"\r\n" in checked_out
