"""What one commit did, as plain data for the cache."""

import marshal
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from govern.changelog.entries import Entry
from govern.changes.change import Change
from govern.changes.events import Event, point_events
from govern.model.points import Point

Json = dict[str, Any]
Sides = tuple[list[Point], list[Point]]

_LINKED = re.compile(r"/([0-9]{1,9})/?$")


class Size(NamedTuple):
    """What the cost of a point's run is worked out from."""

    config: str
    gpus: int
    seconds: float | None
    """The duration that it states."""


class ConfigRecord(NamedTuple):
    """What a commit did to one config."""

    events: list[Json]
    """As `diff` gives them, with `entry`: the new entry that covers the point, if one does."""
    renamed: dict[str, tuple[str, str]]
    """The earlier id and config of each point that has a new id and its old fingerprint: a tie-breaker came
    or went, or the config has a new key."""
    rerun: dict[str, bool]
    """The unchanged points that a new entry asks for, and whether they may have changed unseen."""
    images: dict[str, str]
    """Of each added or changed point."""
    scenarios: dict[str, str]
    """Of each added or changed point."""
    sizes: dict[str, tuple[int, float | None]]
    """The GPUs and the stated seconds of each point, where a new entry names the config."""


class CommitRecord(NamedTuple):
    configs: dict[str, bytes]
    """By config, packed: most questions are about one config, and should not pay for the others."""
    others: bytes
    """The events about entries and unreadable files, packed. Each lists the keys that it is about."""
    mentions: list[str]
    """All of those keys."""
    pr: int | None
    """The pull request that all of its new entries link to."""
    judged: bool
    """Whether it has a changelog that can be read."""
    dropped: list[str]
    """The keys that its parent has and that it lacks."""

    def of_config(self, config: str) -> ConfigRecord:
        return ConfigRecord(*_unpack(self.configs[config]))

    def other_events(self) -> list[Json]:
        return list(_unpack(self.others))


def record(
    change: Change,
    sides: dict[str, Sides],
    departed: Sequence[Point],
    others: Mapping[Event, list[str]],
    *,
    judged: bool,
) -> CommitRecord:
    """`sides` has the points, before and after, of each config that may differ or that a new entry names.

    `departed` are the removed points that may have moved to another config. `others` are the events about
    entries and files, each with the keys that it is about.
    """
    described = [event.to_json() | {"configs": keys} for event, keys in others.items()]
    entries = {
        event.new_entry: data["entry"]
        for event, data in zip(others, described, strict=True)
        if event.new_entry and not event.old_entry
    }
    configs = {}
    for key, (before, after) in sides.items():
        events = point_events(before, after)
        gone = dict.fromkeys([*removed_by(events), *departed])
        added = [event.after for event in events if event.after and not event.before]
        naming = {entry: value for entry, value in entries.items() if entry.names(key)}
        asking = [entry for entry in naming if not entry.says("append-only")]
        touched = {point for event in events for point in (event.before, event.after)}
        old = [point for point in before if point not in touched]
        kept = [point for point in after if point not in touched]
        rerun = {}
        for point in kept:
            if any(entry.covers(key, point.scenario) for entry in asking):
                rerun[point.id] = bool(point.unresolved) or change.reaches_shared_edit(point)
        affected = [event.after for event in events if event.after]
        sizes = {}
        if naming:
            sizes = {point.id: (point.labels.gpus, point.load.stated_seconds) for point in after}
        config_record = ConfigRecord(
            events=[event.to_json() | {"entry": _covering(event.after, naming)} for event in events],
            renamed=renamed(old, kept) | renamed(list(gone), added),
            rerun=rerun,
            images={point.id: point.image for point in affected},
            scenarios={point.id: point.scenario for point in affected},
            sizes=sizes,
        )
        if config_record.events or config_record.renamed or config_record.rerun:
            configs[key] = _pack(tuple(config_record))
    mentions = sorted({key for data in described for key in data["configs"]})
    pr = _common_pr(entries)
    dropped = sorted(change.base.pieces.keys() - change.head.pieces.keys())
    return CommitRecord(configs, _pack(described), mentions, pr, judged, dropped)


def _common_pr(entries: Iterable[Entry]) -> int | None:
    numbers = set()
    for entry in entries:
        found = _LINKED.search(entry.link)
        if found is None:
            return None
        numbers.add(int(found[1]))
    if len(numbers) == 1:
        return numbers.pop()
    return None


def removed_by(events: Sequence[Event]) -> list[Point]:
    return [event.before for event in events if event.before and not event.after]


def _covering(after: Point | None, naming: dict[Entry, Any]) -> Any:
    """Any entry that names the config accounts for a removal."""
    for entry, described in naming.items():
        if after is None or entry.covers(after.config, after.scenario):
            return described
    return None


def renamed(old: Sequence[Point], new: Sequence[Point]) -> dict[str, tuple[str, str]]:
    """Pair points by fingerprint, leaving out those that have kept their id too."""
    if not new:
        return {}
    before = {(point.id, point.fingerprint) for point in old}
    after = {(point.id, point.fingerprint) for point in new}
    waiting = defaultdict(list)
    for point in old:
        if (point.id, point.fingerprint) not in after:
            waiting[point.fingerprint].append((point.id, point.config))
    earlier_names = {}
    for point in new:
        if (point.id, point.fingerprint) not in before and waiting[point.fingerprint]:
            earlier_names[point.id] = waiting[point.fingerprint].pop(0)
    return earlier_names


def _pack(value: Any) -> bytes:
    return zlib.compress(marshal.dumps(value), 1)


def _unpack(packed: bytes) -> Any:
    return marshal.loads(zlib.decompress(packed))
