"""Decide, one point at a time, which stored results count and which runs are still owed.

A point is owed as many runs as its quota asks, less those that are stored and those that Slurm is still
making for an earlier sweep. Under `--ab` only whole pairs count, and each owed run comes with one of base.
"""

import secrets
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import count, islice
from pathlib import Path

from govern.changes.change import Change
from govern.changes.snapshot import Snapshot
from govern.model.points import Point
from govern.report.stopping import MOST_PAIRS
from govern.results.records import Pairing, Result, ResultNeed, Run
from govern.results.store import Stored
from govern.support.hashing import hash_value
from govern.sweep import filing
from govern.sweep.loads import CannotRun
from govern.sweep.obstacles import Host, require_settled
from govern.sweep.point_plan import PointPlan
from govern.sweep.quota import Quota
from govern.sweep.selection import SelectedPoint
from govern.sweep.starts import PlannedPair, PlannedRun, PointSetup
from govern_runner.job import Measurement


class Planner:
    def __init__(
        self,
        change: Change,
        stored: Stored,
        results_folder: Path,
        host: Host,
        quota: Quota,
        underway: Sequence[Result],
    ) -> None:
        self._base, self._head = change.base, change.head
        self._stored = stored
        self._results_folder = results_folder
        self._host = host
        self._execution = host.execution
        self._quota = quota
        self._underway = underway

    def decide(self, one: SelectedPoint) -> PointPlan:
        point = one.point
        planned = PointPlan(point)
        problem = None
        try:
            planned.setup = PointSetup(point, self._head, self._execution)
            require_settled(point, self._head)
        except CannotRun as error:
            problem = str(error)
        planned.kept, planned.objections = self._counting(point, self._head, planned.setup)
        if self._quota.swept and self._quota.swept.holds(point):
            planned.swept = True
            return planned
        underway = self._underway_of(point, self._head)

        base = None
        if self._quota.ab:
            base = self._base_setup(one, planned)
        if base:
            underway_in_base = self._underway_of(base.point, self._base)
            kept_in_base, _ = self._counting(base.point, self._base, base)
            partners = [*kept_in_base, *underway_in_base]
            planned.kept = _paired(planned.kept, partners)
            underway = _paired(underway, partners)
            planned.awaited |= {run.id for run in underway_in_base}
        planned.awaited |= {run.id for run in underway}

        wanted = self._quota.repeat
        if base and self._quota.settled is not None:
            planned.sequential = True
            wanted = self._wanted_pairs(planned, self._quota.settled)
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
        if self._quota.one_pair:
            return made + 1
        return max(made + 1, self._quota.repeat)

    def _owed_repeats(self, wanted: int, kept: Sequence[Run], underway: Sequence[Run]) -> list[int]:
        """The number of each repeat that is still to be made. A number decides the workload's seed."""
        owed = wanted - len(underway)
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
        stored = self._stored.runs.get(point.fingerprint)
        if not stored:
            return [], []
        endpoint = self._execution.endpoint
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
        runs = self._stored.satisfying(need)
        if endpoint:
            node = filing.endpoint_node(endpoint)
            return [run for run in runs if run.origin == "endpoint" and run.node == node], []
        return runs, self._stored.objections(need)

    def _base_setup(self, one: SelectedPoint, planned: PointPlan) -> PointSetup | None:
        if not (one.before and planned.setup):
            return None
        try:
            require_settled(one.before, self._base)
            base = PointSetup(one.before, self._base, self._execution)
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
        for number in numbers:
            seed = self._seed(head.point, number)
            if base is None:
                run = self._run(head, number, seed, None)
                planned.unpaired_runs.append(run)
                planned.awaited.add(run.measurement.id)
                continue
            pairing = partial(Pairing, id=secrets.token_hex(8), sequential=planned.sequential)
            before = self._run(base, number, seed, pairing(side="base"))
            after = self._run(head, number, seed, pairing(side="head"))
            planned.pairs.append(PlannedPair(before, after))
            planned.awaited |= {before.measurement.id, after.measurement.id}

    def _seed(self, point: Point, number: int) -> int:
        if self._execution.endpoint:
            return secrets.randbits(31)  # A running server remembers the prompts of earlier sweeps.
        # Of what events pair on, so that base and head get one workload.
        named = hash_value([point.config, point.workload, point.conc, number])
        return int(named[:8], 16) >> 1

    def _run(self, setup: PointSetup, number: int, seed: int, pairing: Pairing | None) -> PlannedRun:
        point = setup.point
        commit = setup.side.tree.commit or self._checked_out
        facts = {"commit": commit, "seed": seed, "repeat": number, "pairing": pairing}
        draft = filing.draft(setup, self._execution.endpoint).model_copy(update=facts)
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
            record=filing.record(draft, self._results_folder),
        )
        return PlannedRun(setup, measurement)

    @cached_property
    def _checked_out(self) -> str | None:
        return self._head.tree.repository.find_commit("HEAD")


def _paired(runs: Sequence[Run], partners: Sequence[Run]) -> list[Run]:
    pairs = {run.pairing.id for run in partners if run.pairing and run.pairing.side == "base"}
    return [run for run in runs if run.pairing and run.pairing.id in pairs]
