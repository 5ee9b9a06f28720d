"""Merge two versions of the changelog by whole entries.

A merge by lines takes the `- config-keys:` that both new entries start with for common text, and fuses them.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from govern.authoring import splice
from govern.authoring.editing import GuardedFiles
from govern.changelog.edits import Edits
from govern.changelog.entries import Changelog, Entry
from govern.changes.project import Project
from govern.git.base import pending_parents, target_branch
from govern.support.errors import GovernError


class NewText(NamedTuple):
    """A new entry with the comments around it, or new comments alone."""

    entry: Entry | None
    text: bytes


def merge_files(project: Project, path: str, files: Sequence[Path]) -> None:
    """`files` hold the three versions of `path`. The result replaces the second, which is ours."""
    disk = GuardedFiles(project.repository)
    versions = [disk.read(file) or b"" for file in files]
    disk.write({files[1]: merge_versions(project, path, versions)})


def merge_versions(project: Project, path: str, versions: Sequence[bytes]) -> bytes:
    """`versions` are the common ancestor's, ours and theirs, as git hands them to a merge driver."""
    repository = project.repository
    origin, ours, theirs = (Changelog(project.cache, path, content) for content in versions)
    found = target_branch(repository, project.at("HEAD").settings.target_branch)
    # Before the target branch has the file, neither side is closer to it.
    target = origin.holding(b"")
    if found:
        target = origin.holding(repository.attempt("cat-file", "blob", f"{found.name}:{path}").stdout)
    settled = {entry.body for entry in target.entries}

    def closeness(side: Changelog) -> tuple[int, bool]:
        gained = sum(entry.body in settled for entry in Edits(origin, side).appended)
        return gained, target.content.startswith(side.content)

    # Where the target does not tell: a merge brings the other branch in, and a rebase builds on ours.
    branch = os.fsdecode(repository.attempt("symbolic-ref", "--short", "HEAD").stdout).strip()
    on_target = found is not None and branch in (found.name, found.name.partition("/")[2])
    sides = [ours, theirs]
    if branch and pending_parents(repository) and not on_target:
        sides.reverse()
    first, second = sorted(sides, key=closeness, reverse=True)
    return merged(origin, first, second)


def merged(origin: Changelog, first: Changelog, second: Changelog) -> bytes:
    """`first`, with what `second` did to `origin`. New entries go at the end with their bytes unchanged."""
    earlier, later = Edits(origin, first), Edits(origin, second)
    fault = earlier.fault or later.fault
    if fault:
        raise GovernError(f"one side's {origin.path} cannot be read at line {fault[0]}: {fault[1]}")
    bodies: dict[Entry, bytes | None] = {}
    for old, new in [*later.rewritten, *((entry, None) for entry in later.removed)]:
        same = [entry for entry in first.entries if entry.body == old.body and entry not in bodies]
        if same:
            twin = min(same, key=lambda entry: abs(entry.number - old.number))
            bodies[twin] = None
            if new:
                bodies[twin] = new.body
        elif not _does_the_same(earlier, old, new):
            raise GovernError(f"both sides edit the entry at {origin.path}:{old.line}")
    indent = second.indent
    if first.entries:
        indent = first.indent
    blocks = []
    for block in new_blocks(later):
        if any(repeats(block.entry, other) for other in earlier.appended):
            blocks += [spare.text for spare in spare_comments(block, first.content, indent)]
        else:
            blocks.append(splice.reindented(block.text, second.indent, indent))
    return splice.append(first.holding(splice.replace(first, bodies)), blocks)


def _does_the_same(edits: Edits, old: Entry, new: Entry | None) -> bool:
    """Whether these edits also turn `old` into `new`, or remove it where `new` is None."""
    if new is None:
        return old in edits.removed
    return any(new.body == entry.body for entry in edits.touched)


def repeats(entry: Entry | None, other: Entry) -> bool:
    """Whether `entry` says nothing that `other` does not, as when its pull request is already merged."""
    if entry is None or not entry.fields:
        return entry is not None and entry.body == other.body
    unlinked = [{**each.fields, "pr-link": None} for each in (entry, other)]
    return unlinked[0] == unlinked[1] and (entry.link == other.link or not entry.link[-1:].isdigit())


def spare_comments(block: NewText, kept: bytes, indent: bytes) -> list[NewText]:
    """The comments of a repeated entry that the copy in `kept` lacks. They stay, though the entry goes."""
    comments = []
    for line in block.text.split(b"\n"):
        comment = re.search(rb"(?:^|\s)(#.*)", line)
        # A `#` in quotes starts no comment, and then the other copy has that text too.
        if comment and comment[1].rstrip(b"\"' \r") not in kept:
            comments.append(indent + comment[1].rstrip())
    if not comments:
        return []
    return [NewText(None, b"\n".join(comments))]


def new_blocks(edits: Edits) -> Iterator[NewText]:
    """The appended entries, and the new comments between entries, in head's order."""
    old = Counter(line for gap in _gaps(edits.base) for line in _comments(gap))
    waiting = [edits.head.indent + line for line in _comments_ending_history(edits)]
    for entry, gap in zip([None, *edits.head.entries], _gaps(edits.head), strict=True):
        if entry and entry in edits.appended:
            attached, _, gap = re.sub(rb"\n\s*\n", b"\n\n", gap).partition(b"\n\n")
            after = [edits.head.indent + line for line in _comments(attached)]
            yield NewText(entry, b"\n".join([*waiting, entry.body, *after]))
            waiting = []
        for line in _comments(gap):
            old[line] -= 1
            if old[line] < 0:
                waiting.append(edits.head.indent + line)
    if waiting:
        yield NewText(None, b"\n".join(waiting))


def _comments_ending_history(edits: Edits) -> list[bytes]:
    """New, indented comments under base's last entry. They are in its body, and yet do not rewrite it."""
    if not edits.is_append or not edits.base.entries or edits.rewritten or edits.removed:
        return []
    old = edits.base.entries[-1]
    new = edits.head.entries[old.number]
    return _comments(new.body[len(old.text) :])


def _gaps(changelog: Changelog) -> list[bytes]:
    return [changelog.preamble, *(entry.text[len(entry.body) :] for entry in changelog.entries)]


def _comments(gap: bytes) -> list[bytes]:
    return [line.strip() for line in gap.split(b"\n") if line.lstrip().startswith(b"#")]
