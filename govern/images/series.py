"""A family's published builds, from oldest to newest, as far as their tags tell.

Builds that name a commit are ordered by ancestry. Others go by the date in the tag, or else by its version.
The upstream's history is fetched only when something needs it.
"""

import re
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property

from govern.images.builds import Build, dated_build
from govern.images.catalog import Upstream
from govern.images.families import Family, is_date
from govern.images.history import UpstreamHistory
from govern.images.session import ImageSession
from govern.model.reference import Reference
from govern.support.errors import GovernError

Rank = tuple[int, ...]
"""Greater for a newer build of one family."""

_STAGES = {"dev": -4, "a": -3, "b": -2, "rc": -1, "post": 1}
_PRE_RELEASE = re.compile(r"[0-9]\.?(?:a|b|rc|dev)[0-9]")


class Series:
    def __init__(self, session: ImageSession, family: Family, upstream: Upstream | None) -> None:
        self.family = family
        self.upstream = upstream
        self.repository = session.repository(family.image)
        self.history_fault = f"no upstream is known for {family.image} (pass --source, or declare its family)"
        """Why there is no history, where there is none."""
        self._session = session
        # Tags first: a build published after the fetch would name a commit that the mirror lacks.
        self._tags = list(family.members(session.tags(family.image)))

    @cached_property
    def history(self) -> UpstreamHistory | None:
        if self.upstream is None:
            return None
        try:
            return self._session.history(self.upstream)
        except GovernError as error:
            self.history_fault = error.cause
            return None

    @cached_property
    def published(self) -> list[Build]:
        return self._from_tags(self._tags)

    @cached_property
    def builds(self) -> list[Build]:
        """Those that have a place in the order. A nightly from a side branch has none."""
        ranked = [build for build in self.published if self.rank(build) and not self._is_aside(build)]
        return sorted(ranked, key=lambda build: self.rank(build) or ())

    @property
    def unplaced(self) -> list[Build]:
        """Those whose place is unknown."""
        return [build for build in self.published if not self.rank(build)]

    def build_of(self, image: Reference) -> Build | None:
        """The build that an image names, published or not. None if it is of another family."""
        if image.name != self.family.image.name:
            return None
        for build in self._from_tags([image.tag or ""]):
            return build
        return None

    def with_commit(self, image: Reference) -> Build:
        """Any image of the repository, with its commit where its tag or its labels give one."""
        tag = image.tag or "latest"
        if not (self.upstream and self.history):
            return replace(self.build_of(image) or Build(tag), fault=self.history_fault)
        family = self.family
        if self.build_of(image) is None:
            family = self._session.catalog.family_of(image)
        if not family.is_nightly:
            family = family.of_releases()
        try:
            build = self._session.reader(self.upstream, family).of(image)
        except GovernError as error:
            return Build(tag, fault=error.cause)
        if build.fault and "{release}" in family.pattern:
            return replace(build, fault=f"{self.upstream} has no git tag for it, and {build.fault}")
        return build

    def rank(self, build: Build) -> Rank | None:
        if self.family.names_commit and self.history:
            if build.commit is None:
                return None
            return *self.history.order(build.commit), build.date_rank
        if self.family.names_date:
            return (build.date_rank,)
        version = self._version(build)
        if version is None or self.family.names_commit:
            return None
        return _version_rank(version)

    def newer_than(self, build: Build) -> list[Build] | None:
        """None where the build's place is unknown. Only a pre-release is followed by pre-releases."""
        rank = self.rank(build)
        if rank is None:
            return None
        newer = [other for other in self.builds if (self.rank(other) or ()) > rank]
        if self.is_pre_release(build):
            return newer
        return [other for other in newer if not self.is_pre_release(other)]

    def is_pre_release(self, build: Build) -> bool:
        return not self.family.is_nightly and bool(_PRE_RELEASE.search(self._version(build) or ""))

    def _version(self, build: Build) -> str | None:
        parts = self.family.members([build.tag]).get(build.tag, {})
        return parts.get("release") or parts.get("version")

    def _is_aside(self, build: Build) -> bool:
        return bool(build.commit and self.history and not self.history.landing(build.commit))

    def _from_tags(self, tags: list[str]) -> list[Build]:
        if self.family.names_commit and self.upstream and self.history:
            return self._session.reader(self.upstream, self.family).from_tags(tags)
        return [dated_build(tag, parts) for tag, parts in self.family.members(tags).items()]


def time_of(build: Build) -> datetime | None:
    """The day in its tag or image, or else the time of its commit."""
    if is_date(build.date):
        try:
            return datetime.strptime(build.date[:8], "%Y%m%d").replace(tzinfo=UTC)
        except ValueError:
            pass  # February has no 30th.
    if build.commit:
        return datetime.fromtimestamp(build.commit.time, UTC)
    return None


def _version_rank(version: str) -> Rank:
    """Orders as Python's packages are ordered: 1.0.dev1, 1.0rc1, 1.0, 1.0.post1, 1.0.1."""
    numbers = re.split(r"\.?[a-z]", version)[0].split(".")
    rank = [int(number) for number in numbers] + [0] * (6 - len(numbers))
    for stage, number in re.findall(r"([a-z]+)([0-9]+)", version):
        rank += [_STAGES[stage], int(number)]
    return *rank, 0
