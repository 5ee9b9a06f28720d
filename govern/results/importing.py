"""Join rows of result JSON, and the runs of load generators, to the points of one revision.

`row_fit` and `client_fit` say which points each can be of. It is imported only where all of those have one
fingerprint. A result's id is made from its row and that fingerprint, so a second import adds nothing.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.model.points import SCHEME, Point, distinct
from govern.results import client_fit
from govern.results.client_runs import ClientRun
from govern.results.import_files import DamagedFile
from govern.results.lookup import SidePoints, everything, store_of
from govern.results.records import Result, masked
from govern.results.row_fit import RowMatcher, names_a_point
from govern.results.rows import read_metrics, unreadable_metrics
from govern.results.store import Store, Stored
from govern.support.hashing import hash_value
from govern.support.words import some

_MOST_NAMED = 5

RowStatus = Literal["imported", "present", "unmatched", "ambiguous", "unusable"]


class RowOutcome(NamedTuple):
    """What became of one row."""

    row: int
    """From 1."""
    status: RowStatus
    reason: str | None = None
    points: Sequence[str] = ()
    result: str | None = None
    """The id of the stored result."""


class Imported(NamedTuple):
    outcomes: dict[str, list[RowOutcome]]
    """By file."""
    snapshot: Snapshot
    store: Store
    stored: Stored
    edited_since: int
    """Under `--rev HEAD`, how many of the new results' points differ in the working tree."""

    @property
    def totals(self) -> Counter[RowStatus]:
        return Counter(outcome.status for outcomes in self.outcomes.values() for outcome in outcomes)

    @property
    def is_complete(self) -> bool:
        return self.totals.keys() <= {"imported", "present"}


def import_rows(
    project: Project, files: dict[str, list[Any]], rev: str, only: Sequence[str], *, dry_run: bool
) -> Imported:
    snapshot = project.at(rev)
    store = store_of(project)
    if only:
        points = snapshot.select(only)
    else:
        points = snapshot.points()
    stored = everything(store, SidePoints(snapshot, points))
    importer = Importer(snapshot, points, stored)
    outcomes = {name: importer.join(rows) for name, rows in files.items()}
    if not dry_run:
        store.add(*importer.results)
    edited = 0
    # `--rev HEAD` is easily taken to mean the files on disk.
    if rev in ("HEAD", "@"):
        edited = _edited_since(importer.results, project.at())
    return Imported(outcomes, snapshot, store, stored, edited)


