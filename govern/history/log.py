"""One `govern log`: the commits of a range, and the part of each that was asked for."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from govern.changes.project import Project
from govern.changes.snapshot import may_name
from govern.history.query import CommitEvents, Selection
from govern.history.timeline import CommitStep, Watch, timeline
from govern.support.errors import GovernError


class Log:
    def __init__(
        self, project: Project, names: Sequence[str], since: str | None, rev: str | None, watch: Watch
    ) -> None:
        self._project = project
        self._names = names
        self._rev = rev
        repository = project.repository
        if rev is None:
            tip = repository.find_commit("HEAD")
        else:
            tip = repository.commit(rev)
        self.steps: list[CommitStep] = []
        if tip:
            self.steps = timeline(project, tip, since, watch, names)

    def commits(self) -> Iterator[CommitEvents]:
        """Newest first. At its end, it refuses a name that has turned out to be a slip."""
        selection = Selection(self._names)
        yield from selection.walk(self.steps)
        if not any(step.record.configs for step in self.steps):
            self._project.at(self._rev).require_masters()
        unseen = [name for name in self._names if name in selection.unseen]
        if unseen:
            self._require_known(unseen)

    def _require_known(self, names: Sequence[str]) -> None:
        """A name with no event is a slip, unless it is there at the end of the range."""
        snapshot = self._project.at(self._rev)
        past = sorted({key for step in self.steps for key in step.record.dropped} - snapshot.pieces.keys())
        for name in names:
            close = get_close_matches(name, [*past, *snapshot.pieces], n=1)
            if close and close[0] in past and not any(may_name(name, key) for key in snapshot.pieces):
                cause = f"no config or point in this history is called {name!r}"
                raise GovernError(cause, f"did you mean {close[0]}?")
            snapshot.select([name])
