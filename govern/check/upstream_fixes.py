"""The audit of pinned images, and whether the fixes that a patch's waiver waits for have reached one."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from govern.changes.snapshot import Snapshot
from govern.check.excuses import WaiversAndPatches
from govern.check.waivers import Waiver
from govern.images.answer import ImageQuestion
from govern.images.audit import AuditedImage, audit
from govern.images.catalog import Upstream
from govern.images.changes import UpstreamChange, changes_in
from govern.images.family_choice import family_like
from govern.images.merges import find_merge
from govern.images.pins import master_pin, pullable
from govern.images.record import recorded_pins, with_tag
from govern.images.resolve import resolve
from govern.images.session import ImageSession
from govern.images.settings import ImageSettings
from govern.images.waiting import snapshot_keys
from govern.model.reference import Reference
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


@dataclass(frozen=True)
class ImageAudit:
    images: list[AuditedImage]
    patches: list[WaivedPatch]

    @property
    def has_broken_pin(self) -> bool:
        return any(image.state in ("gone", "moved") for image in self.images)

    @property
    def has_unchecked_pin(self) -> bool:
        return any(image.state == "unchecked" for image in self.images)


def audit_images(
    snapshot: Snapshot, names: tuple[str, ...], progress: Callable[[str], None], *, use_cache: bool = True
) -> ImageAudit:
    """Audit the configs that the names select, or with no names every config."""
    snapshot.require_masters()
    if names:
        keys = snapshot_keys(snapshot, names)
    else:
        keys = list(snapshot.pieces)
    snapshot.points(keys)  # This refuses a config that cannot be read, before any request is sent.
    settings = snapshot.settings.table("images", ImageSettings)
    with ImageSession(settings, snapshot.tree.repository.top, progress, use_cache=use_cache) as session:
        images = audit(session, snapshot, keys)
        patches = list(_waived_patches(session, snapshot, keys))
    return ImageAudit(images, patches)


def _waived_patches(session: ImageSession, snapshot: Snapshot, keys: list[str]) -> Iterator[WaivedPatch]:
    side = WaiversAndPatches(snapshot)
    for waiver in side.waivers:
        if not waiver.is_for_patch:
            continue
        changes = _linked_changes(session, waiver)
        if not changes:
            continue
        waived = [key for key in keys if _is_waived(side, waiver, key)]
        for image, configs in _configs_by_image(snapshot, waived).items():
            fixes = [_fix(session, image, change) for change in changes]
            yield WaivedPatch(waiver.path, image, configs, fixes)


def _configs_by_image(snapshot: Snapshot, keys: list[str]) -> dict[Reference, list[str]]:
    recorded = recorded_pins(snapshot.changelog)
    configs: dict[Reference, list[str]] = defaultdict(list)
    for key in keys:
        image = pullable(master_pin(snapshot, key).text)
        if image:
            configs[with_tag(image, recorded)].append(key)
    return configs


def _linked_changes(session: ImageSession, waiver: Waiver) -> list[UpstreamChange]:
    """Each linked change once, however it is spelled. A link to the waiver's own pull request is none."""
    found: dict[object, UpstreamChange] = {}
    for change in changes_in(waiver.prose):
        upstream = session.catalog.known_upstream(change)
        is_own_pull_request = str(change.number) == waiver.name
        if upstream:
            found.setdefault((upstream, change.number, change.sha), change)
        elif "/" in change.project and not is_own_pull_request:
            found.setdefault((change.project.lower(), change.number, change.sha), change)
    return list(found.values())


def _is_waived(side: WaiversAndPatches, waiver: Waiver, key: str) -> bool:
    """Whether the waiver names the config, or is about a patch that the config runs."""
    if waiver.lists(key) or waiver.mentions(key):
        return True
    return any(side.is_about(waiver, site) for site in side.patches.of_config(key))


def _fix(session: ImageSession, image: Reference, change: UpstreamChange) -> UpstreamFix:
    upstream = session.catalog.known_upstream(change)
    if upstream is None or upstream.name != session.catalog.upstream_of(image):
        reason = f"no family says that {image.path} is built from {change.project}"
        return UpstreamFix(change, "unknown", reason)
    try:
        return _trace_fix(session, upstream, image, change)
    except GovernError as error:
        return UpstreamFix(change, "unknown", error.cause)


def _trace_fix(
    session: ImageSession, upstream: Upstream, image: Reference, change: UpstreamChange
) -> UpstreamFix:
    merge = find_merge(session, upstream, change)
    if merge.commit is None:
        return UpstreamFix(change, "not-merged", merge.remark)
    family = family_like(session, upstream, str(image))
    pinned = session.reader(upstream, family).of(image)
    if pinned.commit is None:
        return UpstreamFix(change, "unknown", f"commit unknown for the pinned image: {pinned.fault}")

    effect = session.tracer(upstream).effect(merge.commit)
    carrier = effect.carrier_in(pinned.commit)
    if carrier:
        reason = "the pinned image has it"
        if carrier.evidence != "ancestry":
            reason += f", but only as the {carrier.evidence} {carrier.commit}"
        return UpstreamFix(change, "in-pin", reason)
    if not effect.carrier_in(session.history(upstream).tip):
        return UpstreamFix(change, "reverted", f"it was reverted by {effect.reverts[-1]}")

    wanted = change
    # A build from before a revert is no way forward, so after one only the reland counts.
    if effect.was_in(pinned.commit) and effect.relands:
        wanted = UpstreamChange(change.project, sha=effect.relands[-1].sha)
    newer_family = session.catalog.nightly_for(image) or family
    (answer,) = resolve(session, ImageQuestion(upstream, (wanted,)), [newer_family])
    if answer.status == "found":
        return UpstreamFix(change, "in-newer", f"{answer.image} has it", answer.image)
    return UpstreamFix(change, answer.status, answer.reason)
