"""A report as a terminal table."""

from collections.abc import Container, Iterator, Sequence

import click

from govern.output.report import wording
from govern.report.contents import ComparedPoint, Curve, Report, config_keys
from govern.report.metrics import Metric

_HEADER = ("point", "source", "runs", "metric", "base", "head", "change", "interval", "verdict")
_COLOURS = {"% better": "green", "% worse": "red", "% worse, not confirmed": "yellow", "missing": "yellow"}
"""By how a cell ends."""


def render(report: Report) -> str:
    """The text holds colours, which `click.echo` drops when it is not writing to a terminal."""
    lines = [wording.one_line(f"base {report.base}, head {report.head}"), ""]
    for curve in report.curves:
        lines += _curve(curve)
        lines.append("")
    if report.curves:
        lines.append(wording.summary(report))
    else:
        lines.append(wording.NO_CURVES)
    lines += wording.legend(report)
    lines += map(_warning, report.warnings)
    return "\n".join(lines) + "\n"


def _curve(curve: Curve) -> Iterator[str]:
    yield click.style(wording.one_line(curve.title), bold=True)
    yield wording.one_line(", ".join(config_keys(curve.all_rows)))
    metrics = curve.metrics
    caption = wording.coverage(curve)
    if metrics:
        caption += f"; latencies are {curve.statistic}; runs are base/head"
    yield caption
    cells: list[Sequence[str]] = [_HEADER]
    for row in curve.all_rows:
        cells += _point_cells(row, metrics)
    for line in table(cells, figures={"base", "head", "change"}):
        yield f"  {line}"
    for labels, note in wording.notes(curve):
        yield wording.one_line(f"  {labels}: {note}")
    for warning in curve.warnings:
        yield f"  {_warning(warning)}"


def _point_cells(row: ComparedPoint, metrics: list[Metric]) -> list[list[str]]:
    """A line for each metric, of which only the first names the point."""
    lead = [wording.one_line(row.label), wording.source(row), wording.run_counts(row)]
    if not metrics or not (row.base_runs or row.head_runs):
        blanks = [""] * (len(_HEADER) - len(lead))
        return [lead + blanks]
    lines = []
    for metric in metrics:
        lines.append([*lead, metric.short_title, *_figures(row, metric)])
        lead = ["", "", ""]
    return lines


def _figures(row: ComparedPoint, metric: Metric) -> list[str]:
    comparison = row.metrics[metric.name]
    base = wording.figure(comparison.base)
    head = wording.figure(comparison.head)
    if row.status == "unchanged":
        return [base, head, "", "", ""]
    change = wording.percent(comparison.delta_pct)
    return [base, head, change, wording.interval(comparison), wording.verdict(comparison, metric)]


def table(cells: Sequence[Sequence[str]], figures: Container[str]) -> Iterator[str]:
    """A header and rows, less empty columns. The columns that `figures` names are set to the right."""
    columns = []
    for column in zip(*cells, strict=True):
        title, *values = column
        if any(values):
            columns.append(_aligned(column, to_the_right=title in figures))
    for line in zip(*columns, strict=True):
        yield "  ".join(line).rstrip()


def _aligned(column: Sequence[str], *, to_the_right: bool) -> list[str]:
    width = max(map(len, column))
    aligned = []
    for text in column:
        # Measured before it is coloured, since the colour's codes take no room.
        padding = " " * (width - len(text))
        for ending, colour in _COLOURS.items():
            if text.endswith(ending):
                text = click.style(text, fg=colour)
        if to_the_right:
            aligned.append(padding + text)
        else:
            aligned.append(text + padding)
    return aligned


def _warning(text: str) -> str:
    return f"{click.style('warning:', fg='yellow')} {wording.one_line(text)}"
