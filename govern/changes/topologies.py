"""Words for some of a config's points, with the topology wherever a concurrency alone would mislead."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from govern.changes.differences import SCRIPT, Difference
from govern.changes.events import Event
from govern.model.points import Point
from govern.support.words import count

_MOST_NAMED = 3


def concurrencies(points: Iterable[Point]) -> str:
    names = [f"c{conc}" for conc in sorted({point.conc for point in points})]
    if len(names) > 12:
        names = [*names[:10], "...", names[-1]]
    return ", ".join(names)


def which_points(points: Sequence[Point], among: Sequence[Point]) -> str:
    """As in `c1, c4`, or `tp2 at c1, c4; tp4 at c1` if another of `among` has one of those concurrencies."""
    ids = {point.id for point in points}
    concs = {point.conc for point in points}
    rivals = [point for point in among if point.id not in ids and point.conc in concs]
    if not rivals:
        return concurrencies(points)

    workloads = {point.shape.partition("/")[0] for point in (*points, *rivals)}
    contested = {(point.shape, point.conc) for point in rivals}
    by_name = defaultdict(list)
    for point in points:
        name = point.shape
        if len(workloads) == 1:
            name = name.split("/", 1)[-1]
        tie_breaker = point.id.removeprefix(point.config).partition("@")[2]
        if tie_breaker and (point.shape, point.conc) in contested:
            name += f"@{tie_breaker}"
        by_name[name].append(point)
    if len(by_name) > _MOST_NAMED:
        return count(len(ids), "point")
    return "; ".join(f"{name} at {concurrencies(group)}" for name, group in by_name.items())


def chance_pairs(events: Sequence[Event]) -> set[Event]:
    """The changed points whose two sides have little in common but a concurrency.

    Where a topology's points all become one other, its row was edited. Where some go elsewhere or are
    removed, the search space was redrawn, and the fields in which a pair differs tell a reader nothing.
    """
    fates: dict[tuple[str, str], set[str | None]] = defaultdict(set)
    moved = {}
    for event in events:
        if not event.before:
            continue
        origin = (event.before.config, event.before.shape)
        if not event.after:
            fates[origin].add(None)
        elif event.after.shape != event.before.shape:
            fates[origin].add(event.after.shape)
            moved[event] = origin
    return {event for event, origin in moved.items() if len(fates[origin]) > 1}


def beyond_topology(event: Event) -> list[Difference]:
    """The differences that hold whichever two points of a config are paired."""
    return [one for one in event.changes if one.path in ("image", "model") or one.path.startswith(SCRIPT)]
