"""What `govern images` says, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import click

from govern.changes.snapshot import Snapshot
from govern.check.upstream_fixes import ImageAudit, UpstreamFix, WaivedPatch
from govern.images.audit import AuditedImage
from govern.images.freshness import Freshness
from govern.support.words import count, one_line, some

_COLOURS = {"gone": "red", "moved": "red", "present": "green", "in-pin": "green", "in-newer": "green"}


def audit_json(snapshot: Snapshot, audit: ImageAudit) -> dict[str, Any]:
    return {
        "images": [_image_json(snapshot, image) for image in audit.images],
        "waivers": [_patch_json(patch) for patch in audit.patches],
    }


def _image_json(snapshot: Snapshot, image: AuditedImage) -> dict[str, Any]:
    places = dict.fromkeys((pin.path, pin.line(snapshot)) for pin in image.pins)
    built = image.freshness.built
    return {
        "image": image.image,
        "state": image.state,
        "reason": image.reason,
        "digest": image.digest,
        "built": built and f"{built:%Y-%m-%d}",
        "age_days": image.freshness.age_days,
        "behind": image.freshness.behind,
        "newest": image.freshness.newest,
        "configs": image.configs,
        "places": [{"path": path, "line": line} for path, line in places],
    }


def _patch_json(patch: WaivedPatch) -> dict[str, Any]:
    fixes = [_fix_json(fix) for fix in patch.fixes]
    return {"path": patch.waiver, "image": str(patch.image), "configs": patch.configs, "fixes": fixes}


def _fix_json(fix: UpstreamFix) -> dict[str, Any]:
    newer = None
    if fix.newer:
        newer = str(fix.newer)
    return {"ref": str(fix.change), "state": fix.state, "reason": fix.reason, "image": newer}


def audit_lines(snapshot: Snapshot, audit: ImageAudit) -> Iterator[str]:
    yield from _image_lines(snapshot, audit.images)
    for patch in audit.patches:
        yield ""
        yield from _patch_lines(patch)
    states = Counter(image.state for image in audit.images)
    totals = ", ".join(f"{number} {state}" for state, number in states.items())
    yield ""
    yield f"{count(len(audit.images), 'image')}: {totals or 'none'}"


def _image_lines(snapshot: Snapshot, images: list[AuditedImage]) -> Iterator[str]:
    unchecked = Counter(image.reason for image in images if image.state == "unchecked")
    reported = set()
    for image in images:
        if image.state == "unchecked" and unchecked[image.reason] > 1:
            # One host that is down is one fact, however many pins it holds.
            if image.reason not in reported:
                reported.add(image.reason)
                yield _state_line("unchecked", f"{count(unchecked[image.reason], 'image')}: {image.reason}")
            continue
        yield _state_line(image.state, image.image + _freshness_text(image.freshness))
        if image.reason:
            pin = image.pins[0]
            yield _state_line("", image.reason)
            yield _state_line("", f"{pin.path}:{pin.line(snapshot)}, for {some(image.configs, 1)}")


def _freshness_text(freshness: Freshness) -> str:
    facts = []
    if freshness.age_days is not None:
        facts.append(f"{count(freshness.age_days, 'day')} old")
    if freshness.behind:
        facts.append(f"{count(freshness.behind, 'build')} behind")
    elif freshness.behind == 0:
        facts.append("the newest")
    if not facts:
        return ""
    return f" ({', '.join(facts)})"


def _patch_lines(patch: WaivedPatch) -> Iterator[str]:
    yield one_line(f"{patch.waiver} waives a patch to {patch.image}, for {some(patch.configs, 1)}")
    for fix in patch.fixes:
        yield "  " + _state_line(fix.state, f"{fix.change}: {fix.reason}")
    states = {fix.state for fix in patch.fixes}
    if states == {"in-pin"}:
        yield "  hint: the pinned image has every linked fix, so try it without the patch"
    elif "in-newer" in states:
        built = [fix for fix in patch.fixes if fix.state in ("in-pin", "in-newer")]
        options = " ".join(f"--contains {fix.change}" for fix in built)
        yield one_line(f"  hint: govern resolve-image {options} --for {patch.configs[0]}")


def _state_line(state: str, text: str) -> str:
    label = click.style(f"{state:<10}", _COLOURS.get(state, "yellow"))
    return f"{label} {one_line(text)}"
