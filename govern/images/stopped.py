"""Whether a nightly family is still built. A registry never says so, but it shows which families go on."""

from datetime import timedelta
from typing import NamedTuple

from govern.images.catalog import Upstream
from govern.images.families import Family
from govern.images.series import Series, time_of
from govern.images.session import ImageSession

_LONGEST_GAP = timedelta(days=7)


class Stop(NamedTuple):
    text: str
    is_certain: bool
    """False where the family is declared to have successors, and the registry shows none ahead of it."""


def stop_of(session: ImageSession, family: Family, upstream: Upstream | None) -> Stop | None:
    """A family has stopped once a successor has a newer build, or another family is a week ahead of it."""
    if not family.is_nightly:
        return None
    own = Series(session, family, upstream)
    live = []
    has_stopped = False
    for other in session.catalog.families_in(family.image):
        if other.key == family.key or other.successors or not other.is_nightly:
            continue
        series = Series(session, other, upstream)
        if not series.builds:
            continue
        lead = _lead(series, own)
        if lead is not None:
            live.append(other.pattern)
            has_stopped |= other.pattern in family.successors or lead >= _LONGEST_GAP
    if has_stopped:
        return Stop(f"{family} has stopped; the live families are {', '.join(live)}", is_certain=True)
    if family.successors:
        successors = ", ".join(family.successors)
        text = f"{family} is listed as stopped, so no build may come; the live families are {successors}"
        return Stop(text, is_certain=False)
    return None


def _lead(other: Series, own: Series) -> timedelta | None:
    """How far the other family's newest build is ahead. None if it is not."""
    if not own.builds:
        return timedelta()
    theirs, ours = other.builds[-1], own.builds[-1]
    their_time, our_time = time_of(theirs), time_of(ours)
    if their_time is None or our_time is None:
        return None
    if theirs.commit and ours.commit:
        is_ahead = theirs.commit.position > ours.commit.position
    else:
        is_ahead = their_time > our_time
    if not is_ahead:
        return None
    return their_time - our_time
