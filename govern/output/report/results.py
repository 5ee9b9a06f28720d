"""What `govern results` says."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

from govern.output.report import wording
from govern.output.report.text import table
from govern.report.metrics import DEVICE_THROUGHPUT, THROUGHPUT
from govern.results.importing import RowOutcome, RowStatus
from govern.results.listing import Listing
from govern.support.words import count, one_line, some

Outcomes = Mapping[str, Sequence[RowOutcome]]
"""By file."""

_TOTALS = {
    "present": "already present",
    "unmatched": "matched no point",
    "ambiguous": "matched several",
    "unusable": "unusable",
}


def import_json(outcomes: Outcomes, totals: Counter[RowStatus]) -> dict[str, Any]:
    rows = []
    for file, of_file in outcomes.items():
        for outcome in of_file:
            rows.append({"file": file, **outcome._asdict()})
    summary = {status: totals[status] for status in get_args(RowStatus)}
    return {"summary": summary, "rows": rows}


def passed_over_note(files: Sequence[str]) -> str:
    return one_line(f"passed over {count(len(files), 'file')} with no result of its own: {some(files, 3)}")


def import_lines(
    outcomes: Outcomes, totals: Counter[RowStatus], revision: str, folder: str, *, dry_run: bool
) -> Iterator[str]:
    points = set()
    for file, of_file in outcomes.items():
        for outcome in of_file:
            if outcome.reason:
                yield one_line(f"{file}: row {outcome.row}: {outcome.status}: {outcome.reason}")
            if outcome.status == "imported":
                points.add(outcome.points[0])

    results = count(totals["imported"], "result")
    if dry_run:
        summary = f"would import {results}"
    else:
        summary = f"imported {results}"
    if points:
        summary += f" of {count(len(points), 'point')}"
    summary += f" at {revision}"
    for status in get_args(RowStatus):
        if status != "imported" and totals[status]:
            summary += f"; {totals[status]:,} {_TOTALS[status]}"
    yield one_line(summary)
    if points and not dry_run:
        yield f"They are marked unverified. Commit {folder}, and see them with `govern report`."


def uncommitted_note(rev: str, edited: int) -> str:
    return (
        f"note: the working tree has edited {edited:,} of these points since {rev}, and the results count "
        "for them as committed; to import results of the edit, commit it first"
    )


def listing_json(listing: Listing) -> dict[str, Any]:
    stands = {"point": listing.point, "state": listing.state, "reason": listing.reason}
    return listing.run.model_dump(mode="json", exclude={"format"}) | stands


def listing_lines(found: Sequence[Listing]) -> Iterator[str]:
    if not found:
        yield "No stored result. Run `govern resweep KEY`, or `govern results import FILE --rev REV`."
        return
    title = DEVICE_THROUGHPUT.short_title
    cells = [("id", "point", "recorded", "origin", title, "state", "reason")]
    for listing in found:
        run, point, state, reason = listing
        if listing.is_baseline:
            state, reason = "baseline", "base's side of `resweep --ab`"
        throughput = wording.figure(run.metrics.get(THROUGHPUT.name))
        recorded = f"{run.created:%Y-%m-%d %H:%M}"
        cells.append(
            (run.id, one_line(point), recorded, run.origin, throughput, state, one_line(reason or ""))
        )
    yield from table(cells, figures={title})


def export_lines(rows: int, gaps: Mapping[str, Sequence[str]], side: str, *, partial: bool) -> Iterator[str]:
    if partial:
        level = "warning"
    else:
        level = "error"
    for curve, ids in gaps.items():
        yield one_line(f"{level}: the curve {curve} is not whole: no result for {some(ids)}")
    if gaps and not partial:
        yield "Nothing is exported. Measure those points, or accept the gaps with --partial."
    elif rows:
        yield f"exported {count(rows, 'row')}"
    else:
        yield f"no point in {side} has a valid result"
