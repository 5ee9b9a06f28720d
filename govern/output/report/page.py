"""A report as one HTML page that loads nothing and runs no script."""

from collections.abc import Iterator
from importlib.resources import files

from govern.output.report import wording
from govern.output.report.chart import AXES, lay_out
from govern.output.report.markup import Markup, tag
from govern.output.report.plots import COLOURS, inline_svg
from govern.report.contents import ComparedPoint, Curve, Report, config_keys
from govern.report.metrics import Metric
from govern.support.words import count

_MOST_UNFOLDED_LINES = 12
_META = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)


def render(report: Report) -> str:
    sections = [_section(number, curve) for number, curve in enumerate(report.curves, 1)]
    legend = [tag("p", line.replace("`", "")) for line in wording.legend(report)]
    body = tag("body", tag("header", _header(report)), tag("main", sections), tag("footer", legend))
    return document(f"Benchmark report: {report.head}", body)


def document(title: str, body: Markup, own_rules: str = "") -> str:
    """A whole page. `own_rules` are added to the style sheet that govern's pages share."""
    inks = "".join(f"--{ink}:{colour};" for ink, colour in COLOURS.items())
    rules = files(__package__).joinpath("page.css").read_text("utf-8")
    style = Markup(f":root{{{inks}}}\n{rules}{own_rules}")
    head = tag("head", _META, tag("title", title), tag("style", style))
    page = tag("html", head, body, lang="en")
    return f"<!doctype html>\n{page}\n"


def _header(report: Report) -> Iterator[Markup]:
    yield tag("h1", "Benchmark report")
    yield tag("p", "Base ", tag("code", report.base), ", head ", tag("code", report.head), class_="sub")
    if report.curves:
        yield tag("ul", _totals(report), class_="totals")
    else:
        yield tag("p", wording.NO_CURVES)
    yield from _warnings(report.warnings)
    if report.descriptions:
        items = [tag("li", description) for description in report.descriptions]
        yield tag("details", tag("summary", "What the changelog says"), tag("ul", items))
    if len(report.curves) > 1:
        links = [_link(number, curve) for number, curve in enumerate(report.curves, 1)]
        yield _folded_if_long(count(len(links), "curve"), tag("ol", links), len(links))


def _totals(report: Report) -> Iterator[Markup]:
    for name, total in report.totals.items():
        caption = name
        if name == "regressions":
            caption = wording.over_threshold(report)
        style = name
        if not total:
            style = "none"
        yield tag("li", tag("b", f"{total:,}"), f" {caption}", class_=style)


def _warnings(warnings: list[str]) -> list[Markup]:
    return [tag("p", warning, class_="warning") for warning in warnings]


def _folded_if_long(summary: str, content: Markup, lines: int) -> Markup:
    if lines > _MOST_UNFOLDED_LINES:
        return tag("details", tag("summary", summary), content)
    return tag("details", tag("summary", summary), content, open="")


def _link(number: int, curve: Curve) -> Markup:
    parts = [tag("a", curve.title, href=f"#curve-{number}"), " "]
    if any(row.regressions and not row.is_trade_off for row in curve.rows):
        parts.append(tag("span", "regression", class_="pill worse"))
    if any(row.is_trade_off for row in curve.rows):
        parts.append(tag("span", "trade-off", class_="pill mixed"))
    return tag("li", parts)


def _section(number: int, curve: Curve) -> Markup:
    configs = ", ".join(config_keys(curve.all_rows))
    parts = [tag("h2", curve.title)]
    parts.append(tag("p", tag("code", configs), f" · {wording.coverage(curve)}", class_="sub"))
    parts.append(tag("p", wording.software(curve), class_="sub"))
    parts += _warnings(curve.warnings)
    if curve.metrics:
        figures = [_figure(curve, axis) for axis in AXES]
        parts.append(tag("div", figures, class_="plots"))
    parts.append(tag("div", _results(curve), class_="scroll"))
    if any(row.has_both_sides and row.status != "unchanged" for row in curve.rows):
        parts.append(tag("small", "An arrow leads from base's figure to head's."))
    notes = [tag("li", tag("b", labels), f": {note}") for labels, note in wording.notes(curve)]
    parts.append(tag("ul", notes, class_="notes"))
    changes = wording.changes(curve)
    if changes:
        parts.append(_changes(changes))
    return tag("section", parts, id=f"curve-{number}")


def _figure(curve: Curve, axis: Metric) -> Markup:
    title = f"Throughput against {axis.title.lower()}"
    shapes = lay_out(curve, axis)
    if shapes:
        plot = inline_svg(shapes, f"{title}, base and head. The table below holds the same figures.")
    else:
        plot = tag("p", f"No result has both throughput and {curve.statistic} {axis.title.lower()}.")
    return tag("figure", tag("figcaption", title), plot)


def _results(curve: Curve) -> Markup:
    metrics = curve.metrics
    header = [tag("th", "Point"), tag("th", "Source"), tag("th", "Runs", tag("small", "base/head"))]
    for metric in metrics:
        header.append(tag("th", metric.title, tag("small", metric.full_unit(curve.statistic))))
    lines = [_result_line(row, metrics) for row in curve.all_rows]
    return tag("table", tag("thead", tag("tr", header)), tag("tbody", lines))


def _result_line(row: ComparedPoint, metrics: list[Metric]) -> Markup:
    source = wording.source(row)
    cells = [
        tag("th", row.label, scope="row", title=row.id),
        tag("td", tag("span", source, class_=f"pill {source.rstrip('*')}")),
        tag("td", wording.run_counts(row), title=wording.provenance(row.head_runs) or None),
    ]
    cells += [_cell(row, metric) for metric in metrics]
    return tag("tr", cells)


def _cell(row: ComparedPoint, metric: Metric) -> Markup:
    comparison = row.metrics[metric.name]
    head = wording.figure(comparison.head)
    if row.status == "unchanged" or not comparison.has_runs:
        return tag("td", head)
    parts = [tag("span", f"{wording.figure(comparison.base)} → ", class_="was"), head]
    if not comparison.verdict:
        return tag("td", parts)
    parts += [" ", tag("b", wording.percent(comparison.delta_pct))]
    if comparison.interval_pct:
        parts.append(tag("small", wording.interval(comparison)))
    parts.append(tag("small", wording.verdict(comparison, metric)))
    style: str = comparison.verdict
    if comparison.regression:
        style += " regression"
    return tag("td", parts, class_=style)


def _changes(changes: list[tuple[str, list[str]]]) -> Markup:
    lines = []
    for labels, texts in changes:
        codes = [tag("code", text) for text in texts]
        lines.append(tag("tr", tag("th", labels, scope="row"), tag("td", codes)))
    table = tag("table", tag("tbody", lines), class_="changes")
    return _folded_if_long("Changes by point", table, len(lines))
