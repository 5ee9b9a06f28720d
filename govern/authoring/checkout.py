"""The changelog on disk. Edits are worked out on the bytes that git stores, and converted back here."""

from collections.abc import Mapping
from pathlib import Path

from govern.changes.change import Change
from govern.changes.snapshot import Snapshot
from govern.git.trees import working_tree
from govern.support.errors import GovernError


def supposing(change: Change, contents: Mapping[str, bytes]) -> Change:
    """The change as it would be with these files written, by their paths in the repository."""
    head = change.head
    return Change(change.base, Snapshot(head.cache, head.tree.holding(contents), head.settings), change.gate)


def with_working_changelog(change: Change) -> Change:
    """Even where head is the index or a commit, the file to edit is the working one."""
    head = change.head
    working = Snapshot(head.cache, working_tree(change.base.tree), head.settings).changelog
    if working.unread:
        raise GovernError(working.unread[1], "split it")
    if working.content == head.changelog.content:
        return change
    return supposing(change, {working.path: working.content})


def changelog_file(change: Change, content: bytes) -> dict[Path, bytes]:
    """What to write so that git stores `content`, with the checkout's line ends. Empty if it does."""
    changelog, repository = change.head.changelog, change.head.tree.repository
    if content == changelog.content:
        return {}
    file = repository.top / changelog.path
    if not file.resolve().is_relative_to(repository.top.resolve()):
        raise GovernError(f"{changelog.path} leads outside the repository", "make it a plain file")
    if file.exists():
        stored, checked_out = changelog.content, file.read_bytes()
    else:
        stored = change.base.changelog.content
        name = f"{change.base.tree.commit}:{change.base.changelog.path}"
        checked_out = repository.run("cat-file", "--filters", name) if stored else b""
    converted = b"\r\n" in checked_out and b"\r\n" not in stored
    return {file: content.replace(b"\n", b"\r\n") if converted else content}
