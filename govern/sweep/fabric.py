"""Values that differ from one cluster's network to the next, which a recipe writes as `@fabric.NAME`."""

from collections.abc import Mapping
from typing import Any

from govern.model.launch import FABRIC
from govern.sweep.loads import CannotRun


def with_fabric(value: Any, fabric: Mapping[str, str]) -> Any:
    """Fill in the references that the runner list left open."""
    if isinstance(value, Mapping):
        return {key: with_fabric(item, fabric) for key, item in value.items()}
    if isinstance(value, list):
        return [with_fabric(item, fabric) for item in value]
    if not (isinstance(value, str) and value.startswith(FABRIC)):
        return value
    name = value.removeprefix(FABRIC)
    if name not in fabric:
        raise CannotRun(f"its recipe uses {value}; set {name} under [sweep.fabric] in govern.toml")
    return fabric[name]
