"""A point: one launch under one load, with the labels that its result is published under.

Results are stored under fingerprints. Any change to what is hashed for the same files needs a new `SCHEME`,
and a way for the results of the one before to go on counting.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from govern.model.labels import Labels
from govern.model.launch import Launch, Role
from govern.model.load import Load
from govern.model.origins import Origins
from govern.support.hashing import hash_value
from govern.yaml.document import Keys

SCHEME = 2


class Problem(NamedTuple):
    """Why what a point runs cannot be told."""

    message: str
    certain: bool
    """False where the input may live outside the repository."""
    name: str = ""
    """The recipe or script that was not found."""


class Golden(NamedTuple):
    """The acceptance length that was measured for a way of speculating."""

    length: float | None
    path: str | None
    """The curve's file."""
    drafts: int | None
    missing: str = ""
    """Why there is no length."""
    certain: bool = True
    """False where govern could not tell which curve applies."""
    keys: Keys = ()
    """The way to the length in that file."""
    written_role: Role | None = None
    """The decoding role as it was before the length was put into it."""


@dataclass(slots=True, eq=False, repr=False)
class Point:
    id: str
    """Starts with the config's key and a slash. Whatever follows an `@` only breaks a tie."""
    config: str
    launch: Launch
    load: Load
    labels: Labels
    origins: Origins
    reference: str | None = None
    """The recipe as the config names it, with any selector."""
    golden: Golden | None = None
    """Set where the launch is to simulate a golden acceptance length."""
    problems: tuple[Problem, ...] = ()
    refusal: str | None = None
    """Why it must not be run, though its launch is known."""
    shared: tuple[str, ...] = ()
    """The launchers and other shared inputs that it is known to reach."""
    shared_parts: Mapping[str, str] = field(default_factory=dict)
    """The shared inputs of which only a part is its own, each with a hash of that part."""
    named: bool = False
    """Its id holds none of its settings, so a point with another id is another point, however alike."""
    fingerprint: str = field(init=False)

    def __post_init__(self) -> None:
        # Sibling points share a launch and labels, which are then hashed once.
        self.fingerprint = hash_value([SCHEME, self.launch.digest, self.load.settings, self.labels.digest])

    def __repr__(self) -> str:
        return f"<Point {self.id}>"

    @property
    def scenario(self) -> str:
        return self.load.scenario

    @property
    def conc(self) -> int:
        return self.load.conc

    @property
    def workload(self) -> str:
        return self.load.name

    @property
    def image(self) -> str:
        return self.launch.image

    @property
    def unresolved(self) -> tuple[str, ...]:
        return self.launch.unseen

    @property
    def identity(self) -> str:
        """The id without its tie-breaker."""
        return self.config + self.id.removeprefix(self.config).partition("@")[0]

    @property
    def shape(self) -> str:
        return shape_of(self.id, self.config, self.conc)

    @property
    def inputs(self) -> dict[str, Any]:
        """What the fingerprint hashes."""
        return {"launch": self.launch.inputs, "load": self.load.settings, "labels": self.labels.settings}

    @property
    def settings(self) -> dict[str, Any]:
        """Its values, nested as their fields are."""
        return self.launch.settings | {"load": self.load.settings, "labels": self.labels.settings}

    def to_json(self) -> dict[str, Any]:
        names = ("id", "config", "scenario", "conc", "image", "fingerprint")
        described = {name: getattr(self, name) for name in names}
        return described | {"unresolved": list(self.unresolved)}


def shape_of(point_id: str, config: str, conc: int) -> str:
    """The part of an id that a point shares with its other concurrencies, less the config's key."""
    return point_id.removeprefix(f"{config}/").partition("@")[0].removesuffix(f"/c{conc}")


def distinct(points: Iterable[Point]) -> list[Point]:
    """A point that is written twice is measured once."""
    by_id = {point.id: point for point in points}
    return list(by_id.values())
