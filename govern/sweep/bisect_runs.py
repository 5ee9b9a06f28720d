"""The runs of one point on each build, for the search: from the store where it has them, or else measured.

A build's point is the one that the working tree would have with that image pinned, so its results are
ordinary ones. Each run gets its own engine start, since two starts differ more than two runs of one start do.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from govern.changes.change import Change
from govern.model.points import Point
from govern.results.records import Result, Run
from govern.results.store import Store
from govern.support.errors import GovernError
from govern.sweep.bisection import Halt
from govern.sweep.budget import ROUNDING
from govern.sweep.carrying_out import OpenDisplay, run_plan
from govern.sweep.execution import Execution
from govern.sweep.plan import Plan
from govern.sweep.quota import Quota
from govern.sweep.running import Sweep
from govern.sweep.selection import SelectedPoint


@dataclass(eq=False)
class Candidate:
    """The point on one build."""

    change: Change
    point: Point
    absence: str | None
    """Why the build cannot be run, such as that it is gone."""
    retries_failures: bool
    """Whether a failure from before this command is tried again. An end's may be this host's fault."""
    used: list[Run] = field(default_factory=list)
    """The results that the search was given."""
    made: set[str] = field(default_factory=set)
    """The ids of the runs that this command made."""
    is_recovered: bool = False


class BisectRuns:
    def __init__(
        self,
        sweep: Sweep,
        store: Store,
        execution: Execution,
        budget: float | None,
        display: OpenDisplay,
        say: Callable[[str], None],
    ) -> None:
        self.gpu_hours = 0.0
        self.measured = 0
        self._sweep = sweep
        self._store = store
        self._execution = execution
        self._budget = budget
        self._display = display
        self._say = say

    def next_run(self, candidate: Candidate, announce: Callable[[], None]) -> Run | None:
        """A result that the search has not had yet, valid ones first. None if the build cannot be run."""
        fingerprints = [candidate.point.fingerprint]
        with self._sweep.claiming(fingerprints, lambda: self._say("waiting for another sweep of this point")):
            self._recover(candidate)
            plan = self._plan(candidate)
            run = self._unused(candidate, plan)
            if run is None and not candidate.absence:
                self._require_budget(plan)
                announce()
                self._carry_out(candidate, plan)
                run = self._unused(candidate, self._plan(candidate))
                if run is None:
                    raise GovernError(f"{candidate.point.id} cannot run here: {_why_no_result(plan)}")
        if run:
            candidate.used.append(run)
        return run

    def _recover(self, candidate: Candidate) -> None:
        """File what a killed command measured, and wait for what Slurm is still measuring for it."""
        if candidate.is_recovered:
            return
        candidate.is_recovered = True
        underway = self._sweep.recover([candidate.point.fingerprint])
        if underway:
            self._carry_out(candidate, self._plan_with(candidate, Quota(repeat=0), underway))

    def _plan(self, candidate: Candidate) -> Plan:
        """For one run more than is stored."""
        return self._plan_with(candidate, Quota(force=True), [])

    def _plan_with(self, candidate: Candidate, quota: Quota, underway: list[Result]) -> Plan:
        selected = [SelectedPoint(candidate.point)]
        return Plan(selected, candidate.change, self._store, self._execution, quota, underway)

    def _unused(self, candidate: Candidate, plan: Plan) -> Run | None:
        fingerprint = candidate.point.fingerprint
        failures = []
        for run in plan.stored.runs.get(fingerprint, []):
            is_revoked = run.id in plan.stored.revocations
            is_retried = candidate.retries_failures and run.id not in candidate.made
            if run.validity != "valid" and run.verified and not (is_revoked or is_retried):
                failures.append(run)
        used = {run.id for run in candidate.used}
        for run in (*plan.by_fingerprint[fingerprint].kept, *failures):
            if run.id not in used:
                return run
        return None

    def _require_budget(self, plan: Plan) -> None:
        if not plan.runnable:
            raise GovernError(f"{plan.selected[0].point.id} cannot run here: {_why_no_result(plan)}")
        if self._budget is None:
            return
        left = self._budget - self.gpu_hours
        if left <= 0 or plan.cost.gpu_hours > left + ROUNDING:
            raise Halt(f"the next run does not fit the budget of {self._budget:g} GPU-hours")
        if plan.cost.unpriced:
            self._say("note: no result tells what a run costs, so this one is made to find out")

    def _carry_out(self, candidate: Candidate, plan: Plan) -> None:
        may_go_on = run_plan(self._sweep, self._display, plan)
        finished = plan.by_fingerprint[candidate.point.fingerprint].finished
        candidate.made.update(done.measurement.id for done in finished)
        self.measured += len(finished)
        self.gpu_hours += plan.spending.used
        if not may_go_on:
            raise Halt("it was stopped")


def _why_no_result(plan: Plan) -> str:
    planned = plan.of(plan.selected[0])
    reasons = [fault for done in planned.finished for fault in done.outcome.figures.faults]
    return planned.obstacle or "; ".join(reasons) or "its result does not count"
