"""The state of the fleet, as a table and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from click import style

from govern.changes.wording import short_hashes
from govern.output.cost import cell, points_text
from govern.support.words import count, one_line
from govern.sweep.status import ConfigStatus, Fleet, Freshness

FRESHNESS: tuple[Freshness, ...] = ("measured", "stale", "missing")
HEADINGS = ("Config", "Points", "Measured", "Stale", "Missing", "GPU-hours", "Since", "Image")
NUMBER_COLUMNS = range(1, 6)


def to_json(fleet: Fleet) -> dict[str, Any]:
    totals: dict[str, int] = {freshness: fleet.count(freshness) for freshness in FRESHNESS}
    return {
        "configs": [_config_json(status) for status in fleet.configs],
        "points": sum(totals.values()),
        **totals,
        **fleet.cost.to_json(),
        "unreadable": [fault._asdict() for fault in fleet.unreadable],
    }


def warnings(fleet: Fleet) -> Iterator[str]:
    for fault in fleet.unreadable:
        subject = fault.config or "a master"
        yield one_line(f"{fault.path}:{fault.line}: {subject} cannot be read and is left out: {fault.reason}")
    yield from map(one_line, fleet.measurements.warnings)


def lines(fleet: Fleet) -> Iterator[str]:
    if fleet.configs:
        heading, *rows = _aligned([HEADINGS, *map(cells, fleet.configs)])
        yield style(heading, bold=True)
        yield from rows
        yield ""
    yield from summary(fleet)
    yield from legend(fleet)


def cells(status: ConfigStatus) -> list[str]:
    """One for each of `HEADINGS`."""
    measured, stale, missing = (f"{status.count(freshness):,}" for freshness in FRESHNESS)
    if status.unverified:
        measured = f"*{measured}"
    image = short_hashes(status.images[0])
    if len(status.images) > 1:
        image += f" and {len(status.images) - 1} more"
    points = f"{len(status.points):,}"
    texts = [status.config, points, measured, stale, missing, cell(status.cost), _since(status), image]
    return list(map(one_line, texts))


def summary(fleet: Fleet) -> Iterator[str]:
    if not fleet.configs and fleet.left_out:
        yield f"The filters leave out every config, of {fleet.left_out:,}."
        return
    totals = {freshness: fleet.count(freshness) for freshness in FRESHNESS}
    parts = ", ".join(f"{total:,} {freshness}" for freshness, total in totals.items())
    yield f"{count(sum(totals.values()), 'point')} in {count(len(fleet.configs), 'config')}: {parts}."
    if fleet.cost.points:
        yield f"Bringing them up to date: {points_text(fleet.cost)}."
    if fleet.left_out:
        yield f"The filters leave out {count(fleet.left_out, 'config')}."
    if fleet.unreadable:
        unreadable = count(len(fleet.unreadable), "config or master", "configs or masters")
        yield f"Not counted: {unreadable} that cannot be read."


def legend(fleet: Fleet) -> Iterator[str]:
    if any(status.unverified for status in fleet.configs):
        yield "* Some of these results are unverified: they were imported, or measured with --endpoint."
    if any(cell(status.cost).endswith("+") for status in fleet.configs):
        yield "+ The time of some runs or engine starts is unknown, and is not in the figure."


def _since(status: ConfigStatus) -> str:
    if status.image_since:
        return status.image_since
    if status.is_image_committed:
        return "unknown"
    return "uncommitted"


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padded = []
        for column, text in enumerate(row):
            if column in NUMBER_COLUMNS:
                padded.append(text.rjust(widths[column]))
            else:
                padded.append(text.ljust(widths[column]))
        yield "  ".join(padded).rstrip()


def _config_json(status: ConfigStatus) -> dict[str, Any]:
    step = status.image_step
    return {
        "config": status.config,
        "points": len(status.points),
        **{freshness: status.count(freshness) for freshness in FRESHNESS},
        "unverified": status.unverified,
        "image": status.images[0],
        "images": status.images,
        "image_since": status.image_since,
        "image_commit": step and step.commit.id,
        "image_pr": step and step.pr,
        **status.cost.to_json(),
        "stale_points": [one.point.id for one in status.points if one.freshness == "stale"],
    }
