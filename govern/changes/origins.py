"""Which layer of a recipe sets a value."""

from typing import Any, NamedTuple

from govern.changes.snapshot import Snapshot
from govern.model.points import Recipe
from govern.yaml.document import Keys, dig, mapping


class Origin(NamedTuple):
    layer: str
    """`recipe` for a plain one, `base`, an override's selector, or `shared block`."""
    path: str
    keys: Keys


def recipe_origin(snapshot: Snapshot, recipe: Recipe, keys: Keys) -> Origin | None:
    """Where the variant's value at `keys` is written. None where no file has it."""
    variant = recipe.variant
    written = snapshot.yaml(recipe.path).value
    layers = [(variant.selector, (variant.block,)), ("base", ("base",))] if variant.block else []
    for layer, prefix in [*layers, ("recipe", ())]:
        if _sets(written, (*prefix, *keys)):
            return Origin(layer, recipe.path, (*prefix, *keys))
    for block in reversed(recipe.shared_blocks):
        if _sets(snapshot.yaml(block).value, keys):
            return Origin("shared block", block, keys)
    return None


def recipe_place(snapshot: Snapshot, recipe: Recipe, keys: Keys) -> tuple[str, Keys]:
    """A fault's `path` and `at`: the value, or failing that the variant."""
    origin = recipe_origin(snapshot, recipe, keys)
    block = recipe.variant.block
    return (origin.path, origin.keys) if origin else (recipe.path, (block,) if block else ())


def _sets(document: Any, keys: Keys) -> bool:
    return keys[-1] in mapping(dig(document, *keys[:-1]))
