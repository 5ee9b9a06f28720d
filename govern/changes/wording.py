"""Short wording for points and changed values."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from govern.changes.differences import SCRIPT, Difference
from govern.changes.events import Event
from govern.changes.topologies import beyond_topology, chance_pairs
from govern.model.points import Point

_LONG_HASH = re.compile(r"(?<![0-9a-f])([0-9a-f]{8})[0-9a-f]{24,}")
_ROLE_SETTING = re.compile(
    r"(?:recipe\.|script\.)?(?:roles\.(\w+)\.(?:args|env)|"
    r"backend\.\w+_config\.(\w+)|backend\.(\w+)_environment|(?<=\.)environment)\."
)
_WIDTH = 100


def field_name(path: str) -> str:
    """An engine's setting goes by its own name, after the role if there are several."""
    found = _ROLE_SETTING.match(path)
    if found is None:
        return path.removeprefix("script.").removeprefix("roles.agg.config.")
    role = found[1] or found[2] or found[3]
    name = path[found.end() :]
    if role in (None, "agg", "aggregated"):
        return name
    return f"{role} {name}"


def value_text(value: Any) -> str:
    if value is None:
        return "unset"
    if isinstance(value, str) and value and value.isprintable():
        return value
    return json.dumps(value, ensure_ascii=False)


def short_hashes(text: str) -> str:
    return _LONG_HASH.sub(r"\1", text)


def difference_text(difference: Difference) -> str:
    path, old, new = difference
    if path.startswith(SCRIPT):
        return f"{path.removeprefix(SCRIPT)} {_file_verb(old, new)}"
    before, after = _telling_texts(difference)
    if isinstance(old, list) and isinstance(new, list) and len(before + after) > _WIDTH:
        return f"{field_name(path)} {_list_edit(old, new)}"
    if _cut(before) != _cut(after):
        before, after = _cut(before), _cut(after)
    return f"{field_name(path)} {before} -> {after}"


def fold(events: Sequence[Event]) -> dict[str, list[Point]]:
    """Each thing that happened to a config's points, with the points that it happened to."""
    folded: dict[str, list[Point]] = defaultdict(list)
    by_chance = chance_pairs(events)
    for event in events:
        assert event.point
        if event.before and event in by_chance:
            texts = [difference_text(difference) for difference in beyond_topology(event)]
            texts.append(f"{event.point.shape} takes the place of {event.before.shape}")
        elif event.type == "point-changed":
            texts = [difference_text(difference) for difference in event.changes] or ["changed"]
        else:
            texts = [f"{event.type.removeprefix('point-')} {event.point.shape}"]
        for text in dict.fromkeys(texts):
            folded[text].append(event.point)
    return dict(sorted(folded.items(), key=lambda item: -len(item[1])))


def _file_verb(old: str | None, new: str | None) -> str:
    if old and new:
        return "edited"
    if new:
        return "added"
    return "dropped"


def _telling_texts(difference: Difference) -> tuple[str, str]:
    """The shortest words for the two values that still tell them apart."""
    path, old, new = difference
    before, after = value_text(old), value_text(new)
    if before == after:
        return json.dumps(old), json.dumps(new)
    if path.endswith(("image", "container")) and isinstance(old, str) and isinstance(new, str):
        repository, colon, _ = old.partition(":")
        if colon and new.startswith(f"{repository}:"):
            before, after = before.partition(":")[2], after.partition(":")[2]
    short_before, short_after = short_hashes(before), short_hashes(after)
    if short_before == short_after:
        return before, after
    return short_before, short_after


def _list_edit(old: list[Any], new: list[Any]) -> str:
    gained = [item for item in new if item not in old]
    lost = [item for item in old if item not in new]
    parts = []
    if gained:
        parts.append(f"gains {_cut(value_text(gained))}")
    if lost:
        parts.append(f"loses {_cut(value_text(lost))}")
    return " and ".join(parts) or "is reordered"


def _cut(text: str) -> str:
    if len(text) <= _WIDTH:
        return text
    return f"{text[: _WIDTH - 3]}..."
