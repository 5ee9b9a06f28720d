"""A report as GitHub's Markdown, to paste into a pull request: changes by point, then results."""

from collections.abc import Iterator

from govern.output import gfm
from govern.output.report import wording
from govern.report.contents import ComparedPoint, Curve, Report, config_keys
from govern.report.metrics import Metric

LONGEST_COMMENT = 65_536
"""What GitHub takes in a pull request's body or a comment, in characters."""


def render(report: Report) -> str:
    blocks = [f"Base {gfm.text(report.base)}, head {gfm.text(report.head)}."]
    changes: list[str] = []
    for curve in report.curves:
        changes += _changes(curve)
    if changes or report.descriptions:
        blocks.append("## Changes")
        blocks.append(gfm.bullets(map(gfm.prose, report.descriptions)))
        blocks += changes

    blocks.append("## Results")
    if report.curves:
        blocks.append(f"{wording.summary(report)}.")
    else:
        blocks.append(wording.NO_CURVES)
    for curve in report.curves:
        blocks += _results(curve)
    blocks += [line.replace("*", r"\*") for line in wording.legend(report)]
    blocks.append(gfm.bullets(map(_warning, report.warnings)))
    return "\n\n".join(block for block in blocks if block) + "\n"


def _heading(curve: Curve) -> str:
    return f"### {gfm.text(curve.title)}"


def _configs(curve: Curve) -> str:
    keys = [gfm.text(key) for key in config_keys(curve.all_rows)]
    return f"Configs: {', '.join(keys)}"


def _changes(curve: Curve) -> Iterator[str]:
    lines = []
    for labels, changes in wording.changes(curve):
        lines.append((gfm.text(labels), "<br>".join(map(gfm.text, changes))))
    if lines:
        yield _heading(curve)
        yield _configs(curve)
        yield gfm.table(("Point", "Change"), lines)


def _results(curve: Curve) -> Iterator[str]:
    yield _heading(curve)
    yield f"{_configs(curve)}. {wording.coverage(curve)}."
    metrics = curve.metrics
    header = ["Point", "Source", "Runs (base/head)"]
    header += [metric.label(curve.statistic) for metric in metrics]
    lines = []
    for row in curve.all_rows:
        cells = [gfm.text(row.label), gfm.text(wording.source(row)), gfm.text(wording.run_counts(row))]
        cells += [_cell(row, metric) for metric in metrics]
        lines.append(tuple(cells))
    yield gfm.table(tuple(header), lines)
    remarks = [gfm.prose(f"{labels}: {note}") for labels, note in wording.notes(curve)]
    remarks += [_warning(warning) for warning in curve.warnings]
    yield gfm.bullets(remarks)


def _cell(row: ComparedPoint, metric: Metric) -> str:
    comparison = row.metrics[metric.name]
    if row.status == "unchanged" or not comparison.has_runs:
        return wording.figure(comparison.head)
    text = f"{wording.figure(comparison.base)} → {wording.figure(comparison.head)}"
    if comparison.verdict:
        change = wording.percent(comparison.delta_pct)
        if comparison.interval_pct:
            change += f", {wording.interval(comparison)}"
        verdict = wording.verdict(comparison, metric)
        if comparison.regression or comparison.verdict != "inconclusive":
            verdict = f"**{verdict}**"
        text += f" ({change})<br>{verdict}"
    return text


def _warning(text: str) -> str:
    return f"**Warning:** {gfm.prose(text)}"
