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
    """The change alters text that the changelog already had in base.

    Head's changelog must start with base's, byte for byte. New entries go at the end, and a revert gets a new
    entry of its own. Whitespace counts too, so keep formatters away from this file. The entries that your
    branch adds are not history yet, and you may still edit them.

    The one exception is a correction of links. Such a change alters only `pr-link` lines, makes each of them
    a canonical link, and adds no entry.

    `govern check --fix` restores the old text and moves your new entries to the end.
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
    first, *others = _edits_to_history(edits)
    offset = len(commonprefix([edits.base.content, edits.head.content]))  # noqa: RUF071
    line = edits.head.line(min(offset, len(edits.head.content) - 1))
    yield Fault(edits.head.path, line, f"history is edited: {first}", _FIX, details=capped(others, _SHOWN))


def _edits_to_history(edits: Edits) -> list[str]:
    """At least one."""
    if edits.head.content.count(b"\r\n") > edits.base.content.count(b"\r\n") + len(edits.base.entries):
        return ["its line ends are changed to CRLF"]
    told = [f"{_name(entry)} is deleted" for entry in edits.removed]
    told += [f"{_name(old)} {_edit(old, new)}" for old, new in edits.rewritten]
    old_entries = len(edits.head.entries) - len(edits.appended)
    for entry in edits.appended:
        if entry.number < old_entries:
            told.append(f"{_name(entry)} is new, and not at the end")
    return told or ["blank lines, comments or the order of entries are changed"]


def is_link_correction(change: Change) -> bool:
    old, new = (side.changelog.content.split(b"\n") for side in (change.base, change.head))
    if len(old) != len(new) or change.changelog.appended or not change.changelog.rewritten:
        return False
    start = change.head.changelog.indent + b"  pr-link:"
    edited = [(before, after) for before, after in zip(old, new, strict=True) if before != after]
    if len(edited) != len(change.changelog.rewritten):
        return False
    for before, after in edited:
        if not (before.startswith(start) and after.startswith(start)):
            return False
        if any(byte in after for byte in _FORBIDDEN):
            return False
    for old_entry, new_entry in change.changelog.rewritten:
        number = change.links.number(new_entry.link) or ""
        if old_entry.link == new_entry.link or not number.isdigit():
            return False
    return True


def _name(entry: Entry) -> str:
    name = "the entry"
    number = re.search(r"/([0-9]+)$", entry.link)
    if number:
        name += f" of #{number[1]}"
    if entry.keys:
        name += f" for {entry.keys[0]}"
    if len(entry.keys) > 1:
        name += ", ..."
    return name


def _edit(old: Entry, new: Entry) -> str:
    if new.body.startswith(old.body + b"\n"):
        return "has lines added to it"
    fields = [name for name in old.fields | new.fields if old.fields.get(name) != new.fields.get(name)]
    if fields == ["pr-link"]:
        return "has another pr-link (a correction must be canonical, and alone in its change)"
    if fields and new.fields:
        return f"has another {' and '.join(fields)}"
    return "has other spacing or quoting"


@rule("changelog-format", "error", waivable=False)
def changelog_format(review: Review) -> Iterator[Fault]:
    """The changelog's new text has a CR, a tab or a byte-order mark, or lacks the final newline.

    The file must be a YAML block list, and each entry must start with `- config-keys:`. A new entry should
    follow exactly one empty line, and the file should not end with blank lines. Those last two only warn.

    If you use `core.autocrlf`, govern judges the file as git stores it. `govern check --fix` repairs line
    ends and the empty lines between entries.
    """
    edits = review.change.changelog
    base, head = edits.base, edits.head
    if head.content == base.content or not head.content:
        return
    kept = 0
    if head.content.startswith(base.content):
        kept = len(base.content)
    for byte, name in _FORBIDDEN.items():
        if head.content.count(byte) > base.content.count(byte):
            line = head.line(head.content.index(byte, kept))
            yield Fault(head.path, line, f"the new text has {name}", _FIX)
    yield from _ending_faults(edits)
    if not head.entries and head.document.value:
        hint = "start each entry with `- config-keys:`"
        yield Fault(head.path, 1, "the changelog is not a block list", hint)
    for entry in review.new_entries:
        if "config-keys" in entry.fields and not re.match(rb" *- config-keys:", entry.text):
            message = "a new entry does not start with `- config-keys:`"
            yield Fault(head.path, entry.line, message, "move that field to the top")
        if entry.number and _oddly_separated(head.entries[entry.number - 1], kept):
            message = "a new entry is not preceded by exactly one empty line"
            yield Fault(head.path, entry.line, message, _FIX, soft=True)


def _ending_faults(edits: Edits) -> Iterator[Fault]:
    head = edits.head
    last_line = head.line(len(head.content) - 1)
    ends_with_new_entry = edits.appended and head.content.endswith(edits.appended[-1].text)
    if not head.content.endswith(b"\n"):
        yield Fault(head.path, last_line, "the file does not end with a newline", _FIX)
    elif ends_with_new_entry and re.search(rb"\n\s*\n\Z", head.content[-80:]):
        yield Fault(head.path, last_line, "the file ends with blank lines", _FIX, soft=True)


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

    If you retype an entry to settle a conflict, it can lose a field such as `append-only: true`. No other
    rule would notice, because that entry is not history yet. So govern compares the branch's entries with
    their earlier text during a merge, at a merge commit and in a stopped rebase.

    `govern install` sets up a merge driver that carries entries over unchanged.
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
            heir = _heir(old, gained, edits.appended)
            if heir is None and old.fields:
                last_line = edits.head.line(len(edits.head.content) - 1)
                yield Fault(edits.head.path, last_line, f"the merge loses {_name(old)}", hint)
            elif heir and _lost(old, heir):
                message = f"in the merge, {_name(old)} loses {', '.join(_lost(old, heir))}"
                yield Fault(edits.head.path, heir.line, message, hint)


def _heir(old: Entry, gained: list[Entry], appended: list[Entry]) -> Entry | None:
    """What one of the branch's entries has become: the closest that shares a key or a line with it."""
    heirs = []
    for new in gained:
        is_the_branchs = new in appended or new.description == old.description
        if is_the_branchs and {*old.keys, *old.description} & {*new.keys, *new.description}:
            heirs.append(new)
    return min(heirs, key=lambda new: len(_lost(old, new)), default=None)


def _lost(old: Entry, new: Entry) -> list[str]:
    """Rewording is no loss."""
    lost = [name for name, value in old.fields.items() if value and not new.fields.get(name)]
    lost += [key for key in old.keys if not new.names(key)]
    if "scenario-type" in new.fields and "scenario-type" in old.fields:
        lost += [scenario for scenario in old.scenarios if scenario not in new.scenarios]
    if 0 < len(new.description) < len(old.description):
        lost.append("a description line")
    return lost
