"""A question about images, and its answer with the proof."""

from dataclasses import dataclass, field, replace
from typing import Literal

from govern.images.builds import Build
from govern.images.catalog import Upstream
from govern.images.changes import UpstreamChange
from govern.images.effect import CarrierKind
from govern.images.families import Family
from govern.images.history import UpstreamCommit
from govern.model.reference import Reference

AnswerStatus = Literal["found", "not-merged", "not-built", "reverted", "unknown"]


@dataclass(frozen=True)
class ImageQuestion:
    upstream: Upstream
    contains: tuple[UpstreamChange, ...]
    without: tuple[UpstreamChange, ...] = ()


@dataclass(frozen=True)
class Proof:
    """What is known of one change."""

    change: UpstreamChange
    state: Literal["merged", "open", "closed", "merged-elsewhere", "not-found"]
    commit: UpstreamCommit | None = None
    remark: str = ""
    """Why there is no commit on the main branch."""
    evidence: CarrierKind | None = None
    via: UpstreamCommit | None = None
    """The copy that brings the change into the build, where the evidence is not ancestry."""
    reverts: tuple[UpstreamCommit, ...] = ()
    relands: tuple[UpstreamCommit, ...] = ()


@dataclass(frozen=True)
class Move:
    """Some configs leave one image for the answer."""

    old: Reference
    configs: list[str]
    old_commit: UpstreamCommit | None = None
    commits: list[UpstreamCommit] | None = None
    """What they gain, oldest first. None where either build's commit is unknown."""


def joined_moves(moves: list[Move]) -> tuple[Move, ...]:
    """One move for each old image, however it is spelled."""
    by_image: dict[str, Move] = {}
    for move in moves:
        name = move.old.canonical
        if name in by_image:
            by_image[name] = replace(by_image[name], configs=by_image[name].configs + move.configs)
        else:
            by_image[name] = move
    return tuple(by_image.values())


@dataclass(frozen=True)
class Answer:
    status: AnswerStatus
    family: Family
    reason: str
    contains: list[Proof]
    without: list[Proof]
    warnings: list[str] = field(default_factory=list)
    build: Build | None = None
    previous: Build | None = None
    """The last build that does not suit: the one before the answer, or with no answer the newest."""
    is_first: bool = False
    """Whether no earlier build can have suited, deleted ones included."""
    passed_platforms: bool = False
    """Whether earlier builds would have suited, but for their platform."""
    may_come: bool = False
    """Whether waiting can change the answer."""
    is_newest: bool = False
    """Whether `--latest` chose it."""
    moves: tuple[Move, ...] = ()
    staying: tuple[str, ...] = ()
    """The configs that a bump leaves alone, since they have this build or a newer one."""

    @property
    def image(self) -> Reference | None:
        if self.build is None:
            return None
        return self.family.image.pinned(self.build.tag)

    @property
    def shortfall(self) -> str:
        """What is wrong with the previous build."""
        if self.without or len(self.contains) > 1:
            return "does not suit"
        return "lacks it"
