"""From tags to commits: by the hash in the tag, the release's git tag, or the image's labels."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from govern.images.catalog import Upstream, hosted_at
from govern.images.families import Family, is_date
from govern.images.history import UpstreamCommit, UpstreamHistory
from govern.images.reference import Reference
from govern.images.registry import RegistryRepository
from govern.support.errors import GovernError

# Reading labels costs up to two of the 100 pulls that Docker Hub allows an anonymous client.
MOST_READS = 30
MOST_BLANKS = 6

_REVISION = "org.opencontainers.image.revision"
_SOURCE = "org.opencontainers.image.source"


@dataclass(frozen=True)
class Build:
    tag: str
    date: str = ""
    """Digits, from the tag or else the image: year, month, day, and perhaps a time."""
    commit: UpstreamCommit | None = None
    named_by: Literal["tag", "git-tag", "label"] | None = None
    fault: str | None = None
    """Why the commit is unknown. With no commit and no fault, the labels have not been read."""
    digest: str | None = None

    def predates(self, commit: UpstreamCommit) -> bool:
        """Whether it was built before the commit existed, in any time zone."""
        return bool(self.date) and self.date[:8] < datetime.fromtimestamp(commit.time - 86400, UTC).strftime(
            "%Y%m%d"
        )


class BuildReader:
    def __init__(
        self, family: Family, repository: RegistryRepository, upstream: Upstream, history: UpstreamHistory
    ) -> None:
        self._family = family
        self._repository = repository
        self._upstream = upstream
        self._history = history

    def from_tags(self, tags: list[str]) -> list[Build]:
        """The family's builds, as far as their names tell. This sends no request."""
        builds = (self._named(tag, parts) for tag, parts in self._family.members(tags).items())
        name = str if self._family.names_commit else _natural
        return sorted(filter(None, builds), key=lambda build: (build.date, name(build.tag)))

    def of(self, image: Reference) -> Build:
        """One build, published or not, by its tag or failing that its labels."""
        build = next(iter(self.from_tags([image.tag or ""])), Build(image.tag or "latest"))
        return build if build.commit or build.fault else self.from_labels(build, image.digest)

    def from_labels(self, build: Build, digest: str | None = None) -> Build:
        digest = digest or self._repository.digest(build.tag)
        if digest is None:
            return replace(build, fault="it was deleted")
        metadata = self._repository.metadata(digest)
        # A reproducible build gives 1970 as its date.
        created = re.sub(r"\D", "", metadata.created)[:14]
        build = replace(build, digest=digest, date=build.date or (created if is_date(created) else ""))
        if build.fault:
            return build
        names = list(self._upstream.commit_labels)
        # Labels are inherited, so a revision can be the base image's.
        source, home = hosted_at(metadata.values.get(_SOURCE, "")), hosted_at(self._upstream.url)
        if not (source and home and not self._upstream.is_given and source[1] != home[1]):
            names.append(_REVISION)
        for name in names:
            if re.fullmatch(r"[0-9a-f]{7,40}", sha := metadata.values.get(name, "").strip().lower()):
                return self._at(build, sha, "label")
        return replace(build, fault="neither its tag nor its labels name a commit")

    def read_around(
        self, builds: list[Build], since: UpstreamCommit, suits: Callable[[UpstreamCommit], bool]
    ) -> list[Build]:
        """Read the labels that decide the answer: on from a commit's day to a build that suits, and back to
        one that lacks it. Dates only choose where to look."""
        builds = list(builds)
        unread = [i for i, build in enumerate(builds) if not build.commit and not build.fault]
        later = [i for i in unread if builds[i].date and not builds[i].predates(since)]
        earlier = sorted(set(unread) - set(later), reverse=True)
        holding = self._history.descendants(since) if unread else set()
        walks: list[tuple[list[int], Callable[[UpstreamCommit], bool]]] = [
            (later, suits),
            (earlier, lambda commit: commit.position not in holding),
        ]
        for walk, is_far_enough in walks:
            blanks = 0
            for i in walk[:MOST_READS]:
                builds[i] = self.from_labels(builds[i])
                commit = builds[i].commit
                blanks = 0 if commit else blanks + 1
                if blanks == MOST_BLANKS or (commit and is_far_enough(commit)):
                    break
        return builds

    def _named(self, tag: str, parts: dict[str, str]) -> Build | None:
        build = Build(tag, parts.get("date", "").replace("-", ""))
        if sha := parts.get("commit"):
            build = self._at(build, sha, "tag")
            # `nightly-20260818` fits `nightly-{short-commit}`, but belongs to a family of dates.
            return None if not build.commit and not build.date and is_date(sha) else build
        if commit := self._history.release(parts["release"]) if "release" in parts else None:
            return replace(build, commit=commit, named_by="git-tag")
        return build

    def _at(self, build: Build, sha: str, named_by: Literal["tag", "label"]) -> Build:
        try:
            commit = self._history.commit(sha)
        except GovernError as ambiguous:
            return replace(build, fault=ambiguous.cause)
        if commit is None:
            return replace(
                build, fault=f"its {named_by} names {sha[:12]}, which is on no branch of {self._upstream}"
            )
        return replace(build, commit=commit, named_by=named_by)


def _natural(tag: str) -> str:
    """Sorts v0.9 before v0.10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), tag)
