"""A config as a reader gets it, and as it is once it has been read."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from govern.git.trees import Tree
from govern.model.points import Point
from govern.support.errors import GovernError
from govern.yaml.document import Keys, dotted


class WrittenConfig(NamedTuple):
    key: str
    path: str
    """Its master."""
    entry: Any


class Malformed(Exception):
    """An entry gives no points. `keys` lead from the entry to the value at fault."""

    def __init__(self, keys: Keys, reason: str) -> None:
        named = keys[-2:]
        if keys and isinstance(keys[-1], str):
            named = keys[-1:]
        super().__init__(f"{dotted(named)} {reason}".strip())
        self.keys = keys
        self.reason = reason


class Config(NamedTuple):
    key: str
    path: str
    """Its master."""
    entry: Any
    points: list[Point]
    """As written: a repeated point comes twice."""
    malformed: Malformed | None
    unreadable: list[str]
    """Files that it needs and that do not parse."""
    possible_inputs: Mapping[str, str]
    """Where it is not usable, each file that might feed it, with a hash of what that file says."""

    @property
    def usable(self) -> bool:
        return not (self.malformed or self.unreadable)


class Unreadable(NamedTuple):
    """Why some points cannot be told."""

    path: str
    line: int
    reason: str
    config: str | None = None

    def error(self, tree: Tree) -> GovernError:
        place = f"{self.path}:{self.line}"
        if tree.commit:
            place += f" in {tree.label}"
        if self.config:
            place += f": {self.config}"
        return GovernError(f"{place}: {self.reason}", "correct the file")
