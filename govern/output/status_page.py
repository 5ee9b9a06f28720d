"""The state of the fleet as one HTML page that loads nothing and runs no script."""

from collections.abc import Iterator
from importlib.resources import files

from govern.changes.wording import short_hashes
from govern.output import status as words
from govern.output.report.markup import Markup, tag
from govern.output.report.page import document
from govern.output.trend_chart import chart, colours, revision_text
from govern.report.metrics import DEVICE_THROUGHPUT, INTERACTIVITY
from govern.support.words import figure
from govern.sweep.status import ConfigStatus, Fleet
from govern.sweep.trends import Trend, trend_of

_HOW_TO_READ = (
    "A chart has one column for each commit that changed the config, and one line for each point. A line "
    "is level for as long as the point is unchanged, and ends early where the point is stale. A dotted "
    "piece spans versions with no result, and a hollow dot is unverified."
)


def page(fleet: Fleet) -> str:
    rows = []
    sections = []
    for number, status in enumerate(fleet.configs, 1):
        trend = trend_of(status, fleet)
        anchor = None
        if trend:
            anchor = f"config-{number}"
            sections.append(tag("section", _section(status, trend), id=anchor))
        rows.append(_row(status, anchor))

    parts = []
    notes = list(words.legend(fleet))
    if rows:
        headings = tag("tr", [tag("th", heading) for heading in words.HEADINGS])
        parts.append(tag("section", tag("table", tag("thead", headings), tag("tbody", rows), class_="fleet")))
    if sections:
        parts += [tag("p", _HOW_TO_READ, class_="sub"), *sections]
    elif rows:
        notes.append("There are no charts, since no version of these points has a result.")
    header = tag("header", _header(fleet), [tag("p", note, class_="notes") for note in notes])
    rules = files(__package__).joinpath("status_page.css").read_text("utf-8")
    return document("Benchmark status", tag("body", header, tag("main", parts)), rules)


def _header(fleet: Fleet) -> Iterator[Markup]:
    yield tag("h1", "Benchmark status")
    if fleet.versions.steps:
        yield tag("p", f"The working tree at {revision_text(fleet.versions.steps[-1])}", class_="sub")
    totals = []
    for freshness in words.FRESHNESS:
        total = fleet.count(freshness)
        kind: str = freshness
        if not total:
            kind = "none"
        totals.append(tag("li", tag("b", f"{total:,}"), f" {freshness}", class_=kind))
    yield tag("ul", totals, class_="totals")
    yield tag("p", " ".join(words.summary(fleet)))
    for warning in words.warnings(fleet):
        yield tag("p", warning, class_="warning")


def _row(status: ConfigStatus, anchor: str | None) -> Markup:
    name, *others = words.cells(status)
    if anchor:
        name = tag("a", name, href=f"#{anchor}")
    cells = [tag("th", name, scope="row")]
    for heading, text in zip(words.HEADINGS[1:], others, strict=True):
        kind = heading.lower()
        if text == "0":
            kind += " none"
        cells.append(tag("td", text, class_=kind, data_heading=heading))
    return tag("tr", cells)


def _section(status: ConfigStatus, trend: Trend) -> Iterator[Markup]:
    yield tag("h2", status.config)
    counts = ", ".join(f"{status.count(freshness):,} {freshness}" for freshness in words.FRESHNESS)
    yield tag("p", counts, " · ", tag("code", short_hashes(status.images[0])), class_="sub")

    statistics = dict.fromkeys(line.spans[0].measurement.statistic for line in trend.series)
    figures = []
    for metric in (DEVICE_THROUGHPUT, INTERACTIVITY):
        caption = metric.label(" or ".join(statistics))
        figures.append(tag("figure", tag("figcaption", caption), chart(trend, metric)))
    yield tag("div", figures, class_="plots")

    keys = []
    for line, colour in zip(trend.series, colours(trend), strict=True):
        keys.append(tag("li", tag("i", style=f"background:{colour}"), line.label))
    yield tag("ul", keys, class_="keys")
    changes = [revision for revision in trend.revisions if revision.new_images]
    if changes:
        items = []
        for revision in changes:
            images = ", ".join(map(short_hashes, revision.new_images))
            items.append(tag("li", f"{revision_text(revision.step)}: new image ", tag("code", images)))
        yield tag("ol", items, class_="images")
    yield tag("details", tag("summary", "Figures"), tag("div", _figures(trend), class_="scroll"))


def _figures(trend: Trend) -> Markup:
    """What the charts show, for those who cannot hover over a dot."""
    headings = (
        "Point",
        "Version",
        DEVICE_THROUGHPUT.title,
        INTERACTIVITY.title,
        "Runs",
        "Origin",
        "Hardware",
    )
    rows = []
    for line in trend.series:
        for span in line.spans:
            found = span.measurement
            texts = [revision_text(trend.revisions[span.first].step)]
            texts += [figure(found.throughput), figure(found.interactivity)]
            texts += [str(found.runs), found.origin, found.hardware or "-"]
            rows.append(tag("tr", tag("th", line.label, scope="row"), [tag("td", text) for text in texts]))
    head = tag("tr", [tag("th", heading) for heading in headings])
    return tag("table", tag("thead", head), tag("tbody", rows))
