"""The record of each commit in a range: from the cache, and by replay for those that it lacks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from govern.changes.project import Project
from govern.git.trees import commit_tree
from govern.history.commits import Commit, changed_files, count_until, first_parents
from govern.history.records import CommitRecord
from govern.history.replay import Backlog, Replay, is_readable

Watch = Callable[[Sequence[Commit]], Iterable[Commit]]
"""Yields the commits that are to be replayed, and may show how far it has got."""

_COMMITS_PER_SAVE = 200  # An interrupted replay keeps what it has done.
_SHORT = 50  # Replaying this many commits costs about as much as reading one whole.


class Step(NamedTuple):
    commit: Commit
    record: CommitRecord

    @property
    def pr(self) -> int | None:
        return self.commit.pr or self.record.pr

    def to_json(self) -> dict[str, Any]:
        return {"commit": self.commit.id, "date": self.commit.date, "pr": self.pr}


def timeline(project: Project, tip: str, since: str | None = None, watch: Watch = iter) -> list[Step]:
    """Oldest first. A commit's id stands for all that precedes it, so a force-push outdates no record."""
    cache = project.cache
    commits = first_parents(project.repository, tip)
    first = 0 if since is None else count_until(project.repository, commits, since)
    # The first commit of a shallow clone changes when the clone is deepened.
    prefix = f"history:{project.reading}:{commits[0].id}:"
    cache.load(prefix + commit.id for commit in commits)
    known = [cache.get(prefix + commit.id) for commit in commits]
    missing = next((number for number in range(first, len(commits)) if not known[number]), None)
    if missing is not None:
        start = next((number for number in range(missing, 0, -1) if known[number - 1]), 0)
        if missing - start > _SHORT and is_readable(project, commits[missing - 1].id):
            start = missing
        backlog = Backlog(*known[start - 1][1]) if start and known[start - 1] else Backlog({}, {})
        for number, kept in enumerate(_replay(project, commits, start, backlog, watch), start):
            known[number] = kept
            cache.put(prefix + commits[number].id, kept)
            if number % _COMMITS_PER_SAVE == 0:
                cache.save()
    return [
        Step(commit, CommitRecord(*kept[0]))
        for commit, kept in zip(commits[first:], known[first:], strict=True)
    ]


def _replay(
    project: Project, commits: Sequence[Commit], start: int, backlog: Backlog, watch: Watch
) -> Iterator[tuple[Any, ...]]:
    edits = changed_files(project.repository, commits[max(start - 1, 0) :])
    if not start:
        edits[commits[0].id] = dict(commit_tree(project.repository, commits[0].id, "history").entries)
    replay = Replay(project, commits[start - 1].id if start else None, backlog)
    for commit in watch(commits[start:]):
        yield tuple(replay.step(commit.id, edits.pop(commit.id))), tuple(replay.backlog)
