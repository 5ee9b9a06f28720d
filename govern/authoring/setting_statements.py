"""Statements about what changed in the settings of points, such as "Change `tp` from `4` to `8`"."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from govern.changes.change import Change
from govern.changes.differences import SCRIPT, Difference, point_differences
from govern.changes.events import Event
from govern.changes.topologies import chance_pairs, concurrencies
from govern.changes.wording import field_name, value_text
from govern.model.points import Point, distinct
from govern.support import placeholders

_VALUE_WIDTH = 250
_UNKNOWN = "‹"
_FROM_HOST = re.compile(r"‹(\$[^‹›«»]*)›")
"""An unknown value that reads as the script wrote it, such as `${RATIO:-0.75}`."""


class Statement(NamedTuple):
    text: str
    path: str
    """The field or file, as in a `Difference`."""
    points: list[Point]


_Edits = dict[Point, Difference]
"""What happened to one field, for each point."""


def setting_statements(change: Change, events: Sequence[Event]) -> list[Statement]:
    """The image comes first, and then what holds for the most points."""
    by_chance = chance_pairs(events)
    by_path: dict[str, _Edits] = defaultdict(dict)
    for event in events:
        if not (event.before and event.after):
            continue
        if event in by_chance:
            differences = [one for one in event.changes if one.path in ("image", "model")]
        else:
            differences = _worth_telling(event.changes, event.after) or [Difference("", None, None)]
        for difference in differences:
            by_path[difference.path][event.after] = difference
    for point, difference in _retunes_of_added_points(change, events):
        by_path[difference.path][point] = difference

    statements = []
    for path, edits in by_path.items():
        by_text = defaultdict(list)
        for point, text in _texts(change, path, edits).items():
            by_text[text].append(point)
        statements += [Statement(text, path, points) for text, points in by_text.items()]
    return sorted(statements, key=lambda statement: (statement.path != "image", -len(statement.points)))


def _retunes_of_added_points(change: Change, events: Sequence[Event]) -> Iterator[tuple[Point, Difference]]:
    """An added point has no earlier self, but it shares what changed throughout its topology."""
    added = defaultdict(list)
    for event in events:
        if event.after and not event.before:
            added[event.after.config, event.after.shape].append(event.after)
    for (key, shape), points in added.items():
        before = [point for point in distinct(change.base.points_of(key)) if point.shape == shape]
        after = [point for point in distinct(change.head.points_of(key)) if point.shape == shape]
        for difference in _changed_throughout(before, after):
            for point in points:
                yield point, difference


def _changed_throughout(before: list[Point], after: list[Point]) -> list[Difference]:
    """The settings that have one value in all points before, and another in all points after."""
    # One point on each side cannot tell a retune from a value that follows the concurrency.
    if not before or len(before) == len(after) == 1:
        return []
    common = _worth_telling(point_differences(before[0], after[0]), after[0])
    pairs = [(before[0], point) for point in after[1:]]
    pairs += [(point, after[0]) for point in before[1:]]
    for old, new in pairs:
        if not common:
            break
        differences = point_differences(old, new)
        common = [difference for difference in common if difference in differences]
    return [difference for difference in common if not difference.path.startswith(SCRIPT)]


def _worth_telling(differences: list[Difference], point: Point) -> list[Difference]:
    """Less a recipe's copy of the new image, and the guesses that a script's edit says better."""
    paths = [difference.path for difference in differences]
    edits_script = any(path.startswith(SCRIPT) for path in paths)
    told = []
    for difference in differences:
        if "image" in paths and difference.path != "image" and difference.new == point.image:
            continue
        if edits_script and _UNKNOWN in _text(difference.old) + _text(difference.new):
            continue
        told.append(difference)
    return told


def _texts(change: Change, path: str, edits: _Edits) -> dict[Point, str]:
    if not path:
        return dict.fromkeys(edits, "Make 1 change")
    if path.startswith(SCRIPT):
        file = path.removeprefix(SCRIPT)
        edited = _file_edit(change, file)
        return {point: _file_text(file, edit, edited) for point, edit in edits.items()}

    name = field_name(path)
    texts = {point: _field_text(name, edit.old, edit.new) for point, edit in edits.items()}
    dropped = {point: edit for point, edit in edits.items() if edit.new is None}
    kept = {point: edit for point, edit in edits.items() if edit.new is not None}
    if len({texts[point] for point in dropped}) > 1:
        texts |= dict.fromkeys(dropped, f"Drop `{name}`")
    if len({texts[point] for point in kept}) > 2:
        summary = _extension(name, kept) or _scaling(name, kept) or _by_concurrency(name, kept)
        if summary and _can_quote(summary):
            texts |= dict.fromkeys(kept, summary)
    return texts


def _field_text(name: str, old: Any, new: Any) -> str:
    before, after = _text(old), _text(new)
    if old is None and new is True:
        text = f"Set `{name}`"
    elif old is None:
        text = f"Set `{name}` to `{after}`"
    elif new is None and old is True:
        text = f"Drop `{name}`"
    elif new is None:
        text = f"Drop `{name}`, which was `{before}`"
    else:
        text = f"Change `{name}` from `{before}` to `{after}`"
    if before != after and _fit(before, after) and _can_quote(text):
        return text
    return f"Change `{name}`"


def _extension(name: str, edits: _Edits) -> str | None:
    """Lists that all gain the same items at their ends."""
    gains = set()
    for _, old, new in edits.values():
        if not (isinstance(old, list) and isinstance(new, list)) or new[: len(old)] != old:
            return None
        gains.add(_text(new[len(old) :]))
    if len(gains) > 1 or not _fit(*gains):
        return None
    return f"Extend `{name}` with `{gains.pop()}`"


def _scaling(name: str, edits: _Edits) -> str | None:
    """A value that becomes a multiple of the concurrency."""
    before = _multiple_of_concurrency({point: edit.old for point, edit in edits.items()})
    after = _multiple_of_concurrency({point: edit.new for point, edit in edits.items()})
    if not after:
        return None
    if not before:
        return f"Set `{name}` to `{after}`"
    return f"Change `{name}` from `{before}` to `{after}`"


def _multiple_of_concurrency(values: dict[Point, Any]) -> str | None:
    factors = set()
    for point, value in values.items():
        text = _text(value)
        if not text.isdecimal() or not point.conc or int(text) % point.conc:
            return None
        factors.add(int(text) // point.conc)
    if len(factors) > 1 or len({point.conc for point in values}) < 3:
        return None
    if factors == {1}:
        return "concurrency"
    return f"{factors.pop()} x concurrency"


def _by_concurrency(name: str, edits: _Edits) -> str | None:
    """A short new value that the concurrency alone decides."""
    by_value = defaultdict(list)
    for point, edit in edits.items():
        by_value[_text(edit.new)].append(point)
    pairs = {(point.conc, _text(edit.new)) for point, edit in edits.items()}
    if len(pairs) > len({point.conc for point in edits}) or not _fit(" ".join(by_value)):
        return None
    if len(by_value) == 1:
        return f"Set `{name}` to `{next(iter(by_value))}`"
    values = [f"`{value}` at {concurrencies(points)}" for value, points in by_value.items()]
    return f"Set `{name}` to {', '.join(values)}"


def _file_text(file: str, edit: Difference, edited: str) -> str:
    if edit.old and edit.new:
        return edited
    if edit.new:
        return f"Run `{file}`"
    return f"Stop running `{file}`"


def _file_edit(change: Change, file: str) -> str:
    """Where one line of code is all that differs, it is quoted."""
    plain = f"Edit `{file}`"
    if not (change.base.tree.resolve(file) == change.head.tree.resolve(file) == file):
        return plain
    old_lines = _code_lines(change.base.tree.read(file))
    new_lines = _code_lines(change.head.tree.read(file))
    if len(old_lines) != len(new_lines):
        return plain
    differing = [(old, new) for old, new in zip(old_lines, new_lines, strict=True) if old != new]
    if len(differing) != 1:
        return plain
    old, new = differing[0]
    quoted = f"Replace `{old}` with `{new}` in `{file}`"
    if _fit(old, new) and _can_quote(quoted):
        return quoted
    return plain


def _code_lines(content: bytes) -> list[str]:
    lines = [line.strip() for line in content.decode(errors="replace").split("\n")]
    return [line for line in lines if line and not line.startswith("#")]


def _text(value: Any) -> str:
    return _FROM_HOST.sub(r"\1", value_text(value))


def _fit(*values: str) -> bool:
    """Whether each can stand between backticks."""
    return all(len(value) <= _VALUE_WIDTH and value.isprintable() and "`" not in value for value in values)


def _can_quote(text: str) -> bool:
    return _UNKNOWN not in text and not placeholders.in_prose(text)
