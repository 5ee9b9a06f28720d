"""A finding: what the user reads."""

from dataclasses import dataclass
from typing import Any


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
