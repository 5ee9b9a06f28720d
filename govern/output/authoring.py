"""What `changelog add`, `changelog link`, `check --fix` and `init` say."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from govern.changelog.entries import Entry
from govern.changes.snapshot import Snapshot
from govern.output.events import sides
from govern.settings.load import FILE
from govern.support.words import count, one_line, some

if TYPE_CHECKING:
    from govern.authoring.adding import Draft
    from govern.authoring.adoption import Adoption
    from govern.authoring.link import Linked
    from govern.authoring.repair import Fixed


def draft_lines(draft: "Draft") -> Iterator[str]:
    """New entries as they will be. A refresh is shown as a diff, so that nothing goes unseen."""
    old = _body_lines(draft.old_entries)
    new = _body_lines(draft.new_entries)
    if not old:
        yield from new
        return
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if kind == "equal":
            yield from (f"  {line}" for line in old[old_start:old_end])
        else:
            yield from (f"- {line}" for line in old[old_start:old_end])
            yield from (f"+ {line}" for line in new[new_start:new_end])


def _body_lines(entries: Sequence[Entry]) -> list[str]:
    if not entries:
        return []
    text = "\n\n".join(entry.body.decode() for entry in entries)
    return [one_line(line) for line in text.split("\n")]


def nothing_to_add_lines(draft: "Draft") -> Iterator[str]:
    if draft.old_entries:
        yield one_line(f"the entry in {draft.file.path} is up to date")
    else:
        yield one_line(f"no point needs an entry; {sides(draft.change)}")
        for path in draft.change.shared_edits:
            yield one_line(f"{path} is a shared input, which is in no fingerprint")
        yield "to measure unchanged configs again, name them: govern changelog add KEY..."
    if draft.unwritten_lines():
        yield "your message was not written, as there is no entry for it"


def added_lines(draft: "Draft") -> Iterator[str]:
    path = one_line(draft.file.path)
    if draft.awaits_link:
        yield f"wrote {path}; once the pull request has a number, run `govern changelog link N`"
    else:
        yield f"wrote {path}"
    unchanged = draft.unchanged_keys()
    if unchanged:
        names = one_line(some(unchanged))
        yield f"note: the entry has {names} measured again, where no point changed; delete what is not meant"
    if draft.file.is_hidden_from_git():
        yield f"note: git does not see edits to {path}: it is ignored, skip-worktree or assume-unchanged"


def linked_lines(linked: "Linked") -> Iterator[str]:
    for entry in linked.entries:
        place = f"{entry.changelog.path}:{entry.line_of(('pr-link',))}"
        yield one_line(f"{place}: {entry.link or 'none'} -> {linked.link}")
    for old, new in linked.renamed.items():
        yield one_line(f"{old} -> {new}")
    if not linked.entries and not linked.renamed:
        yield "already linked"


def fixed_lines(fixed: "Fixed") -> Iterator[str]:
    path = one_line(fixed.path)
    for step in fixed.done:
        yield f"fixed {path}: {step}"
    if fixed.needs_staging:
        yield f"the index is unchanged: run `git add {path}`"


def initialised_lines(adoption: "Adoption", snapshot: Snapshot) -> Iterator[str]:
    yield f"found {adoption.format}"
    for name in adoption.files:
        yield f"wrote {name}"
    found = f"{count(len(snapshot.pieces), 'config')} in {count(len(snapshot.masters), 'file')}"
    yield f"{found}; next: `govern points`, `govern check` and `govern install`"
    if not (snapshot.reader.has_changelog or snapshot.tree.resolve(snapshot.layout.changelog)):
        yield "no changelog entry is asked for until `govern changelog add` has written the first"


def already_initialised_line() -> str:
    return f"{FILE} is already here, so nothing was written"
