"""One `govern resweep`: choose the points, plan them, run the plan, and report on it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from govern.changes.change import Change
from govern.changes.project import Project
from govern.formats.reader import MatrixOrder
from govern.model.points import Point
from govern.report.build import report_on
from govern.report.contents import Report
from govern.results.lookup import store_of
from govern.support.errors import GovernError
from govern.support.extras import require_extra
from govern.support.words import some
from govern.sweep import matrix, selection
from govern.sweep.carrying_out import OpenDisplay, run_plan, stopped_by_signals
from govern.sweep.cost import Cost, matrix_starts, price_starts
from govern.sweep.execution import RUNNER_MODULES, Execution, work_folder
from govern.sweep.launches import asks_slurm, engine_command
from govern.sweep.options import AB_REPEATS, ResweepOptions
from govern.sweep.outlook import matrix_of
from govern.sweep.plan import Plan
from govern.sweep.quota import Quota
from govern.sweep.rounds import measure_in_rounds, settled_points
from govern.sweep.running import Sweep
from govern.sweep.selection import fingerprints
from govern.sweep.settings import SweepSettings
from govern.sweep.starts import withheld_variables
from govern.sweep.swept import Swept
from govern.sweep.timing import Timings, stored_timings
from govern_runner.job import LaunchScript, RunnerError, Serve, StartMethod


class Resweep:
    def __init__(self, project: Project, options: ResweepOptions, say: Callable[[str], None]) -> None:
        """`say` is given each note and warning as it comes up."""
        if options.runs:
            require_extra("sweep", "`govern resweep` without --dry-run", *RUNNER_MODULES)
        self._project = project
        self._options = options
        self._say = say
        self.change = self._change()
        self.swept = None
        if options.swept is not None:
            self.swept = Swept(project, options.swept, self.change, include_shared=options.include_shared)
        self.selected = self._select()
        self.stopped = False

    @property
    def points(self) -> list[Point]:
        return [one.point for one in self.selected]

    def matrix_order(self) -> MatrixOrder:
        return matrix.matrix_order(
            self.points, self.change, self._options, self.swept, self._timings, self._say
        )

    def matrix_cost(self, points: Sequence[Point]) -> Cost:
        return price_starts(matrix_starts(points), self._timings)

    def usual_matrix_cost(self) -> Cost | None:
        """Of the matrix for the same change, to set beside the plan. None where there is no such matrix."""
        if not self._options.affected:
            return None
        points = matrix_of(self.points, self.change)
        if points is None:
            return None
        if self.swept:
            points = matrix.unswept(points, self.change, self.swept, partial=False)
        return self.matrix_cost(points)

    @cached_property
    def _timings(self) -> Timings:
        return stored_timings(self._project, self.change.point_events)

    def carry_out(self, display: OpenDisplay) -> Plan:
        """The plan, with what came of it unless this is a dry run."""
        try:
            return self._plan_and_run(display)
        except RunnerError as error:
            raise GovernError(str(error)) from None

    def drift_control(self, plan: Plan) -> Point | None:
        if not (self._options.affected and plan.jobs):
            return None
        return selection.drift_control(self.selected, self.change.head)

    def report(self, plan: Plan) -> Report | None:
        """On the curves of the points that have a result now. None where there is nothing to compare."""
        satisfied = [one.point for one in plan.selected if plan.of(one).satisfied]
        if self.stopped or not satisfied or self.change.unreadable:
            return None
        report = report_on(self._project, self.change, satisfied, include_shared=self._options.include_shared)
        for row in report.rows:
            planned = plan.by_fingerprint.get(row.fingerprint)
            row.fresh = planned is not None and planned.satisfied and bool(planned.finished)
        return report

    def _change(self) -> Change:
        project, options = self._project, self._options
        if options.affected or options.ab or options.base is not None:
            change = project.change(options.base, options.head, staged=options.staged)
            change.require_readable()
            return change
        try:
            return project.change(None, options.head, staged=options.staged)
        except GovernError:
            # Named points can be measured where no base is known, as in a shallow clone.
            return project.change(options.head or "HEAD", options.head, staged=options.staged)

    def _select(self) -> list[selection.SelectedPoint]:
        change, options = self.change, self._options
        if options.names:
            points = change.head.select(options.names)
        elif options.everything:
            points = change.head.points()
        else:
            points = change.affected(include_shared=options.include_shared)
            if change.shared_edits and not options.include_shared:
                edited = ", ".join(change.shared_edits)
                self._say(
                    f"note: shared inputs changed ({edited}); --include-shared measures what they reach"
                )
            if self.swept:
                points = [*points, *self.swept.taken_back()]
            named = selection.named_but_unaffected(change, points)
            if named and not options.as_matrix:
                remedy = "give it as POINT to run it"
                self._say(f"note: a new entry names {some(named)}, where no point changed; {remedy}")
        return selection.explained(points, change, include_shared=options.include_shared)

    def _plan_and_run(self, display: OpenDisplay) -> Plan:
        project, options = self._project, self._options
        settings = project.at().settings.table("sweep", SweepSettings)
        uses_slurm = settings.uses_slurm(options.executor) and not options.endpoint
        execution = Execution(settings, uses_slurm, options.endpoint, options.substitute, options.share_gpus)
        usual_repeat = 1
        if options.ab:
            usual_repeat = AB_REPEATS
        quota = Quota(
            repeat=options.repeat or usual_repeat,
            force=options.force,
            ab=options.ab,
            include_shared=options.include_shared,
            swept=self.swept,
            budget=options.budget,
            anywhere=options.dry_run,
        )
        store = store_of(project)
        if options.dry_run or not self.selected:
            quota = replace(quota, settled=self._settled())
            return self._warned_of(Plan(self.selected, self.change, store, execution, quota))

        sweep = Sweep(work_folder(project, settings), store, execution)
        needed = fingerprints(self.selected)
        with sweep.claiming(needed, lambda: self._say("waiting for another sweep of the same points")):
            underway = sweep.recover(needed)
            quota = replace(quota, settled=self._settled())
            plan = self._warned_of(Plan(self.selected, self.change, store, execution, quota, underway))

            def plan_round(selected: Sequence[selection.SelectedPoint], of_round: Quota) -> Plan:
                part = Plan(selected, self.change, store, execution, of_round, list(underway))
                underway.clear()
                return part

            with stopped_by_signals(sweep.stopping):
                if options.until_settled:
                    measure_in_rounds(plan, plan_round, partial(run_plan, sweep, display), self._settled)
                else:
                    run_plan(sweep, display, plan)
        self.stopped = sweep.stopping.is_set()
        return plan

    def _settled(self) -> frozenset[str] | None:
        if not self._options.until_settled:
            return None
        include_shared = self._options.include_shared
        return settled_points(self._project, self.change, self.selected, include_shared=include_shared)

    def _warned_of(self, plan: Plan) -> Plan:
        for warning in plan.stored.skipped(self._project.repository.top):
            self._say(f"warning: {warning}")
        if plan.execution.endpoint:
            ways = len({engine_command(one.point) for one in plan.selected})
            if ways > 1:
                self._say(
                    f"warning: these points are launched in {ways} ways, and a server can match only one"
                )
        methods = [start.launch for planned in plan.runnable for start in planned.job.starts]
        if any(map(_inherits_the_shell, methods)) and withheld_variables():
            names = some(withheld_variables())
            self._say(f"note: no engine gets {names} from this shell; set what a point needs in its recipe")
        return plan


def _inherits_the_shell(method: StartMethod) -> bool:
    if asks_slurm(method):
        return True
    return isinstance(method, Serve | LaunchScript) and not method.container
