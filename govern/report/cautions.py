"""What a reader must know before trusting a curve."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from govern.report.contents import ComparedPoint, Curve, config_keys
from govern.report.metrics import INTERACTIVITY, LATENCY
from govern.report.settings import ReportSettings
from govern.results.evidence import condition
from govern.support.words import some

_MOST_NAMED = 6

_Groups = dict[str | None, list[ComparedPoint]]
"""Points by a value that they share. None where it is not known."""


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
        yield "no point has a result; run `govern resweep KEY`, or `govern results import FILE --rev REV`"
    elif missing:
        yield f"the curve is not whole: no result for {_named(missing)}"
    lost = [removal.row for removal in curve.removed if removal.covered is False]
    if lost:
        yield f"head's curve does not reach the removed {_named(lost)}"


def _on_both_sides(rows: list[ComparedPoint]) -> Iterator[str]:
    doubled = [row for row in rows if row.status != "unchanged" and _shares_an_imported_run(row)]
    if doubled:
        yield f"one imported run counts for both base and head of {_named(doubled)}; revoke the wrong copy"


def _shares_an_imported_run(row: ComparedPoint) -> bool:
    on_base = {run.row_digest for run in row.base_runs if run.row_digest is not None}
    return any(run.row_digest in on_base for run in row.head_runs)


def _mixtures(rows: list[ComparedPoint]) -> Iterator[str]:
    by_pulled_image = _grouped(rows, lambda row: row.image.replace("#", "/", 1))
    yield from _mixture("images", by_pulled_image)
    shown = [row for row in rows if row.head_runs]
    yield from _mixture("hardware", _by_condition(shown, "hardware"))
    # One tag or model name can stand for different bytes on different days.
    for image, alike in _grouped(shown, lambda row: row.image).items():
        yield from _mixture(f"digests of {image}", _by_condition(alike, "image_digest"))
        yield from _mixture(f"engine versions of {image}", _by_condition(alike, "engine_version"))
    for model, alike in _by_condition(shown, "model").items():
        yield from _mixture(f"revisions of {model}", _by_condition(alike, "model_revision"))


def _by_condition(rows: list[ComparedPoint], name: str) -> _Groups:
    return _grouped(rows, lambda row: condition(row.head_runs, name))


def _grouped(rows: list[ComparedPoint], value_of: Callable[[ComparedPoint], str | None]) -> _Groups:
    groups: _Groups = defaultdict(list)
    for row in rows:
        groups[value_of(row)].append(row)
    return groups


def _mixture(what: str, groups: _Groups) -> Iterator[str]:
    known = {value: rows for value, rows in groups.items() if value}
    if len(known) < 2:
        return
    # Configs are the shorter thing to name, unless one of them has points in several groups.
    configs = []
    for rows in known.values():
        configs += config_keys(rows)
    is_by_config = len(configs) == len(set(configs))
    parts = []
    for value, rows in known.items():
        if is_by_config:
            names = ", ".join(config_keys(rows))
        else:
            names = _named(rows)
        parts.append(f"{value} for {names}")
    yield f"the curve mixes {what}: {'; '.join(parts)}"


def _frontier(curve: Curve, least: int) -> Iterator[str]:
    placed = curve.places("head", LATENCY)
    on_frontier = len(curve.frontier("head"))
    if placed and on_frontier < least:
        yield f"fewer than {least} points on the frontier: {on_frontier} of the {len(placed)} with results"
    elif len(curve.rows) < least:
        yield f"fewer than {least} points on the frontier, since the curve has only {len(curve.rows)}"

    unplaced = [row for row in curve.rows if row.head_runs and row.id not in placed]
    figures = f"throughput and {curve.statistic} end-to-end latency"
    if unplaced and placed:
        yield f"the frontier leaves out {_named(unplaced)}, for want of {figures}"
    elif unplaced and least:
        caution = f"the frontier cannot be counted, since no result has both {figures}"
        against_interactivity = curve.frontier("head", INTERACTIVITY)
        if against_interactivity:
            caution += f"; against interactivity it has {len(against_interactivity)}"
        yield caution


def _named(rows: list[ComparedPoint]) -> str:
    return some([row.label for row in rows], _MOST_NAMED)
