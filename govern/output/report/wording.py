"""The figures and sentences that every format for people shares."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from govern.changes.wording import difference_text
from govern.report.comparison import Comparison
from govern.report.contents import ComparedPoint, Curve, Removal, Report
from govern.report.metrics import LATENCY, METRICS, Metric
from govern.results.records import Run
from govern.support import words
from govern.support.words import count
from govern.support.words import figure as figure

NO_CURVES = "The change touches no curve. Name a config, or pass --all, to see stored results."
_LEAST_TOLD = 2
"""In percent. A smaller change that may be noise is given no direction."""
_BREAKS = re.compile(r"[\t\r\n]+")


def one_line(text: str) -> str:
    """Prose with nothing that a terminal would obey or that would end a table's row."""
    if text.isprintable():
        return text
    return words.one_line(_BREAKS.sub(" ", text))


def percent(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:+z.1f}%"


def interval(comparison: Comparison) -> str:
    if comparison.interval_pct is None:
        return ""
    low, high = comparison.interval_pct
    return f"{percent(low)} to {percent(high)}"


def verdict(comparison: Comparison, metric: Metric) -> str:
    """One phrase for the size of a change, its direction, and whether it may be noise."""
    if comparison.verdict is None or comparison.delta_pct is None:
        return ""
    size = abs(comparison.delta_pct)
    if not comparison.regression:
        if comparison.verdict == "same":
            return "same"
        if comparison.verdict == "inconclusive" and size < _LEAST_TOLD:
            return "inconclusive"
    direction = "worse"
    if metric.gain(comparison.delta_pct) > 0:
        direction = "better"
    text = f"{size:,.0f}% {direction}"
    if size < 1:
        text = f"{size:.1f}% {direction}"
    if comparison.verdict != direction:
        text += ", not confirmed"
    return text


def _trade_off(row: ComparedPoint) -> str:
    gained = " and ".join(metric.plain_name for metric in row.gains)
    lost = ", ".join(metric.plain_name for metric in row.regressions)
    return f"a trade-off, with better {gained} and worse {lost}"


def software(curve: Curve) -> str:
    """The models that the curve serves, and the engines that its figures come from."""
    models = dict.fromkeys(row.model for row in curve.all_rows if row.model)
    head = _engines(run for row in curve.rows for run in row.head_runs)
    base = _engines(run for row in curve.all_rows if row.status != "unchanged" for run in row.base_runs)
    text = f"Model: {', '.join(models) or 'not stated'}. Engine: {head or 'no result yet'}"
    if base and base != head:
        text += f"; base: {base}"
    return f"{text}."


def _engines(runs: Iterable[Run]) -> str:
    names = set()
    for run in runs:
        if run.engine_version:
            names.add(f"{run.engine or 'version'} {run.engine_version}")
        else:
            names.add(f"{run.image or run.engine or 'unknown'} (version not recorded)")
    return ", ".join(sorted(names))


def source(row: ComparedPoint) -> str:
    text: str = row.source
    if row.status == "removed":
        text = "removed"
    if row.unverified:
        text += "*"
    return text


def run_counts(row: ComparedPoint) -> str:
    if row.status == "unchanged":
        return str(len(row.head_runs))
    return f"{len(row.base_runs)}/{len(row.head_runs)}"


def provenance(runs: Sequence[Run]) -> str:
    """Where one side's figures come from."""
    if not runs:
        return ""
    newest = runs[-1]
    origins = " and ".join(sorted({run.origin for run in runs}))
    parts = [count(len(runs), f"{origins} run")]
    if newest.hardware:
        parts.append(newest.hardware)
    commits = dict.fromkeys(run.commit[:8] for run in runs if run.commit)
    if commits:
        parts.append(f"at {' and '.join(commits)}")
    parts.append(f"recorded {newest.created:%Y-%m-%d}")
    return ", ".join(parts)


def notes(curve: Curve) -> list[tuple[str, str]]:
    """The points' labels and what must be known about them, each sentence once."""
    labels: defaultdict[str, list[str]] = defaultdict(list)
    for row in curve.rows:
        if row.source == "carried":
            labels[f"carried from {provenance(row.head_runs)}"].append(row.label)
        if row.is_trade_off:
            labels[_trade_off(row)].append(row.label)
        for note in row.notes:
            labels[note].append(row.label)
    for removal in curve.removed:
        for note in (_removal(removal), *removal.row.notes):
            labels[note].append(removal.row.label)
    return [(", ".join(names), note) for note, names in labels.items()]


def _removal(removal: Removal) -> str:
    if removal.on_frontier is None:
        text = "removed; whether it was on the frontier is unknown without results"
    elif removal.on_frontier:
        text = "removed; it was on the frontier"
    else:
        text = "removed; it was off the frontier"
    if removal.covered is None:
        return text
    if removal.covered:
        return f"{text}, and head's curve covers it"
    return f"{text}, and head's curve does not cover it"


def changes(curve: Curve) -> list[tuple[str, list[str]]]:
    """The labels of points that changed alike, and how."""
    labels: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for row in curve.all_rows:
        if row.status == "unchanged":
            continue
        lines = tuple(map(difference_text, row.changes))
        if not lines:
            lines = (row.status,)
        labels[lines].append(row.label)
    return [(", ".join(names), list(lines)) for lines, names in labels.items()]


def coverage(curve: Curve) -> str:
    text = count(len(curve.rows), "point")
    if not curve.places("head", LATENCY):
        return text
    text += f", {len(curve.frontier('head'))} on the frontier"
    base_frontier = curve.frontier("base")
    if base_frontier:
        text += f" (base: {len(base_frontier)})"
    return text


def summary(report: Report) -> str:
    totals = report.totals
    text = f"{totals['measured']:,} measured, {totals['carried']:,} carried, {totals['missing']:,} missing"
    if totals["removed"]:
        text += f", {totals['removed']:,} removed"
    if any(row.has_both_sides for row in report.rows):
        regressions = count(totals["regressions"], "point")
        text += f"; {regressions} {over_threshold(report)}"
        trade_offs = sum(row.is_trade_off for row in report.rows)
        if trade_offs:
            text += f", {trade_offs:,} of them in a trade-off"
    return text


def legend(report: Report) -> list[str]:
    """How to read the tables: only the lines that this report needs."""
    settings = report.settings
    compared = []
    for row in report.rows:
        if row.status == "changed":
            compared += [comparison for comparison in row.metrics.values() if comparison.verdict]
    lines = []
    if any(row.unverified for row in report.all_rows):
        lines.append("* Unverified: imported, or measured on a server that govern did not launch.")
    if any(comparison.interval_pct for comparison in compared):
        lines.append(
            f"Intervals hold together with {settings.confidence * 100:g}% confidence. "
            f"A change under {settings.minimum_effect:g}% is never called better or worse."
        )
    untested = [comparison for comparison in compared if not comparison.interval_pct]
    if any(min(comparison.base_runs, comparison.head_runs) == 1 for comparison in untested):
        lines.append("One run on a side cannot tell change from noise: try `govern resweep --affected --ab`.")
    return lines


def over_threshold(report: Report) -> str:
    settings = report.settings
    text = f"over {settings.regression_threshold:g}% worse"
    own = []
    for metric in METRICS:
        if metric.name in settings.thresholds:
            own.append(f"{metric.short_title} {settings.threshold_of(metric.name):g}%")
    if own:
        text += f" ({', '.join(own)})"
    return text
