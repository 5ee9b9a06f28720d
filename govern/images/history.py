"""An upstream's commit graph, in memory, so that no question about a build costs a process.

Commits stand in one list, each after all of its parents, and refer to each other by position in it. So one
pass from a commit to the end finds its descendants. The *mainline* is the main branch's first-parent line.
"""

import re
from bisect import bisect_left
from functools import cached_property
from typing import NamedTuple

from govern.support.errors import GovernError

LOG_FORMAT = "%H %ct %P%n%s%n%b%x00"

_MERGE = "Merge pull request #"
_RECORD = re.compile(rb"([0-9a-f][^\n]*)\n([^\n]*)\n([^\0]*)\0")
_OWN_NUMBER = re.compile(r"^Merge pull request #([0-9]{1,9})\b|\(#([0-9]{1,9})\)\s*$")

CommitFields = tuple[int, str, int, tuple[int, ...], str, str, int | None]
"""A commit's fields, as plain data that can be cached."""


class UpstreamCommit(NamedTuple):
    position: int
    """A commit stands after all of its parents."""
    sha: str
    time: int
    parents: tuple[int, ...]
    subject: str
    body: str
    """Kept only where it may speak of a revert or a cherry-pick, or holds a pull request's title."""
    number: int | None
    """The pull request that the subject gives as its own."""

    @property
    def headline(self) -> str:
        """The subject. A merge commit keeps its pull request's title in the body, so there it is that."""
        if self.subject.startswith(_MERGE) and self.body.strip():
            return self.body.strip().splitlines()[0].strip()
        return self.subject

    def __str__(self) -> str:
        if self.number:
            return f"#{self.number} ({self.sha[:10]})"
        return self.sha[:10]


def own_number(subject: str) -> int | None:
    """In `Fix x (#1417) (#1423)` only the last number is the commit's own."""
    found = _OWN_NUMBER.match(subject)
    if found is None:
        last_bracket = max(subject.rfind("(#"), 0)
        found = _OWN_NUMBER.search(subject, last_bracket)
    if found is None:
        return None
    return int(found[1] or found[2])


def read_log(log: bytes) -> list[CommitFields]:
    """The commits of `git rev-list --topo-order --reverse` in LOG_FORMAT."""
    commits: list[CommitFields] = []
    positions: dict[str, int] = {}
    for position, record in enumerate(_RECORD.finditer(log)):
        sha, time, *parent_hashes = record[1].decode().split(" ")
        subject = record[2].decode(errors="replace")
        whole_body = record[3]
        body = ""
        if b"everts " in whole_body or b"cherry picked" in whole_body or subject.startswith(_MERGE):
            body = whole_body.decode(errors="replace")
        positions[sha] = position
        parents = [positions[parent] for parent in parent_hashes if parent]
        commits.append((position, sha, int(time or 0), tuple(parents), subject, body, own_number(subject)))
    return commits


class UpstreamHistory:
    def __init__(self, commits: list[CommitFields], branch: str, tip: str, tags: dict[str, str]) -> None:
        self.branch = branch
        self.commits = list(map(UpstreamCommit._make, commits))
        self._positions = {commit.sha: commit.position for commit in self.commits}
        self.tip = self.commits[self._positions[tip]]
        self._tags = tags
        self.mainline = [self.tip]
        while self.mainline[-1].parents:
            self.mainline.append(self.commits[self.mainline[-1].parents[0]])
        self.mainline.reverse()

    def commit(self, sha: str) -> UpstreamCommit | None:
        """The commit of a full or short hash. An ambiguous one raises."""
        if sha in self._positions:
            return self.commits[self._positions[sha]]
        start = bisect_left(self._hashes, sha)
        found = [full for full in self._hashes[start : start + 2] if full.startswith(sha)]
        if not found:
            return None
        if len(found) > 1:
            raise GovernError(f"{sha} is the start of several commits' hashes", "give more digits")
        return self.commits[self._positions[found[0]]]

    def commit_if_unique(self, sha: str) -> UpstreamCommit | None:
        """For a hash in someone else's text, where the user cannot give more digits."""
        try:
            return self.commit(sha)
        except GovernError:
            return None

    def release(self, version: str) -> UpstreamCommit | None:
        sha = self._tags.get(f"v{version}") or self._tags.get(version)
        if not sha:
            return None
        return self.commit(sha)

    def pull_request(self, number: int) -> UpstreamCommit | None:
        """The commit that merged it into the main branch."""
        for commit in self.mainline:
            if commit.number == number:
                return commit
        # A pull request leaves the first-parent line when the branch that it went into is merged whole.
        for commit in self.commits:
            if commit.number == number and self.landing(commit):
                return commit
        return None

    def landing(self, commit: UpstreamCommit) -> UpstreamCommit | None:
        """The first-parent commit that brought this one into the main branch. None if it is not there."""
        return self._landings[commit.position]

    def descendants(self, commit: UpstreamCommit) -> set[int]:
        """The positions of the commits that have this one as an ancestor, itself included."""
        found = {commit.position}
        for later in self.commits[commit.position + 1 :]:
            if not found.isdisjoint(later.parents):
                found.add(later.position)
        return found

    def ancestors(self, commit: UpstreamCommit) -> set[int]:
        """The positions of this commit and of all that it holds."""
        found = {commit.position}
        for earlier in reversed(self.commits[: commit.position + 1]):
            if earlier.position in found:
                found.update(earlier.parents)
        return found

    def order(self, commit: UpstreamCommit) -> tuple[int, int]:
        """Sorts builds by how much of the main branch they hold, ancestors first."""
        return self._forks[commit.position], commit.position

    @cached_property
    def _hashes(self) -> list[str]:
        return sorted(self._positions)

    @cached_property
    def _landings(self) -> list[UpstreamCommit | None]:
        landings: list[UpstreamCommit | None] = [None] * len(self.commits)
        for merge in self.mainline:
            waiting = [merge.position]
            while waiting:
                position = waiting.pop()
                if landings[position] is None:
                    landings[position] = merge
                    waiting += self.commits[position].parents
        return landings

    @cached_property
    def _forks(self) -> list[int]:
        """For each commit, the position of the newest commit of the mainline that it holds."""
        forks = [-1] * len(self.commits)
        for commit in self.mainline:
            forks[commit.position] = commit.position
        for commit in self.commits:
            if forks[commit.position] < 0:
                forks[commit.position] = max((forks[parent] for parent in commit.parents), default=-1)
        return forks
