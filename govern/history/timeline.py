"""The record of each commit in a range: from the cache, and by replay for those that it lacks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from govern.changes.change import Focus
from govern.changes.project import Project
from govern.changes.snapshot import may_name
from govern.git.trees import commit_tree
from govern.history.commits import Commit, changed_files, count_until, first_parents
from govern.history.records import CommitRecord
from govern.history.replay import Backlog, Replay, is_readable
from govern.support.hashing import hash_value

Watch = Callable[[Sequence[Commit]], Iterable[Commit]]
"""Yields the commits that are to be replayed, and may show how far it has got."""

_COMMITS_PER_SAVE = 25  # Saving frees memory, and an interrupted replay keeps what it has done.
_SHORT = 50  # Replaying this many commits costs about as much as reading one whole.


class CommitStep(NamedTuple):
    commit: Commit
    record: CommitRecord

    @property
    def pr(self) -> int | None:
        return self.commit.pr or self.record.pr

    def to_json(self) -> dict[str, Any]:
        return {"commit": self.commit.id, "date": self.commit.date, "pr": self.pr}


def timeline(
    project: Project, tip: str, since: str | None = None, watch: Watch = iter, names: Sequence[str] = ()
) -> list[CommitStep]:
    """Oldest first. With `names`, the records may leave out the configs that those do not lead to."""
    commits = first_parents(project.repository, tip)
    first = 0
    if since is not None:
        first = count_until(project.repository, commits, since)
    return _Records(project, commits, first, watch).steps(names)


class _Records:
    """A commit's id stands for all that precedes it, so a force-push outdates no record."""

    def __init__(self, project: Project, commits: Sequence[Commit], first: int, watch: Watch) -> None:
        """The records from `commits[first]` on are wanted."""
        self._project = project
        self._commits = commits
        self._first = first
        self._watch = watch
        # The first commit of a shallow clone changes when the clone is deepened.
        self._prefix = f"history:{project.reading}:{commits[0].id}:"

    def steps(self, names: Sequence[str]) -> list[CommitStep]:
        known = self._load(self._prefix)
        # Whole records answer every later question too, so they are made where few are missing.
        if not names or known[self._first :].count(None) <= _SHORT:
            return self._completed(known, self._prefix, None)

        keys = sorted(set(names))
        focus = cache(lambda key: any(may_name(name, key) for name in keys))
        prefix = f"{self._prefix}{hash_value(keys)}:"
        known = [whole or focused for whole, focused in zip(known, self._load(prefix), strict=True)]
        steps = self._completed(known, prefix, focus)
        if any("/" in name for name in names):
            return self._with_earlier_keys(steps, keys, focus)
        return steps

    def _with_earlier_keys(
        self, steps: list[CommitStep], names: Sequence[str], focus: Focus
    ) -> list[CommitStep]:
        """A point is followed into the config that it came from, for the commits before it moved."""
        for position in reversed(range(1, len(steps))):
            record = steps[position].record
            origins = set()
            for key in filter(focus, record.configs):
                origins |= {config for _, config in record.of_config(key).renamed.values()}
            others = [config for config in origins if not focus(config)]
            if others:
                commits = self._commits[: self._first + position]
                earlier = _Records(self._project, commits, self._first, self._watch)
                return earlier.steps([*names, *others]) + steps[position:]
        return steps

    def _load(self, prefix: str) -> list[Any]:
        """Each commit's record and backlog, or None."""
        names = [prefix + commit.id for commit in self._commits]
        self._project.cache.load(names)
        return list(map(self._project.cache.get, names))

    def _completed(self, known: list[Any], prefix: str, focus: Focus | None) -> list[CommitStep]:
        commits, store = self._commits, self._project.cache
        if None in known[self._first :]:
            start, backlog = self._starting_place(known, focus)
            for number, kept in enumerate(self._replay(start, backlog, focus), start):
                known[number] = kept
                store.put(prefix + commits[number].id, kept)
                if number % _COMMITS_PER_SAVE == 0:
                    store.unload()
        return [
            CommitStep(commit, CommitRecord(*kept[0]))
            for commit, kept in zip(commits[self._first :], known[self._first :], strict=True)
        ]

    def _starting_place(self, known: list[Any], focus: Focus | None) -> tuple[int, Backlog]:
        """The first commit to replay, and what its parent leaves unreadable."""
        missing = known.index(None, self._first)
        start = missing
        while start and not known[start - 1]:
            start -= 1
        if missing - start > _SHORT and is_readable(self._project, self._commits[missing - 1].id, focus):
            return missing, Backlog({}, {})
        if start:
            return start, Backlog(*known[start - 1][1])
        return 0, Backlog({}, {})

    def _replay(self, start: int, backlog: Backlog, focus: Focus | None) -> Iterator[tuple[Any, ...]]:
        commits, repository = self._commits, self._project.repository
        edits = changed_files(repository, commits[max(start - 1, 0) :])
        parent = None
        if start:
            parent = commits[start - 1].id
        else:
            edits[commits[0].id] = dict(commit_tree(repository, commits[0].id, "history").entries)
        replay = Replay(self._project, parent, backlog, focus)
        for commit in self._watch(commits[start:]):
            yield tuple(replay.step(commit.id, edits.pop(commit.id))), tuple(replay.backlog)
