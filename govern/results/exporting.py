"""Write stored results as rows of result JSON, and say which curves that leaves with gaps."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from govern.changes.snapshot import Snapshot
from govern.formats.reader import Reader
from govern.model.curves import curve_of, whole_curves
from govern.model.points import Point
from govern.results.evidence import standing_runs
from govern.results.lookup import SidePoints, on_disk
from govern.results.records import Result, Run
from govern.results.rows import write_row
from govern.results.store import Store, Stored


class Export(NamedTuple):
    rows: list[dict[str, Any]]
    gaps: dict[str, list[str]]
    """For each curve that has some rows, the ids of its points that have none."""
    stored: Stored

    def is_publishable(self, *, partial: bool) -> bool:
        """A part of a curve would replace the whole of it."""
        return bool(self.rows) and (partial or not self.gaps)


def export(store: Store, snapshot: Snapshot, names: Sequence[str]) -> Export:
    """A row for each run that a report would show, on the curves that `names` choose or on all."""
    through = None
    if names:
        through = snapshot.select(names)
    points = whole_curves(snapshot.points(), through)
    stored = on_disk(store, SidePoints(snapshot, points))
    rows: dict[str, dict[str, Any]] = {}
    missing: defaultdict[str, list[str]] = defaultdict(list)
    present = set()
    for point in points:
        runs = standing_runs(stored, point.fingerprint)
        if runs:
            present.add(str(curve_of(point)))
        else:
            missing[str(curve_of(point))].append(point.id)
        for run in runs:
            rows.setdefault(run.id, _row(snapshot.reader, point, run, stored))
    gaps = {curve: ids for curve, ids in missing.items() if curve in present}
    return Export(list(rows.values()), gaps, stored)


def _row(reader: Reader, point: Point, run: Run, stored: Stored) -> dict[str, Any]:
    row = None
    if run.origin == "imported":
        row = Result.model_validate_json(Path(stored.paths[run.id]).read_bytes()).imported_row
    row = row or write_row(reader, point, run.metrics)
    return row | {
        "govern_result": run.id,
        "govern_fingerprint": point.fingerprint,
        "govern_origin": run.origin,
    }
