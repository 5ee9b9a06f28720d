"""Each pin's state in its registry."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from govern.changes.snapshot import Snapshot
from govern.images.families import is_floating
from govern.images.pins import Pin, all_pins, pullable
from govern.images.record import recorded_pins, with_tag
from govern.images.reference import Reference
from govern.images.session import ImageSession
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
    pins: list[Pin] = field(default_factory=list)

    @property
    def configs(self) -> list[str]:
        return list(dict.fromkeys(pin.config for pin in self.pins))


def audit(session: ImageSession, snapshot: Snapshot, keys: list[str]) -> Iterator[AuditedImage]:
    """One finding an image, however it is spelled and wherever it is written."""
    groups: dict[str, list[Pin]] = defaultdict(list)
    for pin in all_pins(snapshot, keys):
        image = pullable(pin.text)
        groups[image.canonical if image else pin.text].append(pin)
    recorded = recorded_pins(snapshot.changelog)
    session.progress(f"checking {count(len(groups), 'image')}")
    for pins in groups.values():
        text = pins[0].text
        if image := pullable(text):
            try:
                finding = AuditedImage(text, *_judge(session, image, recorded))
            except GovernError as error:
                finding = AuditedImage(text, "unchecked", str(error))
        else:
            what = "a placeholder" if placeholders.in_value(text) else "not an image in a registry"
            finding = AuditedImage(text, "skipped", f"it is {what}")
        finding.pins = pins
        yield finding


def _judge(
    session: ImageSession, image: Reference, recorded: list[Reference]
) -> tuple[PinState, str, str | None]:
    repository = session.repository(image)
    image = with_tag(image, recorded)
    if image.digest and not repository.digest(image.digest):
        return "gone", "the registry has no such digest", None
    if image.digest and (not image.tag or is_floating(image.tag)):
        return "present", "", image.digest
    tag = image.tag or "latest"
    current = repository.digest(tag)
    noted = [old.digest for old in recorded if (old.name, old.tag) == (image.name, tag)]
    expected = image.digest or (noted[-1] if noted else None)
    if current is None:
        if image.digest:
            return "expiring", f"the tag {tag} is deleted, and a digest with no tag may follow", image.digest
        if expected and repository.digest(expected):
            return "gone", f"the tag is deleted; for now its recorded digest answers: {expected}", None
        return "gone", "the registry has no such tag", None
    if expected and not repository.holds(current, expected):
        source = "pinned" if image.digest else "recorded in the changelog"
        return "moved", f"the tag is at {current}, not the {expected} {source}", image.digest or current
    if is_floating(tag):
        return "floating", "the tag names no commit, date or version, so it can move", current
    try:
        return *_retention(session, image), image.digest or current
    except GovernError as error:
        return "present", f"cannot tell how soon it is deleted: {error.cause}", image.digest or current


def _retention(session: ImageSession, image: Reference) -> tuple[PinState, str]:
    family = session.catalog.family_of(image)
    if not (family.keep and family.upstream and image.tag):
        return "present", ""
    members = family.members(session.tags(image))
    if "{date}" in family.pattern:
        ranks = {
            tag: (int(parts["date"].replace("-", "").ljust(14, "0")), 0) for tag, parts in members.items()
        }
    else:
        upstream = session.catalog.upstreams[family.upstream]
        builds = session.reader(upstream, family).from_tags(list(members))
        order = session.history(upstream).order
        ranks = {build.tag: order(build.commit) for build in builds if build.commit}
    if image.tag not in ranks:
        raise GovernError("its place among the family's builds is unknown")
    newer = sum(rank > ranks[image.tag] for rank in ranks.values())
    left = family.keep - newer
    if left > session.settings.expiry_margin:
        return "present", ""
    when = f"{count(left, 'more build')} will delete it" if left > 0 else "it is past due for deletion"
    return "expiring", f"the newest {family.keep} are kept and it has {count(newer, 'newer build')}: {when}"
