"""Rules on the changelog's bytes."""

import re
from collections.abc import Iterator
from os.path import commonprefix

from govern.changelog.edits import Edits
from govern.changelog.entries import Changelog, Entry
from govern.changes.change import Change
from govern.check.review import Review
from govern.check.rules import rule
from govern.git.base import joined_commits
from govern.model.faults import Fault
from govern.support.words import capped

_FIX = "govern check --fix"
_FORBIDDEN = {
    b"\r": "a carriage return (CRLF line ends)",
    b"\t": "a tab",
    b"\xef\xbb\xbf": "a byte-order mark",
    b"\0": "a NUL byte",
}
_SHOWN = 5


@rule("changelog-rewritten", "error", waivable=False)
def changelog_rewritten(review: Review) -> Iterator[Fault]:
    """Base's changelog is not a byte-for-byte prefix of head's.

    History is permanent: new entries go at the end, and a revert is a new entry. Whitespace counts, so keep
    the file away from formatters. The branch's own entries are not history yet, and stay editable.

    The one exception is a link correction: a change that alters only `pr-link` lines, makes each a canonical
    link, and appends nothing.

    `govern check --fix` restores the bytes and moves new entries to the end.
    """
    change = review.change
    edits = change.changelog
    if (edits.is_append and not edits.rewritten) or edits.head.unread or edits.base.unread:
        return
    if (edits.is_append and edits.fault) or is_link_correction(change):
        return
    if not edits.head.content:
        yield Fault(edits.head.path, 1, "the changelog is deleted or emptied", _FIX)
        return
    told = [f"{_name(entry)} is deleted" for entry in edits.removed]
    told += [f"{_name(old)} {_edit(old, new)}" for old, new in edits.rewritten]
    history = len(edits.head.entries) - len(edits.appended)
    told += [
        f"{_name(entry)} is new, and not at the end" for entry in edits.appended if entry.number < history
    ]
    if edits.head.content.count(b"\r\n") > edits.base.content.count(b"\r\n") + len(edits.base.entries):
        told = ["its line ends are changed to CRLF"]
    offset = len(commonprefix([edits.base.content, edits.head.content]))  # noqa: RUF071
    told = told or ["blank lines, comments or the order of entries are changed"]
    line = edits.head.line(min(offset, len(edits.head.content) - 1))
    yield Fault(
        edits.head.path, line, f"history is edited: {told[0]}", _FIX, details=capped(told[1:], _SHOWN)
    )


def is_link_correction(change: Change) -> bool:
    old, new = (side.changelog.content.split(b"\n") for side in (change.base, change.head))
    if len(old) != len(new) or change.changelog.appended or not change.changelog.rewritten:
        return False
    start = change.head.changelog.indent + b"  pr-link:"
    edited = [(before, after) for before, after in zip(old, new, strict=True) if before != after]
    return (
        len(edited) == len(change.changelog.rewritten)
        and all(line.startswith(start) for pair in edited for line in pair)
        and not any(byte in after for _, after in edited for byte in _FORBIDDEN)
        and all(
            before.link != after.link and (change.links.number(after.link) or "").isdigit()
            for before, after in change.changelog.rewritten
        )
    )


def _name(entry: Entry) -> str:
    number = re.search(r"/([0-9]+)$", entry.link)
    keys = entry.keys[:1] + ["..."] * (len(entry.keys) > 1)
    return "the entry" + (f" of #{number[1]}" if number else "") + (f" for {', '.join(keys)}" if keys else "")


def _edit(old: Entry, new: Entry) -> str:
    if new.body.startswith(old.body + b"\n"):
        return "has lines added to it"
    fields = [name for name in old.fields | new.fields if old.fields.get(name) != new.fields.get(name)]
    if fields == ["pr-link"]:
        return "has another pr-link (a correction must be canonical, and alone in its change)"
    return f"has another {' and '.join(fields)}" if fields and new.fields else "has other spacing or quoting"


