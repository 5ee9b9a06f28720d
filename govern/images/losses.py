"""The upstream changes that earlier entries pinned a config for, and that a new build no longer has."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from govern.changelog.entries import Changelog
from govern.images.catalog import Upstream
from govern.images.changes import changes_in
from govern.images.history import UpstreamCommit
from govern.images.record import read_record, recorded_changes
from govern.images.session import ImageSession
from govern.support.words import some


class _Motive(NamedTuple):
    """A change that an entry gives as a reason for an image."""

    name: str
    commit: UpstreamCommit
    is_wanted: bool
    """False for one that was kept out with `--without`."""
    is_recorded: bool
    """Whether govern's own sentence says so. An author may link to a change for any reason."""


def loss_warnings(
    session: ImageSession,
    upstream: Upstream,
    changelog: Changelog,
    pinned: dict[str, UpstreamCommit | None],
    new: UpstreamCommit,
) -> list[str]:
    """`pinned` holds the commit of each config's present build, where that is known."""
    if not pinned:
        return []
    keys_by_loss: dict[str, list[str]] = defaultdict(list)
    told = set()
    for entry in reversed(changelog.entries):
        keys = [key for key in pinned if entry.names(key)]
        if not keys:
            continue
        for motive in _motives(session, upstream, entry.description):
            for key in keys:
                if (key, motive.commit) in told:
                    continue
                told.add((key, motive.commit))
                loss = _loss(session, upstream, motive, pinned[key], new)
                if loss:
                    keys_by_loss[f"{loss}; {changelog.path}:{entry.line} names it"].append(key)
    return [f"{loss} for {some(keys)}" for loss, keys in keys_by_loss.items()]


def _loss(
    session: ImageSession,
    upstream: Upstream,
    motive: _Motive,
    old: UpstreamCommit | None,
    new: UpstreamCommit,
) -> str | None:
    effect = session.tracer(upstream).effect(motive.commit)
    if bool(effect.carrier_in(new)) == motive.is_wanted:
        return None
    if old is None and not motive.is_recorded:
        return None
    if old and bool(effect.carrier_in(old)) != motive.is_wanted:
        return None
    if not motive.is_wanted:
        return f"the new build has {motive.name}, which was kept out"
    if effect.was_in(new) and effect.reverts:
        return f"the new build has lost {motive.name}, which {effect.reverts[-1]} reverted"
    return f"the new build has lost {motive.name}"


def _motives(session: ImageSession, upstream: Upstream, description: list[str]) -> Iterator[_Motive]:
    for line in description:
        if read_record(line):
            for name, sha, is_wanted in recorded_changes(line):
                commit = session.history(upstream).commit_if_unique(sha)
                if commit:
                    yield _Motive(name, commit, is_wanted, is_recorded=True)
            continue
        for change in changes_in(line):
            known = session.catalog.known_upstream(change)
            if known is None or known.name != upstream.name:
                continue
            if change.number:
                commit = session.history(upstream).pull_request(change.number)
            else:
                commit = session.history(upstream).commit_if_unique(change.sha or "")
            if commit:
                yield _Motive(str(change), commit, is_wanted=True, is_recorded=False)
