"""The builds of one family from a good one to a bad one, and what upstream did between any two of them."""

from govern.images.between import commits_between
from govern.images.builds import Build
from govern.images.history import UpstreamCommit
from govern.images.series import Series
from govern.images.session import ImageSession
from govern.model.reference import Reference
from govern.support.errors import GovernError
from govern.support.words import some


class Stretch:
    def __init__(self, session: ImageSession, good: Reference, bad: Reference, source: str | None) -> None:
        family = session.catalog.family_of(bad)
        if family.is_one_tag:
            raise GovernError(f"{bad} names no commit, date or version", "give the tag of one build")
        self.series = Series(session, family, session.catalog.upstream_for(family, source))
        self.warnings: list[str] = []
        first, last = self._end(good), self._end(bad)
        first_rank, last_rank = self.series.rank(first) or (), self.series.rank(last) or ()
        if first_rank >= last_rank:
            raise GovernError(
                f"{good.tag} is not older than {bad.tag}",
                "give the older build as --good, even to find a gain",
            )
        newer = self.series.newer_than(first) or []
        inner = [build for build in newer if (self.series.rank(build) or ()) < last_rank]
        self.images = [good, *(family.image.pinned(build.tag) for build in inner), bad]
        """Oldest first. The two ends need not be published any more."""
        self.builds = [first, *inner, last]
        unplaced = [build.tag for build in self.series.unplaced]
        if unplaced:
            self.warnings.append(f"the place of {some(unplaced)} is unknown, so it was not tried")

    def commits(self, good: int, bad: int) -> list[UpstreamCommit] | None:
        """What the later build has and the earlier one lacks. None, with a warning, where that is unknown."""
        old = self.series.with_commit(self.images[good])
        new = self.series.with_commit(self.images[bad])
        history = self.series.history
        if history and old.commit and new.commit:
            return commits_between(history, old.commit, new.commit)
        unknown = new
        if old.commit is None:
            unknown = old
        self.warnings.append(f"commit unknown for {unknown.tag}, so no commits are listed: {unknown.fault}")
        return None

    def _end(self, image: Reference) -> Build:
        series = self.series
        build = series.build_of(image)
        if build is None:
            raise GovernError(f"{image} is not a build of {series.family}", "give two builds of one family")
        if series.rank(build) is None:
            raise GovernError(
                f"cannot place {build.tag} among the builds: {build.fault or series.history_fault}"
            )
        return build
