"""A report as GitHub's Markdown, to paste into a pull request: changes by point, then results."""

import html
import re
from collections.abc import Iterable, Iterator

from govern.output.report import wording
from govern.sweep.report import Curve, Report, Row

LONGEST_COMMENT = 65_536
"""What GitHub takes in a pull request's body or a comment, in characters."""

# An underscore inside a word starts no emphasis, and names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])")
_MENTION = re.compile(r"(?<!\w)@(?=\w)")


def render(report: Report) -> str:
    blocks = [f"Base {escape(report.base)}, head {escape(report.head)}."]
    changed = [(curve, changes) for curve in report.curves if (changes := wording.changes(curve))]
    if changed or report.descriptions:
        blocks += ["## Changes", _bullets(map(escape, report.descriptions))]
    for curve, changes in changed:
        cells = [(escape(labels), "<br>".join(map(escape, lines))) for labels, lines in changes]
        blocks += [*_heading(curve), _table(("Point", "Change"), cells)]
    blocks += ["## Results", f"{wording.summary(report)}." if report.curves else wording.NO_CURVES]
    for curve in report.curves:
        blocks += _results(curve)
    blocks += [line.replace("*", r"\*") for line in wording.legend(report)]
    blocks.append(_bullets(map(_warning, report.warnings)))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _heading(curve: Curve) -> list[str]:
    configs = dict.fromkeys(row.config for row in curve.all_rows)
    return [f"### {escape(curve.title)}", f"Configs: {', '.join(map(escape, configs))}"]


def _results(curve: Curve) -> Iterator[str]:
    heading, configs = _heading(curve)
    yield from (heading, f"{configs}. {wording.coverage(curve)}.")
    metrics = curve.metrics
    yield _table(
        ("Point", "Source", "Runs (base/head)", *(metric.label(curve.statistic) for metric in metrics)),
        [
            (
                *map(escape, (row.label, wording.source(row), wording.run_counts(row))),
                *(_cell(row, metric.name) for metric in metrics),
            )
            for row in curve.all_rows
        ],
    )
    notes = [escape(f"{labels}: {note}") for labels, note in wording.notes(curve)]
    yield _bullets([*notes, *map(_warning, curve.warnings)])


def _cell(row: Row, metric: str) -> str:
    comparison = row.metrics[metric]
    if row.status == "unchanged" or not (comparison.base_runs or comparison.head_runs):
        return wording.figure(comparison.head)
    text = f"{wording.figure(comparison.base)} → {wording.figure(comparison.head)}"
    if comparison.verdict:
        bounds = f", {bounds}" if (bounds := wording.interval(comparison)) else ""
        verdict = comparison.verdict if comparison.verdict == "inconclusive" else f"**{comparison.verdict}**"
        text += f" ({wording.percent(comparison.delta_pct)}{bounds})<br>{verdict}"
    return text + (", **regression**" if comparison.regression else "")


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ("---",) * len(header), *rows))


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _warning(text: str) -> str:
    return f"**Warning:** {escape(text)}"


def escape(text: str) -> str:
    """Users' text, for a table cell or a bullet."""
    escaped = _MARKUP.sub(r"\\\g<0>", html.escape(wording.one_line(text).strip(), quote=False))
    escaped = _LIST_NUMBER.sub(r"\1\\\2", escaped)
    # A word joiner after the sign keeps GitHub from notifying whoever has that name.
    return _MENTION.sub("@&#8288;", escaped).replace(" -&gt; ", " → ")
