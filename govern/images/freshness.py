"""How old a pinned build is, and how many its family has published since. What cannot be told is None."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from govern.images.series import Series, time_of
from govern.images.session import ImageSession
from govern.model.reference import Reference
from govern.support.errors import GovernError


@dataclass
class Freshness:
    built: datetime | None = None
    behind: int | None = None
    """Only builds that are still published can be counted."""
    newest: str | None = None

    @property
    def age_days(self) -> int | None:
        if self.built is None:
            return None
        return max((datetime.now(UTC) - self.built).days, 0)


def freshness_of(session: ImageSession, image: Reference, digest: str | None) -> Freshness:
    freshness = Freshness()
    # The pin's state is known already, and these two only add to it.
    with suppress(GovernError):
        freshness = _from_tags(session, image)
    if freshness.built is None and digest:
        with suppress(GovernError):
            freshness.built = _created(session.repository(image).metadata(digest).created)
    return freshness


def _from_tags(session: ImageSession, image: Reference) -> Freshness:
    family = session.catalog.family_of(image)
    if family.is_one_tag:
        return Freshness()
    series = Series(session, family, session.catalog.upstream_for(family))
    build = series.build_of(image)
    if build is None:
        return Freshness()
    newer = series.newer_than(build)
    if newer is None or not series.builds:
        return Freshness(time_of(build))
    newest = [build, *newer][-1]
    return Freshness(time_of(build), len(newer), newest.tag)


def _created(text: str) -> datetime | None:
    try:
        created = datetime.fromisoformat(text[:19]).replace(tzinfo=UTC)
    except ValueError:
        return None
    # A reproducible build gives 1970 as its date.
    if created.year < 2000:
        return None
    return created
