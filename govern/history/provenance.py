"""Each value that a point's fingerprint hashes: where it is written, and the commit that last changed it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from govern.changes.differences import SCRIPT
from govern.changes.events import point_events
from govern.changes.origins import recipe_origin, recipe_place
from govern.changes.snapshot import Snapshot
from govern.history.query import lineage
from govern.history.records import Json, renamed
from govern.history.timeline import Step
from govern.model.golden import THINKING_MODE
from govern.model.points import Point, Recipe, distinct
from govern.model.rows import ROLES
from govern.yaml.document import Keys, dig, dotted, mapping

Past = list[tuple[Step | None, Json]]
"""A point's events, newest first. Those with no step are not committed."""

_DERIVED = ("scenario", "max-model-len", "total-cpu-dram-gb", "node-count")


class Setting(NamedTuple):
    name: str
    """The path by which `diff` and `log` call it."""
    value: Any
    layer: str
    path: str
    line: int
    """For a value that is written nowhere, the place of the row or the variant."""

    def last_change(self, past: Past) -> Step | None:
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


def past(point: Point, snapshot: Snapshot, steps: Sequence[Step], committed: Snapshot) -> Past:
    """The point is from `snapshot`, which may differ from `committed`, the tree of the last step."""
    name, config = point.id, point.config
    before = distinct(committed.config(config).points) if config in committed.pieces else []
    after = distinct(snapshot.config(config).points)
    event = next((event for event in point_events(before, after) if event.after is point), None)
    if event is None:
        return list(lineage(steps, *renamed(before, after).get(name, (name, config))))
    return [(None, event.to_json()), *(lineage(steps, event.before.id, config) if event.before else ())]


def settings(snapshot: Snapshot, point: Point) -> list[Setting]:
    """File by file, each in the order of its lines."""
    found = list(_row_settings(snapshot, point))
    if point.recipe:
        found += _recipe_settings(snapshot, point.recipe, point.inputs["recipe"])
    if (golden := point.golden) and golden.path and golden.length is not None:
        models = mapping(snapshot.yaml(golden.path).value)
        model = next(name for name in models if dig(models, name, THINKING_MODE))
        line = snapshot.line(golden.path, (model, THINKING_MODE, str(golden.drafts)))
        found.append(Setting("golden-acceptance", golden.length, "golden curve", golden.path, line))
    found += [Setting(SCRIPT + path, digest[:12], "script", path, 1) for path, digest in point.scripts]
    files = list(dict.fromkeys(setting.path for setting in found))
    return sorted(found, key=lambda setting: (files.index(setting.path), setting.line))


def _row_settings(snapshot: Snapshot, point: Point) -> Iterator[Setting]:
    config = snapshot.config(point.config)
    row = point.row.keys
    for keys, value in _fields(point.inputs["row"]):
        layers = (("row", row), ("block", row[:-2]), ("config", ()))
        written = (
            (layer, (*prefix, *own))
            for layer, prefix in layers
            if (own := _in_master(dig(config.entry, *prefix), keys))
        )
        layer, place = next(written, ("derived" if keys[0] in _DERIVED else "default", row))
        yield Setting(dotted(keys), value, layer, config.path, snapshot.config_line(point.config, place))


def _in_master(level: dict[str, Any], keys: Keys) -> Keys:
    """Where a row, a block or a config writes a job's field, if it does."""
    spellings = {"conc": ("conc-list", "conc-start"), "kv-offloading": ("offloading",)}
    spellings |= dict.fromkeys(ROLES, ("worker",))
    names = (keys[0], *spellings.get(str(keys[0]), ()))
    first = next((name for name in names if level.get(str(name)) is not None), None)
    if first is None or (first == "worker" and keys[:2] == ("decode", "num-worker")):
        return ()
    own = _as_written(level, (first, *keys[1:]))
    if own[1:] == ("additional-settings",) and len(keys) > 2:
        lines = [line.partition("=")[0] for line in dig(level, *own)]
        return (*own, max(number for number, name in enumerate(lines) if name == keys[2]))
    return own


def _recipe_settings(snapshot: Snapshot, recipe: Recipe, inputs: dict[str, Any]) -> Iterator[Setting]:
    for keys, value in _fields(inputs):
        own = _as_written(recipe.variant.body, keys) or keys
        origin = recipe_origin(snapshot, recipe, own)
        path, place = recipe_place(snapshot, recipe, own)
        if origin and origin.layer == recipe.variant.selector and recipe.variant.position is not None:
            place = (*place, recipe.variant.position)
        layer = origin.layer if origin else "derived"
        yield Setting(dotted(("recipe", *keys)), value, layer, path, snapshot.line(path, place))


def _as_written(written: Any, keys: Keys) -> Keys:
    """Canonical keys as a file spells them, down to the text that holds any further ones. Empty if absent."""
    own: list[str] = []
    for key in keys:
        if not isinstance(written, dict):
            break
        spellings = (name for name in reversed(written) if key in (name, name.replace("_", "-")))
        if (name := next(spellings, None)) is None or written[name] is None:
            return ()
        own.append(name)
        written = written[name]
    return tuple(own)


def _fields(value: dict[str, Any], keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """As in a difference, a list is one value."""
    for key, item in value.items():
        if isinstance(item, dict):
            yield from _fields(item, (*keys, key))
        else:
            yield (*keys, key), item
