"""A report as one HTML page that loads nothing and runs no script."""

from collections.abc import Iterator
from importlib.resources import files

from govern.output.report import wording
from govern.output.report.chart import AXES, lay_out
from govern.output.report.markup import Markup, tag
from govern.output.report.plots import COLOURS, inline_svg
from govern.report.contents import ComparedPoint, Curve, Report
from govern.report.metrics import Metric
from govern.support.words import count

_META = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)


def render(report: Report) -> str:
    inks = "".join(f"--{ink}:{colour};" for ink, colour in COLOURS.items())
    style = Markup(f":root{{{inks}}}\n" + files(__package__).joinpath("page.css").read_text("utf-8"))
    head = tag("head", _META, tag("title", f"Benchmark report: {report.head}"), tag("style", style))
    body = tag(
        "body",
        tag("header", _header(report)),
        tag("main", (_section(index, curve) for index, curve in enumerate(report.curves, 1))),
        tag("footer", (tag("p", line.replace("`", "")) for line in wording.legend(report))),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _header(report: Report) -> Iterator[Markup]:
    yield tag("h1", "Benchmark report")
    yield tag("p", "Base ", tag("code", report.base), ", head ", tag("code", report.head), class_="sub")
    if report.curves:
        names = {"regressions": f"over {report.settings.regression_threshold:g}% worse"}
        cards = (
            tag("li", tag("b", f"{total:,}"), f" {names.get(name, name)}", class_=name if total else "none")
            for name, total in report.totals.items()
        )
        yield tag("ul", cards, class_="totals")
    else:
        yield tag("p", wording.NO_CURVES)
    yield from (tag("p", warning, class_="warning") for warning in report.warnings)
    if report.descriptions:
        items = (tag("li", description) for description in report.descriptions)
        yield tag("details", tag("summary", "What the changelog says"), tag("ul", items))
    if len(report.curves) > 1:
        links = (_link(index, curve) for index, curve in enumerate(report.curves, 1))
        summary = tag("summary", count(len(report.curves), "curve"))
        yield tag("details", summary, tag("ol", links), open="" if len(report.curves) <= 12 else None)


def _link(index: int, curve: Curve) -> Markup:
    flag = tag("span", "regression", class_="pill worse") if any(r.regressions for r in curve.rows) else ""
    return tag("li", tag("a", curve.title, href=f"#curve-{index}"), " ", flag)


def _section(index: int, curve: Curve) -> Markup:
    configs = ", ".join(dict.fromkeys(row.config for row in curve.all_rows))
    notes = (tag("li", tag("b", labels), f": {note}") for labels, note in wording.notes(curve))
    return tag(
        "section",
        tag("h2", curve.title),
        tag("p", tag("code", configs), f" · {wording.coverage(curve)}", class_="sub"),
        (tag("p", warning, class_="warning") for warning in curve.warnings),
        tag("div", (_figure(curve, axis) for axis in AXES), class_="plots") if curve.metrics else "",
        tag("div", _results(curve), class_="scroll"),
        tag("ul", notes, class_="notes"),
        _changes(curve),
        id=f"curve-{index}",
    )


def _figure(curve: Curve, axis: Metric) -> Markup:
    title = f"Throughput against {axis.title.lower()}"
    if shapes := lay_out(curve, axis):
        plot = inline_svg(shapes, f"{title}, base and head. The table below holds the same figures.")
    else:
        plot = tag("p", f"No result has both throughput and {curve.statistic} {axis.title.lower()}.")
    return tag("figure", tag("figcaption", title), plot)


def _results(curve: Curve) -> Markup:
    metrics = curve.metrics
    header = [tag("th", name) for name in ("Point", "Source")]
    header.append(tag("th", "Runs", tag("small", "base/head")))
    for metric in metrics:
        unit = f"{curve.statistic}, {metric.unit}" if metric.stem else metric.unit
        header.append(tag("th", metric.title, tag("small", unit)))
    rows = (
        tag(
            "tr",
            tag("th", row.label, scope="row", title=row.id),
            tag("td", tag("span", wording.source(row), class_=f"pill {wording.source(row).rstrip('*')}")),
            tag("td", wording.run_counts(row), title=wording.provenance(row.head_runs) or None),
            (_cell(row, metric) for metric in metrics),
        )
        for row in curve.all_rows
    )
    return tag("table", tag("thead", tag("tr", header)), tag("tbody", rows))


def _cell(row: ComparedPoint, metric: Metric) -> Markup:
    comparison = row.metrics[metric.name]
    if row.status == "unchanged" or not (comparison.base_runs or comparison.head_runs):
        return tag("td", wording.figure(comparison.head))
    figures = (
        tag("span", f"{wording.figure(comparison.base)} → ", class_="was"),
        wording.figure(comparison.head),
    )
    if not comparison.verdict:
        return tag("td", figures)
    bounds = wording.interval(comparison)
    return tag(
        "td",
        figures,
        " ",
        tag("b", wording.percent(comparison.delta_pct)),
        tag("small", bounds) if bounds else "",
        tag("small", comparison.verdict + (", regression" if comparison.regression else "")),
        class_=f"{comparison.verdict} regression" if comparison.regression else comparison.verdict,
    )


def _changes(curve: Curve) -> str:
    changes = wording.changes(curve)
    if not changes:
        return ""
    rows = (
        tag("tr", tag("th", labels, scope="row"), tag("td", (tag("code", line) for line in lines)))
        for labels, lines in changes
    )
    table = tag("table", tag("tbody", rows), class_="changes")
    return tag("details", tag("summary", "Changes by point"), table, open="" if len(changes) <= 12 else None)
