"""Decide for each point whether it is reused, skipped or measured, and lay out the jobs.

Points with one fingerprint share a `PointPlan`. Each run that is still owed becomes a `PlannedRun`, alone or,
under `--ab`, paired with a run of base. `starts` then gathers those into engine starts and jobs.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from statistics import median
from typing import Literal

from govern.changes.change import Change
from govern.changes.snapshot import Snapshot
from govern.model.points import Point
from govern.results.lookup import SidePoints, on_disk
from govern.results.records import Need, Pairing, Result, Run
from govern.results.store import Store
from govern.support.hashing import hash_value
from govern.sweep import filing, starts
from govern.sweep.filing import FinishedRun
from govern.sweep.launches import Execution
from govern.sweep.loads import CannotRun
from govern.sweep.obstacles import Host, require_settled
from govern.sweep.selection import SelectedPoint
from govern.sweep.starts import PlannedJob, PlannedRun, PointSetup
from govern_runner.job import Measurement, TraceLoad

PointStatus = Literal["planned", "measured", "reused", "skipped", "invalid", "failed"]
_WORST_FIRST: tuple[PointStatus, ...] = ("failed", "invalid", "skipped")


@dataclass(frozen=True)
class Quota:
    """How many results each point is owed, and which stored ones count towards that."""

    repeat: int = 1
    force: bool = False
    ab: bool = False
    include_shared: bool = False


@dataclass(eq=False)
class PointPlan:
    """What happens to one fingerprint. Points that would run the same thing share it."""

    setup: PointSetup | None = None
    kept: list[Run] = field(default_factory=list)
    """The stored results that count."""
    objections: list[str] = field(default_factory=list)
    """Why other stored results do not."""
    obstacle: str | None = None
    """Why it cannot run here."""
    unpaired: str | None = None
    """Why `--ab` cannot interleave it with base."""
    awaited: set[str] = field(default_factory=set)
    """The ids of its measurements, base's included."""
    finished: list[FinishedRun] = field(default_factory=list)
    run_seconds: float | None = None
    startup_seconds: float | None = None

    def status(self, *, dry_run: bool) -> PointStatus:
        if not (self.awaited or self.obstacle):
            return "reused"
        outcomes = {finished.outcome.status for finished in self.finished}
        for status in _WORST_FIRST:
            if status in outcomes:
                return status
        if self.obstacle and not dry_run:
            return "skipped"
        if self.finished and len(self.finished) == len(self.awaited):
            return "measured"
        return "planned"

    @property
    def satisfied(self) -> bool:
        return self.status(dry_run=False) in ("measured", "reused") and not self.substitutions

    @property
    def substitutions(self) -> list[str]:
        reasons: list[str] = []
        for finished in self.finished:
            reasons += finished.outcome.provenance.substitutions
        return list(dict.fromkeys(reasons))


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
        in_head = SidePoints(self.head, [one.point for one in selected])
        in_base = SidePoints(self.base, [one.before for one in selected if one.before])
        self.stored = on_disk(store, in_head, in_base)
        self._results = store.folder
        self._quota = quota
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

    def expected_seconds(self, jobs: Sequence[PlannedJob]) -> float | None:
        """For one job after another. None unless each point has an earlier result."""
        total = 0.0
        for start in (start for planned in jobs for start in planned.job.starts):
            owners = [self._owners[measurement.id] for measurement in start.measurements]
            if any(owner.run_seconds is None for owner in owners):
                return None
            total += sum(owner.run_seconds or 0 for owner in owners)
            total += max(owner.startup_seconds or 0 for owner in owners)
        return total

    def _decide(self, one: SelectedPoint) -> PointPlan:
        point, planned = one.point, PointPlan()
        problem = None
        try:
            planned.setup = PointSetup(point, self.head, self.execution)
            require_settled(point, self.head)
        except CannotRun as error:
            problem = str(error)
        planned.kept, planned.objections = self._counting(point, self.head, planned.setup)
        underway = self._underway_of(point, self.head)

        base = None
        if self._quota.ab:
            base = self._base_setup(one, planned)
        if base:
            underway_in_base = self._underway_of(base.point, self.base)
            kept_in_base, _ = self._counting(base.point, self.base, base)
            partners = [*kept_in_base, *underway_in_base]
            planned.kept = _paired(planned.kept, partners)
            underway = _paired(underway, partners)
            planned.awaited |= {run.id for run in underway_in_base}
        planned.awaited |= {run.id for run in underway}

        numbers = self._owed_repeats(planned.kept, underway)
        if numbers:
            planned.obstacle = problem
            self._estimate(planned, one)
        if planned.setup and not problem:
            self._add_runs(planned, planned.setup, base, numbers)
        return planned

    def _owed_repeats(self, kept: Sequence[Run], underway: Sequence[Run]) -> list[int]:
        """The number of each repeat that is still to be made. A number decides the workload's seed."""
        owed = self._quota.repeat - len(underway)
        if not self._quota.force:
            owed -= len(kept)
        taken = {run.repeat for run in (*kept, *underway)}
        free = (number for number in count() if number not in taken)
        return list(islice(free, max(owed, 0)))

    def _underway_of(self, point: Point, side: Snapshot) -> list[Run]:
        drafts = [run for run in self._underway if run.fingerprint == point.fingerprint]
        return [run for run in drafts if self._shared_hash(point, side) in (None, run.shared_inputs)]

    def _shared_hash(self, point: Point, side: Snapshot) -> str | None:
        if self._quota.include_shared:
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
        need = Need(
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
            pair = secrets.token_hex(8)
            before = self._run(base, number, seed, Pairing(id=pair, side="base"))
            after = self._run(head, number, seed, Pairing(id=pair, side="head"))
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
        if number or self._quota.repeat > 1:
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
            record=filing.record(draft, self._results),
        )
        return PlannedRun(setup, measurement)

    @cached_property
    def _checked_out(self) -> str | None:
        return self.head.tree.repository.find_commit("HEAD")

    def _estimate(self, planned: PointPlan, one: SelectedPoint) -> None:
        """From the point's own results, or else from base's."""
        for point in filter(None, (one.before, one.point)):
            runs = [run for run in self.stored.runs.get(point.fingerprint, []) if run.validity == "valid"]
            run_times = [run.run_seconds for run in runs if run.run_seconds]
            startup_times = [run.startup_seconds for run in runs if run.startup_seconds]
            if run_times:
                planned.run_seconds = median(run_times)
            if startup_times and not self.execution.endpoint:
                planned.startup_seconds = median(startup_times)
        if planned.run_seconds is None and planned.setup and isinstance(planned.setup.load, TraceLoad):
            planned.run_seconds = planned.setup.load.duration

    def _lay_out_jobs(self) -> None:
        for job_starts in self._starts_of_each_job():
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
        for start in starts.shared_starts(in_turn):
            yield [start]
        for rounds in self._pairs.values():
            yield list(starts.interleaved(list(rounds.values())))


def fingerprints(selected: Sequence[SelectedPoint]) -> set[str]:
    """Base's too: its results give the expected time, and `--ab` adds to them."""
    return {point.fingerprint for one in selected for point in (one.before, one.point) if point}


def _paired(runs: Sequence[Run], partners: Sequence[Run]) -> list[Run]:
    pairs = {run.pairing.id for run in partners if run.pairing and run.pairing.side == "base"}
    return [run for run in runs if run.pairing and run.pairing.id in pairs]
