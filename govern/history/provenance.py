"""Each value that a point's fingerprint hashes: where it is written, and the commit that last changed it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from govern.changes.differences import SCRIPT, short_digest
from govern.changes.events import point_events
from govern.changes.snapshot import Snapshot
from govern.history.query import lineage
from govern.history.records import Json, renamed
from govern.history.timeline import CommitStep
from govern.model.points import Point, distinct
from govern.model.values import flattened
from govern.yaml.document import Keys, dotted

Past = list[tuple[CommitStep | None, Json]]
"""A point's events, newest first. Those with no step are not committed."""


class Setting(NamedTuple):
    name: str
    """The path by which `diff` and `log` call it."""
    value: Any
    layer: str
    path: str
    line: int
    """For a value that is written nowhere, the place of the row or the variant."""

    def last_change(self, past: Past) -> CommitStep | None:
        """None where that change is not committed."""
        for step, event in past:
            if event["type"] == "point-added" or any(map(self._is_set_by, event["changes"])):
                return step
        return None

    def _is_set_by(self, change: Json) -> bool:
        if self.name.startswith(SCRIPT):  # By content, since the file may have moved.
            return bool(change["path"].startswith(SCRIPT) and change["new"] == self.value)
        shorter, longer = sorted((f"{self.name}.", f"{change['path']}."), key=len)
        return longer.startswith(shorter)


def past(point: Point, snapshot: Snapshot, steps: Sequence[CommitStep], committed: Snapshot) -> Past:
    """The point is from `snapshot`, which may differ from `committed`, the tree of the last step."""
    name, config = point.id, point.config
    before = distinct(committed.points_of(config))
    after = distinct(snapshot.config(config).points)
    event = next((event for event in point_events(before, after) if event.after is point), None)
    if event is None:
        return list(lineage(steps, *renamed(before, after).get(name, (name, config))))
    history: Past = [(None, event.to_json())]
    if event.before:
        history += lineage(steps, event.before.id, config)
    return history


def settings(snapshot: Snapshot, point: Point) -> list[Setting]:
    """File by file, each in the order of its lines."""
    found: dict[Keys, Setting] = {}
    everything = point.settings
    in_order = {"labels": everything["labels"], **everything}
    for field, value in flattened(in_order):
        name = point.origins.name(field)
        if name is None or name in found or (value in (None, {}) and field[0] != "extras"):
            continue
        layer, path, keys = point.origins.origin(field)
        found[name] = Setting(dotted(name), value, layer, path, snapshot.line(path, keys))
    listed = list(found.values())
    for file in point.launch.files:
        listed.append(Setting(SCRIPT + file.path, short_digest(file), "script", file.path, 1))
    files = list(dict.fromkeys(setting.path for setting in listed))
    return sorted(listed, key=lambda setting: (files.index(setting.path), setting.line))
