"""The first-parent line of a commit, and the files that each step along it changes."""

import os
import re
from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from govern.git.repository import Repository
from govern.git.trees import FileEntry, raw_change
from govern.support.errors import GovernError

_MERGED = re.compile(r"Merge pull request #([0-9]{1,9})\b|.*\([#!]([0-9]{1,9})\)")
_REVERTED = re.compile(r'^(?:Revert|Reapply) ".*"')
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


class Commit(NamedTuple):
    id: str
    date: str
    """The day that it was committed, in the committer's time zone."""
    subject: str

    @property
    def pr(self) -> int | None:
        """The pull request that a forge wrote into the subject. A revert also quotes the one it undoes."""
        found = _MERGED.match(_REVERTED.sub("", self.subject))
        if found is None:
            return None
        return int(found[1] or found[2])


def first_parents(repository: Repository, tip: str) -> list[Commit]:
    """Oldest first."""
    options = ("--first-parent", "--reverse", "--encoding=UTF-8", "--format=%cs %s")
    lines = repository.run("rev-list", *options, tip, "--").decode(errors="replace").split("\n")
    return [
        Commit(header.removeprefix("commit "), *line.partition(" ")[::2])
        for header, line in zip(lines[::2], lines[1::2], strict=False)
    ]


def count_until(repository: Repository, commits: Sequence[Commit], since: str) -> int:
    """How many commits a range leaves out: those that the revision `since` has, or that precede that day."""
    if _DATE.fullmatch(since) and not repository.find_commit(since):
        try:
            date.fromisoformat(since)
        except ValueError:
            raise GovernError(f"there is no day {since}", "write it as YYYY-MM-DD") from None
        return next((number for number, commit in enumerate(commits) if commit.date >= since), len(commits))
    excluded = f"^{repository.commit(since)}"
    later = repository.text("rev-list", "--first-parent", "--count", commits[-1].id, excluded, "--")
    return len(commits) - int(later)


def changed_files(
    repository: Repository, commits: Sequence[Commit]
) -> dict[str, dict[str, FileEntry | None]]:
    """By commit, how it differs from the one before it in the list. One process answers for all."""
    steps = "".join(f"{commit.id} {parent.id}\n" for parent, commit in pairwise(commits))
    options = ("--stdin", "--always", "-r", "--raw", "-z", "--no-renames", "--ignore-submodules=none")
    fields = iter(os.fsdecode(repository.run("diff-tree", *options, stdin=steps.encode())).split("\0")[:-1])
    found: dict[str, dict[str, FileEntry | None]] = {}
    for field in fields:
        if field.startswith(":"):
            found[next(reversed(found))][next(fields)] = raw_change(field)[1]
        else:
            found[field] = {}
    return found