class Importer:
    def __init__(self, snapshot: Snapshot, points: Iterable[Point], stored: Stored) -> None:
        self.results: list[Result] = []
        """Those that are new to the store. The importer writes nothing."""
        self._commit = snapshot.tree.commit
        self._stored = stored
        self._known = set(stored.paths)
        standing = (run for run in stored if run.origin == "imported" and run.id not in stored.revocations)
        self._joined = {run.row_digest: run for run in standing}
        self._points = distinct(points)
        self._matcher = RowMatcher(snapshot.reader, self._points)

    def join(self, rows: Iterable[Any]) -> list[RowOutcome]:
        """One file's rows. Equal rows are repeats within a file, and one result across files."""
        seen: Counter[str] = Counter()
        outcomes = []
        for number, row in enumerate(rows, 1):
            if isinstance(row, DamagedFile):
                outcomes.append(RowOutcome(number, "unusable", row.reason))
            elif isinstance(row, ClientRun):
                outcomes.append(self._join_run(number, row, _digest(row.written, seen)))
            else:
                outcomes.append(self._join_row(number, row, _digest(row, seen)))
        return outcomes

    def _join_run(self, number: int, run: ClientRun, digest: str) -> RowOutcome:
        points = client_fit.named(run, self._points)
        if not points:
            return RowOutcome(number, "unmatched", "that revision has no point")
        differences = {point: client_fit.differences(run, point) for point in points}
        matches = client_fit.narrowed(run, [point for point in points if not differences[point]])
        if not matches:
            nearest = min(points, key=lambda point: len(differences[point]))
            reason = f"the nearest point, {nearest.id}, has {'; '.join(differences[nearest])}"
            return RowOutcome(number, "unmatched", reason)
        names = [point.id for point in matches]
        if len({point.fingerprint for point in matches}) > 1:
            reason = (
                f"the file does not say which point it measured, and fits {some(names, _MOST_NAMED)}; "
                f"pass one, as in --only {names[0]}"
            )
            return RowOutcome(number, "ambiguous", reason, names)
        point = matches[0]
        figures = client_fit.figures(run, point)
        if not (run.faults or figures["metrics"]):
            return RowOutcome(number, "unusable", "it holds no metric", names)
        return self._add(number, point, names, digest, figures, {})

    def _join_row(self, number: int, row: Any, digest: str) -> RowOutcome:
        if not names_a_point(row):
            return RowOutcome(number, "unusable", "a row needs `conc`, and `model` or `infmax_model_prefix`")
        matches = self._matcher.matches(row)
        if not matches:
            return RowOutcome(number, "unmatched", self._matcher.near_miss(row))
        names = [point.id for point in matches]
        # Configs that run the very same thing share their results.
        if len({point.fingerprint for point in matches}) > 1:
            return RowOutcome(number, "ambiguous", f"it fits {', '.join(names)}; choose with --only", names)
        metrics = read_metrics(row)
        if not metrics:
            return RowOutcome(number, "unusable", "it holds no metric", names)

        figures = {"metrics": metrics, "imported_row": masked(row)}
        return self._add(number, matches[0], names, digest, figures, row)

    def _add(
        self,
        number: int,
        point: Point,
        names: list[str],
        digest: str,
        figures: dict[str, Any],
        row: dict[str, Any],
    ) -> RowOutcome:
        """`row` is empty for the run of a load generator."""
        missing = [name for name in ("image", "hardware") if name in point.unresolved]
        if missing:
            options = " and ".join(f"--{name}" for name in missing)
            request = f"a result counts for what it ran on; pass {options} for {point.id}"
            return RowOutcome(number, "unusable", request, names)
        present = self._stored_copy(point, row, digest)
        if present:
            revoked = self._stored.revocations.get(present)
            reason = None
            if revoked:
                reason = f"it stays revoked: {revoked.reason}"
            return RowOutcome(number, "present", reason, names, present)
        result = self._result(point, figures, digest)
        self._known.add(result.id)
        self.results.append(result)
        return RowOutcome(number, "imported", self._warning(result, row, digest), names, result.id)

    def _stored_copy(self, point: Point, row: dict[str, Any], digest: str) -> str | None:
        """The id under which the store has this row for this point already."""
        ids = [_result_id(point, digest), str(row.get("govern_result"))]
        if self._stored.of_first_scheme:
            ids += [
                run.id for run in self._stored.runs.get(point.fingerprint, ()) if run.row_digest == digest
            ]
        return next((name for name in ids if name in self._known), None)

    def _warning(self, result: Result, row: dict[str, Any], digest: str) -> str | None:
        twin = self._joined.get(digest)
        if twin:
            return (
                f"this row was already imported, as {twin.id}, for other settings of {twin.point}; "
                "one of the two is wrong, so check --rev and revoke it"
            )
        if result.reasons:
            return f"stored as invalid: {result.reasons[0]}"
        if result.remarks:
            return "; ".join(result.remarks)
        unread = unreadable_metrics(row)
        if unread:
            return f"left out, as it is not a number: {', '.join(unread)}"
        return None

    def _result(self, point: Point, figures: dict[str, Any], digest: str) -> Result:
        result = Result(
            id=_result_id(point, digest),
            fingerprint=point.fingerprint,
            fingerprint_scheme=SCHEME,
            point=point.id,
            config=point.config,
            conc=point.conc,
            commit=self._commit,
            origin="imported",
            validity="valid",
            hardware=point.launch.hardware.label,
            gpus=point.labels.gpus,
            engine=point.labels.framework,
            image=point.image,
            image_digest=point.image.partition("@")[2] or None,
            model=point.launch.model,
            inputs=masked(point.inputs),
        ).model_copy(update=figures)
        # A load generator whose requests all failed reports zeros.
        if result.metrics.get("tput_per_gpu", 1) <= 0:
            return result.model_copy(
                update={"validity": "invalid", "reasons": ("its throughput is not positive",)}
            )
        return result


def _digest(row: Any, seen: Counter[str]) -> str:
    """Counts the row among those seen, so that an equal one gets another digest."""
    content = hash_value(row)
    seen[content] += 1
    return hash_value([content, seen[content]])[:12]


def _result_id(point: Point, digest: str) -> str:
    return f"{digest}-{point.fingerprint[:8]}"


def _edited_since(results: Iterable[Result], snapshot: Snapshot) -> int:
    """How many of these results' points have other settings in a later snapshot, or are gone."""
    configs = {result.fingerprint: result.config for result in results}
    present = {point.fingerprint for key in set(configs.values()) for point in snapshot.points_of(key)}
    return len(configs.keys() - present)
