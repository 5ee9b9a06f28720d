"""`check --fix`: history's bytes, then the branch's entries, then any other new text as comments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from govern.authoring import splice
from govern.authoring.checkout import WorkingChangelog, supposing
from govern.authoring.draft import EntryRequest, drafted
from govern.authoring.editing import GuardedFiles, locked
from govern.authoring.merge import NewText, new_blocks, repeats, spare_comments
from govern.changelog.edits import Edits
from govern.changelog.entries import Changelog, Entry
from govern.changes.change import Change
from govern.check.review import Review
from govern.check.rules.changelog_bytes import changelog_format, changelog_rewritten, is_link_correction
from govern.support.words import count
from govern.yaml.document import dig

_CONFLICT = re.compile(rb"(?ms)^<{7}(?: [^\n]*)?\n(.*?)^(?:\|{7}.*?^)?={7}\n(.*?)^>{7}(?: [^\n]*)?$\n?")
_MARKER = re.compile(rb"(?m)^(?:[<>]{7}(?: .*)?|={7})$\n?")
_HEADER = re.compile(rb"(?m)^(?= *- config-keys:)")
_SET_ASIDE = b"# Taken out of old entries, which cannot change. Move it to a new entry, or delete it:"


class Repair(NamedTuple):
    content: bytes
    done: list[str]
    """What it does, in words."""


class Fixed(NamedTuple):
    path: str
    done: list[str]
    needs_staging: bool


def fix_changelog(change: Change, *, staged: bool) -> Fixed:
    """Repair the working file. With `staged`, it is the index that will be checked."""
    repository = change.head.tree.repository
    with locked(repository):
        working = WorkingChangelog(GuardedFiles(repository), change)
        content, done = repair(working.change)
        working.write(content)
    return Fixed(working.path, done, needs_staging=bool(done) and (staged or repository.in_hook))


def repair(change: Change) -> Repair:
    """Head's changelog as it should be. Nothing is written here."""
    base, head = change.base.changelog, change.head.changelog
    if not _needs_repair(change):
        return Repair(head.content, [])
    old = base.holding(_tidy(base.content, base.indent))
    indent = head.indent
    if base.entries:
        indent = base.indent
    sides = [Edits(old, _split(base, _tidy(text, indent))) for text in _versions(base, head)]
    blocks = _new_texts(sides, indent)
    texts = [block.text for block in blocks]
    strays = list(dict.fromkeys(line for edits in sides for line in _strays(edits)))
    if strays:
        comments = [_SET_ASIDE, *(b"# " + stray for stray in strays)]
        texts.append(b"\n".join(indent + comment for comment in comments))
    content = splice.append(base, texts)
    if not base.entries and not any(block.entry for block in blocks):
        content = _tidy(head.content, indent).rstrip() + b"\n"

    done = []
    if len(sides) > 1:
        done += ["kept both sides of the conflict"]
    if not change.changelog.is_append or change.changelog.rewritten:
        done += ["restored history, with new entries after it"]
    if strays:
        done += [f"set aside {count(len(strays), 'edited line')} as comments at the end: move or delete them"]
    restored = supposing(change, {head.path: content})
    request = _revert(restored, sides[-1].removed)
    if request:
        revised = drafted(restored, request)
        if revised != content:
            done += ["drafted an entry for the revert"]
        content = revised
    if content == head.content:
        return Repair(content, [])
    return Repair(content, done or ["repaired line ends and spacing"])


def _new_texts(sides: list[Edits], indent: bytes) -> list[NewText]:
    """What the sides of a conflict add. What both add is kept once."""
    blocks: list[NewText] = []
    for edits in sides:
        earlier = list(blocks)
        for block in (*_unfused(edits).values(), *new_blocks(edits)):
            if any(other.text == block.text for other in earlier):
                continue
            twins = [other.text for other in earlier if other.entry and repeats(block.entry, other.entry)]
            if twins:
                blocks += spare_comments(block, b"\n".join(twins), indent)
            else:
                blocks.append(block)
    return blocks


def _needs_repair(change: Change) -> bool:
    """Text that is not UTF-8, or a list in brackets, has no lines that could be told apart safely."""
    edits, review = change.changelog, Review(change)
    if edits.base.unread or edits.head.content == edits.base.content or is_link_correction(change):
        return False
    for side in (edits.base, edits.head):
        if side.content.decode(errors="ignore").encode() != side.content:
            return False
        if not side.entries and b"- config-keys:" not in side.content and dig(side.document.value, 0):
            return False
    return bool(edits.fault) or any(changelog_rewritten.find(review)) or any(changelog_format.find(review))


