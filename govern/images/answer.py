"""A question about images, and its answer with the proof."""

from dataclasses import dataclass, field
from typing import Any, Literal

from govern.images.builds import Build
from govern.images.catalog import Upstream
from govern.images.changes import UpstreamChange
from govern.images.effect import CarrierKind
from govern.images.families import Family
from govern.images.history import UpstreamCommit
from govern.images.reference import Reference

AnswerStatus = Literal["found", "not-merged", "not-built", "reverted", "unknown"]

EXIT_CODES: dict[AnswerStatus, int] = {
    "found": 0,
    "not-merged": 1,
    "not-built": 1,
    "reverted": 1,
    "unknown": 2,
}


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

    def to_json(self) -> dict[str, Any]:
        return {
            "ref": str(self.change),
            "state": self.state,
            "merge_commit": self.commit and self.commit.sha,
            "subject": self.commit and self.commit.subject,
            "evidence": self.evidence,
            "via": self.via and self.via.sha,
            "reverted_by": [commit.sha for commit in self.reverts],
            "relanded_by": [commit.sha for commit in self.relands],
        }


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
    may_come: bool = False
    """Whether waiting can change the answer."""

    @property
    def image(self) -> Reference | None:
        return self.family.image.pinned(self.build.tag) if self.build else None

    @property
    def shortfall(self) -> str:
        """What is wrong with the previous build."""
        return "does not suit" if self.without or len(self.contains) > 1 else "lacks it"

    def to_json(self) -> dict[str, Any]:
        build, previous = self.build, self.previous
        return {
            "status": self.status,
            "image": self.image and str(self.image),
            "tag": build and build.tag,
            "digest": build and build.digest,
            "commit": build and build.commit and build.commit.sha,
            "warnings": self.warnings,
            "reason": self.reason,
            "family": str(self.family),
            "commit_from": build and build.named_by,
            "first": self.is_first if build else None,
            "previous": previous and {"tag": previous.tag, "commit": previous.commit and previous.commit.sha},
            "contains": [proof.to_json() for proof in self.contains],
            "without": [proof.to_json() for proof in self.without],
        }
