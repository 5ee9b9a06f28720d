"""Whether this host can run a job as it is written."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

from govern_runner import gpus
from govern_runner.gpus import Gpu
from govern_runner.job import (
    Container,
    Devices,
    Endpoint,
    Job,
    LaunchScript,
    PackagePin,
    Runtime,
    Serve,
    Start,
    TraceLoad,
)


@dataclass(frozen=True)
class Obstacle:
    reason: str
    substitutable: bool = False
    """Whether something here could stand in."""


def search_path() -> str:
    """PATH, then govern's own environment, which may not have been activated."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])


def which(program: str) -> str | None:
    return shutil.which(program, path=search_path())


def obstacles(job: Job, devices: Sequence[Gpu]) -> list[Obstacle]:
    found = hardware_obstacles(job.hardware, devices)
    # On the wrong hardware, nothing else is worth installing.
    if not found or (job.substitute and found[0].substitutable):
        found += [obstacle for start in job.starts for obstacle in software_obstacles(start)]
    return list(dict.fromkeys(found))


def refusal(job: Job, devices: Sequence[Gpu]) -> str | None:
    """Why the job cannot run on this host."""
    blocking = [found for found in obstacles(job, devices) if not (job.substitute and found.substitutable)]
    if not blocking:
        return None
    reasons = "; ".join(found.reason for found in blocking)
    if all(found.substitutable for found in blocking):
        return f"{reasons} (--substitute runs it anyway)"
    return reasons


def candidates(hardware: Devices, devices: Sequence[Gpu]) -> list[Gpu]:
    """The GPUs that a job may take: of its family if there are enough, and idle if enough of those are."""
    fitting = [gpu for gpu in devices if gpus.fits(gpu, hardware)]
    if len(fitting) < hardware.gpus:
        fitting = list(devices)
    idle = [gpu for gpu in fitting if not gpu.is_in_use]
    if len(idle) < hardware.gpus:
        return fitting
    return idle


def hardware_obstacles(hardware: Devices | None, devices: Sequence[Gpu]) -> list[Obstacle]:
    if hardware is None or sum(gpus.fits(gpu, hardware) for gpu in devices) >= hardware.gpus:
        return []
    here = "no GPU"
    if devices:
        here = f"{len(devices)} x {devices[0].name}"
    reason = f"needs {hardware.gpus} x {hardware.family}, and this host has {here}"
    return [Obstacle(reason, substitutable=len(devices) >= hardware.gpus)]


def software_obstacles(start: Start) -> list[Obstacle]:
    found = []
    if isinstance(start.launch, Serve | LaunchScript):
        obstacle = _engine_obstacle(start.launch)
        if obstacle:
            found.append(obstacle)
    if isinstance(start.launch, Serve | Endpoint):
        loads = [measurement.load for measurement in start.measurements]
        for program in {load.aiperf[0] for load in loads if isinstance(load, TraceLoad)}:
            if not which(program):
                remedy = "run `pip install '.[agentic]'` in govern's clone"
                found.append(Obstacle(f"{program} is not on PATH; {remedy}"))
    return found


@cache
def runtime_problem(runtime: Runtime) -> str | None:
    program: str = runtime
    if runtime == "pyxis":
        program = "srun"
    if not which(program):
        return f"{program} is not on PATH"
    if runtime == "docker" and _output("docker", "info") is None:
        return "the docker daemon does not answer"
    if runtime == "pyxis" and "--container-image" not in (_output("srun", "--help") or ""):
        return "srun has no pyxis plugin"
    return None


@cache
def installed_version(pin: PackagePin) -> str | None:
    """The version behind the package's command, or None when that cannot be told."""
    package = pin.package
    program = which(pin.program)
    if program is None:
        return None
    if Path(program).name == "python3":
        code = "import sys; from importlib.metadata import version; print(version(sys.argv[1]))"
        return (_output(program, "-c", code, package) or "").strip() or None
    # `vllm --version` imports torch, which takes ten seconds. Its environment's metadata is read first.
    sites = [str(site) for site in Path(program).resolve().parent.parent.glob("lib/python*/*-packages")]
    versions = {found.version for found in metadata.distributions(name=package, path=sites)}
    if len(versions) == 1:
        return versions.pop()
    said = _output(program, *pin.version_args) or ""
    version = re.search(r"(?<![\w.])v?(\d+\.\d+[\w.+-]*)\s*\Z", said)
    if version is None:
        return None
    return version[1]


def image_digest(container: Container | None) -> str | None:
    """What a tag stands for on this host. Only docker keeps that."""
    if container is None or container.runtime != "docker" or "@" in container.image:
        return None
    listed = _output("docker", "image", "inspect", "--format", "{{json .RepoDigests}}", container.image)
    digests: set[str] = set(re.findall(r"@(sha256:[0-9a-f]{64})", listed or ""))
    if len(digests) != 1:
        return None
    return digests.pop()


def satisfies(version: str, pin: PackagePin) -> bool:
    """As pip reads `==`: a local label such as `+cpu` counts only if the pin has one."""
    from packaging.specifiers import InvalidSpecifier, Specifier
    from packaging.version import InvalidVersion

    try:
        return Specifier(f"=={pin.version}").contains(version, prereleases=True)
    except (InvalidSpecifier, InvalidVersion):
        return version == pin.version


def version_mismatch(pin: PackagePin, version: str) -> str:
    return f"needs {pin.package}=={pin.version}, and this host has {version}"


def _engine_obstacle(launch: Serve | LaunchScript) -> Obstacle | None:
    if launch.container:
        problem = runtime_problem(launch.container.runtime)
        if problem:
            return Obstacle(f"needs the image {launch.container.image}, and {problem}")
        return None
    if launch.pin:
        return _pin_obstacle(launch.pin, will_be_asked=isinstance(launch, Serve))
    if isinstance(launch, LaunchScript):
        return None
    program = str(launch.argv[0])
    if not which(program):
        return Obstacle(f"{program} is not on PATH")
    return Obstacle(f"the host's {launch.engine} stood in for the image", substitutable=True)


def _pin_obstacle(pin: PackagePin, *, will_be_asked: bool) -> Obstacle | None:
    version = installed_version(pin)
    if version is not None:
        if satisfies(version, pin):
            return None
        return Obstacle(version_mismatch(pin, version), substitutable=True)
    if pin.program == "python3" or not which(pin.program):
        wanted = f"{pin.package}=={pin.version}"
        return Obstacle(f"{pin.package} is not on PATH; install {wanted}, or activate its environment")
    # A wrapper script may hide the version, which the running server can still tell.
    if will_be_asked:
        return None
    return Obstacle(f"the version of {pin.package} cannot be told", substitutable=True)


def _output(program: str, *args: str) -> str | None:
    try:
        command = [which(program) or program, *args]
        # `python3 -c` imports from its folder, which must not be the governed repository.
        return subprocess.run(
            command,
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
