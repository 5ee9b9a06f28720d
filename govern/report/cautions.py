"""What a reader must know before trusting a curve."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from govern.report.contents import ComparedPoint, Curve
from govern.report.metrics import INTERACTIVITY, LATENCY
from govern.report.settings import ReportSettings
from govern.results.evidence import condition
from govern.support.words import some

_MOST_NAMED = 6


def cautions(curve: Curve, settings: ReportSettings) -> list[str]:
    if not curve.rows:
        return ["no point of this curve is left"]
    return [
        *_gaps(curve),
        *_on_both_sides(curve.rows),
        *_mixtures(curve.rows),
        *_frontier(curve, settings.frontier_points),
    ]


def _gaps(curve: Curve) -> Iterator[str]:
    missing = [row for row in curve.rows if row.source == "missing"]
    if len(missing) == len(curve.rows):
        yield "no point has a result; run `govern resweep` or `govern results import`"
    elif missing:
        yield f"the curve is not whole: no result for {_named(missing)}"
    if lost := [removal.row for removal in curve.removed if removal.covered is False]:
        yield f"head's curve does not reach the removed {_named(lost)}"


def _on_both_sides(rows: list[ComparedPoint]) -> Iterator[str]:
    doubled = [
        row
        for row in rows
        if row.status != "unchanged"
        and {run.row_digest for run in row.base_runs} & {run.row_digest for run in row.head_runs} - {None}
    ]
    if doubled:
        yield f"one imported run counts for both base and head of {_named(doubled)}; revoke the wrong copy"


def _mixtures(rows: list[ComparedPoint]) -> Iterator[str]:
    shown = [row for row in rows if row.head_runs]
    yield from _mixture("images", rows, lambda row: row.image.replace("#", "/", 1))
    yield from _mixture("hardware", shown, lambda row: condition(row.head_runs, "hardware"))
    # One tag or model name can stand for different bytes on different days.
    for image in dict.fromkeys(row.image for row in shown):
        alike = [row for row in shown if row.image == image]
        yield from _mixture(
            f"digests of {image}", alike, lambda row: condition(row.head_runs, "image_digest")
        )
        yield from _mixture(
            f"engine versions of {image}", alike, lambda row: condition(row.head_runs, "engine_version")
        )
    for model in dict.fromkeys(condition(row.head_runs, "model") for row in shown):
        alike = [row for row in shown if condition(row.head_runs, "model") == model]
        yield from _mixture(
            f"revisions of {model}", alike, lambda row: condition(row.head_runs, "model_revision")
        )


def _mixture(
    what: str, rows: Iterable[ComparedPoint], value_of: Callable[[ComparedPoint], str | None]
) -> Iterator[str]:
    groups: defaultdict[str, list[ComparedPoint]] = defaultdict(list)
    for row in rows:
        if value := value_of(row):
            groups[value].append(row)
    if len(groups) > 1:
        configs = {value: list(dict.fromkeys(row.config for row in group)) for value, group in groups.items()}
        by_config = sum(map(len, configs.values())) == len(set().union(*configs.values()))
        names = {value: ", ".join(configs[value]) if by_config else _named(groups[value]) for value in groups}
        yield f"the curve mixes {what}: " + "; ".join(
            f"{value} for {named}" for value, named in names.items()
        )


def _frontier(curve: Curve, least: int) -> Iterator[str]:
    placed = curve.places("head", LATENCY)
    unplaced = [row for row in curve.rows if row.head_runs and row.id not in placed]
    figures = f"throughput and {curve.statistic} end-to-end latency"
    if placed and (counted := len(curve.frontier("head"))) < least:
        yield f"fewer than {least} points on the frontier: {counted} of the {len(placed)} with results"
    elif len(curve.rows) < least:
        yield f"fewer than {least} points on the frontier, since the curve has only {len(curve.rows)}"
    if unplaced and placed:
        yield f"the frontier leaves out {_named(unplaced)}, for want of {figures}"
    elif unplaced and least:
        other = curve.frontier("head", INTERACTIVITY)
        instead = f"; against interactivity it has {len(other)}" if other else ""
        yield f"the frontier cannot be counted, since no result has both {figures}{instead}"


def _named(rows: list[ComparedPoint]) -> str:
    return some([row.label for row in rows], _MOST_NAMED)
