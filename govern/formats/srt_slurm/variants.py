"""Expand a recipe into its variants: `base`, `override_*`, `zip_override_*`, and selectors among them.

An override is laid over `base`, and gives one variant. In a zip group each list is an axis, and the variant
at a position takes that item of every axis. A selector is `base`, a pattern for the names of overrides, or
one position of a group, as in `zip_override_low[2]`.
"""

import re
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from govern.support import limits
from govern.yaml.document import Keys, dotted, mapping, underlay
from govern.yaml.validation import near_miss

_OVERRIDE = "override_"
_ZIP = "zip_override_"
_INDEXED = re.compile(r"(?P<block>zip_override_.*)\[(?P<position>[0-9]{1,9})\]")


class RecipeError(Exception):
    """A recipe does not give the variant that was asked of it."""


class Variant(NamedTuple):
    block: str | None
    """`base` or an override's key. None for a plain recipe."""
    position: int | None
    """The place in a zip group."""
    body: dict[str, Any]

    @property
    def selector(self) -> str:
        selector = self.block or ""
        if self.position is not None:
            selector += f"[{self.position}]"
        return selector


def select(recipe: Any, selector: str | None, shared: dict[str, Any]) -> list[Variant]:
    """The variants that a selector picks, each with the shared block underneath."""
    if recipe is None:
        raise RecipeError("it is empty")
    if not isinstance(recipe, dict):
        raise RecipeError("it is not a mapping")
    if "base" not in recipe:
        if selector:
            raise RecipeError(f"it has no `base`, so it takes no selector such as {selector!r}")
        return [Variant(None, None, underlay(shared, recipe))]
    base = _block(recipe, "base")
    if "schema" in recipe:
        base = {"schema": recipe["schema"]} | base
    base = underlay(shared, base)
    if selector == "base":
        return [Variant("base", None, base)]
    blocks = sorted(block for block in recipe if block.startswith((_OVERRIDE, _ZIP)))
    if not selector:
        if not blocks:
            raise RecipeError("it has only `base`, which runs only when selected as `:base`")
        return _expand(base, recipe, blocks)
    indexed = _INDEXED.fullmatch(selector)
    if indexed:
        picked = [block for block in blocks if block == indexed["block"]]
    else:
        pattern = selector.replace("[", "[[]")  # A bracket stands for itself.
        picked = [block for block in blocks if fnmatchcase(block, pattern)]
    if not picked:
        meant = near_miss(selector, ["base", *blocks])
        if meant:
            raise RecipeError(f"it has no variant {selector!r}; did you mean {meant}?")
        raise RecipeError(f"it has no variant {selector!r}")
    variants = _expand(base, recipe, picked)
    if not indexed:
        return variants
    block, position = indexed.groups()
    if int(position) >= len(variants):
        raise RecipeError(f"{block} has {len(variants)} variants, so there is no [{position}]")
    return [variants[int(position)]]


def override(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Merge mappings key by key. Null deletes the key, and anything else replaces it."""
    merged = dict(base)
    for key, value in changes.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = override(mapping(base, key), value)
        else:
            merged[key] = value
    return merged


def _expand(base: dict[str, Any], recipe: dict[str, Any], blocks: list[str]) -> list[Variant]:
    variants: list[Variant] = []
    for block in blocks:
        changes = _block(recipe, block)
        name = f"{base.get('name', 'unnamed')}_{block.removeprefix('zip_').removeprefix(_OVERRIDE)}"
        count = None
        if block.startswith(_ZIP):
            count = _zip_length(block, changes)
        if len(variants) + (count or 1) > limits.VARIANTS_PER_RECIPE:
            raise RecipeError(f"it has more variants than the limit of {limits.VARIANTS_PER_RECIPE:,}")
        if count is None:
            variants.append(Variant(block, None, override(base | {"name": name}, changes)))
            continue
        without_nulls = override({}, base)
        for index in range(count):
            named = without_nulls | {"name": f"{name}_{index}"}
            variants.append(Variant(block, index, override(named, _zip_item(changes, index))))
    return variants


def _block(recipe: dict[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(recipe[name], dict | None):
        raise RecipeError(f"{name} is not a mapping")
    return recipe[name] or {}


def _axes(block: dict[str, Any], keys: Keys = ()) -> dict[Keys, int]:
    lengths: dict[Keys, int] = {}
    for key, value in block.items():
        if isinstance(value, dict):
            lengths |= _axes(value, (*keys, key))
        elif isinstance(value, list):
            lengths[*keys, key] = len(value)
    return lengths


def _zip_length(name: str, block: dict[str, Any]) -> int:
    axes = _axes(block)
    if not axes:
        raise RecipeError(f"{name} holds no list")
    longest = max(axes, key=axes.__getitem__)
    for keys, length in axes.items():
        if length == 0:
            raise RecipeError(f"{name}.{dotted(keys)} is an empty list")
        if length not in (1, axes[longest]):
            raise RecipeError(
                f"in {name}, {dotted(keys)} has {length} items but {dotted(longest)} has {axes[longest]}"
            )
    return axes[longest]


def _zip_item(value: Any, index: int) -> Any:
    if isinstance(value, dict):
        return {key: _zip_item(item, index) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    if len(value) == 1:
        return value[0]
    return value[index]
