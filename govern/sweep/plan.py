"""Decide for each point whether it is reused, skipped or measured, and lay out the jobs.

Points with one fingerprint share a `PointPlan`. Each run that is still owed becomes a `PlannedRun`, alone or,
under `--ab`, paired with a run of base. `starts` then gathers those into engine starts and jobs.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count, islice

from govern.changes.change import Change
from govern.changes.snapshot import Snapshot
from govern.model.points import Point
from govern.report.stopping import MOST_PAIRS
from govern.results.lookup import SidePoints, on_disk
from govern.results.records import Pairing, Result, ResultNeed, Run
from govern.results.store import Store
from govern.support.hashing import hash_value
from govern.sweep import filing, starts
from govern.sweep.budget import OwedRun, Purse, choose
from govern.sweep.cost import Cost, price_starts, shared_start
from govern.sweep.launches import Execution
from govern.sweep.loads import CannotRun
from govern.sweep.obstacles import Host, require_settled
from govern.sweep.point_plan import PointPlan
from govern.sweep.selection import SelectedPoint
from govern.sweep.spending import RunPrice, Spending
from govern.sweep.starts import PlannedJob, PlannedRun, PointSetup
from govern.sweep.swept import Swept
from govern.sweep.timing import Timings
from govern_runner.job import Measurement

_OVERRUN = "the runs before it took longer than priced, and used up the budget"
_UNPRICED = "it has no price, so no budget can hold it; measure a similar point, or import results"


@dataclass(frozen=True)
class Quota:
    """How many results each point is owed, and which stored ones count towards that."""

    repeat: int = 1
    force: bool = False
    ab: bool = False
    include_shared: bool = False
    swept: Swept | None = None
    budget: float | None = None
    """GPU-hours."""
    anywhere: bool = False
    """Whether the budget also pays for points that cannot run on this host, as in a dry run."""
    settled: frozenset[str] | None = None
    """Given where pairs are measured until there is a verdict: the fingerprints that have one."""
    one_pair: bool = False
    """Whether this is one round of such a sweep."""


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
        self._underway = underway
        self._unpaired: list[tuple[int, PlannedRun]] = []
        """Each with its turn among its point's repeats."""
        self._pairs: dict[tuple[str, str], dict[int, list[tuple[PlannedRun, PlannedRun]]]] = {}
        """By the start keys of base and head, and then by turn."""
        for one in selected:
            if one.point.fingerprint not in self.by_fingerprint:
                self.by_fingerprint[one.point.fingerprint] = self._decide(one)
        self._owners = {run: owner for owner in self.by_fingerprint.values() for run in owner.awaited}
        self._lay_out_jobs()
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
        choice = choose(Purse(hours, owed, self.timings), known)
        for point, price in choice.left_out.items():
            plans[point.fingerprint].over_budget = f"it does not fit the budget of {hours:g} GPU-hours"
            if price is None:
                plans[point.fingerprint].over_budget = _UNPRICED
        self.left_out = self._price([[run for run in runs if run.owner in choice.left_out] for runs in owed])

        # What tells most also runs first, in case the runs take longer than they were priced at.
        ranks = {point: rank for rank, point in enumerate(choice.kept)}
        self._unpaired.sort(
            key=lambda pair: ranks.get(self._owners[pair[1].measurement.id].point, len(ranks))
        )
        for runs in self._laid_out:
            for run in runs:
                if not self._is_afforded(run):
                    self._owners[run.measurement.id].awaited.discard(run.measurement.id)
        self._lay_out_jobs()

    def _is_afforded(self, run: PlannedRun) -> bool:
        return not self._owners[run.measurement.id].over_budget

    def _decide(self, one: SelectedPoint) -> PointPlan:
        point, planned = one.point, PointPlan(one.point)
        problem = None
        try:
            planned.setup = PointSetup(point, self.head, self.execution)
            require_settled(point, self.head)
        except CannotRun as error:
            problem = str(error)
        planned.kept, planned.objections = self._counting(point, self.head, planned.setup)
        if self.quota.swept and self.quota.swept.holds(point):
            planned.swept = True
            return planned
        underway = self._underway_of(point, self.head)

        base = None
        if self.quota.ab:
            base = self._base_setup(one, planned)
        if base:
            underway_in_base = self._underway_of(base.point, self.base)
            kept_in_base, _ = self._counting(base.point, self.base, base)
            partners = [*kept_in_base, *underway_in_base]
            planned.kept = _paired(planned.kept, partners)
            underway = _paired(underway, partners)
            planned.awaited |= {run.id for run in underway_in_base}
        planned.awaited |= {run.id for run in underway}

        wanted = self.quota.repeat
        if base and self.quota.settled is not None:
            planned.sequential = True
            wanted = self._wanted_pairs(planned, self.quota.settled)
        numbers = self._owed_repeats(wanted, planned.kept, underway)
        planned.owed = len(numbers)
        if numbers:
            planned.obstacle = problem
        if planned.setup and not problem:
            self._add_runs(planned, planned.setup, base, numbers)
        return planned

    def _wanted_pairs(self, planned: PointPlan, settled: frozenset[str]) -> int:
        made = len(planned.kept)
        if made >= MOST_PAIRS or (made and planned.point.fingerprint in settled):
            return made
        if self.quota.one_pair:
            return made + 1
        return max(made + 1, self.quota.repeat)

    def _owed_repeats(self, wanted: int, kept: Sequence[Run], underway: Sequence[Run]) -> list[int]:
        """The number of each repeat that is still to be made. A number decides the workload's seed."""
        owed = wanted - len(underway)
        if not self.quota.force:
            owed -= len(kept)
        taken = {run.repeat for run in (*kept, *underway)}
        free = (number for number in count() if number not in taken)
        return list(islice(free, max(owed, 0)))

    def _underway_of(self, point: Point, side: Snapshot) -> list[Run]:
        drafts = [run for run in self._underway if run.fingerprint == point.fingerprint]
        return [run for run in drafts if self._shared_hash(point, side) in (None, run.shared_inputs)]

    def _shared_hash(self, point: Point, side: Snapshot) -> str | None:
        if self.quota.include_shared:
            return side.shared_hash(point)
        return None

    def _counting(
        self, point: Point, side: Snapshot, setup: PointSetup | None
    ) -> tuple[list[Run], list[str]]:
        """The stored results that count, and why the others do not."""
        stored = self.stored.runs.get(point.fingerprint)
        if not stored:
            return [], []
        endpoint = self.execution.endpoint
        image_digest = None
        if setup and any(run.image_digest for run in stored):
            image_digest = self._host.image_digest(setup.method)
        need = ResultNeed(
            point.fingerprint,
            image_digest=image_digest,
            model_revision=self._host.model_revision(point),
            shared_inputs=self._shared_hash(point, side),
            allow_unverified=bool(endpoint),
        )
        runs = self.stored.satisfying(need)
        if endpoint:
            node = filing.endpoint_node(endpoint)
            return [run for run in runs if run.origin == "endpoint" and run.node == node], []
        return runs, self.stored.objections(need)

    def _base_setup(self, one: SelectedPoint, planned: PointPlan) -> PointSetup | None:
        if not (one.before and planned.setup):
            return None
        try:
            require_settled(one.before, self.base)
            base = PointSetup(one.before, self.base, self.execution)
        except CannotRun as error:
            planned.unpaired = f"base cannot run: {error}"
            return None
        if not (base.devices and planned.setup.devices):
            planned.unpaired = "Slurm would give base and head different nodes"
            return None
        if base.devices.family != planned.setup.devices.family:
            planned.unpaired = f"base runs on {base.devices.family}"
            return None
        return base

    def _add_runs(
        self, planned: PointPlan, head: PointSetup, base: PointSetup | None, numbers: Sequence[int]
    ) -> None:
        for turn, number in enumerate(numbers):
            seed = self._seed(head.point, number)
            if base is None:
                run = self._run(head, number, seed, None)
                self._unpaired.append((turn, run))
                planned.awaited.add(run.measurement.id)
                continue
            pair = partial(Pairing, id=secrets.token_hex(8), sequential=planned.sequential)
            before = self._run(base, number, seed, pair(side="base"))
            after = self._run(head, number, seed, pair(side="head"))
            rounds = self._pairs.setdefault((base.start_key, head.start_key), defaultdict(list))
            rounds[turn].append((before, after))
            planned.awaited |= {before.measurement.id, after.measurement.id}

    def _seed(self, point: Point, number: int) -> int:
        if self.execution.endpoint:
            return secrets.randbits(31)  # A running server remembers the prompts of earlier sweeps.
        # Of what events pair on, so that base and head get one workload.
        named = hash_value([point.config, point.workload, point.conc, number])
        return int(named[:8], 16) >> 1

    def _run(self, setup: PointSetup, number: int, seed: int, pairing: Pairing | None) -> PlannedRun:
        point = setup.point
        commit = setup.side.tree.commit or self._checked_out
        facts = {"commit": commit, "seed": seed, "repeat": number, "pairing": pairing}
        draft = filing.draft(setup, self.execution.endpoint).model_copy(update=facts)
        remarks = []
        if pairing:
            remarks.append(str(pairing.side))
        if number or self.quota.repeat > 1:
            remarks.append(f"run {number + 1}")
        label = point.id
        if remarks:
            label += f" ({', '.join(remarks)})"
        measurement = Measurement(
            id=draft.id,
            label=label,
            conc=point.conc,
            seed=seed,
            topology=setup.gpu_counts,
            load=setup.load,
            unapplied=setup.unapplied,
            record=filing.record(draft, self._store.folder),
        )
        return PlannedRun(setup, measurement)

    @cached_property
    def _checked_out(self) -> str | None:
        return self.head.tree.repository.find_commit("HEAD")

    def _lay_out_jobs(self) -> None:
        self.jobs, self.runnable, self._laid_out = [], [], []
        for job_starts in self._starts_of_each_job():
            self._laid_out += job_starts
            planned = starts.planned_job(job_starts, self.execution)
            self.jobs.append(planned)
            obstacle = self._host.obstacle(planned.job, job_starts[0][0].setup.point)
            if obstacle is None:
                self.runnable.append(planned)
                continue
            for measurement in planned.job.measurements:
                self._owners[measurement.id].obstacle = obstacle

    def _starts_of_each_job(self) -> Iterator[list[list[PlannedRun]]]:
        in_turn = [run for _, run in sorted(self._unpaired, key=lambda pair: pair[0])]
        for start in starts.shared_starts(filter(self._is_afforded, in_turn)):
            yield [start]
        for rounds in self._pairs.values():
            afforded = [[pair for pair in pairs if self._is_afforded(pair[0])] for pairs in rounds.values()]
            if any(afforded):
                yield list(starts.interleaved(afforded, self._pairs_made(afforded[0])))

    def _pairs_made(self, pairs: Sequence[tuple[PlannedRun, PlannedRun]]) -> int:
        """By the earlier rounds of a sweep that measures pair by pair."""
        if not self.quota.one_pair:
            return 0
        return len(self._owners[pairs[0][0].measurement.id].kept)


def fingerprints(selected: Sequence[SelectedPoint]) -> set[str]:
    """Base's too, since `--ab` adds to its results."""
    return {point.fingerprint for one in selected for point in (one.before, one.point) if point}


def _paired(runs: Sequence[Run], partners: Sequence[Run]) -> list[Run]:
    pairs = {run.pairing.id for run in partners if run.pairing and run.pairing.side == "base"}
    return [run for run in runs if run.pairing and run.pairing.id in pairs]
