"""Decide for each point whether it is reused, skipped or measured, and lay out the jobs."""

import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from statistics import median
from typing import Literal
from urllib.parse import urlsplit

from govern.changes.change import Change
from govern.changes.snapshot import Snapshot
from govern.images import reference
from govern.model.canonical import SCHEME
from govern.model.points import Point
from govern.results.records import Need, Pairing, Result, Run
from govern.results.store import Store
from govern.support.hashing import hash_value
from govern.sweep import filing, starts
from govern.sweep.launches import Means
from govern.sweep.loads import CannotRun
from govern.sweep.obstacles import Host, require_settled
from govern.sweep.running import Finished, Task
from govern.sweep.selection import Wanted
from govern.sweep.starts import Setup, Slot
from govern_runner.job import Measurement, TraceLoad

Status = Literal["planned", "measured", "reused", "skipped", "invalid", "failed"]


@dataclass(frozen=True)
class Request:
    repeat: int = 1
    force: bool = False
    ab: bool = False
    include_shared: bool = False


@dataclass(eq=False)
class Item:
    """What happens to one fingerprint. Points that would run the same thing share it."""

    setup: Setup | None = None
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
    finished: list[Finished] = field(default_factory=list)
    run_seconds: float | None = None
    startup_seconds: float | None = None

    def status(self, *, dry_run: bool) -> Status:
        if not (self.awaited or self.obstacle):
            return "reused"
        outcomes = {finished.outcome.status for finished in self.finished}
        worst: Status
        for worst in ("failed", "invalid", "skipped"):
            if worst in outcomes:
                return worst
        if self.obstacle and not dry_run:
            return "skipped"
        return "measured" if self.finished and len(self.finished) == len(self.awaited) else "planned"

    @property
    def satisfied(self) -> bool:
        return self.status(dry_run=False) in ("measured", "reused") and not self.substitutions

    @property
    def substitutions(self) -> list[str]:
        found = (reason for finished in self.finished for reason in finished.outcome.provenance.substitutions)
        return list(dict.fromkeys(found))


