"""A sweep's plan and its outcome, as text and as JSON."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, get_args

from govern.changes.change import Change
from govern.model.points import Point
from govern.model.values import flattened
from govern.output.cost import hours, total_text
from govern.output.report.wording import figure, one_line
from govern.output.swept import changes_text, since_text, swept_json, swept_lines
from govern.report.stopping import MOST_PAIRS
from govern.support.words import count, duration
from govern.sweep.cost import Cost
from govern.sweep.filing import FinishedRun
from govern.sweep.launches import shown_command
from govern.sweep.plan import Plan
from govern.sweep.point_plan import PointPlan, PointStatus
from govern.sweep.selection import SelectedPoint
from govern.sweep.starts import PointSetup
from govern.sweep.timing import Timing
from govern.yaml.document import dotted
from govern_runner.job import FixedLoad

_STATUSES: tuple[PointStatus, ...] = get_args(PointStatus)


def to_json(plan: Plan, top: Path, *, dry_run: bool) -> dict[str, Any]:
    points = []
    costs = plan.cost.by(lambda point: point.id)
    for selected in plan.selected:
        point, item = selected.point, plan.of(selected)
        status, setup = item.status(dry_run=dry_run), item.setup
        paths = [plan.stored.paths[run.id] for run in item.kept] + [done.path for done in item.finished]
        entry = {
            "id": point.id,
            "config": point.config,
            "conc": point.conc,
            "status": status,
            "reason": reason(plan, selected, dry_run=dry_run),
            "fingerprint": point.fingerprint,
            "obstacle": item.obstacle,
            "command": _command(item),
            "unapplied": _unapplied(setup),
            "results": [str(path).removeprefix(f"{top}/") for path in paths if path],
        }
        points.append(entry | _cost_json(plan, selected, costs.get(point.id, Cost())))
    described: dict[str, Any] = {
        "engine_starts": _starts(plan, dry_run=dry_run),
        "expected_seconds": plan.expected_seconds(plan.jobs),
        **plan.cost.to_json(),
        "unpriced": sum(point["gpu_hours"] is None for point in points),
    }
    if plan.quota.budget is not None:
        described["left_out"] = {"points": plan.left_out.points} | plan.left_out.to_json()
    if plan.quota.swept:
        described["swept"] = swept_json(plan.quota.swept, [selected.point for selected in plan.selected])
    if not dry_run:
        described["used_gpu_hours"] = plan.spending.used
    return described | {"points": points}


def _cost_json(plan: Plan, selected: SelectedPoint, cost: Cost) -> dict[str, Any]:
    """`gpu_hours` is what the plan spends on the point, so that the points add up to the total."""
    item = plan.of(selected)
    timing = Timing()
    if item.owed:
        timing = plan.timings.of(item.point)
    gpu_hours: float | None = cost.gpu_hours
    if cost.unpriced or (item.owed and timing.run_seconds is None):
        gpu_hours = None
    return {
        "expected_seconds": timing.run_seconds,
        "gpus": selected.point.labels.gpus,
        "gpu_hours": gpu_hours,
        "priced_from": timing.basis,
    }


def _command(item: PointPlan) -> tuple[str, ...]:
    """The one that ran, or else the one that would."""
    for done in reversed(item.finished):
        if not done.of_base:
            return done.outcome.provenance.command
    if item.setup is None:
        return ()
    return shown_command(item.setup.method, item.setup.devices)


def _unapplied(setup: PointSetup | None) -> list[str]:
    if setup is None:
        return []
    stated = [field for field, value in flattened(setup.unapplied) if value not in (None, {})]
    return sorted(dotted(name) for name in map(setup.point.origins.name, stated) if name)


def reason(plan: Plan, selected: SelectedPoint, *, dry_run: bool) -> str:
    item = plan.of(selected)
    status = item.status(dry_run=dry_run)
    if item.swept and plan.quota.swept:
        return f"as it was swept at {plan.quota.swept.then.tree.label}"
    if status == "reused":
        return (
            f"has {count(len(item.kept), 'result')}, the last from {item.kept[-1].created:%Y-%m-%d %H:%M} UTC"
        )
    for done in item.finished:
        if done.outcome.status == status:
            faults = "; ".join(done.outcome.figures.faults)
            if done.of_base:
                return f"base: {faults}"
            return faults
    if status == "skipped":
        return str(item.over_budget or item.obstacle)
    if item.substitutions:
        return f"on a substitute, which does not satisfy the point: {'; '.join(item.substitutions)}"
    notes = [f"an earlier result does not count: {objection}" for objection in item.objections[:1]]
    if item.unpaired:
        notes.append(f"not interleaved with base: {item.unpaired}")
    return "; ".join([_cause(plan, selected), *notes])


def drift_line(control: Point) -> str:
    return f"To check for drift, measure an unchanged point too: govern resweep --force {control.id}"


def outcome_text(plan: Plan) -> str:
    """Points that fared alike share their reason, so a host without the hardware is told once."""
    groups: defaultdict[tuple[PointStatus, str], list[str]] = defaultdict(list)
    for selected in plan.selected:
        status = plan.of(selected).status(dry_run=False)
        groups[status, _outcome_remark(plan, selected, status)].append(selected.point.id)
    lines: list[str] = []
    if plan.quota.swept:
        lines += swept_lines(plan.quota.swept, [selected.point for selected in plan.selected])
    for (status, why), ids in sorted(groups.items(), key=lambda group: _STATUSES.index(group[0][0])):
        lines += [f"{status:8} {id}" for id in ids]
        if why:
            lines.append(f"{'':8}   {why}")
    return "\n".join(map(one_line, [*lines, summary(plan, dry_run=False)]))


def _outcome_remark(plan: Plan, selected: SelectedPoint, status: PointStatus) -> str:
    """Empty where the point fared as expected."""
    item = plan.of(selected)
    if status == "planned":
        return "the sweep was stopped"
    if status == "reused":
        return ""
    if status == "measured" and not (item.substitutions or item.unpaired):
        return ""
    return reason(plan, selected, dry_run=False)


def finished_line(done: FinishedRun) -> str:
    outcome, metrics = done.outcome, done.outcome.figures.metrics
    if outcome.status != "valid":
        line = f"{outcome.status} {done.measurement.label}: {'; '.join(outcome.figures.faults)}"
        if outcome.provenance.log:
            line += f" (log: {outcome.provenance.log})"
        return one_line(line)
    statistic = "p90"
    if isinstance(done.measurement.load, FixedLoad):
        statistic = "median"
    parts = [
        count(outcome.figures.counts.get("completed_requests", 0), "request"),
        f"{figure(metrics.get('tput_per_gpu'))} tok/s/device",
        f"{statistic} {figure(metrics.get(f'{statistic}_intvty'))} tok/s/user",
    ]
    said = [", ".join(parts), *outcome.figures.remarks]
    return one_line(f"measured {done.measurement.label}: {'; '.join(said)}")


def sides(plan: Plan) -> str:
    return f"base {plan.base.tree.label}, head {plan.head.tree.label}"


def nothing_text(plan: Plan, change: Change) -> str:
    why = "No point is affected"
    if change.is_empty:
        why = "Base and head are the same"
    return f"{one_line(sides(plan))}\n{why}, so there is nothing to measure."


def opening(plan: Plan) -> str:
    """What is said before the first engine starts."""
    total = plan.runs_to_make
    adopted = total - sum(len(task.job.measurements) for task in plan.runnable)
    parts = [f"{count(total, 'run')} to measure"]
    if adopted:
        parts.append(f"re-attached to {adopted} in Slurm")
    if plan.runnable:
        cost = plan.cost_of(plan.runnable)
        parts.append(expectation(cost, len(plan.runnable)))
        if cost.gpu_hours:
            parts.append(total_text(cost))
    return "; ".join(parts)


def summary(plan: Plan, *, dry_run: bool) -> str:
    items = [plan.of(selected) for selected in plan.selected]
    totals = Counter(item.status(dry_run=dry_run) for item in items)
    parts = [", ".join(f"{totals[status]:,} {status}" for status in _STATUSES if status in totals)]
    blocked = sum(bool(item.obstacle) for item in items)
    if dry_run and blocked:
        parts.append(f"{blocked:,} cannot run here")
    if not plan.execution.endpoint:
        parts.append(count(_starts(plan, dry_run=dry_run), "engine start"))
    if dry_run and plan.jobs:
        parts.append(expectation(plan.cost_of(plan.jobs), len(plan.jobs)))
    if dry_run and plan.cost.points:
        parts.append(total_text(plan.cost))
    unsettled = sum(_stays_unsettled(plan, item) for item in items)
    if unsettled:
        parts.append(f"{unsettled:,} not settled by {MOST_PAIRS} pairs, and --repeat N measures more")
    if not dry_run and plan.spending.used:
        parts.append(f"used {hours(plan.spending.used)} GPU-hours")
    if not dry_run and plan.spending.used and any(item.over_budget for item in items):
        parts.append("the same command goes on from here")
    if "reused" in totals and len(totals) == 1 and not plan.quota.swept:
        parts.append("--force measures again")
    return f"{count(len(items), 'point')}: {'; '.join(parts)}"


def _stays_unsettled(plan: Plan, item: PointPlan) -> bool:
    """Whether it has had all the pairs that `--ab` gives a point, and still has no verdict."""
    pairs = len(item.kept) + len(item.finished) // 2
    if not (item.sequential and item.satisfied) or pairs < MOST_PAIRS:
        return False
    return item.point.fingerprint not in (plan.quota.settled or ())


def expectation(cost: Cost, jobs: int) -> str:
    """The time on the clock, for one job after another."""
    if cost.unpriced:
        return "no earlier result tells the time"
    text = duration(sum(charge.seconds or 0 for charge in cost.charges))
    if jobs > 1:
        text += " in all"
    if cost.is_lower_bound:
        return f"over {text}"
    return f"about {text}"


def _starts(plan: Plan, *, dry_run: bool) -> int:
    if plan.execution.endpoint:
        return 0
    tasks = plan.runnable
    if dry_run:
        tasks = plan.jobs
    return sum(len(task.job.starts) for task in tasks)


def _cause(plan: Plan, selected: SelectedPoint) -> str:
    if plan.quota.swept:
        return since_text(plan.quota.swept, selected.point)
    if selected.before and selected.event:
        return f"changed: {changes_text(selected.event)}"
    if selected.event:
        return "added"
    if selected.shared_edits:
        return f"shared inputs changed: {', '.join(selected.shared_edits)}"
    kept = plan.of(selected).kept
    if kept:
        return f"has {count(len(kept), 'result')}"
    return "has no result"
