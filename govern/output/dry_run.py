"""A dry run as text: its table, and under `--verbose` each engine start with its points and its command."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from govern.output import plan_table
from govern.output.report.wording import one_line
from govern.output.sweep import reason, sides, summary
from govern.output.swept import swept_lines
from govern.report.stopping import MOST_PAIRS
from govern.support.words import count, duration
from govern.sweep.cost import Cost
from govern.sweep.launches import shown_command
from govern.sweep.plan import Plan
from govern.sweep.point_plan import PointPlan
from govern.sweep.selection import SelectedPoint
from govern.sweep.starts import PlannedJob
from govern_runner.job import Endpoint, Srtctl, Start


def plan_text(plan: Plan, matrix: Cost | None, *, verbose: bool) -> str:
    lines = [sides(plan)]
    if plan.quota.swept:
        points = [selected.point for selected in plan.selected]
        lines += swept_lines(plan.quota.swept, points, everything=verbose)
    if verbose:
        lines += _Listing(plan).lines()
    lines += ["", *plan_table.table_lines(plan, everything=verbose), ""]
    lines += plan_table.obstacle_lines(plan)
    lines += plan_table.cost_lines(plan, matrix)
    if any(item.sequential and item.owed for item in plan.by_fingerprint.values()):
        lines.append(
            f"note: --ab is priced at its usual {plan.quota.repeat} pairs; "
            f"it stops when a verdict is settled, or at {MOST_PAIRS} pairs"
        )
    if plan.jobs and not verbose:
        lines.append("--verbose lists each engine start with its command")
    lines.append(summary(plan, dry_run=True))
    return "\n".join(map(one_line, lines))


class _Listing:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._named: dict[PointPlan, list[SelectedPoint]] = defaultdict(list)
        for selected in plan.selected:
            self._named[plan.of(selected)].append(selected)
        self._shown: set[PointPlan] = set()
        self._starts = 0

    def lines(self) -> Iterator[str]:
        """Each engine start, and then the points that would not run."""
        for task in self._plan.jobs:
            yield from self._job_lines(task)
        rest = [item for item in self._named if item not in self._shown]
        if rest:
            yield ""
        for item in rest:
            for selected in self._named[item]:
                why = reason(self._plan, selected, dry_run=True)
                yield f"{item.status(dry_run=True):7} {selected.point.id}: {why}"
            if item.obstacle:
                yield f"  cannot run: {item.obstacle}"

    def _job_lines(self, task: PlannedJob) -> Iterator[str]:
        commands: set[tuple[str, ...]] = set()
        for start, tree in zip(task.job.starts, task.trees, strict=True):
            self._starts += 1
            yield ""
            yield self._heading(task, start, of_base=tree is not self._plan.head.tree)
            runs = Counter(filter(None, map(self._plan.owner, start.measurements)))
            for item, times in runs.items():
                yield from self._point_lines(self._named[item], item, times)
            command = shown_command(start.launch, task.job.hardware)
            if command and command not in commands:
                yield f"  $ {shlex.join(command)}"
            if isinstance(start.launch, Srtctl):
                model = start.launch.recipe["model"]
                yield f"    with the recipe bound to {model['path']} and {model['container']}"
            commands.add(command)
            self._shown.update(runs)
        obstacle = next(iter(runs)).obstacle
        if obstacle:
            yield f"  cannot run here: {obstacle}"

    def _heading(self, task: PlannedJob, start: Start, *, of_base: bool) -> str:
        if isinstance(start.launch, Endpoint):
            return f"against {start.launch.url}, whose launch is not verified"
        name = f"start {self._starts}"
        if of_base:
            name += " of base"
        hardware = task.job.hardware
        if hardware is None:
            return f"{name}, on nodes from Slurm"
        if not hardware.gpus:
            return f"{name}, on {hardware.family}"
        return f"{name}, on {hardware.gpus} x {hardware.family}"

    def _point_lines(self, named: Sequence[SelectedPoint], item: PointPlan, times: int) -> Iterator[str]:
        facts = []
        if times > 1:
            facts.append(count(times, "run"))
        seconds = self._plan.timings.of(item.point).run_seconds
        if seconds:
            facts.append(f"about {duration(seconds * times)}")
        for selected in named:
            if facts:
                yield f"  {selected.point.id} ({', '.join(facts)})"
            else:
                yield f"  {selected.point.id}"
            if item not in self._shown:
                yield f"    {reason(self._plan, selected, dry_run=True)}"