class Plan:
    def __init__(
        self,
        wanted: Sequence[Wanted],
        change: Change,
        store: Store,
        means: Means,
        request: Request,
        underway: Sequence[Result] = (),
    ) -> None:
        """`underway` holds the drafts of what Slurm is still measuring for an earlier sweep."""
        self.wanted = wanted
        self.base, self.head = change.base, change.head
        self.means = means
        self.items: dict[str, Item] = {}
        """By fingerprint."""
        self.tasks: list[Task] = []
        """What would run. In a real run, only those without an obstacle do."""
        self.runnable: list[Task] = []
        self.stored = store.read(fingerprints(wanted))
        self._results = store.folder
        self._request = request
        self._host = Host(means)
        self._underway = underway
        self._alone: list[tuple[int, Slot]] = []
        self._pairs: defaultdict[tuple[str, str], defaultdict[int, list[tuple[Slot, Slot]]]]
        self._pairs = defaultdict(lambda: defaultdict(list))
        for one in wanted:
            if one.point.fingerprint not in self.items:
                self.items[one.point.fingerprint] = self._decide(one)
        self._owners = {id: item for item in self.items.values() for id in item.awaited}
        self._lay_out_jobs()

    def owner(self, measurement: Measurement) -> Item | None:
        """None for a point that an earlier sweep's job holds, and that this one did not ask for."""
        return self._owners.get(measurement.id)

    def expected_seconds(self, tasks: Sequence[Task]) -> float | None:
        """For one job after another. None unless each point has an earlier result."""
        total = 0.0
        for start in (start for task in tasks for start in task.job.starts):
            items = [self._owners[measurement.id] for measurement in start.measurements]
            if any(item.run_seconds is None for item in items):
                return None
            total += sum(item.run_seconds or 0 for item in items)
            total += max(item.startup_seconds or 0 for item in items)
        return total

    def _decide(self, wanted: Wanted) -> Item:
        point, item = wanted.point, Item()
        problem = None
        try:
            item.setup = starts.set_up(point, self.head.tree, self.head.layout, self.means)
            require_settled(point, self.head)
        except CannotRun as error:
            problem = str(error)
        item.kept, item.objections = self._counting(point, self.head, item.setup)
        ours = self._awaiting(point, self.head)
        if base := self._base_setup(wanted, item) if self._request.ab else None:
            theirs = self._awaiting(base.point, self.base)
            partners = [*self._counting(base.point, self.base, base)[0], *theirs]
            item.kept, ours = _paired(item.kept, partners), _paired(ours, partners)
            item.awaited |= {run.id for run in theirs}
        item.awaited |= {run.id for run in ours}
        counted = ours if self._request.force else [*item.kept, *ours]
        taken = {run.repeat for run in (*item.kept, *ours)}
        numbers = list(
            islice((n for n in count() if n not in taken), max(self._request.repeat - len(counted), 0))
        )
        if numbers:
            item.obstacle = problem
            self._estimate(item, wanted)
        if item.setup and not problem:
            self._add_slots(item, item.setup, base, numbers)
        return item

    def _awaiting(self, point: Point, side: Snapshot) -> list[Run]:
        drafts = [run for run in self._underway if run.fingerprint == point.fingerprint]
        return [run for run in drafts if self._shared_hash(point, side) in (None, run.shared_inputs)]

    def _shared_hash(self, point: Point, side: Snapshot) -> str | None:
        return side.shared_hash(point) if self._request.include_shared else None

    def _counting(self, point: Point, side: Snapshot, setup: Setup | None) -> tuple[list[Run], list[str]]:
        """The stored results that count, and why the others do not."""
        endpoint = self.means.endpoint
        has_digest = any(run.image_digest for run in self.stored.runs.get(point.fingerprint, ()))
        need = Need(
            point.fingerprint,
            image_digest=self._host.image_digest(setup.launch) if setup and has_digest else None,
            model_revision=self._host.model_revision(point),
            shared_inputs=self._shared_hash(point, side),
            allow_unverified=bool(endpoint),
        )
        runs = self.stored.satisfying(need)
        if endpoint:
            return [run for run in runs if run.origin == "endpoint" and run.node == _node(endpoint)], []
        return runs, self.stored.objections(need)

    def _base_setup(self, wanted: Wanted, item: Item) -> Setup | None:
        if not (wanted.before and item.setup):
            return None
        try:
            require_settled(wanted.before, self.base)
            base = starts.set_up(wanted.before, self.base.tree, self.base.layout, self.means)
        except CannotRun as error:
            item.unpaired = f"base cannot run: {error}"
            return None
        if not (base.hardware and item.setup.hardware):
            item.unpaired = "Slurm would give base and head different nodes"
        elif base.hardware.family != item.setup.hardware.family:
            item.unpaired = f"base runs on {base.hardware.family}"
        return None if item.unpaired else base

    def _add_slots(self, item: Item, head: Setup, base: Setup | None, numbers: Sequence[int]) -> None:
        for turn, number in enumerate(numbers):
            point = head.point
            # Of what events pair on, so base and head get one workload. A running server remembers old ones.
            named = hash_value([point.config, point.workload, point.conc, number])
            seed = secrets.randbits(31) if self.means.endpoint else int(named[:8], 16) >> 1
            if base:
                pair = secrets.token_hex(8)
                slots: tuple[Slot, ...] = (
                    before := self._slot(base, self.base, number, seed, Pairing(id=pair, side="base")),
                    after := self._slot(head, self.head, number, seed, Pairing(id=pair, side="head")),
                )
                self._pairs[base.key, head.key][turn].append((before, after))
            else:
                slots = (self._slot(head, self.head, number, seed, None),)
                self._alone.append((turn, slots[0]))
            item.awaited |= {slot.measurement.id for slot in slots}

    def _slot(self, setup: Setup, side: Snapshot, number: int, seed: int, pairing: Pairing | None) -> Slot:
        point, endpoint = setup.point, self.means.endpoint
        draft = Result(
            fingerprint=point.fingerprint,
            fingerprint_scheme=SCHEME,
            point=point.id,
            config=point.config,
            conc=point.conc,
            commit=side.tree.commit or self._checked_out,
            origin="endpoint" if endpoint else "measured",
            validity="failed",
            gpus=setup.topology.gpus,
            node=endpoint and _node(endpoint),
            hardware=None if setup.hardware or endpoint else point.job["runner"],
            engine=point.recipe.engine if point.recipe else point.job["framework"],
            image=None if endpoint else point.image,
            image_digest=None
            if endpoint
            else image.digest
            if (image := reference.parse(point.image))
            else None,
            model=point.job["model"],
            shared_inputs=side.shared_hash(point),
            seed=seed,
            repeat=number,
            pairing=pairing,
            inputs=point.inputs,
        )
        which = [str(pairing.side)] if pairing else []
        which += [f"run {number + 1}"] if number or self._request.repeat > 1 else []
        measurement = Measurement(
            id=draft.id,
            label=point.id + (f" ({', '.join(which)})" if which else ""),
            conc=point.conc,
            seed=seed,
            topology=setup.topology,
            load=setup.load,
            record=filing.record(draft, self._results),
        )
        return Slot(setup, measurement)

    @cached_property
    def _checked_out(self) -> str | None:
        return self.head.tree.repository.find_commit("HEAD")

    def _estimate(self, item: Item, wanted: Wanted) -> None:
        for point in filter(None, (wanted.before, wanted.point)):
            runs = [run for run in self.stored.runs.get(point.fingerprint, []) if run.validity == "valid"]
            if seconds := [run.run_seconds for run in runs if run.run_seconds]:
                item.run_seconds = median(seconds)
            if seconds := [run.startup_seconds for run in runs if run.startup_seconds]:
                item.startup_seconds = None if self.means.endpoint else median(seconds)
        if item.run_seconds is None and item.setup and isinstance(item.setup.load, TraceLoad):
            item.run_seconds = item.setup.load.duration

    def _lay_out_jobs(self) -> None:
        for slots in self._jobs():
            task = starts.task(slots, self.means)
            self.tasks.append(task)
            if obstacle := self._host.obstacle(task.job, slots[0][0].setup.point):
                for measurement in task.job.measurements:
                    self._owners[measurement.id].obstacle = obstacle
            else:
                self.runnable.append(task)

    def _jobs(self) -> Iterator[list[list[Slot]]]:
        in_turn = (slot for _, slot in sorted(self._alone, key=lambda pair: pair[0]))
        yield from ([start] for start in starts.shared_starts(in_turn))
        yield from (list(starts.interleaved(list(rounds.values()))) for rounds in self._pairs.values())


def fingerprints(wanted: Sequence[Wanted]) -> set[str]:
    """Base's too: its results give the expected time, and `--ab` adds to them."""
    return {point.fingerprint for one in wanted for point in (one.before, one.point) if point}


def _paired(runs: Sequence[Run], partners: Sequence[Run]) -> list[Run]:
    pairs = {run.pairing.id for run in partners if run.pairing and run.pairing.side == "base"}
    return [run for run in runs if run.pairing and run.pairing.id in pairs]


def _node(endpoint: str) -> str:
    """The server's address, without any password."""
    parts = urlsplit(endpoint)
    return parts.netloc.rpartition("@")[2] + parts.path
