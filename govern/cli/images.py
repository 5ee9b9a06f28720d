"""`govern images`: each pin's state in its registry."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, get_args

import click

from govern.cli.common import Invocation, format_option, print_json, print_lines, progress
from govern.cli.options import complete_points
from govern.support.words import some

if TYPE_CHECKING:
    from govern.changes.snapshot import Snapshot
    from govern.check.upstream_fixes import WaivedPatch
    from govern.images.audit import AuditedImage

_COLOURS = {"gone": "red", "moved": "red", "present": "green", "in-pin": "green", "in-newer": "green"}


@click.command("images")
@click.argument("names", nargs=-1, metavar="[KEY]...", shell_complete=complete_points)
@format_option()
@click.pass_context
def command(ctx: click.Context, /, names: tuple[str, ...], output_format: str) -> None:
    """Audit every pinned image in its registry.

    A pin is present, gone, moved (its tag has another digest), expiring, floating, or unchecked. For a
    waived patch, it says whether the pinned image or a newer one has the upstream fix.

    Exits 1 if a pin is gone or moved, or else 2 if one could not be checked.

    \b
    Examples:
      govern images
      govern images 'kimik3-*' --format json
    """
    from govern.check.upstream_fixes import waived_patches
    from govern.images.audit import PinState, audit
    from govern.images.session import ImageSession
    from govern.images.settings import ImageSettings
    from govern.images.waiting import snapshot_keys

    invocation: Invocation = ctx.obj
    with invocation.project() as project:
        snapshot = project.at()
        snapshot.require_masters()
        keys = snapshot_keys(snapshot, names) if names else list(snapshot.pieces)
        snapshot.points(keys)
        settings = snapshot.settings.table("images", ImageSettings)
        with ImageSession(
            settings, project.repository.top, progress, use_cache=invocation.use_cache
        ) as session:
            findings = sorted(audit(session, snapshot, keys), key=lambda f: get_args(PinState).index(f.state))
            patches = list(waived_patches(session, snapshot, keys))
        if output_format == "json":
            images = [_finding_json(snapshot, finding) for finding in findings]
            print_json({"images": images, "waivers": list(map(_patch_json, patches))})
        else:
            print_lines(_lines(snapshot, findings, patches))
    states = {finding.state for finding in findings}
    ctx.exit(1 if states & {"gone", "moved"} else 2 if "unchecked" in states else 0)


def _finding_json(snapshot: "Snapshot", finding: "AuditedImage") -> dict[str, Any]:
    places = dict.fromkeys((pin.path, pin.line(snapshot)) for pin in finding.pins)
    return {
        "image": finding.image,
        "state": finding.state,
        "reason": finding.reason,
        "digest": finding.digest,
        "configs": finding.configs,
        "places": [{"path": path, "line": line} for path, line in places],
    }


def _patch_json(patch: "WaivedPatch") -> dict[str, Any]:
    fixes = [
        {
            "ref": str(fix.change),
            "state": fix.state,
            "reason": fix.reason,
            "image": fix.newer and str(fix.newer),
        }
        for fix in patch.fixes
    ]
    return {"path": patch.waiver, "image": str(patch.image), "configs": patch.configs, "fixes": fixes}


def _lines(
    snapshot: "Snapshot", findings: list["AuditedImage"], patches: list["WaivedPatch"]
) -> Iterator[str]:
    from govern.support.words import count, one_line

    def row(state: str, text: str, indent: str = "") -> str:
        return f"{indent}{click.style(f'{state:<10}', _COLOURS.get(state, 'yellow'))} {one_line(text)}"

    unchecked = Counter(finding.reason for finding in findings if finding.state == "unchecked")
    for finding in findings:
        if finding.state == "unchecked" and unchecked[finding.reason] != 1:
            # One host that is down is one fact, however many pins it holds.
            if number := unchecked.pop(finding.reason, 0):
                yield row("unchecked", f"{count(number, 'image')}: {finding.reason}")
            continue
        yield row(finding.state, finding.image)
        if finding.reason:
            pin = finding.pins[0]
            yield row("", finding.reason)
            yield row("", f"{pin.path}:{pin.line(snapshot)}, for {some(finding.configs, 1)}")
    for patch in patches:
        yield ""
        yield one_line(f"{patch.waiver} waives a patch to {patch.image}, for {some(patch.configs, 1)}")
        yield from (row(fix.state, f"{fix.change}: {fix.reason}", "  ") for fix in patch.fixes)
        states = {fix.state for fix in patch.fixes}
        if states == {"in-pin"}:
            yield "  hint: the pinned image has every linked fix, so try it without the patch"
        elif "in-newer" in states:
            wanted = (f"--contains {fix.change}" for fix in patch.fixes if fix.state.startswith("in-"))
            yield one_line(f"  hint: govern resolve-image {' '.join(wanted)} --for {patch.configs[0]}")
    totals = ", ".join(f"{n} {state}" for state, n in Counter(f.state for f in findings).items())
    yield ""
    yield f"{count(len(findings), 'image')}: {totals or 'none'}"
