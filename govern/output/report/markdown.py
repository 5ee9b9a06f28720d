"""A report as GitHub's Markdown, to paste into a pull request: changes by point, then results."""

from collections.abc import Iterator

from govern.output import gfm
from govern.output.report import wording
from govern.report.contents import ComparedPoint, Curve, Report

LONGEST_COMMENT = 65_536
"""What GitHub takes in a pull request's body or a comment, in characters."""


def render(report: Report) -> str:
    blocks = [f"Base {gfm.text(report.base)}, head {gfm.text(report.head)}."]
    changed = [(curve, changes) for curve in report.curves if (changes := wording.changes(curve))]
    if changed or report.descriptions:
        blocks += ["## Changes", gfm.bullets(map(gfm.text, report.descriptions))]
    for curve, changes in changed:
        cells = [(gfm.text(labels), "<br>".join(map(gfm.text, lines))) for labels, lines in changes]
        blocks += [*_heading(curve), gfm.table(("Point", "Change"), cells)]
    blocks += ["## Results", f"{wording.summary(report)}." if report.curves else wording.NO_CURVES]
    for curve in report.curves:
        blocks += _results(curve)
    blocks += [line.replace("*", r"\*") for line in wording.legend(report)]
    blocks.append(gfm.bullets(map(_warning, report.warnings)))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _heading(curve: Curve) -> list[str]:
    configs = dict.fromkeys(row.config for row in curve.all_rows)
    return [f"### {gfm.text(curve.title)}", f"Configs: {', '.join(map(gfm.text, configs))}"]


def _results(curve: Curve) -> Iterator[str]:
    heading, configs = _heading(curve)
    yield from (heading, f"{configs}. {wording.coverage(curve)}.")
    metrics = curve.metrics
    yield gfm.table(
        ("Point", "Source", "Runs (base/head)", *(metric.label(curve.statistic) for metric in metrics)),
        [
            (
                *map(gfm.text, (row.label, wording.source(row), wording.run_counts(row))),
                *(_cell(row, metric.name) for metric in metrics),
            )
            for row in curve.all_rows
        ],
    )
    notes = [gfm.text(f"{labels}: {note}") for labels, note in wording.notes(curve)]
    yield gfm.bullets([*notes, *map(_warning, curve.warnings)])


def _cell(row: ComparedPoint, metric: str) -> str:
    comparison = row.metrics[metric]
    if row.status == "unchanged" or not (comparison.base_runs or comparison.head_runs):
        return wording.figure(comparison.head)
    text = f"{wording.figure(comparison.base)} → {wording.figure(comparison.head)}"
    if comparison.verdict:
        bounds = f", {bounds}" if (bounds := wording.interval(comparison)) else ""
        verdict = comparison.verdict if comparison.verdict == "inconclusive" else f"**{comparison.verdict}**"
        text += f" ({wording.percent(comparison.delta_pct)}{bounds})<br>{verdict}"
    return text + (", **regression**" if comparison.regression else "")


def _warning(text: str) -> str:
    return f"**Warning:** {gfm.text(text)}"
