"""Write stored results as InferenceX's result JSON, and say which curves that leaves with gaps."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from govern.model.points import Point
from govern.results.curves import curve_of
from govern.results.evidence import gather
from govern.results.records import Need, Result, Run
from govern.results.rows import write_row
from govern.results.store import Stored


class Export(NamedTuple):
    rows: list[dict[str, Any]]
    gaps: dict[str, list[str]]
    """For each curve that has some rows, the ids of its points that have none."""


def export(points: Iterable[Point], stored: Stored) -> Export:
    """A row for each run that a report would show."""
    rows: dict[str, dict[str, Any]] = {}
    missing: defaultdict[str, list[str]] = defaultdict(list)
    present = set()
    for point in points:
        runs = gather(stored, None, Need(point.fingerprint, allow_unverified=True)).head
        if runs:
            present.add(str(curve_of(point)))
        else:
            missing[str(curve_of(point))].append(point.id)
        for run in runs:
            rows.setdefault(run.id, _row(point, run, stored))
    return Export(list(rows.values()), {curve: ids for curve, ids in missing.items() if curve in present})


def _row(point: Point, run: Run, stored: Stored) -> dict[str, Any]:
    original = None
    if run.origin == "imported":
        original = Result.model_validate_json(Path(stored.paths[run.id]).read_bytes()).imported_row
    return (original or write_row(point, run.metrics)) | {
        "govern_result": run.id,
        "govern_fingerprint": run.fingerprint,
        "govern_origin": run.origin,
    }
