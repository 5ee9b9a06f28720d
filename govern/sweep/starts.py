"""From a point to what the runner is handed: its setup, its runs, and the job of some engine starts."""

import os
import posixpath
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from govern.changes.snapshot import Snapshot
from govern.engines.ambient import tuning_variables
from govern.git.trees import Tree
from govern.model.launch import Hardware
from govern.model.points import Point
from govern.support.hashing import hash_value
from govern.sweep import launches, loads
from govern.sweep.execution import Execution
from govern.yaml.document import without
from govern_runner.job import Endpoint, Job, Measurement, Serve, Start, StartMethod, TraceLoad


class PointSetup:
    """All that it takes to run one point. Making one raises `CannotRun` where the point cannot be."""

    def __init__(self, point: Point, side: Snapshot, execution: Execution) -> None:
        self.point = point
        self.side = side
        self._execution = execution
        self.load = loads.runner_load(point, side, execution.settings.agentic)
        self.method = self.method_for([point.conc])
        self.devices = launches.devices_for(point, self.method, execution.settings)
        self.timeout = point.launch.start_timeout or execution.settings.start_timeout
        self.gpu_counts = loads.gpu_counts(point)
        if self.has_own_client:
            loads.require_own_client_can_send(point.load, self.load)
        else:
            loads.require_other_client_can_send(point.load)

    @property
    def has_own_client(self) -> bool:
        return isinstance(self.method, Serve | Endpoint)

    @property
    def needs_workspace(self) -> bool:
        if isinstance(self.method, Endpoint):
            return loads.reads_workspace(self.load)
        if isinstance(self.method, Serve) and any(not mount.startswith("/") for mount in self.method.mounts):
            return True
        return bool(self.point.launch.files) or not self.has_own_client

    def method_for(self, concs: Sequence[int]) -> StartMethod:
        return launches.start_method(self.point, self.side, self._execution, concs)

    @cached_property
    def start_key(self) -> str:
        """The same for points that one engine can serve."""
        method = self.method
        if self.point.launch.multinode:
            method = self.method_for([])  # Its concurrency would tell it from its siblings.
        parts: list[Any] = [method.model_dump(mode="json")]
        if self.devices:
            parts += [self.devices.model_dump(), self.point.launch.hardware.label]
        if self.needs_workspace:
            parts.append(self.files)
        return hash_value(parts)

    @property
    def files(self) -> dict[str, str]:
        """The hash of each file of the workspace that the fingerprint covers."""
        return {file.path: file.digest for file in self.point.launch.files}

    @property
    def unapplied(self) -> dict[str, Any]:
        """What the point states for a cluster and its client, and govern's own start has no use for."""
        if not isinstance(self.method, Serve):
            return {}
        point = self.point
        role = point.launch.roles["agg"]
        env = dict(point.load.env)
        if isinstance(self.load, TraceLoad):
            env = {name: value for name, value in env.items() if name not in self.load.env}
        extras = dict(point.launch.extras)
        if self.method.container:
            extras.pop("extra_mount", None)
        options = dict(point.load.options)
        if point.load.prompt_file:
            options = without(options, ("dataset_name",), ("dataset_path",))
        return {
            "extras": extras,
            "roles": {"agg": {"options": dict(role.options), "memory": role.memory_mib}},
            "load": {"env": env, "options": options},
        }


class PlannedRun(NamedTuple):
    setup: PointSetup
    measurement: Measurement


class PlannedPair(NamedTuple):
    base: PlannedRun
    head: PlannedRun


class PlannedJob(NamedTuple):
    """A job, and what the runner does not know about it."""

    job: Job
    trees: tuple[Tree, ...]
    """The tree of each start."""
    hardware: Hardware


def planned_job(starts: Sequence[Sequence[PlannedRun]], execution: Execution) -> PlannedJob:
    """Starts that run one after another on the same devices."""
    setups = [runs[0].setup for runs in starts]
    needs = [setup.devices for setup in setups if setup.devices]
    job = Job(
        starts=tuple(_start(runs, number) for number, runs in enumerate(starts, 1)),
        hardware=max(needs, key=lambda devices: devices.gpus, default=None),
        stall_timeout=execution.settings.stall_timeout,
        substitute=execution.substitute,
        share_gpus=execution.share_gpus,
        withheld=withheld_variables(),
    )
    trees = tuple(setup.side.tree for setup in setups)
    return PlannedJob(job, trees, setups[0].point.launch.hardware)


def withheld_variables() -> tuple[str, ...]:
    """The variables of this shell that no engine is given."""
    return tuple(tuning_variables(os.environ))


def _start(runs: Sequence[PlannedRun], number: int) -> Start:
    setup = runs[0].setup
    method = setup.method
    if setup.point.launch.multinode:
        method = setup.method_for([run.measurement.conc for run in runs])
    workspace = None
    if setup.needs_workspace:
        workspace = posixpath.normpath(f"workspace-{number}/{setup.side.layout.root}")
    measurements = tuple(run.measurement for run in runs)
    return Start(
        launch=method,
        measurements=measurements,
        timeout=setup.timeout,
        workspace=workspace,
        files=setup.files,
    )
