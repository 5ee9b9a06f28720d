"""Put measurements together: those with one launch share an engine start, and starts make up jobs."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from govern.git.trees import Tree
from govern.model.points import Point
from govern.settings.layout import Layout
from govern.support.hashing import hash_value
from govern.sweep import launches, loads
from govern.sweep.launches import Means
from govern.sweep.running import Task
from govern_runner.job import (
    Endpoint,
    FixedLoad,
    Hardware,
    Job,
    Launch,
    Measurement,
    Serve,
    Start,
    Topology,
    TraceLoad,
)


class Setup(NamedTuple):
    """All that it takes to run one point."""

    point: Point
    tree: Tree
    root: str
    launch: Launch
    hardware: Hardware | None
    timeout: float
    load: FixedLoad | TraceLoad
    topology: Topology

    @property
    def key(self) -> str:
        """The same for points that one engine can serve."""
        launch = launches.at_concurrencies(self.launch, self.point, [])
        hardware = self.hardware and self.hardware.model_dump()
        runner = self.hardware and self.point.job["runner"]
        return hash_value([launch.model_dump(mode="json"), hardware, runner])


class Slot(NamedTuple):
    setup: Setup
    measurement: Measurement


def set_up(point: Point, tree: Tree, layout: Layout, means: Means) -> Setup:
    load = loads.load(point, layout, means.settings.agentic)
    launch = launches.launch(point, layout, means)
    hardware = launches.hardware(point, launch, means.settings)
    timeout = launches.start_timeout(point, means.settings)
    return Setup(point, tree, layout.root, launch, hardware, timeout, load, loads.topology(point))


def shared_starts(slots: Iterable[Slot]) -> list[list[Slot]]:
    """The slots of each engine start. Repeats go round the points, so that drift falls on all alike."""
    starts: list[list[Slot]] = []
    by_key: dict[str, list[list[Slot]]] = {}
    for slot in slots:
        alike = by_key.setdefault(slot.setup.key, [])
        start = next((start for start in alike if _may_join(start, slot)), None)
        if start is None:
            alike.append(start := [])
            starts.append(start)
        start.append(slot)
    return starts


def _may_join(start: Sequence[Slot], slot: Slot) -> bool:
    new = slot.measurement
    # Replays rely on the prefix cache, so one that follows another would be served from its leftovers.
    if isinstance(new.load, TraceLoad) or isinstance(start[0].measurement.load, TraceLoad):
        return False
    if isinstance(slot.setup.launch, Serve | Endpoint):
        return all(other.measurement.seed != new.seed for other in start)
    return all(other.measurement.conc != new.conc for other in start)


def interleaved(rounds: Sequence[Sequence[tuple[Slot, Slot]]]) -> Iterator[list[Slot]]:
    """Base, head, head, base, and so on: a steady drift then favours neither side."""
    for number, pairs in enumerate(rounds):
        for side in (1, 0) if number % 2 else (0, 1):
            yield from shared_starts(pair[side] for pair in pairs)


def task(starts: Sequence[Sequence[Slot]], means: Means) -> Task:
    """Starts that run one after another on the same devices."""
    setups = [slots[0].setup for slots in starts]
    needs = [setup.hardware for setup in setups if setup.hardware]
    job = Job(
        starts=tuple(_start(slots, number) for number, slots in enumerate(starts, 1)),
        hardware=max(needs, key=lambda hardware: hardware.gpus, default=None),
        stall_timeout=means.settings.stall_timeout,
        substitute=means.substitute,
    )
    return Task(job, tuple(setup.tree for setup in setups), setups[0].point.job["runner"])


def _start(slots: Sequence[Slot], number: int) -> Start:
    setup = slots[0].setup
    launch = launches.at_concurrencies(setup.launch, setup.point, [slot.measurement.conc for slot in slots])
    runs_files = not isinstance(launch, Serve | Endpoint) or (isinstance(launch, Serve) and launch.setup)
    reads_files = isinstance(setup.load, TraceLoad) and setup.load.file
    workspace = posixpath.normpath(f"workspace-{number}/{setup.root}") if runs_files or reads_files else None
    measurements = tuple(slot.measurement for slot in slots)
    return Start(launch=launch, measurements=measurements, timeout=setup.timeout, workspace=workspace)
