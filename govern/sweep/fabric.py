"""Values that differ from one cluster's network to the next, which a recipe writes as `@fabric.NAME`."""

from collections.abc import Mapping
from typing import Any

from govern.model.fabric import fill_references
from govern.model.launch import FABRIC
from govern.sweep.loads import CannotRun


def with_fabric(value: Any, fabric: Mapping[str, str]) -> Any:
    """Fill in the references that the runner list left open."""

    def value_of(name: str) -> str:
        if name not in fabric:
            raise CannotRun(f"its recipe uses {FABRIC}{name}; set {name} under [sweep.fabric] in govern.toml")
        return fabric[name]

    return fill_references(value, value_of)
