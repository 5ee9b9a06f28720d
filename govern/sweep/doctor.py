"""What a sweep would lack on this host or cluster. Nothing is started, pulled or submitted."""

import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from govern.changes.project import Project
from govern.model.points import Point, distinct
from govern.support.extras import require_extra
from govern.support.words import count
from govern.sweep import cluster_checks, model_checks
from govern.sweep.diagnosis import Diagnosis, lacking, sound, unknown
from govern.sweep.execution import RUNNER_MODULES, Execution, work_folder
from govern.sweep.launches import asks_slurm
from govern.sweep.loads import CannotRun
from govern.sweep.obstacles import require_settled
from govern.sweep.settings import SweepSettings
from govern.sweep.starts import PointSetup
from govern_runner import gpus, host, hub
from govern_runner.job import Devices, LaunchScript, PackagePin, Runtime, Serve, TraceLoad

_LEAST_FREE_GIB = 2
_MOST_REASONS = 5


def diagnose(project: Project, names: Sequence[str], executor: str | None) -> list[Diagnosis]:
    """For the named points of the working tree, or for all."""
    require_extra("sweep", "a sweep", *RUNNER_MODULES)
    snapshot = project.at()
    settings = snapshot.settings.table("sweep", SweepSettings)
    execution = Execution(settings, slurm=settings.uses_slurm(executor))
    if names:
        points = snapshot.select(names)
    else:
        points = snapshot.points()
    setups = []
    refused: dict[Point, str] = {}
    for point in distinct(points):
        try:
            require_settled(point, snapshot)
            setups.append(PointSetup(point, snapshot, execution))
        except CannotRun as error:
            refused[point] = str(error)

    found = list(_points(len(setups), refused))
    work = work_folder(project, settings)
    if execution.slurm:
        found += cluster_checks.diagnose(setups, settings, work)
        found += _runtimes(setups, only="pyxis")
    else:
        devices = gpus.visible()
        found += _gpus(setups, devices)
        # On the wrong hardware, nothing else is worth installing.
        setups = [setup for setup in setups if _fits(setup, devices)]
        found += [*_runtimes(setups), *_pins(setups), *_replay_programs(setups)]
    found += model_checks.diagnose(setups)
    found.append(_disk("jobs", work, "set sweep.work-dir"))
    found.append(_disk("models", hub.cache_folder(os.environ), "set HF_HOME"))
    return found


def _points(runnable: int, refused: dict[Point, str]) -> Iterator[Diagnosis]:
    if runnable:
        yield sound("points", f"{count(runnable, 'point')} can be planned")
    elif not refused:
        yield lacking("points", "there is no point", "see what `govern check --all` says")
    examples = {reason: point for point, reason in refused.items()}
    reasons = Counter(refused.values())
    for reason, number in reasons.most_common(_MOST_REASONS):
        yield lacking(
            "points", f"{count(number, 'point')}: {reason}", f"see `govern show {examples[reason].id}`"
        )
    others = sum(number for _, number in reasons.most_common()[_MOST_REASONS:])
    if others:
        remedy = "`govern resweep --all --dry-run --verbose` gives each reason"
        yield lacking("points", f"{count(others, 'more point')} cannot run", remedy)


def _fits(setup: PointSetup, devices: Sequence[gpus.Gpu]) -> bool:
    return not asks_slurm(setup.method) and not host.hardware_obstacles(setup.devices, devices)


def _gpus(setups: Sequence[PointSetup], devices: Sequence[gpus.Gpu]) -> Iterator[Diagnosis]:
    for gpu in devices:
        name = f"GPU {gpu.index}, {gpu.name}"
        if gpu.total_mib is not None:
            name += f", {(gpu.total_mib - gpu.used_mib) / 1024:.1f} of {gpu.total_mib / 1024:.1f} GiB free"
        if gpu.is_in_use:
            remedy = f"stop it, leave the GPU out of {gpus.selector(devices)}, or pass --share-gpus"
            yield lacking("gpus", f"{name}: another program is using it", remedy)
        else:
            yield sound("gpus", name)
    needs: Counter[Devices | None] = Counter(setup.devices for setup in setups)
    for need in sorted(filter(None, needs), key=lambda need: (need.family, need.gpus)):
        for obstacle in host.hardware_obstacles(need, devices):
            remedy = "use --executor slurm, or another host"
            if obstacle.substitutable:
                remedy += ", or try them here with --substitute"
            yield lacking("gpus", f"{count(needs[need], 'point')}: {obstacle.reason}", remedy)
    on_cluster = sum(asks_slurm(setup.method) for setup in setups)
    if on_cluster:
        yield lacking(
            "slurm", f"{count(on_cluster, 'point')} can run only on a cluster", "use --executor slurm"
        )


def _started_here(setups: Iterable[PointSetup]) -> list[Serve | LaunchScript]:
    return [setup.method for setup in setups if isinstance(setup.method, Serve | LaunchScript)]


def _runtimes(setups: Sequence[PointSetup], only: Runtime | None = None) -> Iterator[Diagnosis]:
    for runtime in sorted({method.container.runtime for method in _started_here(setups) if method.container}):
        if only not in (None, runtime):
            yield unknown("runtime", f"{runtime} runs on the compute nodes", "run `govern doctor` on one")
            continue
        problem = host.runtime_problem(runtime)
        if problem:
            yield lacking("runtime", problem, f"set up {runtime}, or name another runtime in sweep.container")
        else:
            yield sound("runtime", runtime)


def _pins(setups: Sequence[PointSetup]) -> Iterator[Diagnosis]:
    pins: dict[PackagePin, None] = {method.pin: None for method in _started_here(setups) if method.pin}
    for pin in pins:
        version = host.installed_version(pin)
        remedy = f"install {pin.package}=={pin.version}, or activate its environment"
        if version is None and pin.program != "python3" and host.which(pin.program):
            yield unknown("engine", f"the version of {pin.package} cannot be told", "a sweep asks its server")
        elif version is None:
            yield lacking("engine", f"{pin.package} is not on PATH", remedy)
        elif host.satisfies(version, pin):
            yield sound("engine", f"{pin.package} {version}")
        else:
            yield lacking("engine", host.version_mismatch(pin, version), remedy)


def _replay_programs(setups: Sequence[PointSetup]) -> Iterator[Diagnosis]:
    loads = [setup.load for setup in setups if setup.has_own_client]
    for program in sorted({load.aiperf[0] for load in loads if isinstance(load, TraceLoad)}):
        if host.which(program):
            yield sound("client", program)
        else:
            remedy = "install the `agentic` extra, or name a copy in sweep.agentic.aiperf"
            yield lacking("client", f"{program} is not on PATH", remedy)


def _disk(purpose: str, folder: Path, remedy: str) -> Diagnosis:
    existing = next(place for place in (folder, *folder.absolute().parents) if os.path.exists(place))  # noqa: PTH110
    free = shutil.disk_usage(existing).free / 2**30
    detail = f"{free:,.1f} GiB free for {purpose} in {folder}"
    if not os.access(existing, os.W_OK):
        return lacking("disk", f"{folder}, the folder for {purpose}, cannot be written", remedy)
    if free < _LEAST_FREE_GIB:
        return lacking("disk", f"only {detail}", f"make room, or {remedy}")
    return sound("disk", detail)
