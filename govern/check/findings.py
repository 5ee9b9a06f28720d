"""What a rule reports, and what the user reads."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from govern.model.points import Point
from govern.yaml.document import Keys


@dataclass(frozen=True)
class Fault:
    """What a rule yields. Its severity and line are added afterwards."""

    path: str
    at: Keys | int
    """A line, or the keys that lead to the value from the top of the file."""
    message: str
    hint: str = ""
    config: str | None = None
    point: Point | None = None
    """Set where the fault is one point's. A config's points are folded into one finding."""
    subject: Hashable = None
    """What makes it the same fault in base and head. By default, the message."""
    details: tuple[str, ...] = ()
    soft: bool = False
    """govern cannot be sure, or the harm is small: it is never more than a warning."""
    per_point: bool = True
    """False where a config's further points do not make an old fault new."""


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: str
    """`error`, `warning`, or `note` for one that a waiver excuses."""
    path: str
    line: int
    config: str | None
    message: str
    hint: str
    details: tuple[str, ...] = ()
    waiver: str | None = None
    """The waiver that excuses it."""

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"details": list(self.details)}
