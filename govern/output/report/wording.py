"""The figures and sentences that every format for people shares."""

import re
from collections import defaultdict
from collections.abc import Sequence

from govern.changes.wording import difference_text
from govern.report.comparison import Comparison
from govern.report.contents import ComparedPoint, Curve, Removal, Report
from govern.report.metrics import LATENCY
from govern.results.records import Run
from govern.support import words
from govern.support.words import count

NO_CURVES = "The change touches no curve. Name a config, or pass --all, to see stored results."
_BREAKS = re.compile(r"[\t\r\n]+")


def one_line(text: str) -> str:
    """Prose with nothing that a terminal would obey or that would end a table's row."""
    return text if text.isprintable() else words.one_line(_BREAKS.sub(" ", text))


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    if value >= 1000:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 10 else f"{value:#.3g}"


def percent(value: float | None) -> str:
    return "" if value is None else f"{value:+z.1f}%"


def interval(comparison: Comparison) -> str:
    return " to ".join(map(percent, comparison.interval_pct or ()))


def source(row: ComparedPoint) -> str:
    return ("removed" if row.status == "removed" else row.source) + ("*" if row.unverified else "")


def run_counts(row: ComparedPoint) -> str:
    if row.status == "unchanged":
        return str(len(row.head_runs))
    return f"{len(row.base_runs)}/{len(row.head_runs)}"


def provenance(runs: Sequence[Run]) -> str:
    """Where one side's figures come from."""
    if not runs:
        return ""
    origins = " and ".join(sorted({run.origin for run in runs}))
    commits = " and ".join(dict.fromkeys(run.commit[:8] for run in runs if run.commit))
    parts = [count(len(runs), f"{origins} run"), runs[-1].hardware, commits and f"at {commits}"]
    return ", ".join([*filter(None, parts), f"recorded {runs[-1].created:%Y-%m-%d}"])


def notes(curve: Curve) -> list[tuple[str, str]]:
    """The points' labels and what must be known about them, each sentence once."""
    labels: defaultdict[str, list[str]] = defaultdict(list)
    for row in curve.rows:
        carried = [f"carried from {provenance(row.head_runs)}"] if row.source == "carried" else []
        for note in carried + row.notes:
            labels[note].append(row.label)
    for removal in curve.removed:
        for note in (_removal(removal), *removal.row.notes):
            labels[note].append(removal.row.label)
    return [(", ".join(names), note) for note, names in labels.items()]


def _removal(removal: Removal) -> str:
    was = {
        True: "it was on the frontier",
        False: "it was off the frontier",
        None: "whether it was on the frontier is unknown without results",
    }[removal.on_frontier]
    cover = {True: ", and head's curve covers it", False: ", and head's curve does not cover it", None: ""}
    return f"removed; {was}{cover[removal.covered]}"


def changes(curve: Curve) -> list[tuple[str, list[str]]]:
    """The labels of points that changed alike, and how."""
    labels: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for row in curve.all_rows:
        if row.status != "unchanged":
            labels[tuple(map(difference_text, row.changes)) or (row.status,)].append(row.label)
    return [(", ".join(names), list(lines)) for lines, names in labels.items()]


def coverage(curve: Curve) -> str:
    points = count(len(curve.rows), "point")
    if not curve.places("head", LATENCY):
        return points
    was = f" (base: {len(base)})" if (base := curve.frontier("base")) else ""
    return f"{points}, {len(curve.frontier('head'))} on the frontier{was}"


def summary(report: Report) -> str:
    totals = report.totals
    parts = [f"{totals[name]:,} {name}" for name in ("measured", "carried", "missing")]
    parts += [f"{totals['removed']:,} removed"] if totals["removed"] else []
    if not any(row.base_runs and row.head_runs for row in report.rows):
        return ", ".join(parts)
    threshold = report.settings.regression_threshold
    return f"{', '.join(parts)}; {count(totals['regressions'], 'point')} over {threshold:g}% worse"


def legend(report: Report) -> list[str]:
    """How to read the tables: only the lines that this report needs."""
    settings = report.settings
    compared = [
        comparison
        for row in report.rows
        if row.status == "changed"
        for comparison in row.metrics.values()
        if comparison.verdict
    ]
    lines = []
    if any(row.unverified for curve in report.curves for row in curve.all_rows):
        lines.append("* Unverified: imported, or measured on a server that govern did not launch.")
    if any(comparison.interval_pct for comparison in compared):
        lines.append(
            f"Intervals hold together with {settings.confidence * 100:g}% confidence. "
            f"A change under {settings.minimum_effect:g}% is never called better or worse."
        )
    if any(min(comparison.base_runs, comparison.head_runs) == 1 for comparison in compared):
        lines.append("One run on a side cannot tell change from noise: try `govern resweep --ab --repeat 3`.")
    return lines
