"""Find stored results, and say how each stands with the points of a tree."""

from collections.abc import Sequence
from typing import NamedTuple

from govern.changes.snapshot import Snapshot, names_point
from govern.results.records import Run
from govern.results.store import Stored
from govern.support.errors import GovernError


class Listing(NamedTuple):
    run: Run
    point: str
    """The id of the point that it counts for, or else of the one that it measured."""
    state: str
    """`revoked`, `invalid`, `failed`, `outdated` or `valid`: the first that applies."""
    reason: str | None


def listed(stored: Stored, snapshot: Snapshot, names: Sequence[str]) -> list[Listing]:
    ids: dict[str, list[str]] = {}
    for key in snapshot.pieces:
        for point in snapshot.config(key).points:
            ids.setdefault(point.fingerprint, []).append(point.id)
    found = []
    for run in stored:
        present = ids.get(run.fingerprint, [])
        if names and not any(names_point(name, known) for name in names for known in (run.point, *present)):
            continue
        point_id = present[0] if present and run.point not in present else run.point
        if revocation := stored.revocations.get(run.id):
            found.append(Listing(run, point_id, "revoked", revocation.reason))
        else:
            state = "outdated" if run.validity == "valid" and not present else run.validity
            found.append(Listing(run, point_id, state, "; ".join(run.reasons) or None))
    if names and not found:
        snapshot.select(names)  # It refuses a misspelled name, with a suggestion.
    return sorted(found, key=lambda one: (one.run.config, one.run.conc, one.point, one.run.created))


def find(stored: Stored, name: str) -> Run:
    """The result with this id, or the only one whose id starts so."""
    runs = [run for run in stored if run.id == name] or [
        run for run in stored if name and run.id.startswith(name)
    ]
    if len(runs) != 1:
        found = f"{len(runs)} results have" if runs else "no result has"
        raise GovernError(f"{found} an id that starts with {name!r}", "`govern results list` shows the ids")
    return runs[0]
