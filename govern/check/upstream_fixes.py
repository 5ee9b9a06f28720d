"""Whether the upstream fixes that a patch's waiver waits for have reached an image."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from govern.changes.snapshot import Snapshot
from govern.check.excuses import Side
from govern.check.waivers import Waiver
from govern.images.answer import ImageQuestion
from govern.images.changes import UpstreamChange, changes_in
from govern.images.merges import find_merge
from govern.images.pins import master_pin, pullable
from govern.images.record import recorded_pins, with_tag
from govern.images.reference import Reference
from govern.images.resolve import resolve
from govern.images.session import ImageSession
from govern.images.targets import family_like
from govern.support.errors import GovernError

FixState = Literal["in-pin", "in-newer", "not-merged", "not-built", "reverted", "unknown"]


@dataclass(frozen=True)
class UpstreamFix:
    change: UpstreamChange
    state: FixState
    reason: str
    newer: Reference | None = None
    """The first image that has it, where the pinned one does not."""


@dataclass(frozen=True)
class WaivedPatch:
    waiver: str
    image: Reference
    configs: list[str]
    fixes: list[UpstreamFix]


def waived_patches(session: ImageSession, snapshot: Snapshot, keys: list[str]) -> Iterator[WaivedPatch]:
    side = Side(snapshot)
    for waiver in side.waivers:
        if not (waiver.is_for_patch and (changes := _changes(session, waiver))):
            continue
        recorded = recorded_pins(snapshot.changelog)
        images: dict[Reference, list[str]] = defaultdict(list)
        for key in _configs(side, waiver, keys):
            if image := pullable(master_pin(snapshot, key).text):
                images[with_tag(image, recorded)].append(key)
        for image, configs in images.items():
            yield WaivedPatch(waiver.path, image, configs, [_fix(session, image, c) for c in changes])


def _changes(session: ImageSession, waiver: Waiver) -> list[UpstreamChange]:
    """Each linked change once, however it is spelled. A link to the waiver's own pull request is none."""
    found: dict[object, UpstreamChange] = {}
    for change in changes_in(waiver.prose):
        upstream = session.catalog.known_upstream(change)
        if upstream or ("/" in change.project and str(change.number) != waiver.name):
            found.setdefault((upstream or change.project.lower(), change.number, change.sha), change)
    return list(found.values())


def _configs(side: Side, waiver: Waiver, keys: list[str]) -> list[str]:
    """The configs that it names, and those that run a patch which it is about."""
    return [
        key
        for key in keys
        if waiver.lists(key)
        or waiver.mentions(key)
        or any(side.is_about(waiver, site) for site in side.patches.of_config(key))
    ]


def _fix(session: ImageSession, image: Reference, change: UpstreamChange) -> UpstreamFix:
    upstream = session.catalog.known_upstream(change)
    if upstream is None or upstream.name != session.catalog.upstream_of(image):
        return UpstreamFix(
            change, "unknown", f"no family says that {image.path} is built from {change.project}"
        )
    try:
        merge = find_merge(session, upstream, change)
        if merge.commit is None:
            return UpstreamFix(change, "not-merged", merge.remark)
        family = family_like(session, upstream, str(image))
        pinned = session.reader(upstream, family).of(image)
        if pinned.commit is None:
            return UpstreamFix(change, "unknown", f"commit unknown for the pinned image: {pinned.fault}")
        effect = session.tracer(upstream).effect(merge.commit)
        if carrier := effect.carrier_in(pinned.commit):
            how = (
                ""
                if carrier.evidence == "ancestry"
                else f", but only as the {carrier.evidence} {carrier.commit}"
            )
            return UpstreamFix(change, "in-pin", f"the pinned image has it{how}")
        if not effect.carrier_in(session.history(upstream).tip):
            return UpstreamFix(change, "reverted", f"it was reverted by {effect.reverts[-1]}")
        # A build from before a revert is no way forward, so after one only the reland counts.
        if effect.was_in(pinned.commit) and effect.relands:
            wanted = UpstreamChange(change.project, sha=effect.relands[-1].sha)
        else:
            wanted = change
        families = [session.catalog.nightly_for(image) or family]
        (answer,) = resolve(session, ImageQuestion(upstream, (wanted,)), families)
    except GovernError as error:
        return UpstreamFix(change, "unknown", error.cause)
    if answer.status == "found":
        return UpstreamFix(change, "in-newer", f"{answer.image} has it", answer.image)
    return UpstreamFix(change, answer.status, answer.reason)
