"""Each pin's state in its registry."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from govern.changes.snapshot import Snapshot
from govern.images.builds import dated_build
from govern.images.families import Family, is_floating
from govern.images.freshness import Freshness, freshness_of
from govern.images.pins import ImagePin, all_pins, pullable
from govern.images.record import recorded_pins, with_tag
from govern.images.session import ImageSession
from govern.model.reference import Reference
from govern.support import placeholders
from govern.support.errors import GovernError
from govern.support.words import count

PinState = Literal["gone", "moved", "expiring", "floating", "unchecked", "skipped", "present"]
"""Worst first."""


@dataclass
class AuditedImage:
    image: str
    state: PinState
    reason: str = ""
    digest: str | None = None
    """What the pin pulls today."""
    pins: list[ImagePin] = field(default_factory=list)
    freshness: Freshness = field(default_factory=Freshness)

    @property
    def configs(self) -> list[str]:
        return list(dict.fromkeys(pin.config for pin in self.pins))


class _PinCheck(NamedTuple):
    state: PinState
    reason: str = ""
    digest: str | None = None


def audit(session: ImageSession, snapshot: Snapshot, keys: list[str]) -> list[AuditedImage]:
    """Each image once, however it is spelled and wherever it is written. The worst come first."""
    groups: dict[str, list[ImagePin]] = defaultdict(list)
    for pin in all_pins(snapshot, keys):
        image = pullable(pin.text)
        if image:
            groups[image.canonical].append(pin)
        else:
            groups[pin.text].append(pin)
    recorded = recorded_pins(snapshot.changelog)
    session.progress(f"checking {count(len(groups), 'image')}")
    images = []
    for pins in groups.values():
        text = pins[0].text
        check = _check_value(session, text, recorded)
        audited = AuditedImage(text, check.state, check.reason, check.digest, pins)
        image = pullable(text)
        if image and check.state != "unchecked":
            audited.freshness = freshness_of(session, with_tag(image, recorded), check.digest)
        images.append(audited)
    worst_first = get_args(PinState)
    return sorted(images, key=lambda audited: worst_first.index(audited.state))


def _check_value(session: ImageSession, text: str, recorded: list[Reference]) -> _PinCheck:
    if placeholders.in_value(text):
        return _PinCheck("skipped", "it is a placeholder")
    image = pullable(text)
    if image is None:
        return _PinCheck("skipped", "it is not an image in a registry")
    try:
        return _check_image(session, with_tag(image, recorded), recorded)
    except GovernError as error:
        return _PinCheck("unchecked", str(error))


def _check_image(session: ImageSession, image: Reference, recorded: list[Reference]) -> _PinCheck:
    repository = session.repository(image)
    if image.digest:
        if not repository.digest(image.digest):
            return _PinCheck("gone", "the registry has no such digest")
        if not image.tag or is_floating(image.tag):
            return _PinCheck("present", digest=image.digest)

    tag = image.tag or "latest"
    current = repository.digest(tag)
    expected = image.digest or _recorded_digest(image.name, tag, recorded)
    if current is None:
        if image.digest:
            reason = f"the tag {tag} is deleted, and a digest with no tag may follow"
            return _PinCheck("expiring", reason, image.digest)
        if expected and repository.digest(expected):
            return _PinCheck("gone", f"the tag is deleted; for now its recorded digest answers: {expected}")
        return _PinCheck("gone", "the registry has no such tag")

    pulled = image.digest or current
    if expected and not repository.holds(current, expected):
        if image.digest:
            source = "pinned"
        else:
            source = "recorded in the changelog"
        return _PinCheck("moved", f"the tag is at {current}, not the {expected} {source}", pulled)
    if is_floating(tag):
        return _PinCheck("floating", "the tag names no commit, date or version, so it can move", current)
    try:
        expiry = _why_expiring(session, image)
    except GovernError as error:
        return _PinCheck("present", f"cannot tell how soon it is deleted: {error.cause}", pulled)
    if expiry:
        return _PinCheck("expiring", expiry, pulled)
    return _PinCheck("present", digest=pulled)


def _recorded_digest(name: str, tag: str, recorded: list[Reference]) -> str | None:
    for old in reversed(recorded):
        if old.name == name and old.tag == tag:
            return old.digest
    return None


def _why_expiring(session: ImageSession, image: Reference) -> str | None:
    family = session.catalog.family_of(image)
    if not (family.keep and family.upstream and image.tag):
        return None
    ranks = _ranks_by_age(session, family, family.upstream)
    if image.tag not in ranks:
        raise GovernError("its place among the family's builds is unknown")
    newer = sum(rank > ranks[image.tag] for rank in ranks.values())
    left = family.keep - newer
    if left > session.settings.expiry_margin:
        return None
    if left > 0:
        when = f"{count(left, 'more build')} will delete it"
    else:
        when = "it is past due for deletion"
    return f"the newest {family.keep} are kept and it has {count(newer, 'newer build')}: {when}"


def _ranks_by_age(session: ImageSession, family: Family, upstream_name: str) -> dict[str, tuple[int, ...]]:
    """For each tag, a value that is greater for a newer build. Dates spare the mirror of the upstream."""
    members = family.members(session.tags(family.image))
    ranks: dict[str, tuple[int, ...]] = {}
    if family.names_date:
        for tag, parts in members.items():
            ranks[tag] = (dated_build(tag, parts).date_rank,)
        return ranks
    upstream = session.catalog.upstreams[upstream_name]
    for build in session.reader(upstream, family).from_tags(list(members)):
        if build.commit:
            ranks[build.tag] = session.history(upstream).order(build.commit)
    return ranks
