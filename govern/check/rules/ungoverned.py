"""The rule on configs that slip out of govern's sight."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from govern.changes.change import Change
from govern.check.review import Review
from govern.check.rules import rule
from govern.git.repository import TooLarge
from govern.model.faults import Fault
from govern.support.words import some
from govern.yaml.document import mapping


@rule("config-ungoverned", "error")
def config_ungoverned(review: Review) -> Iterator[Fault]:
    """A config leaves the masters, but is still in a file of the repository.

    This happens when you rename a master or narrow `layout.masters`. The tool that launches your benchmarks
    may go on reading the file, while govern no longer sees edits to it.

    There are three ways to retire a config. You can delete it, move it to a file that base's
    `layout.archives` lists, or name it in an entry with `retired: true`.

    ```sh
    git mv configs/amd-master.yaml configs/amd-master.yml                # fails
    git mv configs/amd-master.yaml configs/deprecated/amd-master.yaml    # passes
    ```
    """
    yield from _masters_never_read(review.change)
    yield from _configs_moved_out(review)


def _masters_never_read(change: Change) -> Iterator[Fault]:
    """A first govern.toml also describes base, so a master that it leaves out is read on neither side."""
    base, head = change.base, change.head
    if change.gate.layout.masters == base.layout.masters:
        return
    for path in change.gate.layout.master_paths(base.tree):
        is_read = base.tree.resolve(path) in base.catalogue | head.catalogue
        if is_read or path not in head.tree.entries:
            continue
        edited = change.differs(path)
        message = "the new settings leave this master out, so its configs leave the gate"
        if edited:
            message += ", and this change edits it"
        yield Fault(path, 1, message, "add it to layout.masters in govern.toml", soft=not edited)


def _configs_moved_out(review: Review) -> Iterator[Fault]:
    change = review.change
    retiring = [entry for entry in review.new_entries if entry.says("retired")]
    gone = [key for key in change.dirty if key not in change.head.pieces]
    gone = [key for key in gone if not any(entry.names(key) for entry in retiring)]
    if not gone:
        return
    still_there = defaultdict(list)
    for path in _possible_homes(change, gone):
        for key in _configs_in(change, path, gone):
            still_there[path].append(key)
    for path, keys in still_there.items():
        message = f"this file is no master, so {some(keys)} left the gate while still in the tree"
        hint = f"give it a name that {', '.join(change.head.layout.masters)} fits, or delete the configs"
        yield Fault(path, 1, message, hint, keys[0])


def _possible_homes(change: Change, gone: list[str]) -> list[str]:
    """The files that these configs were in, and those that the change adds or edits."""
    paths = {change.base.pieces[key].path for key in gone} | change.paths
    paths &= change.head.tree.entries.keys()
    paths -= change.head.catalogue
    return sorted(path for path in paths if not change.gate.layout.is_archived(path))


def _configs_in(change: Change, path: str, keys: list[str]) -> list[str]:
    head = change.head
    with suppress(TooLarge):
        content = head.tree.read(path)
        mentioned = [key for key in keys if key.encode(errors="replace") in content]
        if mentioned:
            entries = mapping(head.yaml(path).value)
            return [key for key in mentioned if _is_alike(entries.get(key), change.base.config(key).entry)]
    return []


def _is_alike(entry: object, old: object) -> bool:
    """Another table may use config keys too. A config keeps most of its fields."""
    fields, old_fields = mapping(entry).keys(), mapping(old).keys()
    return 2 * len(fields & old_fields) > len(old_fields)
