"""References to a cluster's network, which a recipe writes as `@fabric.NAME`."""

from collections.abc import Callable, Mapping
from typing import Any

from govern.model.launch import FABRIC


def fill_references(value: Any, value_of: Callable[[str], Any]) -> Any:
    """Replace each reference in a value, at any depth, by what `value_of` gives for its name."""
    if isinstance(value, Mapping):
        return {key: fill_references(item, value_of) for key, item in value.items()}
    if isinstance(value, list):
        return [fill_references(item, value_of) for item in value]
    if isinstance(value, str) and value.startswith(FABRIC):
        return value_of(value.removeprefix(FABRIC))
    return value
