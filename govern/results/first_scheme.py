"""Let the results of fingerprint scheme 1 count for today's points.

No file is rewritten. Such a result is tied to a point in one of two ways:

- The point's files still give the fingerprint that the result is stored under.
- The result's commit is read again, and the point that it measured has today's fingerprint there.

Scheme 1 missed some things that change a run, and the runner of its day ignored some that a recipe stated.
So a result that is tied to a point may still be outdated, and then it is kept with the reason.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from govern.changes.snapshot import Snapshot
from govern.engines import engine_named
from govern.engines.ambient import tuning_variables
from govern.git.trees import commit_tree
from govern.model import values
from govern.model.launch import FABRIC, Role
from govern.model.load import Load
from govern.model.points import Point
from govern.results.store import FirstSchemeRun, Stored
from govern.support.errors import GovernError
from govern_runner.redaction import MASK, is_secret

_APPLIED_LOAD = {
    "rate": "request rate",
    "requests_per_conc": "number of requests",
    "warmups_per_conc": "number of warm-up requests",
    "range_ratio": "range of lengths",
    "chat_template": "use of the chat template",
}
_ADDRESS = ("--host", "127.0.0.1", "--port")


def adopt(stored: Stored, snapshot: Snapshot, points: Iterable[Point]) -> None:
    """File each result of scheme 1 under the fingerprint of every one of these points that it measured."""
    if not stored.of_first_scheme:
        return
    by_fingerprint = defaultdict(list)
    by_config = defaultdict(list)
    for run in stored.of_first_scheme:
        by_fingerprint[run.fingerprint].append(run)
        by_config[run.config, run.conc].append(run)
    past = _PastCommits(snapshot, stored)
    for point in points:
        earlier = snapshot.reader.first_scheme(point)
        if earlier is None:
            continue
        for run in (*by_fingerprint[earlier.fingerprint], *by_config[point.config, point.conc]):
            measured = past.fingerprint_of(run)
            if measured == point.fingerprint or (measured is None and run.fingerprint == earlier.fingerprint):
                outdated = past.file_edit(run, point) or _other_run(run, point, earlier.load)
                stored.file_under(point.fingerprint, run, outdated)


def adopt_earlier(stored: Stored, snapshot: Snapshot, points: Iterable[Point]) -> None:
    """After `adopt`, file results of scheme 1 under the earlier versions that they measured.

    Only `adopt` may tie a result to a point as it is now, since only it can tell whether that is outdated.
    """
    present = {point.fingerprint for point in points}
    past = _PastCommits(snapshot, stored)
    for run in stored.of_first_scheme:
        measured = past.fingerprint_of(run)
        if measured and measured not in present:
            stored.file_under(measured, run, None)


class _PastCommits:
    """The commits that results were made at."""

    def __init__(self, snapshot: Snapshot, stored: Stored) -> None:
        self._snapshot = snapshot
        self._repository = snapshot.tree.repository
        self._stored = stored
        self._snapshots: dict[str, Snapshot | None] = {}
        self._fingerprints: dict[str, str | None] = {}

    def fingerprint_of(self, run: FirstSchemeRun) -> str | None:
        """Today's fingerprint of the point that a run measured. None where no commit has that point."""
        if run.id not in self._fingerprints:
            found = self._fingerprint_at(run.commit, run)
            if found is None and run.origin != "imported":
                # A run of the working tree is usually committed along with the edit that it measured.
                found = self._fingerprint_at(
                    self._adding_commits.get(Path(self._stored.paths[run.id]).name), run
                )
            self._fingerprints[run.id] = found
        return self._fingerprints[run.id]

    def file_edit(self, run: FirstSchemeRun, point: Point) -> str | None:
        """Why the files that scheme 1 did not hash may not be those that the run read."""
        for file in point.launch.files:
            if file.purpose not in ("named", "unread") or run.origin == "imported":
                continue
            then, now = self._digest_at(run.commit, file.path), self._snapshot.digest(file.path)
            if then is None and self.fingerprint_of(run) is None:
                return f"it does not record the content of {file.path}"
            if then not in (None, now):
                return f"{file.path} was edited after this run"
        return None

    def _fingerprint_at(self, commit: str | None, run: FirstSchemeRun) -> str | None:
        if commit is None:
            return None
        cache = self._snapshot.cache
        key = f"rekeyed:{self._snapshot.settings.digest}:{commit}:{run.fingerprint}:{run.point}:{run.origin}"
        if cache.get(key) is None:
            snapshot = self._at(commit)
            if snapshot is None:
                return None  # A later fetch may bring it.
            cache.put(key, _measured_fingerprint(snapshot, run))
        return str(cache.get(key)) or None

    def _digest_at(self, commit: str | None, path: str) -> str | None:
        if not commit:
            return None
        snapshot = self._at(commit)
        if snapshot is None:
            return None
        return snapshot.digest(path)

    def _at(self, commit: str) -> Snapshot | None:
        if commit not in self._snapshots:
            found = self._repository.find_commit(commit)
            self._snapshots[commit] = None
            if found:
                self._snapshots[commit] = self._snapshot.read_alike(
                    commit_tree(self._repository, found, found)
                )
        return self._snapshots[commit]

    @cached_property
    def _adding_commits(self) -> dict[str, str]:
        """For each result file's name, the commit that brought it."""
        options = ("--diff-filter=A", "--no-renames", "--no-show-signature", "--name-only", "--format=%H")
        tip = self._snapshot.tree.commit or "HEAD"
        # Git fails where there is no commit yet, and then no result has one.
        listed = self._repository.attempt("log", *options, tip, "--", self._snapshot.layout.results)
        commits = {}
        commit = ""
        for line in listed.stdout.decode(errors="replace").split("\n"):
            if re.fullmatch(r"[0-9a-f]{40,64}", line):
                commit = line
            elif line:
                commits[Path(line.strip('"')).name] = commit
        return commits