@rule("changelog-format", "error", waivable=False)
def changelog_format(review: Review) -> Iterator[Fault]:
    """The changelog's new bytes hold a CR, a tab or a byte-order mark, or lack the final newline.

    The file is a block list, and each entry starts with `- config-keys:`. These only warn: anything but one
    empty line before a new entry, and blank lines at the end. With `core.autocrlf`, what counts is the file
    as git stores it. `govern check --fix` repairs line ends and separators.
    """
    edits = review.change.changelog
    base, head = edits.base, edits.head
    if head.content == base.content or not head.content:
        return
    kept = len(base.content) if head.content.startswith(base.content) else 0
    for byte, name in _FORBIDDEN.items():
        if head.content.count(byte) > base.content.count(byte):
            yield Fault(
                head.path, head.line(head.content.index(byte, kept)), f"the new text has {name}", _FIX
            )
    end = head.line(len(head.content) - 1)
    if not head.content.endswith(b"\n"):
        yield Fault(head.path, end, "the file does not end with a newline", _FIX)
    elif (
        edits.appended
        and head.content.endswith(edits.appended[-1].text)
        and re.search(rb"\n\s*\n\Z", head.content[-80:])
    ):
        yield Fault(head.path, end, "the file ends with blank lines", _FIX, soft=True)
    if not head.entries and head.document.value:
        yield Fault(
            head.path, 1, "the changelog is not a block list", "start each entry with `- config-keys:`"
        )
    for entry in review.new_entries:
        if "config-keys" in entry.fields and not re.match(rb" *- config-keys:", entry.text):
            yield Fault(
                head.path,
                entry.line,
                "a new entry does not start with `- config-keys:`",
                "move that field to the top",
            )
        if entry.number and _oddly_separated(head.entries[entry.number - 1], kept):
            yield Fault(
                head.path,
                entry.line,
                "a new entry is not preceded by exactly one empty line",
                _FIX,
                soft=True,
            )


def _oddly_separated(previous: Entry, kept: int) -> bool:
    """Blank lines that base already ends with cannot be taken back, so they do as a separator."""
    content = previous.changelog.content
    body_end = previous.start + len(previous.body)
    gap = content[body_end : previous.end].replace(b"\r", b"").lstrip(b" ")
    # A comment between entries may have an empty line on each side.
    gap = re.sub(rb"(?m)(?<=\n\n)(?:^ *#.*\n)+\n|^ *#.*\n", b"", gap)
    inherited = content[body_end : max(kept, body_end)].count(b"\n") > 1
    return gap != b"\n\n" and not (inherited and content[kept : previous.end] in (b"", b"\n"))


@rule("changelog-lost", "warning")
def changelog_lost(review: Review) -> Iterator[Fault]:
    """A merge or rebase loses one of the branch's own entries, or a field, key or description line of one.

    An entry that is retyped to settle a conflict can lose its `append-only: true`, and history's bytes do not
    show it. So in a merge, at a merge commit and in a stopped rebase, the branch's entries are compared with
    what they were. The merge driver from `govern install` carries entries over unchanged.
    """
    change = review.change
    edits, repository = change.changelog, change.head.tree.repository
    if edits.fault or not change.base.tree.commit:
        return

    def at(commit: str) -> Changelog:
        # A commit from before the file was there has no entries to lose.
        return edits.head.holding(
            repository.attempt("cat-file", "blob", f"{commit}:{edits.head.path}").stdout
        )

    for commit in joined_commits(repository, change.head.tree.commit):
        fork = repository.attempt("merge-base", commit, change.base.tree.commit).stdout.decode().strip()
        if fork in ("", commit):
            continue
        before = at(fork)
        gained = Edits(before, edits.head).appended
        hint = f"`git show {commit[:8]}:{edits.head.path}` has it as it was"
        for old in Edits(before, at(commit)).appended:
            heirs = [new for new in gained if new in edits.appended or new.description == old.description]
            heirs = [new for new in heirs if {*old.keys, *old.description} & {*new.keys, *new.description}]
            heir = min(heirs, key=lambda new: len(_lost(old, new)), default=None)
            if heir is None and old.fields:
                end = edits.head.line(len(edits.head.content) - 1)
                yield Fault(edits.head.path, end, f"the merge loses {_name(old)}", hint)
            elif heir and (lost := _lost(old, heir)):
                yield Fault(
                    edits.head.path, heir.line, f"in the merge, {_name(old)} loses {', '.join(lost)}", hint
                )


def _lost(old: Entry, new: Entry) -> list[str]:
    """Rewording is no loss."""
    lost = [name for name, value in old.fields.items() if value and not new.fields.get(name)]
    lost += [key for key in old.keys if not new.names(key)]
    if "scenario-type" in new.fields and "scenario-type" in old.fields:
        lost += [scenario for scenario in old.scenarios if scenario not in new.scenarios]
    return lost + ["a description line"] * (0 < len(new.description) < len(old.description))