def _versions(base: Changelog, head: Changelog) -> list[bytes]:
    """The file, or both files that its conflict markers stand for."""
    content = head.content
    if not base.content.endswith(b"\n") and content.startswith(base.content + base.indent + b"- "):
        content = base.content + b"\n" + content[len(base.content) :]
    content = re.sub(rb"\r+\n?", b"\n", content)
    return [
        _MARKER.sub(b"", text)
        for text in dict.fromkeys(_CONFLICT.sub(side, content) for side in (rb"\1", rb"\2"))
    ]


def _tidy(content: bytes, indent: bytes) -> bytes:
    """Without the bytes that the changelog may not hold, and with every entry at one indent."""
    content = re.sub(rb"\r+\n?", b"\n", re.sub(rb"\xef\xbb\xbf|\0", b"", content))
    content = re.sub(rb"(?m)^ *\t[ \t]*(?=(- )?\S)", lambda tab: indent + b"  " * (1 + bool(tab[1])), content)
    preamble, *entries = _HEADER.split(content.replace(b"\t", b" "))
    return preamble + b"".join(splice.reindented(text, text.partition(b"-")[0], indent) for text in entries)


def _split(base: Changelog, content: bytes) -> Changelog:
    """Stray text before the first entry must not hide the entries."""
    changelog = base.holding(content)
    if changelog.entries and (changelog.indent == base.indent or not base.entries):
        return changelog
    preamble, *entries = _HEADER.split(content)
    known = _lines(base.content) | {b"[]", b"null", b"~", b"---", b""}
    comments = b""
    for line in preamble.split(b"\n"):
        if line.strip() in known:
            continue
        if not line.startswith(b"#"):
            comments += b"# "
        comments += line + b"\n"
    return base.holding(comments + b"".join(entries))


def _unfused(edits: Edits) -> dict[Entry, NewText]:
    """New entries that lack only their first line, and so read as more of the old entry before them."""
    found = {}
    for old, new in edits.rewritten:
        if new.body.startswith(old.body):
            rest = re.sub(rb"\A\s*\n", b"", new.body[len(old.body) :])
            entry = edits.head.holding(edits.head.indent + b"- config-keys:\n" + rest).entries[0]
            if entry.keys and entry.description:
                found[new] = NewText(entry, entry.body)
    return found


def _strays(edits: Edits) -> Iterator[bytes]:
    """What the author wrote into old entries. Other quotes or spacing say nothing new."""
    moved = {line for entry in edits.removed for line in _lines(entry.body)}
    unfused = _unfused(edits)
    for old, new in edits.rewritten:
        if new in unfused:
            continue
        known = _lines(old.body) | {b""}
        if not new.fields or new.document.duplicates:
            # It may have swallowed a neighbour, whose lines are history too.
            known |= moved
        restyled = old.value == new.value and old.document.duplicates == new.document.duplicates
        for line in new.body.split(b"\n"):
            if line.strip() in known:
                continue
            comment = re.search(rb"(?:^|\s)(#.*)", line)
            has_new_comment = comment and comment[1].strip(b"\"' ") not in old.body
            if not restyled or has_new_comment:
                yield line.rstrip()


def _lines(text: bytes) -> set[bytes]:
    return {line.strip() for line in text.split(b"\n")}


def _revert(change: Change, deleted: list[Entry]) -> EntryRequest | None:
    """`git revert` deletes the entry of what it undoes, whose configs must then be measured again."""
    repository, span = change.head.tree.repository, f"{change.base.tree.commit}..HEAD"
    if not deleted or change.unreadable or change.changelog.fault:
        return None
    in_progress = (repository.git_dir / "REVERT_HEAD").exists()
    if not in_progress and not repository.text("rev-list", "--grep=This reverts commit", span, "--"):
        return None
    touched = {event.config for event in change.point_events}
    # A shared input is in no fingerprint, so only the deleted entry says which configs it reaches.
    keys = [
        key
        for key in change.head.pieces
        if change.shared_edits and any(entry.names(key) for entry in deleted)
    ]
    undone = [entry for entry in deleted if any(entry.names(key or "") for key in (*touched, *keys))]
    if not undone:
        return None
    lines = [f"Revert {entry.link}." for entry in undone if entry.link[-1:].isdigit()]
    return EntryRequest(lines, keys=keys)