def _measured_fingerprint(snapshot: Snapshot, run: FirstSchemeRun) -> str:
    """Empty where the snapshot does not have the run's point."""
    try:
        points = [point for point in snapshot.points_of(run.config) if point.conc == run.conc]
    except GovernError:
        return ""
    for point in sorted(points, key=lambda point: point.id != run.point):
        earlier = snapshot.reader.first_scheme(point)
        # A row was imported for exactly this commit. A run may have measured edits on top of it.
        is_exact = run.origin == "imported" and point.id == run.point
        if is_exact or (earlier and earlier.fingerprint == run.fingerprint):
            return point.fingerprint
    return ""


def _other_run(run: FirstSchemeRun, point: Point, applied: Load) -> str | None:
    """How what govern ran differs from what the point says. `applied` is the load that its client sent."""
    if run.origin == "imported":
        return None
    if run.gpus not in (None, point.labels.gpus):
        return f"its throughput is divided by {run.gpus} GPUs, and the point has {point.labels.gpus}"
    address = _position(run.command, _ADDRESS)
    if run.origin == "endpoint" or address is not None:
        for field, words in _APPLIED_LOAD.items():
            if getattr(applied, field) != getattr(point.load, field):
                return f"it ignored the {words} that the point states"
        for reason in point.load.unsupported:
            return f"it ignored a part of the load: {reason}"

    variables = dict(word.split("=", 1) for word in run.command[:address] if re.match(r"\w+=", word))
    role = point.launch.roles.get("agg")
    stated = set(point.launch.env)
    if role:
        stated.update(role.env)
    for name in tuning_variables(variables.keys() - stated):
        return f"it ran with {name} from the user's shell"
    if role is None or address is None:
        return None
    return _other_engine(role, variables, run.command[address + len(_ADDRESS) + 1 :])


def _other_engine(role: Role, variables: dict[str, str], flags: tuple[str, ...]) -> str | None:
    for name, text in role.env.items():
        if not is_secret(name) and not _is_same_word(variables.get(name), text):
            return f"it ran with another value of {name}"
    wanted = engine_named(role.engine).flag_words(role)
    if len(flags) != len(wanted) or not all(map(_is_same_word, flags, wanted)):
        return "its engine got other arguments than the point's"
    return None


def _is_same_word(recorded: str | None, wanted: str) -> bool:
    """A recorded word has JSON as it was written, and a mask in place of each secret."""
    if recorded is None:
        return False
    (recorded,) = values.words(values.finished(recorded))
    if wanted.startswith(FABRIC):
        return True
    pattern = ".*".join(map(re.escape, recorded.split(MASK)))
    return re.fullmatch(pattern, wanted, re.DOTALL) is not None


def _position(words: tuple[str, ...], part: tuple[str, ...]) -> int | None:
    starts = (start for start in range(len(words)) if words[start : start + len(part)] == part)
    return next(starts, None)
