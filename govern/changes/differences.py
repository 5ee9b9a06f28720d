"""Field-level reasons, for points whose fingerprints differ."""

import json
import sys
from functools import cache, lru_cache
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

from govern.model.points import Point
from govern.yaml.document import Keys, dig, dotted, leaves

SCRIPT = "script:"

_OPTIONAL_FOR_DEEPDIFF = ("numpy", "pandas", "polars", "pydantic")


class Difference(NamedTuple):
    path: str
    """A row's field (`image`), a recipe's (`recipe.roles.agg.args.max-num-seqs`), or `script:` and a file."""
    old: Any
    new: Any
    """None stands for absent."""


def point_differences(before: Point, after: Point) -> list[Difference]:
    old, new = before.inputs, after.inputs
    # The concurrency is left out so that sibling points, which change alike, are compared once.
    found = value_differences(old["row"] | {"conc": None}, new["row"] | {"conc": None})
    if before.recipe and after.recipe:
        found += _recipe_differences(before, after)
    elif before.reference != after.reference or before.recipe or after.recipe:
        found.append(Difference("recipe", _recipe_name(before), _recipe_name(after)))
    if old["scripts"] != new["scripts"]:
        found += _script_differences(before, after)
    if old["golden-acceptance"] != new["golden-acceptance"]:
        found.append(Difference("golden-acceptance", old["golden-acceptance"], new["golden-acceptance"]))
    unseen = [[name for name in point.unresolved if name != point.reference] for point in (before, after)]
    if unseen[0] != unseen[1]:
        found.append(Difference("unresolved", *unseen))
    return found


def value_differences(old: dict[str, Any], new: dict[str, Any], prefix: Keys = ()) -> list[Difference]:
    # Without the fields that are alike, an image bump is one comparison for all of a config's rows.
    unlike = [key for key in old | new if repr(old.get(key, ...)) != repr(new.get(key, ...))]
    sides = ({key: side[key] for key in unlike if key in side} for side in (old, new))
    texts = (json.dumps(side, sort_keys=True) for side in sides)
    return [
        Difference(dotted((*prefix, *keys)), dig(old, *keys), dig(new, *keys)) for keys in _differing(*texts)
    ]


@lru_cache(maxsize=256)
def _differing(old_json: str, new_json: str) -> list[Keys]:
    """Where two mappings differ. A list is one value, and a mapping that comes or goes is listed by leaf."""
    if old_json == new_json:
        return []
    old, new = json.loads(old_json), json.loads(new_json)
    tree = _deepdiff().DeepDiff(old, new, view="tree", threshold_to_diff_deeper=0, zip_ordered_iterables=True)
    found: set[Keys] = set()
    for level in (level for levels in tree.values() for level in levels):
        keys = tuple(level.path(output_format="list"))
        sides = [dig(old, *keys), dig(new, *keys)]
        whole = next((side for side in sides if isinstance(side, dict)), None) if None in sides else None
        for inner, _ in (whole and leaves(whole, keys)) or [(keys, None)]:
            found.add(inner[: next((at for at, key in enumerate(inner) if isinstance(key, int)), None)])
    return sorted(found)


@cache
def _deepdiff() -> ModuleType:
    """deepdiff as it is without its optional packages, which take most of the hook's time to load.

    That copy is kept out of `sys.modules`, so a program that also imports deepdiff gets a whole one.
    """
    if "deepdiff" in sys.modules:
        return sys.modules["deepdiff"]
    hidden = [name for name in _OPTIONAL_FOR_DEEPDIFF if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        return import_module("deepdiff")
    finally:
        for name in [*hidden, *(name for name in sys.modules if name.partition(".")[0] == "deepdiff")]:
            del sys.modules[name]


def _recipe_differences(before: Point, after: Point) -> list[Difference]:
    assert before.recipe and after.recipe
    found = []
    for path, old, new in value_differences(before.inputs["recipe"], after.inputs["recipe"], ("recipe",)):
        # A value that only repeats the row is left out of the inputs, but it is not absent.
        keys = path.split(".")[1:]
        stated = [dig(point.recipe.variant.body, *keys) for point in (before, after) if point.recipe]
        if keys[0] in ("model", "identity") and stated[0] != stated[1]:
            old, new = stated
        found.append(Difference(path, old, new))
    return found


def _script_differences(before: Point, after: Point) -> list[Difference]:
    old, new = dict(before.scripts), dict(after.scripts)
    moved = set(old.values()) & set(new.values())
    found = [
        Difference(SCRIPT + path, *(digests.get(path, "")[:12] or None for digests in (old, new)))
        for path in old | new
        if not {old.get(path), new.get(path)} - {None} <= moved
    ]
    return found or [Difference("scripts", list(old), list(new))]


def _recipe_name(point: Point) -> str | None:
    return point.reference and point.reference + ("" if point.recipe else " (unresolved)")
