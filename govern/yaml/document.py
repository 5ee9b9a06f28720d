"""What reading a YAML file gives. It is kept apart from the parser, which a warm run need not import."""

from typing import Any, NamedTuple

Keys = tuple[str | int, ...]
"""The way to a value: mapping keys and list positions."""


class Document(NamedTuple):
    value: Any
    """Plain data. Mapping keys and dates stay text."""
    fault: tuple[int, str] | None = None
    """The line and the reason, where the file cannot be read."""
    duplicates: tuple[tuple[Keys, int], ...] = ()
    """Each repeated key, with the line of the repeat. The last value wins."""
    ambiguous: tuple[tuple[Keys, int, str], ...] = ()
    """Unquoted scalars that YAML 1.1 and 1.2 read differently, with their line and text."""


def dig(value: Any, *keys: str | int) -> Any:
    """The value at `keys`, or None where any step is missing."""
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            return None
    return value


def mapping(value: Any, *keys: str | int) -> dict[str, Any]:
    """The mapping at `keys`, or an empty one."""
    found = dig(value, *keys)
    if isinstance(found, dict):
        return found
    return {}


def leaves(value: Any, keys: Keys = ()) -> list[tuple[Keys, Any]]:
    """Every scalar, with the way to it."""
    if isinstance(value, dict):
        return [leaf for key, item in value.items() for leaf in leaves(item, (*keys, key))]
    if isinstance(value, list):
        return [leaf for index, item in enumerate(value) for leaf in leaves(item, (*keys, index))]
    return [(keys, value)]


def dotted(keys: Keys) -> str:
    text = ""
    for key in keys:
        if isinstance(key, int):
            text += f"[{key}]"
        else:
            text += f".{key}"
    return text.removeprefix(".")


def unnumbered(keys: Keys) -> Keys:
    """Without list positions, which shift when a row is inserted."""
    return tuple(key for key in keys if isinstance(key, str))


def underlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Merge mappings key by key. Here null is an ordinary value."""
    merged = under | over
    for key in under.keys() & over.keys():
        if isinstance(under[key], dict) and isinstance(over[key], dict):
            merged[key] = underlay(under[key], over[key])
    return merged


def nested(keys: Keys, value: Any) -> dict[str, Any]:
    """The mapping that holds only this value at `keys`."""
    for key in reversed(keys[1:]):
        value = {key: value}
    return {str(keys[0]): value}


def without(settings: dict[str, Any], *removed: Keys) -> dict[str, Any]:
    """A copy that lacks the values at these keys, and each mapping that their removal leaves empty."""
    kept = dict(settings)
    for first, *rest in removed:
        name = str(first)
        if rest and isinstance(kept.get(name), dict):
            kept[name] = without(kept[name], tuple(rest))
        if not rest or kept.get(name) == {}:
            kept.pop(name, None)
    return kept
