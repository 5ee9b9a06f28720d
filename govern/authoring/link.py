"""Put the pull request's number where `XXX` stands: in the branch's entries, and in its waiver's name."""

import os
import re
from typing import NamedTuple

from govern.authoring import splice
from govern.authoring.checkout import WorkingChangelog
from govern.authoring.draft import own_entries
from govern.authoring.editing import GuardedFiles, locked
from govern.changelog.entries import Entry
from govern.changelog.links import PENDING, waiver_name
from govern.changes.change import Change
from govern.check.excuses import path_in_base
from govern.support.errors import GovernError


class Linked(NamedTuple):
    link: str
    entries: list[Entry]
    """Those that had another link, as they were."""
    renamed: dict[str, str]


def fill_link(change: Change, pull: str) -> Linked:
    """`pull` is the pull request's number or URL. A run that is cut short is finished by the next."""
    repository = change.head.tree.repository
    with locked(repository):
        return _fill(WorkingChangelog(GuardedFiles(repository), change), pull)


def _fill(working: WorkingChangelog, pull: str) -> Linked:
    change = working.change
    own, form, repository = own_entries(change), change.links, change.head.tree.repository
    number = _number(change, pull)
    renamed = _waiver_names(change, number, named=PENDING)
    if not own and not renamed and not _waiver_names(change, number, named=number):
        raise GovernError(
            f"there is no new entry to link since {change.base.tree.label}",
            "run `govern changelog add`, or name an earlier base with --base",
        )
    link = ""
    if own:
        link = _link(change, pull, number, own)
    # A branch that is stacked on another has that one's entries too, with their own number.
    entries = [entry for entry in own if not (form.number(entry.link) or "").isdigit()]
    named = PENDING
    if not entries:
        entries = [entry for entry in own if entry.link == own[-1].link != link]
        if entries and not renamed:
            named = str(form.number(own[-1].link))
            renamed = _waiver_names(change, number, named=named)
    bodies = {entry: splice.with_fields(entry, {"pr-link": link}) for entry in entries}
    if renamed:
        for entry in own:
            body = bodies.get(entry, entry.body).decode()
            bodies[entry] = waiver_name(named).sub(number, body).encode()
    working.write(splice.replace(change.head.changelog, bodies))
    for old, new in renamed.items():
        # `git commit -a` would otherwise commit the old name's deletion, and miss the new file.
        if repository.text("--literal-pathspecs", "ls-files", "--", old):
            repository.run("mv", "--", old, new)
        else:
            (repository.top / old).rename(repository.top / new)
    return Linked(link, entries, renamed)


def _number(change: Change, pull: str) -> str:
    if re.fullmatch(r"#?[1-9][0-9]{0,9}", pull):
        return pull.removeprefix("#")
    number = change.links.number(pull)
    if not number or not number.isdigit():
        example = change.links.link(12) or "its URL"
        raise GovernError(f"{pull!r} is not a pull request", f"give a number such as 12, or {example}")
    return number


def _link(change: Change, pull: str, number: str, own: list[Entry]) -> str:
    if "/" in pull:
        return pull
    link = change.links.link(number)
    if link:
        return link
    for entry in reversed(own):
        old = change.links.number(entry.link)
        if old and entry.link != PENDING:
            return entry.link.removesuffix(old) + number
    raise GovernError(
        "no earlier entry shows what a link looks like",
        "give the pull request's URL, or set changelog.link in govern.toml",
    )


def _waiver_names(change: Change, number: str, named: str) -> dict[str, str]:
    """The new name of each waiver, or translation of one, that the change adds under the name `named`."""
    folder, top = change.head.layout.waivers, change.head.tree.repository.top
    names = {}
    for path in change.head.tree.under(folder):
        found = re.fullmatch(rf"{named}((?:_\w+)?\.md)", path.removeprefix(f"{folder}/"))
        if found and path_in_base(change, path) is None:
            names[path] = f"{folder}/{number}{found[1]}"
    for old, new in names.items():
        if old != new and os.path.lexists(top / new):
            raise GovernError(f"both {old} and {new} exist", f"move the text of {old} into {new}")
    return names
