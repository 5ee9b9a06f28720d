"""govern's Python interface: points, events and the check. Readers use `govern.plugin`."""

from copy import deepcopy
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from govern.changes.project import Project
from govern.check.findings import Finding
from govern.check.review import STAGES, Review
from govern.check.run import run_rules
from govern.support.errors import GovernError

__all__ = ["Event", "FieldChange", "Finding", "GovernError", "Point", "check", "events", "points"]


@dataclass(frozen=True)
class Point:
    """One measurement."""

    id: str
    config: str
    scenario: str
    conc: int
    image: str
    fingerprint: str
    unresolved: tuple[str, ...]
    """Inputs whose content could not be seen."""


@dataclass(frozen=True)
class FieldChange:
    """One field that differs. None stands for absent."""

    path: str
    old: Any
    new: Any


@dataclass(frozen=True)
class Event:
    """One thing that a change does to a point, an entry or a file."""

    type: str
    config: str | None
    before: Point | None
    after: Point | None
    changes: tuple[FieldChange, ...]
    path: str | None
    """The changelog for an entry, or the file that is unreadable."""
    line: int | None


def points(directory: str | PathLike[str] = ".", *names: str, rev: str | None = None) -> list[Point]:
    """The points of the working tree or of `rev`: all, or those that `names` select."""
    with Project(Path(directory)) as project:
        snapshot = project.at(rev)
        if names:
            chosen = snapshot.select(names)
        else:
            chosen = snapshot.points()
        return [_point(point.to_json()) for point in chosen]


def events(
    directory: str | PathLike[str] = ".",
    *,
    base: str | None = None,
    head: str | None = None,
    staged: bool = False,
) -> list[Event]:
    """The events of a change, chosen as in `govern diff`."""
    found = []
    with Project(Path(directory)) as project:
        for event in project.change(base, head, staged=staged).events:
            data = event.to_json()
            before = after = None
            if event.before:
                before = _point(event.before.to_json())
            if event.after:
                after = _point(event.after.to_json())
            changes = tuple(FieldChange(*deepcopy(change)) for change in event.changes)
            found.append(
                Event(event.type, event.config, before, after, changes, data.get("path"), data.get("line"))
            )
    return found


def check(
    directory: str | PathLike[str] = ".",
    *,
    base: str | None = None,
    head: str | None = None,
    staged: bool = False,
    stage: Literal["draft", "commit", "merge"] = "commit",
    pr: int | None = None,
) -> list[Finding]:
    """The findings of `govern check`. The change passes if none has the severity `error`."""
    if stage not in STAGES:
        raise GovernError(f"stage must be one of {', '.join(STAGES)}")
    with Project(Path(directory)) as project:
        return run_rules(Review(project.change(base, head, staged=staged), stage=stage, pr=pr))


def _point(data: dict[str, Any]) -> Point:
    fields: dict[str, Any] = data | {"unresolved": tuple(data["unresolved"])}
    return Point(**fields)
