"""Find stored results, say how each stands with the points of a tree, and revoke them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from govern.changes.snapshot import Snapshot, names_point
from govern.model.points import Point
from govern.results.lookup import SidePoints, everything
from govern.results.records import Run
from govern.results.store import Store, Stored
from govern.support.errors import GovernError
from govern.support.words import one_line


class Listing(NamedTuple):
    run: Run
    point: str
    """The id of the point that it counts for, or else of the one that it measured."""
    state: str
    """`revoked`, `invalid`, `failed`, `outdated` or `valid`: the first that applies."""
    reason: str | None

    @property
    def is_baseline(self) -> bool:
        """Whether it is outdated only because it was made to measure base."""
        pairing = self.run.pairing
        return self.state == "outdated" and not self.reason and pairing is not None and pairing.side == "base"


class Revoked(NamedTuple):
    run: Run
    reason: str
    path: Path | None
    """The file that was written. None where the result was revoked before."""


def list_results(store: Store, snapshot: Snapshot, names: Sequence[str]) -> tuple[list[Listing], Stored]:
    points = [point for key in snapshot.pieces for point in snapshot.points_of(key)]
    stored = everything(store, SidePoints(snapshot, points))
    measured = defaultdict(list)
    for point in points:
        for run in stored.runs.get(point.fingerprint, ()):
            measured[run.id].append(point)
    found = []
    for run in stored:
        ids = [run.point, *(point.id for point in measured[run.id])]
        if not names or any(names_point(name, known) for name in names for known in ids):
            found.append(_listing(stored, run, measured[run.id]))
    if names and not found:
        snapshot.select(names)  # It refuses a misspelled name, with a suggestion.
    found.sort(key=lambda one: (one.run.config, one.run.conc, one.point, one.run.created))
    return found, stored


def revoke(store: Store, stored: Stored, names: Sequence[str], reason: str) -> list[Revoked]:
    reason = one_line(reason.strip())
    if not reason:
        raise GovernError("the reason is empty", "say why the result must not be used")
    runs = {run.id: run for run in (_find(stored, name) for name in names)}
    new = [run for run in runs.values() if run.id not in stored.revocations]
    paths = dict(zip((run.id for run in new), store.revoke(new, reason), strict=True))
    outcomes = []
    for run in runs.values():
        if run.id in paths:
            outcomes.append(Revoked(run, reason, paths[run.id]))
        else:
            outcomes.append(Revoked(run, stored.revocations[run.id].reason, None))
    return outcomes


def _listing(stored: Stored, run: Run, points: list[Point]) -> Listing:
    """`points` are those whose fingerprint the run is filed under."""
    point_id = run.point
    if points and all(point.id != run.point for point in points):
        point_id = points[0].id
    if run.id in stored.revocations:
        return Listing(run, point_id, "revoked", stored.revocations[run.id].reason)
    outdated = [stored.outdated.get((point.fingerprint, run.id)) for point in points]
    if run.validity == "valid" and all(outdated):
        return Listing(run, point_id, "outdated", "; ".join(run.reasons) or next(iter(outdated), None))
    return Listing(run, point_id, run.validity, "; ".join(run.reasons) or None)


def _find(stored: Stored, name: str) -> Run:
    """The result with this id, or the only one whose id starts so."""
    runs = [run for run in stored if run.id == name]
    if name and not runs:
        runs = [run for run in stored if run.id.startswith(name)]
    if len(runs) == 1:
        return runs[0]
    found = "no result has"
    if runs:
        found = f"{len(runs)} results have"
    raise GovernError(f"{found} an id that starts with {name!r}", "`govern results list` shows the ids")
