"""The GPU-hours that a range's entries asked for, and those that its changes needed."""

from collections import Counter
from collections.abc import Iterable
from functools import cache, partial

from govern.changes.project import Project
from govern.history.query import CommitEvents
from govern.history.records import Size
from govern.history.stat import kinds_of_points
from govern.model.points import Point
from govern.sweep.cost import HOUR
from govern.sweep.timing import stored_timings

_ASKED = ("asked_affected", "asked_unchanged", "asked_unknown")


def past_cost(commits: Iterable[CommitEvents], project: Project, rev: str | None) -> dict[str, float]:
    """A run that states no duration is timed as the point of its id at `rev`. Engine starts are left out."""
    timings = stored_timings(project)
    last = cache(partial(project.at, rev))

    @cache
    def points_of(key: str) -> dict[str, Point]:
        return {point.id: point for point in last().points_of(key)}

    def seconds_of(point_id: str, size: Size) -> float | None:
        if size.seconds or not timings.has_results:
            return size.seconds
        point = points_of(size.config).get(point_id)
        if point is None:
            return None
        return timings.of(point).run_seconds

    hours: dict[str, float] = dict.fromkeys(_ASKED, 0.0)
    counts: Counter[str] = Counter()
    for found in commits:
        for point_id, kind in kinds_of_points(found):
            if kind not in _ASKED:
                continue
            size = found.sizes[point_id]
            seconds = seconds_of(point_id, size)
            if seconds is None:
                counts["unpriced"] += 1
            else:
                counts["priced"] += 1
                hours[kind] += size.gpus * seconds / HOUR
    return {
        "asked": sum(hours.values()),
        "needed": hours["asked_affected"],
        "unchanged": hours["asked_unchanged"],
        "unknown": hours["asked_unknown"],
        "priced": counts["priced"],
        "unpriced": counts["unpriced"],
    }
