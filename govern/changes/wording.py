"""Short wording for counts, points and changed values."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from govern.changes.differences import SCRIPT, Difference
from govern.changes.events import Event
from govern.model.points import Point

_LONG_HASH = re.compile(r"(?<![0-9a-f])([0-9a-f]{8})[0-9a-f]{24,}")
_ROLE_SETTING = re.compile(
    r"recipe\.(?:roles\.(\w+)\.(?:args|env)|backend\.\w+_config\.(\w+)|backend\.(\w+)_environment|environment)\."
)
_WIDTH = 100


def concurrencies(points: Iterable[Point]) -> str:
    values = [f"c{conc}" for conc in sorted({point.conc for point in points})]
    return ", ".join(values if len(values) <= 12 else [*values[:10], "...", values[-1]])


def field_name(path: str) -> str:
    """An engine's setting goes by its own name, after the role if there are several."""
    if found := _ROLE_SETTING.match(path):
        role = found[1] or found[2] or found[3]
        return ("" if role in (None, "agg", "aggregated") else f"{role} ") + path[found.end() :]
    return path


def value_text(value: Any) -> str:
    if value is None:
        return "unset"
    return (
        value
        if isinstance(value, str) and value and value.isprintable()
        else json.dumps(value, ensure_ascii=False)
    )


def difference_text(difference: Difference) -> str:
    path, old, new = difference
    if path.startswith(SCRIPT):
        verb = "edited" if old and new else "added" if new else "dropped"
        return f"{path.removeprefix(SCRIPT)} {verb}"
    before, after = value_text(old), value_text(new)
    if before == after:
        before, after = json.dumps(old), json.dumps(new)
    if (
        isinstance(old, str)
        and isinstance(new, str)
        and old.partition(":")[:2] == (new.partition(":")[0], ":")
        and path.endswith(("image", "container"))
    ):
        before, after = before.partition(":")[2], after.partition(":")[2]
    short = [_LONG_HASH.sub(r"\1", text) for text in (before, after)]
    before, after = short if short[0] != short[1] else (before, after)
    if isinstance(old, list) and isinstance(new, list) and len(before + after) > _WIDTH:
        gained, lost = [item for item in new if item not in old], [item for item in old if item not in new]
        parts = [
            f"{verb} {_cut(value_text(items))}"
            for verb, items in (("gains", gained), ("loses", lost))
            if items
        ]
        return f"{field_name(path)} {' and '.join(parts) or 'is reordered'}"
    if _cut(before) != _cut(after):
        before, after = _cut(before), _cut(after)
    return f"{field_name(path)} {before} -> {after}"


def fold(events: Sequence[Event]) -> dict[str, list[Point]]:
    """Each thing that happened to a config's points, with the points that it happened to."""
    folded: dict[str, list[Point]] = defaultdict(list)
    for event in events:
        assert event.point
        if event.type == "point-changed":
            texts = [difference_text(difference) for difference in event.changes] or ["changed"]
        else:
            shape = event.point.id.removeprefix(f"{event.point.config}/").replace(f"/c{event.point.conc}", "")
            texts = [f"{event.type.removeprefix('point-')} {shape.partition('@')[0]}"]
        for text in dict.fromkeys(texts):
            folded[text].append(event.point)
    return dict(sorted(folded.items(), key=lambda item: -len(item[1])))


def _cut(text: str) -> str:
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 3]}..."
