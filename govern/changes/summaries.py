"""A few facts about every point, kept in the cache, for commands that would otherwise resolve all configs."""

from collections.abc import Sequence
from typing import NamedTuple

from govern.changes.snapshot import Snapshot
from govern.model.points import Point, distinct
from govern.support.hashing import digest


class PointSummary(NamedTuple):
    id: str
    config: str
    fingerprint: str
    image: str
    runner: str
    scenario: str
    conc: int


def summary_of(point: Point) -> PointSummary:
    runner = point.launch.hardware.label
    return PointSummary(
        point.id, point.config, point.fingerprint, point.image, runner, point.scenario, point.conc
    )


def states_of(snapshot: Snapshot, keys: Sequence[str]) -> dict[str, str]:
    """For each config, a hash of all that decides its points: its entry, and what was read for it."""
    states = {}
    for key, trace in snapshot.traces(list(keys)).items():
        deciding = (snapshot.settings.digest, key, snapshot.pieces[key].digest, trace.asked)
        states[key] = digest(ascii(deciding).encode())
    return states


def summaries_of(snapshot: Snapshot, states: dict[str, str]) -> dict[str, list[PointSummary]]:
    """The distinct points of those configs. One that cannot be read is left out."""
    cache = snapshot.cache
    names = {key: f"summaries:{state}" for key, state in states.items()}
    cache.load(names.values())
    found = {}
    for key, name in names.items():
        if cache.get(name) is None:
            config = snapshot.config(key)
            if snapshot.faults(config):
                continue
            cache.put(name, [tuple(summary_of(point)) for point in distinct(config.points)])
        found[key] = list(map(PointSummary._make, cache.get(name)))
    return found
