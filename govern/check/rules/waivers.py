"""Rules on engine patches, and on the waivers that cover patches or excuse rules."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches

from govern.changelog.links import PENDING
from govern.check.excuses import Excuses
from govern.check.patches import PatchSite
from govern.check.review import Review
from govern.check.rules import all_rules, rule
from govern.check.waivers import Waiver
from govern.model.faults import Fault
from govern.support.words import capped

_SHOWN = 3


@rule("waiver-missing", "error")
def waiver_missing(review: Review) -> Iterator[Fault]:
    """A newly reachable engine patch has no waiver.

    A pinned image must run as shipped, or nobody can reproduce the number from it. Each of these counts as a
    patch:

    - Running `patch` or `git apply` on an installed engine, or editing its files in place.
    - Writing a heredoc, copying a file or mounting one into an installed engine.
    - Monkey-patching the engine, or installing another build of it.

    Eval harnesses, routers and the orchestrator are not part of the engine. A patch in a shared input counts
    only when the change edits that file.

    ```sh
    sed -i 's/a/b/' "$SITE_PACKAGES/vllm/envs.py"      # fails
    sed -i 's/a/b/' "$SITE_PACKAGES/lm_eval/utils.py"  # passes
    ```

    For a new or edited patch, the same change must add or update a waiver. A new waiver is named after its
    pull request. If a config only starts to use a patch that already has a waiver, the old waiver covers it.

    Two things only warn. One is installing another build of an engine that `policy.nightly-wheels` lists. The
    other is a `.pth` file that only adds a folder to Python's path.
    """
    uncovered: dict[tuple[str | None, str], dict[tuple[int, str], PatchSite]] = defaultdict(dict)
    for config, site, waiver in review.excuses.reached_patches:
        if not waiver:
            uncovered[config, site.path][site.line, site.what] = site
    for (config, path), sites in uncovered.items():
        (line, what), *others = sorted(sites)
        details = capped([f"line {line}: {what}" for line, what in others], _SHOWN)
        subject = "a shared input holds a patch"
        if config:
            subject = f"{config} runs a patch"
        message = f"{subject} that no waiver covers: this {what}"
        hint, soft = _remedy(review, sites[line, what])
        tolerated = review.policy["nightly-wheels"]
        if all(site.build in tolerated or not site.certain for site in sites.values()):
            soft = True
        yield Fault(path, line, message, hint, config, details=details, soft=soft)


def _remedy(review: Review, site: PatchSite) -> tuple[str, bool]:
    """What to do, and whether all that is wrong is a name that a draft need not have yet."""
    excuses = review.excuses
    wanted = f"{review.change.head.layout.waivers}/{review.pr or PENDING}.md"
    for waiver in excuses.head.waivers:
        added = excuses.is_added(waiver)
        if waiver.is_for_patch and (added or excuses.head.is_about(waiver, site)):
            if waiver.expired:
                return f"{waiver.path} expired on {waiver.expires}: renew it, or remove the patch", False
            if excuses.is_misnamed(waiver):
                return f"rename {waiver.path} to {wanted}", added and review.stage == "draft"
            if not added:
                return f"describe this in {waiver.path}, or add {wanted}", False
    return (
        f"add {wanted}: what is patched, why the image needs it, the upstream link, the removal plan",
        False,
    )


@rule("waiver-incomplete", "error")
def waiver_incomplete(review: Review) -> Iterator[Fault]:
    """A waiver lacks one of its four parts, or its front matter cannot be used.

    A patch's waiver must say what is patched, why the stock image cannot run the benchmark, where the
    upstream pull request or issue is, and when the patch will be removed. A part counts as missing if it is
    empty or says only `TBD`. You may word the headings as you like. These four will do:

    ```markdown
    ## What is patched
    ## Why the unmodified image cannot run this benchmark
    ## Upstream pull requests and issues
    ## Removal plan
    ```

    A waiver that only excuses rules does not need those parts. Its front matter needs `rules`, `configs` and
    a reason:

    ```yaml
    rules: [changelog-missing]
    configs: [m-fp4-vllm]
    reason: Only the log level changes.
    ```
    """
    excuses = review.excuses
    relied_on = {patch.waiver.path for patch in excuses.reached_patches if patch.waiver}
    for waiver in excuses.head.waivers:
        is_needed = waiver.path in relied_on
        if not (is_needed or review.audit or excuses.is_edited(waiver)):
            continue
        faults = list(_faults(waiver, is_needed))
        if faults and not (is_needed or review.audit):
            old = set()
            for earlier in excuses.base.waivers:
                if earlier.path == excuses.old_path(waiver):
                    old = {fault.message for fault in _faults(earlier, is_needed=False)}
            faults = [fault for fault in faults if fault.message not in old]
        yield from faults


def _faults(waiver: Waiver, is_needed: bool) -> Iterator[Fault]:
    if waiver.fault:
        line, reason = waiver.fault
        yield Fault(
            waiver.path, line, f"the waiver cannot be used: {reason}", "govern explain waiver-incomplete"
        )
        return
    rules = all_rules()
    for name in waiver.rules:
        if name not in rules:
            close = get_close_matches(name, rules, 1)
            hint = "`govern explain` lists the rules"
            if close:
                hint = f"did you mean {close[0]}?"
            yield Fault(waiver.path, 1, f"the waiver names {name}, which is not a rule", hint)
        elif not rules[name].waivable:
            yield Fault(
                waiver.path, 1, f"{name} cannot be waived", "take it out of `rules`, and fix the finding"
            )
    missing = waiver.missing_parts()
    if missing and (is_needed or not waiver.rules):
        hint = "write each under its own heading; `govern explain waiver-incomplete` has an outline"
        yield Fault(waiver.path, 1, f"the waiver lacks {'; '.join(missing)}", hint)


@rule("waiver-expired", "warning")
def waiver_expired(review: Review) -> Iterator[Fault]:
    """A waiver is past its `expires` date, so it covers and excuses nothing.

    govern reports it under `--all`, and when a change touches the waiver.
    """
    for waiver in review.excuses.head.waivers:
        if waiver.expired and (review.audit or review.excuses.is_edited(waiver)):
            yield Fault(waiver.path, 1, f"the waiver expired on {waiver.expires}", "renew it, or delete it")


@rule("waiver-unused", "warning", waivable=False)
def waiver_unused(review: Review) -> Iterator[Fault]:
    """Under `--all`, a waiver covers no patch and excuses no finding.

    Delete the waiver, so that it cannot excuse something else later. If its patch is in fact still there,
    name the script or the config in the waiver.
    """
    if not review.audit:
        return
    excuses = review.excuses
    for waiver in excuses.head.waivers:
        if waiver.fault or waiver.expired or waiver.path in excuses.excused:
            continue
        if _covers_a_patch(excuses, waiver):
            continue
        hint = "delete it, or name the configs it is for"
        if waiver.rules == ("changelog-missing",) and not excuses.is_added(waiver):
            reason, hint = "it covered only the change that added it", "delete it"
        elif waiver.rules:
            reason = f"it excuses no finding of {', '.join(waiver.rules)}"
        else:
            reason = "it covers no patch that runs"
        yield Fault(waiver.path, 1, f"the waiver is unused: {reason}", hint)


def _covers_a_patch(excuses: Excuses, waiver: Waiver) -> bool:
    if not waiver.is_for_patch:
        return False
    patches = excuses.reached_patches
    return any(patch.waiver == waiver or excuses.head.is_about(waiver, patch.site) for patch in patches)
