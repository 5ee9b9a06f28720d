"""From tags to commits: by the hash in the tag, the release's git tag, or the image's labels."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from govern.images.catalog import Upstream, hosted_at
from govern.images.families import Family, is_date
from govern.images.history import UpstreamCommit, UpstreamHistory
from govern.images.registry import RegistryRepository
from govern.model.reference import Reference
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

    @property
    def is_unread(self) -> bool:
        """Whether only its labels can tell its commit, and they have not been read."""
        return not self.commit and not self.fault

    @property
    def date_rank(self) -> int:
        """Greater for a later date, whether or not that gives a time of day."""
        return int(self.date.ljust(14, "0"))

    def predates(self, commit: UpstreamCommit) -> bool:
        """Whether it was built before the commit existed, in any time zone."""
        if not self.date:
            return False
        day_before = datetime.fromtimestamp(commit.time - 86400, UTC)
        return self.date[:8] < day_before.strftime("%Y%m%d")

    def is_dated_after(self, other: "Build") -> bool:
        if not self.date or not other.date:
            return False
        return self.date > other.date


def dated_build(tag: str, parts: dict[str, str]) -> Build:
    """What the parts of a tag tell without the upstream's history."""
    return Build(tag, parts.get("date", "").replace("-", ""))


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
        builds = []
        for tag, parts in self._family.members(tags).items():
            build = self._from_tag(tag, parts)
            if build:
                builds.append(build)
        if self._family.names_commit:
            return sorted(builds, key=lambda build: (build.date, build.tag))
        return sorted(builds, key=lambda build: (build.date, _natural_order(build.tag)))

    def of(self, image: Reference) -> Build:
        """One build, published or not, by its tag or failing that its labels."""
        named = self.from_tags([image.tag or ""])
        if named:
            build = named[0]
        else:
            build = Build(image.tag or "latest")
        if build.is_unread:
            return self.from_labels(build, image.digest)
        return build

    def from_labels(self, build: Build, digest: str | None = None) -> Build:
        digest = digest or self._repository.digest(build.tag)
        if digest is None:
            return replace(build, fault="it was deleted")
        build = replace(build, digest=digest)
        metadata = self._repository.metadata(digest)
        # A reproducible build gives 1970 as its date.
        created = re.sub(r"\D", "", metadata.created)[:14]
        if not build.date and is_date(created):
            build = replace(build, date=created)
        if build.fault:
            return build
        labels = list(self._upstream.commit_labels)
        if not self._is_another_project(metadata.values.get(_SOURCE, "")):
            labels.append(_REVISION)
        for label in labels:
            sha = metadata.values.get(label, "").strip().lower()
            if re.fullmatch(r"[0-9a-f]{7,40}", sha):
                return self._with_commit(build, sha, "label")
        return replace(build, fault="neither its tag nor its labels name a commit")

    def _is_another_project(self, source_url: str) -> bool:
        """Labels are inherited, so an image's source and revision can be its base image's."""
        source = hosted_at(source_url)
        home = hosted_at(self._upstream.url)
        if source is None or home is None or self._upstream.is_given:
            return False
        return source.project != home.project

    def read_around(
        self, builds: list[Build], since: UpstreamCommit, suits: Callable[[Build], bool]
    ) -> list[Build]:
        """Read the labels that decide the answer: on from a commit's day to a build that suits, and back to
        one that lacks it. Dates only choose where to look."""
        unread = [build for build in builds if build.is_unread]
        if not unread:
            return builds
        later = []
        earlier = []
        for build in unread:
            if build.date and not build.predates(since):
                later.append(build)
            else:
                earlier.append(build)
        earlier.reverse()
        containing = self._history.descendants(since)

        def lacks_it(build: Build) -> bool:
            return build.commit is not None and build.commit.position not in containing

        read = self._read_until(later, suits) | self._read_until(earlier, lacks_it)
        return [read.get(build.tag, build) for build in builds]

    def _read_until(self, builds: list[Build], is_far_enough: Callable[[Build], bool]) -> dict[str, Build]:
        """The builds whose labels were read, by tag. Several in a row with no commit end the reading."""
        read = {}
        blanks = 0
        for unread in builds[:MOST_READS]:
            build = self.from_labels(unread)
            read[build.tag] = build
            if build.commit is None:
                blanks += 1
            elif is_far_enough(build):
                break
            else:
                blanks = 0
            if blanks == MOST_BLANKS:
                break
        return read

    def _from_tag(self, tag: str, parts: dict[str, str]) -> Build | None:
        build = dated_build(tag, parts)
        if "commit" in parts:
            build = self._with_commit(build, parts["commit"], "tag")
            # `nightly-20260818` fits `nightly-{short-commit}`, but belongs to a family of dates.
            if not build.commit and not build.date and is_date(parts["commit"]):
                return None
        elif "release" in parts:
            commit = self._history.release(parts["release"])
            if commit:
                return replace(build, commit=commit, named_by="git-tag")
        return build

    def _with_commit(self, build: Build, sha: str, named_by: Literal["tag", "label"]) -> Build:
        try:
            commit = self._history.commit(sha)
        except GovernError as ambiguous:
            return replace(build, fault=ambiguous.cause)
        if commit is None:
            fault = f"its {named_by} names {sha[:12]}, which is on no branch of {self._upstream}"
            return replace(build, fault=fault)
        return replace(build, commit=commit, named_by=named_by)


def _natural_order(tag: str) -> str:
    """Sorts v0.9 before v0.10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), tag)
