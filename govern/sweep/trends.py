"""A config's measurements along the commits that changed it."""

from collections.abc import Sequence
from typing import NamedTuple

from govern.changes.summaries import PointSummary
from govern.history.timeline import CommitStep
from govern.sweep.measurements import MeanFigures
from govern.sweep.status import ConfigStatus, Fleet


class Revision(NamedTuple):
    """A commit that changed some of the config's points, or the working tree."""

    step: CommitStep | None
    new_images: list[str]
    """The images that it moved points to."""


class Span(NamedTuple):
    """One measured version of a point, and the revisions through which it lasted, by their places."""

    first: int
    last: int
    measurement: MeanFigures


class TrendLine(NamedTuple):
    conc: int
    label: str
    spans: list[Span]


class Trend(NamedTuple):
    revisions: Sequence[Revision]
    """Oldest first, from the first that has a result."""
    series: Sequence[TrendLine]
    """Of the points that have a result for some version, by concurrency."""


def trend_of(status: ConfigStatus, fleet: Fleet) -> Trend | None:
    """None where no version of any point was measured."""
    measured: dict[tuple[PointSummary, int], MeanFigures] = {}
    new_images: dict[int, dict[str, None]] = {}
    for one in status.points:
        image = one.lineage[0].image
        for version in one.lineage:
            moves = new_images.setdefault(version.step, {})
            if version.image != image:
                image = version.image
                moves[image] = None
            measurement = fleet.measurements.of(version.fingerprint, one.point.scenario)
            if measurement:
                measured[one.point, version.step] = measurement
    if not measured:
        return None

    start = min(step for _, step in measured)
    steps = sorted(step for step in new_images if step >= start)
    places = {step: place for place, step in enumerate(steps)}
    series = []
    labels = _labels(status)
    for one, label in zip(status.points, labels, strict=True):
        spans: list[Span] = []
        last = len(steps) - 1
        for version in reversed(one.lineage):
            if version.step < start:
                break
            first = places[version.step]
            if (one.point, version.step) in measured:
                spans.insert(0, Span(first, last, measured[one.point, version.step]))
            last = first - 1
        if spans:
            series.append(TrendLine(one.point.conc, label, spans))
    series.sort(key=lambda line: line.conc)
    revisions = [Revision(fleet.versions.step_at(step), list(new_images[step])) for step in steps]
    return Trend(revisions, series)


def _labels(status: ConfigStatus) -> list[str]:
    """Each point's concurrency where that tells them apart, and else the rest of its id."""
    labels = [f"c{one.point.conc}" for one in status.points]
    if len(set(labels)) == len(labels):
        return labels
    return [one.point.id.removeprefix(f"{status.config}/") for one in status.points]
