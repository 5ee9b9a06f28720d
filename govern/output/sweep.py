"""A sweep's plan and its outcome, as text and as JSON."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from govern.changes.change import Change
from govern.changes.wording import difference_text, field_name
from govern.model.points import Point
from govern.model.values import flattened
from govern.output.report.wording import figure, one_line
from govern.support.words import count, duration, some
from govern.sweep.filing import FinishedRun
from govern.sweep.launches import shown_command
from govern.sweep.plan import Plan, PointPlan, PointStatus
from govern.sweep.selection import SelectedPoint
from govern.sweep.starts import PlannedJob, PointSetup
from govern.yaml.document import dotted
from govern_runner.job import Endpoint, FixedLoad, Srtctl
from govern_runner.redaction import is_secret

_STATUSES: tuple[PointStatus, ...] = get_args(PointStatus)
_CHANGES_SHOWN = 4


def to_json(plan: Plan, top: Path, *, dry_run: bool) -> dict[str, Any]:
    points = []
    for selected in plan.selected:
        point, item = selected.point, plan.of(selected)
        status, setup = item.status(dry_run=dry_run), item.setup
        paths = [plan.stored.paths[run.id] for run in item.kept] + [done.path for done in item.finished]
        entry = {
            "id": point.id,
            "config": point.config,
            "conc": point.conc,
            "status": status,
            "reason": reason(selected, item, dry_run=dry_run),
            "fingerprint": point.fingerprint,
            "obstacle": item.obstacle,
            "command": _command(item),
            "unapplied": _unapplied(setup),
            "expected_seconds": item.run_seconds,
            "results": [str(path).removeprefix(f"{top}/") for path in paths if path],
        }
        points.append(entry)
    return {
        "engine_starts": _starts(plan, dry_run=dry_run),
        "expected_seconds": plan.expected_seconds(plan.jobs),
        "points": points,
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


def reason(selected: SelectedPoint, item: PointPlan, *, dry_run: bool) -> str:
    status = item.status(dry_run=dry_run)
    if status == "reused":
        return (
            f"has {count(len(item.kept), 'result')}, the last from {item.kept[-1].created:%Y-%m-%d %H:%M} UTC"
        )
    if faulty := next((done for done in item.finished if done.outcome.status == status), None):
        side = "base: " if faulty.of_base else ""
        return side + "; ".join(faulty.outcome.figures.faults)
    if status == "skipped":
        return str(item.obstacle)
    if item.substitutions:
        return f"on a substitute, which does not satisfy the point: {'; '.join(item.substitutions)}"
    notes = [f"an earlier result does not count: {objection}" for objection in item.objections[:1]]
    notes += [f"not interleaved with base: {item.unpaired}"] if item.unpaired else []
    return "; ".join([_cause(selected, item), *notes])


def plan_text(plan: Plan) -> str:
    """Each engine start with its command and points, and then the points that would not run."""
    named: defaultdict[PointPlan, list[SelectedPoint]] = defaultdict(list)
    for selected in plan.selected:
        named[plan.of(selected)].append(selected)
    lines = [sides(plan)]
    shown: set[PointPlan] = set()
    number = 0
    for task in plan.jobs:
        commands: set[tuple[str, ...]] = set()
        for start, tree in zip(task.job.starts, task.trees, strict=True):
            number += 1
            runs = Counter(filter(None, map(plan.owner, start.measurements)))
            side = " of base" if tree is not plan.head.tree else ""
            if isinstance(start.launch, Endpoint):
                lines += ["", f"against {start.launch.url}, whose launch is not verified"]
            else:
                hardware = task.job.hardware
                where = "nodes from Slurm" if not hardware else f"{hardware.gpus} x {hardware.family}"
                lines += ["", f"start {number}{side}, on {where.removeprefix('0 x ')}"]
            for item, times in runs.items():
                lines += _point_lines(named[item], item, times, explain=item not in shown)
            if (command := shown_command(start.launch, task.job.hardware)) and command not in commands:
                lines.append(f"  $ {shlex.join(command)}")
            if isinstance(start.launch, Srtctl):
                model = start.launch.recipe["model"]
                lines.append(f"    with the recipe bound to {model['path']} and {model['container']}")
            commands.add(command)
            shown.update(runs)
        if obstacle := next(iter(runs)).obstacle:
            lines.append(f"  cannot run here: {obstacle}")
    if rest := [item for item in named if item not in shown]:
        lines.append("")
    for item in rest:
        for selected in named[item]:
            lines.append(
                f"{item.status(dry_run=True):7} {selected.point.id}: {reason(selected, item, dry_run=True)}"
            )
        lines += [f"  cannot run: {item.obstacle}"] if item.obstacle else []
    lines += ["", summary(plan, dry_run=True)]
    return "\n".join(map(one_line, lines))


def drift_line(control: Point) -> str:
    return f"To check for drift, measure an unchanged point too: govern resweep --force {control.id}"


def outcome_text(plan: Plan) -> str:
    """Points that fared alike share their reason, so a host without the hardware is told once."""
    groups: defaultdict[tuple[PointStatus, str], list[str]] = defaultdict(list)
    for selected in plan.selected:
        item = plan.of(selected)
        status = item.status(dry_run=False)
        told = status != "measured" or item.substitutions or item.unpaired
        why = "the sweep was stopped" if status == "planned" else reason(selected, item, dry_run=False)
        groups[status, why if told and status != "reused" else ""].append(selected.point.id)
    lines = []
    for (status, why), ids in sorted(groups.items(), key=lambda group: _STATUSES.index(group[0][0])):
        lines += [f"{status:8} {id}" for id in ids]
        lines += [f"{'':8}   {why}"] if why else []
    return "\n".join(map(one_line, [*lines, summary(plan, dry_run=False)]))


def finished_line(done: FinishedRun) -> str:
    outcome, metrics = done.outcome, done.outcome.figures.metrics
    if outcome.status != "valid":
        log = f" (log: {outcome.provenance.log})" if outcome.provenance.log else ""
        return one_line(
            f"{outcome.status} {done.measurement.label}: {'; '.join(outcome.figures.faults)}{log}"
        )
    counts, statistic = (
        outcome.figures.counts,
        "median" if isinstance(done.measurement.load, FixedLoad) else "p90",
    )
    parts = [
        count(counts.get("completed_requests", 0), "request"),
        f"{figure(metrics.get('tput_per_gpu'))} tok/s/GPU",
        f"{statistic} {figure(metrics.get(f'{statistic}_intvty'))} tok/s/user",
    ]
    said = [", ".join(parts), *outcome.figures.remarks]
    return one_line(f"measured {done.measurement.label}: {'; '.join(said)}")


def sides(plan: Plan) -> str:
    return f"base {plan.base.tree.label}, head {plan.head.tree.label}"


def nothing_text(plan: Plan, change: Change) -> str:
    why = "Base and head are the same" if change.is_empty else "No point is affected"
    return f"{one_line(sides(plan))}\n{why}, so there is nothing to measure."


def opening(plan: Plan) -> str:
    """What is said before the first engine starts."""
    total = plan.runs_to_make
    adopted = total - sum(len(task.job.measurements) for task in plan.runnable)
    parts = [f"{count(total, 'run')} to measure"]
    parts += [f"re-attached to {adopted} in Slurm"] if adopted else []
    parts += [expectation(plan, plan.runnable)] if plan.runnable else []
    return "; ".join(parts)


def summary(plan: Plan, *, dry_run: bool) -> str:
    items = [plan.of(selected) for selected in plan.selected]
    totals = Counter(item.status(dry_run=dry_run) for item in items)
    parts = [", ".join(f"{totals[status]:,} {status}" for status in _STATUSES if status in totals)]
    if dry_run and (blocked := sum(bool(item.obstacle) for item in items)):
        parts.append(f"{blocked:,} cannot run here")
    if not plan.execution.endpoint:
        parts.append(count(_starts(plan, dry_run=dry_run), "engine start"))
    if dry_run and plan.jobs:
        parts.append(expectation(plan, plan.jobs))
    if "reused" in totals and len(totals) == 1:
        parts.append("--force measures again")
    return f"{count(len(items), 'point')}: {'; '.join(parts)}"


def expectation(plan: Plan, tasks: list[PlannedJob]) -> str:
    if (seconds := plan.expected_seconds(tasks)) is None:
        return "no earlier result tells the time"
    starts_known = plan.execution.endpoint or all(
        item.startup_seconds for item in plan.by_fingerprint.values() if item.awaited
    )
    return f"{'about' if starts_known else 'over'} {duration(seconds)}{' in all' if len(tasks) > 1 else ''}"


def _starts(plan: Plan, *, dry_run: bool) -> int:
    tasks = [] if plan.execution.endpoint else plan.jobs if dry_run else plan.runnable
    return sum(len(task.job.starts) for task in tasks)


def _point_lines(named: list[SelectedPoint], item: PointPlan, times: int, *, explain: bool) -> Iterator[str]:
    facts = [count(times, "run")] if times > 1 else []
    facts += [f"about {duration(item.run_seconds * times)}"] if item.run_seconds else []
    for selected in named:
        yield f"  {selected.point.id}" + (f" ({', '.join(facts)})" if facts else "")
        if explain:
            yield f"    {reason(selected, item, dry_run=True)}"


def _cause(selected: SelectedPoint, item: PointPlan) -> str:
    if selected.before and selected.event:
        changes = [
            field_name(change.path) if is_secret(change.path.rpartition(".")[2]) else difference_text(change)
            for change in selected.event.changes
        ]
        return f"changed: {some(changes, _CHANGES_SHOWN)}"
    if selected.event:
        return "added"
    if selected.shared_edits:
        return f"shared inputs changed: {', '.join(selected.shared_edits)}"
    return f"has {count(len(item.kept), 'result')}" if item.kept else "has no result"
