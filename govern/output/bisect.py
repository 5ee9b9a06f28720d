"""What `govern bisect` says: Markdown that can be pasted into an upstream issue, or JSON."""

from statistics import fmean
from typing import Any

from govern.images.history import UpstreamCommit
from govern.images.mentions import title_of
from govern.output import gfm
from govern.output.cost import hours
from govern.output.resolve_image import commit_json
from govern.support.words import count, figure
from govern.sweep.bisect_metric import STARTS
from govern.sweep.bisecting import BisectResult, TriedBuild

_PLOT_WIDTH = 40
_MOST_COMMITS = 200
_LONGEST_REMARK = 200


def bisect_json(result: BisectResult) -> dict[str, Any]:
    bracket = result.bracket
    return {
        "status": bracket.status,
        "reason": _reason(result),
        "point": result.point.id,
        "metric": result.metric.key,
        "good": str(result.images[bracket.good]),
        "bad": str(result.images[bracket.bad]),
        "delta_pct": _change_pct(result, bracket.good, bracket.bad),
        "commits": [commit_json(commit) for commit in result.commits or []],
        "commits_known": result.commits is not None,
        "builds": [_build_json(build) for build in result.tried],
        "measured": result.measured,
        "gpu_hours": result.gpu_hours,
        "warnings": result.warnings,
    }


def _build_json(build: TriedBuild) -> dict[str, Any]:
    return {
        "image": str(build.image),
        "verdict": build.verdict,
        "values": build.values,
        "results": [run.id for run in build.runs],
        "reason": build.remark,
    }


def bisect_markdown(result: BisectResult) -> str:
    bracket, point = result.bracket, result.point
    good, bad = result.images[bracket.good], result.images[bracket.bad]
    facts = [
        f"Good: `{good}`",
        f"Bad: `{bad}`",
        gfm.text(f"Point: {point.id}, which runs {point.launch.model} on {point.launch.hardware.label}"),
        gfm.text(f"Metric: {result.metric.label}"),
    ]
    blocks = [f"**{bracket.status}**: {gfm.text(_reason(result))}.", gfm.bullets(facts)]
    if result.tried:
        blocks += [_table(result), _plot(result)]
    if result.commits is not None and bracket.ends_differ:
        blocks.append(_commits(result.commits))
    blocks += [f"Warning: {gfm.text(warning)}" for warning in result.warnings]
    runs = sum(len(build.runs) for build in result.tried)
    tried = f"{len(result.tried)} of {count(len(result.images), 'build')}"
    made = f"{result.measured} of them new, for {hours(result.gpu_hours)} GPU-hours"
    blocks.append(f"Tried {tried} in {count(runs, 'run')}, {made}.")
    return "\n\n".join(blocks)


def _reason(result: BisectResult) -> str:
    bracket = result.bracket
    if bracket.status == "no-difference":
        return _why_no_difference(result)
    halt = "the budget is used up"
    if result.is_stopped:
        halt = "it was stopped"
    if not bracket.ends_differ:
        return f"{halt}, and the two ends are not yet known to differ"

    effect = "fails to start"
    if result.metric.key != STARTS:
        step = _change_pct(result, bracket.good, bracket.bad)
        whole = _change_pct(result, 0, len(result.images) - 1)
        effect = f"moves {result.metric.key} by {step:+.1f}% ({whole:+.1f}% from end to end)"
    if bracket.status == "found":
        return f"{result.images[bracket.bad].tag} is the first build that {effect}"
    if bracket.is_halted and bracket.bad == bracket.good + 1:
        return f"{result.images[bracket.bad].tag} {effect}, but {halt} before a second run confirmed it"

    verdicts = {build.verdict for build in result.tried if bracket.good < build.position < bracket.bad}
    if bracket.is_halted:
        cause = halt
    elif "unclear" in verdicts:
        cause = "some lie between the two levels, or within the noise of both"
    else:
        cause = "those between could not be measured"
    suspects = count(bracket.bad - bracket.good, "build")
    return f"something in {suspects} {effect}; {cause}"


def _why_no_difference(result: BisectResult) -> str:
    ends = result.ends
    if ends is None or ends.interval_pct is None:
        return "both ends start"
    low, high = ends.interval_pct
    measured = f"{ends.delta_pct:+.1f}%, between {low:+.1f}% and {high:+.1f}%"
    if ends.verdict == "same":
        return f"the two ends are the same in {result.metric.key} ({measured})"
    return f"the runs are too noisy to tell the two ends apart in {result.metric.key} ({measured})"


def _change_pct(result: BisectResult, old: int, new: int) -> float | None:
    means = {build.position: fmean(build.values) for build in result.tried if build.values}
    if result.metric.key == STARTS or old not in means or new not in means:
        return None
    return (means[new] / means[old] - 1) * 100


def _table(result: BisectResult) -> str:
    rows = []
    for build in result.tried:
        verdict: str = build.verdict
        if not result.bracket.ends_differ and build.values:
            verdict = ""
        if build.remark:
            verdict = f"{verdict}: {build.remark[:_LONGEST_REMARK]}".removeprefix(": ")
        change = _change_pct(result, 0, build.position)
        against_first = ""
        if change is not None and build.position:
            against_first = f"{change:+.1f}%"
        cells = (str(len(build.runs)), _value(result, build), against_first, gfm.text(verdict))
        rows.append((str(build.position + 1), f"`{build.image.tag}`", *cells))
    return gfm.table(("Build", "Tag", "Runs", gfm.text(result.metric.key), "Change", "Verdict"), rows)


def _value(result: BisectResult, build: TriedBuild) -> str:
    if not build.values:
        return ""
    if result.metric.key == STARTS:
        return f"{sum(build.values):.0f} of {len(build.values)}"
    if len(build.values) == 1:
        return figure(build.values[0])
    return f"{figure(fmean(build.values))} ({figure(min(build.values))} to {figure(max(build.values))})"


def _plot(result: BisectResult) -> str:
    """A bar for each build's mean, from zero. Text needs no upload, and reads in a terminal too."""
    longest = max((fmean(build.values) for build in result.tried if build.values), default=0) or 1
    digits = len(str(len(result.images)))
    lines = []
    expected = 0
    for build in result.tried:
        if build.position > expected:
            lines.append(f"{'':>{digits}} ┆ {count(build.position - expected, 'build')} not tried")
        expected = build.position + 1
        bar = "skipped"
        if build.values:
            mean = fmean(build.values)
            bar = f"{'█' * round(mean / longest * _PLOT_WIDTH):<{_PLOT_WIDTH}} {figure(mean)}"
        if result.bracket.status == "found" and build.position == result.bracket.bad:
            bar += "  ← first bad"
        lines.append(f"{build.position + 1:>{digits}} │ {bar}")
    return "\n".join(["```text", *lines, "```"])


def _commits(commits: list[UpstreamCommit]) -> str:
    if not commits:
        return "The bad build brings no upstream commit, so look at its dependencies and how it was built."
    items = []
    for commit in commits[:_MOST_COMMITS]:
        # GitHub links a bare hash and number in the upstream's own issues.
        item = f"{commit.sha[:12]} {gfm.text(title_of(commit.headline))}"
        if commit.number:
            item += f" (#{commit.number})"
        items.append(item)
    if len(commits) > _MOST_COMMITS:
        items.append(f"and {len(commits) - _MOST_COMMITS:,} more")
    return f"{count(len(commits), 'upstream commit')} between good and bad:\n\n{gfm.bullets(items)}"
