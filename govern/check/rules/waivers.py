"""Rules on engine patches, and on the waivers that cover patches or excuse rules."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches

from govern.changelog.links import PENDING
from govern.check.patches import Site
from govern.check.review import Review
from govern.check.rules import all_rules, rule
from govern.check.waivers import Waiver
from govern.model.faults import Fault
from govern.support.words import capped

_SHOWN = 3


@rule("waiver-missing", "error")
def waiver_missing(review: Review) -> Iterator[Fault]:
    """A newly reachable engine patch has no waiver.

    A pinned image must run as shipped, or nobody can reproduce the number from it. A patch is `patch` or
    `git apply`, an in-place edit, a heredoc, copy or mount into an installed engine, a monkey-patch, or
    another build of the engine. Eval harnesses, routers and the orchestrator are not the engine, and shared
    inputs count only when the change edits them.

    A new or edited patch needs a waiver that the change adds or updates, named after its pull request. A
    config that only starts to use a waived patch relies on the old waiver. Two things only warn: another
    build of an engine in `policy.nightly-wheels`, and a `.pth` file that only adds a folder to Python's path.

    ```sh
    sed -i 's/a/b/' "$SITE_PACKAGES/vllm/envs.py"      # fails
    sed -i 's/a/b/' "$SITE_PACKAGES/lm_eval/utils.py"  # passes
    ```
    """
    uncovered: dict[tuple[str | None, str], dict[tuple[int, str], Site]] = defaultdict(dict)
    for config, site, waiver in review.excuses.needs:
        if not waiver:
            uncovered[config, site.path][site.line, site.what] = site
    for (config, path), sites in uncovered.items():
        (line, what), *others = sorted(sites)
        details = capped([f"line {line}: {what}" for line, what in others], _SHOWN)
        subject = f"{config} runs a patch" if config else "a shared input holds a patch"
        message = f"{subject} that no waiver covers: this {what}"
        hint, soft = _remedy(review, sites[line, what])
        tolerated = review.policy["nightly-wheels"]
        if all(site.build in tolerated or not site.certain for site in sites.values()):
            soft = True
        yield Fault(path, line, message, hint, config, details=details, soft=soft)


def _remedy(review: Review, site: Site) -> tuple[str, bool]:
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

    A patch's waiver says what is patched, why the stock image cannot run the benchmark, where the upstream
    pull request or issue is, and when the patch will be removed. Headings are free-form, and a part that is
    empty or only `TBD` is missing. These four will do:

    ```markdown
    ## What is patched
    ## Why the unmodified image cannot run this benchmark
    ## Upstream pull requests and issues
    ## Removal plan
    ```

    A waiver that only excuses rules needs no parts, but `rules`, `configs` and a reason:

    ```yaml
    rules: [changelog-missing]
    configs: [m-fp4-vllm]
    reason: Only the log level changes.
    ```
    """
    excuses = review.excuses
    relied_on = {need.waiver.path for need in excuses.needs if need.waiver}
    for waiver in excuses.head.waivers:
        is_needed = waiver.path in relied_on
        if not (is_needed or review.audit or excuses.is_edited(waiver)):
            continue
        faults = list(_faults(waiver, is_needed))
        if faults and not (is_needed or review.audit):
            old = [
                fault.message
                for was in excuses.base.waivers
                for fault in _faults(was, False)
                if was.path == excuses.old_path(waiver)
            ]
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
            hint = f"did you mean {close[0]}?" if close else "`govern explain` lists the rules"
            yield Fault(waiver.path, 1, f"the waiver names {name}, which is not a rule", hint)
        elif not rules[name].waivable:
            yield Fault(
                waiver.path, 1, f"{name} cannot be waived", "take it out of `rules`, and fix the finding"
            )
    if (is_needed or not waiver.rules) and (missing := waiver.missing_parts()):
        hint = "write each under its own heading; `govern explain waiver-incomplete` has an outline"
        yield Fault(waiver.path, 1, f"the waiver lacks {'; '.join(missing)}", hint)


@rule("waiver-expired", "warning")
def waiver_expired(review: Review) -> Iterator[Fault]:
    """A waiver is past its `expires` date, so it covers and excuses nothing.

    It is reported under `--all`, and when a change touches the waiver.
    """
    for waiver in review.excuses.head.waivers:
        if waiver.expired and (review.audit or review.excuses.is_edited(waiver)):
            yield Fault(waiver.path, 1, f"the waiver expired on {waiver.expires}", "renew it, or delete it")


@rule("waiver-unused", "warning", waivable=False)
def waiver_unused(review: Review) -> Iterator[Fault]:
    """Under `--all`, a waiver covers no patch and excuses no finding.

    Delete it, so that it cannot excuse something later that nobody meant it to. If its patch is still there,
    name the script or the config in it.
    """
    if not review.audit:
        return
    excuses = review.excuses
    for waiver in excuses.head.waivers:
        if waiver.fault or waiver.expired or waiver.path in excuses.excused:
            continue
        if waiver.is_for_patch and any(
            need.waiver == waiver or excuses.head.is_about(waiver, need.site) for need in excuses.needs
        ):
            continue
        if waiver.rules == ("changelog-missing",) and not excuses.is_added(waiver):
            yield Fault(
                waiver.path, 1, "the waiver is unused: it covered only the change that added it", "delete it"
            )
        else:
            what = (
                f"excuses no finding of {', '.join(waiver.rules)}"
                if waiver.rules
                else "covers no patch that runs"
            )
            yield Fault(
                waiver.path, 1, f"the waiver is unused: it {what}", "delete it, or name the configs it is for"
            )
