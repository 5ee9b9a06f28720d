"""A report for programs and spreadsheets: JSON and CSV."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from govern.changes.wording import difference_text
from govern.output.report import wording
from govern.report.comparison import Comparison
from govern.report.contents import ComparedPoint, Curve, Report
from govern.report.metrics import INTERACTIVITY, LATENCY, METRICS
from govern.results.records import Run

_POINT_COLUMNS = ("id", "config", "scenario", "conc", "image", "fingerprint", "status", "source")
_METRIC_COLUMNS = ("base", "head", "delta_pct", "low_pct", "high_pct", "verdict", "regression")


def document(report: Report) -> dict[str, Any]:
    points = []
    removed = []
    warnings = list(report.warnings)
    for curve in report.curves:
        points += _head_points(curve)
        for removal in curve.removed:
            point = _point(curve, removal.row)
            point["on_frontier"] = removal.on_frontier
            point["covered"] = removal.covered
            removed.append(point)
        warnings += [f"{curve.title}: {warning}" for warning in curve.warnings]
    return {
        "settings": report.settings.model_dump(),
        "summary": report.totals,
        "descriptions": list(report.descriptions),
        "curves": [_curve(curve) for curve in report.curves],
        "points": points,
        "removed": removed,
        "warnings": warnings,
    }


def _head_points(curve: Curve) -> list[dict[str, Any]]:
    placed = curve.places("head", LATENCY)
    frontier = set(curve.frontier("head"))
    points = []
    for row in curve.rows:
        point = _point(curve, row)
        point["source"] = row.source
        point["on_frontier"] = None
        if row.id in placed:
            point["on_frontier"] = row.id in frontier
        points.append(point)
    return points


def _curve(curve: Curve) -> dict[str, Any]:
    frontier = curve.frontier("head")
    return {
        "title": curve.title,
        "statistic": curve.statistic,
        "points": [row.id for row in curve.rows],
        "frontier_points": len(frontier) or None,
        "frontier": frontier,
        "base_frontier": curve.frontier("base"),
        "interactivity_frontier": curve.frontier("head", INTERACTIVITY),
        "warnings": curve.warnings,
    }


def _point(curve: Curve, row: ComparedPoint) -> dict[str, Any]:
    return {
        "id": row.id,
        "config": row.config,
        "scenario": row.scenario,
        "conc": row.conc,
        "image": row.image,
        "fingerprint": row.fingerprint,
        "curve": curve.title,
        "status": row.status,
        "unverified": row.unverified,
        "regression": bool(row.regressions),
        "changes": [change._asdict() for change in row.changes],
        "metrics": {name: _comparison(comparison) for name, comparison in row.metrics.items()},
        "results": {"base": _results(row.base_runs), "head": _results(row.head_runs)},
        "notes": row.notes,
    }


def _comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        "base": comparison.base,
        "head": comparison.head,
        "delta_pct": comparison.delta_pct,
        "interval_pct": comparison.interval_pct,
        "verdict": comparison.verdict,
        "regression": comparison.regression,
        "stored_noise": comparison.stored_noise,
        "base_runs": comparison.base_runs,
        "head_runs": comparison.head_runs,
    }


def _results(runs: Sequence[Run]) -> dict[str, Any] | None:
    if not runs:
        return None
    return {
        "ids": [run.id for run in runs],
        "origins": sorted({run.origin for run in runs}),
        "commits": list(dict.fromkeys(run.commit for run in runs if run.commit)),
        "hardware": runs[-1].hardware,
        "image_digest": runs[-1].image_digest,
        "recorded": runs[-1].created.isoformat(),
    }


def spreadsheet(report: Report) -> str:
    """One line a point, removed points included."""
    header = [*_POINT_COLUMNS, "curve", "statistic", "unverified", "base_runs", "head_runs"]
    for metric in METRICS:
        header += [f"{metric.name}_{column}" for column in _METRIC_COLUMNS]
    header += ["changes", "results", "notes"]
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(header)
    for curve in report.curves:
        for row in curve.all_rows:
            writer.writerow(_inert(cell) for cell in _cells(curve, row))
    return stream.getvalue()


def _cells(curve: Curve, row: ComparedPoint) -> list[Any]:
    source: str = row.source
    if row.status == "removed":
        source = ""
    cells: list[Any] = [row.id, row.config, row.scenario, row.conc, row.image, row.fingerprint]
    cells += [row.status, source, curve.title, curve.statistic, row.unverified]
    cells += [len(row.base_runs), len(row.head_runs)]
    for metric in METRICS:
        comparison = row.metrics[metric.name]
        low, high = comparison.interval_pct or (None, None)
        cells += [comparison.base, comparison.head, comparison.delta_pct, low, high]
        cells += [comparison.verdict, comparison.regression]
    cells.append("; ".join(map(difference_text, row.changes)))
    cells.append(wording.provenance(row.head_runs or row.base_runs))
    cells.append("; ".join(row.notes))
    return cells


def _inert(cell: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return round(cell, 6)
    if not isinstance(cell, str):
        return cell
    text = wording.one_line(cell)
    if text.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{text}"
    return text
