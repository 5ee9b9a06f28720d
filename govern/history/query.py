"""Pick from a timeline what concerns some configs or points, following points through their earlier ids."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from govern.changes.snapshot import may_name, names_point
from govern.history.records import ConfigRecord, Json, Size
from govern.history.timeline import CommitStep


class CommitEvents(NamedTuple):
    """The part of one commit that was asked for."""

    step: CommitStep
    points: list[Json]
    others: list[Json]
    rerun: dict[str, bool]
    """As in a `ConfigRecord`."""
    sizes: dict[str, Size]
    """Of the points that a new entry may ask for."""


class Selection:
    """Config keys, point ids, their leading parts and patterns. With no name, everything."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names or ["*"]
        self._everything = not names
        self._naming = cache(lambda config: {name for name in self._names if may_name(name, config)})
        self._whole = {name for name in self._names if "/" not in name}
        self._followed: dict[str, str] = {}
        """The config of each id that a named point had earlier."""
        self.unseen = set(names)
        """The names that have matched nothing so far."""

    def walk(self, steps: Sequence[CommitStep]) -> Iterator[CommitEvents]:
        """Newest first, with every commit."""
        for step in reversed(steps):
            record = step.record
            configs = {key: record.of_config(key) for key in record.configs if self._concerns(key)}
            points: list[Json] = []
            rerun: dict[str, bool] = {}
            sizes: dict[str, Size] = {}
            touched: set[str] = set()
            for key, config_record in configs.items():
                events = [event for event in config_record.events if self._wants_event(event)]
                asked = {
                    point: doubt for point, doubt in config_record.rerun.items() if self._wants(point, key)
                }
                points += events
                rerun |= asked
                sizes |= {point: Size(key, *size) for point, size in config_record.sizes.items()}
                if events or asked:
                    touched.add(key)
            others = []
            if self._everything or any(map(self._concerns, record.mentions)):
                wanted = [event for event in record.other_events() if self._wants_other(event, touched)]
                others = list(map(self._about_wanted, wanted))
            if len(self._whole) < len(self._names):
                self._follow(configs)
            yield CommitEvents(step, points, others, rerun, sizes)

    def _concerns(self, config: str) -> bool:
        return bool(self._naming(config)) or config in self._followed.values()

    def _is_named(self, point: str, config: str) -> bool:
        matched = {name for name in self._naming(config) if name in self._whole or names_point(name, point)}
        self.unseen -= matched
        return bool(matched)

    def _wants(self, point: str, config: str) -> bool:
        return self._is_named(point, config) or point in self._followed

    def _wants_event(self, event: Json) -> bool:
        config = event["config"]
        # Where an id is not there afterwards, whatever is followed under it is another point.
        if self._is_named(event.get("previous", event)["point"], config):
            return True
        return event["type"] != "point-removed" and self._wants(event["point"], config)

    def _wants_other(self, event: Json, touched: set[str]) -> bool:
        """An entry that asks only for a point's siblings is no part of that point's history."""
        if event["type"] == "entry-appended" and not self._everything:
            return any(key in touched or self._naming(key) & self._whole for key in event["configs"])
        return self._everything or any(map(self._concerns, event["configs"]))

    def _about_wanted(self, event: Json) -> Json:
        """A record that was made for some configs does not know which others a broken file holds up."""
        if self._everything or event["type"] != "file-unreadable":
            return event
        return event | {"configs": list(filter(self._concerns, event["configs"]))}

    def _follow(self, configs: dict[str, ConfigRecord]) -> None:
        earlier = {
            point: before
            for key, config_record in configs.items()
            for point, before in _earlier_names(config_record).items()
            if self._wants(point, key)
        }
        kept = {point: config for point, config in self._followed.items() if point not in earlier}
        self._followed = kept | dict(filter(None, earlier.values()))


def lineage(steps: Sequence[CommitStep], point: str, config: str) -> Iterator[tuple[CommitStep, Json]]:
    """The events that made a point what it is after the last step, newest first, back to its addition."""
    for step in reversed(steps):
        if config not in step.record.configs:
            continue
        config_record = step.record.of_config(config)
        if point not in config_record.renamed:
            events = (event for event in config_record.events if event["type"] != "point-removed")
            yield from ((step, event) for event in events if event["point"] == point)
        earlier = _earlier_names(config_record).get(point, (point, config))
        if earlier is None:
            return
        point, config = earlier


def _earlier_names(config_record: ConfigRecord) -> dict[str, tuple[str, str] | None]:
    """The id and config that each touched point had before the commit, or None if it is new."""
    names: dict[str, tuple[str, str] | None] = {}
    for event in config_record.events:
        if event["type"] == "point-removed":
            continue
        if "previous" in event:
            names[event["point"]] = (event["previous"]["point"], event["config"])
        else:
            names[event["point"]] = None
    return names | config_record.renamed


def narrowed(found: CommitEvents, types: Collection[str], fields: Sequence[str]) -> CommitEvents:
    """Only events of these types, and only changes to these fields. An empty filter lets all through."""

    def kept(events: list[Json]) -> list[Json]:
        events = [event for event in events if not types or event["type"] in types]
        if not fields:
            return events
        with_fields = []
        for event in events:
            changes = [change for change in event["changes"] if _is_field(change["path"], *fields)]
            if changes:
                with_fields.append(event | {"changes": changes})
        return with_fields

    return found._replace(points=kept(found.points), others=kept(found.others))


@cache
def _is_field(path: str, *fields: str) -> bool:
    """A field is any whole part of a path, spelled as a key or as a flag."""
    wanted = "|".join(re.escape(field.lstrip("-").replace("_", "-")) for field in fields)
    return bool(re.search(rf"(?:^|[.:/])(?:{wanted})(?:$|[.:])", path.replace("_", "-"), re.IGNORECASE))
