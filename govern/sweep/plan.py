"""A sweep's plan: what happens to each point, the jobs that would run, and what they cost.

Points with one fingerprint share a `PointPlan`, which the `Planner` fills with the runs that are still owed.
`grouping` gathers those into engine starts and jobs. Under a budget the jobs are laid out twice: once to
price every run, and again without the points that do not fit.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from govern.changes.change import Change
from govern.results.lookup import SidePoints, on_disk
from govern.results.records import Result
from govern.results.store import Store
from govern.sweep import grouping, starts
from govern.sweep.budget import OwedRun, Purse, choose
from govern.sweep.cost import Cost, price_starts, shared_start
from govern.sweep.execution import Execution
from govern.sweep.obstacles import Host
from govern.sweep.planner import Planner
from govern.sweep.point_plan import PointPlan
from govern.sweep.quota import Quota
from govern.sweep.selection import SelectedPoint
from govern.sweep.spending import RunPrice, Spending
from govern.sweep.starts import PlannedJob, PlannedRun
from govern.sweep.timing import Timings
from govern_runner.job import Measurement

_OVERRUN = "the runs before it took longer than priced, and used up the budget"
_UNPRICED = "it has no price, so no budget can hold it; measure a similar point, or import results"


class Plan:
    def __init__(
        self,
        selected: Sequence[SelectedPoint],
        change: Change,
        store: Store,
        execution: Execution,
        quota: Quota,
        underway: Sequence[Result] = (),
    ) -> None:
        """`underway` holds the drafts of what Slurm is still measuring for an earlier sweep."""
        self.selected = selected
        self.base, self.head = change.base, change.head
        self.execution = execution
        self.by_fingerprint: dict[str, PointPlan] = {}
        self.jobs: list[PlannedJob] = []
        """What would run. In a real run, only those without an obstacle do."""
        self.runnable: list[PlannedJob] = []
        self._laid_out: list[list[PlannedRun]] = []
        """The runs of each engine start of the jobs."""
        in_head = SidePoints(self.head, [one.point for one in selected])
        in_base = SidePoints(self.base, [one.before for one in selected if one.before])
        self.stored = on_disk(store, in_head, in_base)
        self.quota = quota
        self.left_out = Cost()
        """Of the runs that the budget has no room for."""
        self._store = store
        self._host = Host(execution)
        planner = Planner(change, self.stored, store.folder, self._host, quota, underway)
        for one in selected:
            if one.point.fingerprint not in self.by_fingerprint:
                self.by_fingerprint[one.point.fingerprint] = planner.decide(one)
        plans = list(self.by_fingerprint.values())
        self._owners = {run: owner for owner in plans for run in owner.awaited}
        """By the id of a measurement."""
        self._lay_out_jobs(plans)
        if quota.budget is not None:
            self._keep_within(quota.budget)

    def of(self, one: SelectedPoint) -> PointPlan:
        return self.by_fingerprint[one.point.fingerprint]

    def owner(self, measurement: Measurement) -> PointPlan | None:
        """None for a point that an earlier sweep's job holds, and that this one did not ask for."""
        return self._owners.get(measurement.id)

    @property
    def runs_to_make(self) -> int:
        return sum(len(planned.awaited) for planned in self.by_fingerprint.values() if not planned.obstacle)

    @property
    def is_satisfied(self) -> bool:
        return all(planned.satisfied for planned in self.by_fingerprint.values())

    @cached_property
    def timings(self) -> Timings:
        events = [one.event for one in self.selected if one.event]
        return Timings(self._store.read(), events, starts_engines=not self.execution.endpoint)

    @cached_property
    def cost(self) -> Cost:
        """Of all that is planned, whether or not it can run here."""
        return self._price(self._owed_starts())

    @cached_property
    def spending(self) -> Spending:
        prices = {}
        for runs in self._laid_out:
            times = [self.timings.of(run.setup.point) for run in runs]
            startup = max(timing.startup_seconds or 0 for timing in times)
            for run, timing in zip(runs, times, strict=True):
                seconds = startup + (timing.run_seconds or 0)
                prices[run.measurement.id] = RunPrice(run.setup.point.labels.gpus, seconds)
                startup = 0
        return Spending(self.quota.budget, prices)

    def cost_of(self, jobs: Sequence[PlannedJob]) -> Cost:
        ids = {measurement.id for planned in jobs for measurement in planned.job.measurements}
        return self._price([self._owed(runs) for runs in self._laid_out if runs[0].measurement.id in ids])

    def expected_seconds(self, jobs: Sequence[PlannedJob]) -> float | None:
        """For one job after another. None unless each point's time is known."""
        cost = self.cost_of(jobs)
        if cost.unpriced:
            return None
        return sum(charge.seconds or 0.0 for charge in cost.charges)

    def note_refusals(self) -> None:
        """After a real run, mark the points that the budget turned out to have no room for."""
        made = {done.measurement.id for planned in self.by_fingerprint.values() for done in planned.finished}
        for run in self.spending.refused - made:
            self._owners[run].over_budget = _OVERRUN

    def forget_runs(self) -> None:
        """Make way for rounds, which plan their own. The price stays that of the usual number of pairs."""
        self.runnable = []
        for planned in self.by_fingerprint.values():
            planned.awaited.clear()

    def add_round(self, part: "Plan") -> None:
        self.runnable += part.runnable
        self.spending.used += part.spending.used
        for fingerprint, of_round in part.by_fingerprint.items():
            planned = self.by_fingerprint[fingerprint]
            planned.awaited |= of_round.awaited
            planned.finished += of_round.finished
            planned.obstacle = of_round.obstacle
            if of_round.over_budget:
                planned.over_budget = "the budget was used up before its verdict was settled"

    def _price(self, owed: Sequence[Sequence[OwedRun]]) -> Cost:
        """A run of base is charged to the point that it is compared with."""
        charges = price_starts([[run.point for run in runs] for runs in owed], self.timings).charges
        owners = [run.owner for runs in owed for run in runs]
        return Cost([charge._replace(point=owner) for charge, owner in zip(charges, owners, strict=True)])

    def _owed(self, runs: Sequence[PlannedRun]) -> list[OwedRun]:
        return [OwedRun(self._owners[run.measurement.id].point, run.setup.point) for run in runs]

    def _owed_starts(self) -> list[list[OwedRun]]:
        """Those of the jobs, and those of the points that no job could be made for."""
        owed = [self._owed(runs) for runs in self._laid_out]
        in_jobs = {run.owner for runs in owed for run in runs}
        others = defaultdict(list)
        for planned in self.by_fingerprint.values():
            point = planned.point
            if point not in in_jobs and not planned.over_budget:
                for turn in range(planned.owed):
                    others[shared_start(point), turn].append(OwedRun(point, point))
        return [*owed, *others.values()]

    def _keep_within(self, hours: float) -> None:
        plans = self.by_fingerprint
        owed = self._owed_starts()
        if not self.quota.anywhere:
            owed = [runs for runs in owed if not plans[runs[0].owner.fingerprint].obstacle]
        known = [one.point for one in self.selected if not self.of(one).owed]
        split = choose(Purse(hours, owed, self.timings), known)
        for point, price in split.left_out.items():
            if price is None:
                plans[point.fingerprint].over_budget = _UNPRICED
            else:
                plans[point.fingerprint].over_budget = f"it does not fit the budget of {hours:g} GPU-hours"
        self.left_out = self._price([[run for run in runs if run.owner in split.left_out] for runs in owed])

        for runs in self._laid_out:
            for run in runs:
                owner = self._owners[run.measurement.id]
                if owner.over_budget:
                    owner.awaited.discard(run.measurement.id)
        # What tells most also runs first, in case the runs take longer than they were priced at.
        ranks = {point: rank for rank, point in enumerate(split.kept)}
        self._lay_out_jobs(sorted(plans.values(), key=lambda planned: ranks.get(planned.point, len(ranks))))

    def _lay_out_jobs(self, by_priority: Sequence[PointPlan]) -> None:
        self.jobs, self.runnable, self._laid_out = [], [], []
        unpaired = grouping.unpaired_jobs(by_priority)
        paired = grouping.paired_jobs(self.by_fingerprint.values(), in_rounds=self.quota.one_pair)
        for job_starts in (*unpaired, *paired):
            self._laid_out += job_starts
            planned = starts.planned_job(job_starts, self.execution)
            self.jobs.append(planned)
            obstacle = self._host.obstacle(planned.job, job_starts[0][0].setup.point)
            if obstacle is None:
                self.runnable.append(planned)
                continue
            for measurement in planned.job.measurements:
                self._owners[measurement.id].obstacle = obstacle
