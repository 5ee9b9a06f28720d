"""A report as a terminal table."""

from collections.abc import Container, Iterator, Sequence

import click

from govern.output.report import wording
from govern.report.contents import ComparedPoint, Curve, Report

_HEADER = ("point", "source", "runs", "metric", "base", "head", "change", "interval", "verdict", "")
_COLOURS = {"better": "green", "worse": "red", "REGRESSION": "red", "missing": "yellow"}


def render(report: Report) -> str:
    """The text holds colours, which `click.echo` drops when it is not writing to a terminal."""
    lines = [wording.one_line(f"base {report.base}, head {report.head}")]
    for curve in report.curves:
        lines += ["", *_curve(curve)]
    lines += ["", wording.summary(report) if report.curves else wording.NO_CURVES, *wording.legend(report)]
    lines += map(_warning, report.warnings)
    return "\n".join(lines) + "\n"


def _curve(curve: Curve) -> Iterator[str]:
    yield click.style(wording.one_line(curve.title), bold=True)
    yield wording.one_line(", ".join(dict.fromkeys(row.config for row in curve.all_rows)))
    metrics = curve.metrics
    yield "; ".join(
        [
            wording.coverage(curve),
            *([f"latencies are {curve.statistic}; runs are base/head"] if metrics else []),
        ]
    )
    cells: list[Sequence[str]] = [_HEADER]
    for row in curve.all_rows:
        lead: tuple[str, ...] = (wording.one_line(row.label), wording.source(row), wording.run_counts(row))
        for metric in metrics if row.base_runs or row.head_runs else ():
            cells.append((*lead, metric.short_title, *_figures(row, metric.name)))
            lead = ("", "", "")
        if lead[0]:
            cells.append((*lead, *[""] * (len(_HEADER) - len(lead))))
    yield from (f"  {line}" for line in table(cells, figures={"base", "head", "change"}))
    for labels, note in wording.notes(curve):
        yield wording.one_line(f"  {labels}: {note}")
    yield from (f"  {_warning(warning)}" for warning in curve.warnings)


def _figures(row: ComparedPoint, metric: str) -> tuple[str, ...]:
    comparison = row.metrics[metric]
    figures = wording.figure(comparison.base), wording.figure(comparison.head)
    if row.status == "unchanged":
        return (*figures, "", "", "", "")
    return (
        *figures,
        wording.percent(comparison.delta_pct),
        wording.interval(comparison),
        comparison.verdict or "",
        "REGRESSION" if comparison.regression else "",
    )


def table(cells: Sequence[Sequence[str]], figures: Container[str]) -> Iterator[str]:
    """A header and rows, less empty columns. The columns that `figures` names are set to the right."""
    columns = [column for column in zip(*cells, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    for line in zip(*columns, strict=True):
        texts = []
        for text, width, column in zip(line, widths, columns, strict=True):
            shown = click.style(text, fg=_COLOURS[text]) if text in _COLOURS else text
            padding = " " * (width - len(text))
            texts.append(padding + shown if column[0] in figures else shown + padding)
        yield "  ".join(texts).rstrip()


def _warning(text: str) -> str:
    return f"{click.style('warning:', fg='yellow')} {wording.one_line(text)}"
