"""Field-level reasons, for points whose fingerprints differ and for entries that were rewritten."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from govern.model import values
from govern.model.labels import Labels
from govern.model.launch import InputFile, Launch
from govern.model.origins import UNWRITTEN
from govern.model.points import Point
from govern.support.hashing import hash_value
from govern.yaml.document import Keys, dig, dotted

SCRIPT = "script:"
_SHORT_DIGEST = 12


class Difference(NamedTuple):
    path: str
    """A row's field (`image`), a recipe's (`recipe.roles.agg.args.max-num-seqs`), or `script:` and a file."""
    old: Any
    new: Any
    """None stands for absent."""


def point_differences(before: Point, after: Point) -> list[Difference]:
    """Labels first, then the launch and the load, then files."""
    found = _named(before, after, _label_edits(before.labels, after.labels))
    last: list[Difference] = []
    # What an untouched script does differently only follows from the row, or from another script.
    untouched = _evaluated_files(before) & _evaluated_files(after)
    follows_from_row = bool(found and untouched) and untouched == _evaluated_files(after)
    if _is_recipe_read(before) == _is_recipe_read(after):
        loads = ({"load": point.load.settings} for point in (before, after))
        edits = [*_launch_edits(before.launch, after.launch), *_edits(*loads)]
        if bool(before.launch.command) != bool(after.launch.command):
            # One side's flags could not be read, which does not make them absent.
            edits = [edit for edit in edits if edit.field[0] != "roles"]
        if follows_from_row and not after.reference:
            edits = [edit for edit in edits if edit.field[0] not in ("roles", "client")]
        found += _named(before, after, [edit for edit in edits if edit.field != ("acceptance",)])
        last = _named(before, after, [edit for edit in edits if edit.field == ("acceptance",)])
    if _recipe_name(before) != _recipe_name(after) and not (
        _is_recipe_read(before) and _is_recipe_read(after)
    ):
        found.append(Difference("recipe", _recipe_name(before), _recipe_name(after)))
    hidden = {SCRIPT + path for path, _ in untouched}
    found += [difference for difference in _file_differences(before, after) if difference.path not in hidden]
    found += last
    old_unseen, new_unseen = _unseen_beside_recipe(before), _unseen_beside_recipe(after)
    if old_unseen != new_unseen:
        found.append(Difference("unresolved", old_unseen, new_unseen))
    return found or _file_differences(before, after, lambda file: file.digest)


def entry_differences(old: dict[str, Any], new: dict[str, Any]) -> list[Difference]:
    """An entry may hold anything. A list is one value."""
    # Its import takes as long as the whole hook, which compares no entries.
    from deepdiff import DeepDiff

    tree = DeepDiff(old, new, view="tree", threshold_to_diff_deeper=0, zip_ordered_iterables=True)
    differing = set()
    for levels in tree.values():
        for level in levels:
            keys = level.path(output_format="list")
            in_list = [at for at, key in enumerate(keys) if isinstance(key, int)]
            differing.add(tuple(keys[: min(in_list, default=len(keys))]))
    return [Difference(dotted(keys), dig(old, *keys), dig(new, *keys)) for keys in sorted(differing)]


def short_digest(file: InputFile) -> str:
    return file.digest[:_SHORT_DIGEST]


class _Edit(NamedTuple):
    field: Keys
    old: Any
    new: Any


# Sibling points share their labels and their launch, which are then compared once.


@lru_cache(maxsize=8)
def _label_edits(old: Labels, new: Labels) -> list[_Edit]:
    return list(_edits({"labels": old.settings}, {"labels": new.settings}))


@lru_cache(maxsize=8)
def _launch_edits(old: Launch, new: Launch) -> list[_Edit]:
    if old.digest == new.digest:
        return []
    return list(_edits(old.settings, new.settings))


def _edits(old: dict[str, Any], new: dict[str, Any]) -> Iterator[_Edit]:
    old_values, new_values = dict(values.flattened(old)), dict(values.flattened(new))
    for field in old_values | new_values:
        before, after = old_values.get(field), new_values.get(field)
        # A mapping that gains its first value, or loses its last, is told by that value.
        if before in ({}, None) and after in ({}, None):
            continue
        if not _is_same(field, before, after):
            yield _Edit(field, before, after)


def _is_same(field: Keys, old: Any, new: Any) -> bool:
    is_flag = len(field) == 4 and field[2] == "args"
    if is_flag:
        old, new = values.hashed(old), values.hashed(new)
    # Python holds 1, 1.0 and True to be equal, and a program may not.
    return repr(old) == repr(new) or hash_value(old) == hash_value(new)


def _named(before: Point, after: Point, edits: list[_Edit]) -> list[Difference]:
    """The edits that a reader has a name for, in the order of those names."""
    named = {}
    for field, old, new in edits:
        old_name, new_name = before.origins.name(field), after.origins.name(field)
        name = new_name or old_name
        if name is None:
            continue
        if old_name is None and before.origins.origin(field).layer in UNWRITTEN:
            old = None
        if new_name is None and after.origins.origin(field).layer in UNWRITTEN:
            new = None
        named[name] = Difference(dotted(name), old, new)
    return [named[name] for name in sorted(named)]


def _file_differences(
    before: Point, after: Point, digest: Callable[[InputFile], str] = short_digest
) -> list[Difference]:
    sides = [list(point.launch.files) for point in (before, after)]
    if _is_recipe_read(before) != _is_recipe_read(after):
        sides = [[file for file in files if file.purpose != "unread"] for files in sides]
    old, new = ({file.path: digest(file) for file in files} for files in sides)
    if list(old.values()) == list(new.values()):
        return []
    kept = {None} | (set(old.values()) & set(new.values()))
    found = []
    for path in old | new:
        if not {old.get(path), new.get(path)} <= kept:
            found.append(Difference(SCRIPT + path, old.get(path), new.get(path)))
    return found or [Difference("scripts", list(old), list(new))]


def _evaluated_files(point: Point) -> set[tuple[str, str]]:
    return {(file.path, file.blob) for file in point.launch.files if file.blob}


def _is_recipe_read(point: Point) -> bool:
    return point.reference is not None and point.reference not in point.unresolved


def _recipe_name(point: Point) -> str | None:
    if point.reference in point.unresolved:
        return f"{point.reference} (unresolved)"
    return point.reference


def _unseen_beside_recipe(point: Point) -> list[str]:
    """An alias for an image or a model is told by that field."""
    told = (point.reference, point.image, point.launch.model)
    return [name for name in point.unresolved if name not in told]
