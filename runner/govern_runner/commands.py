"""The exact command of a launch: on the host, or inside its image.

It is built in two steps. First comes the inner command: the engine or the script, with its variables and the
folders that it must see. Then the host runs that as it is, or one container runtime's words go around it.
"""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Template

from govern_runner import environment, gpus, hub
from govern_runner.gpus import Gpu
from govern_runner.job import Container, LaunchScript, Serve
from govern_runner.redaction import is_secret, redact, secrets_in

# What a container needs from the host to fetch a model. Passed by name, so no value is in the command.
_FORWARDED = ("HF_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE")


@dataclass(frozen=True)
class LaunchSite:
    """What is only known where the launch runs."""

    name: str
    port: str
    gpus: Sequence[Gpu]
    workspace: Path

    @property
    def home(self) -> Path:
        """A container's home folder, for one engine start."""
        return self.workspace / ".govern-home"

    @property
    def config_file(self) -> Path:
        """The engine's file of settings, which has the same path inside a container."""
        return self.workspace / ".govern-engine.yaml"


@dataclass(frozen=True)
class HostCommand:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    """Added to the host's environment."""
    cleanup: list[str] = field(default_factory=list)
    """Stops what no signal to the process tree reaches."""
    secrets: list[str] = field(default_factory=list)

    def shown(self) -> tuple[str, ...]:
        """As it is printed and stored: it can be pasted into a shell, and holds no secret."""
        assignments = [f"{name}={value}" for name, value in sorted(self.env.items())]
        words = self.argv
        if assignments:
            words = ["env", *assignments, *words]
        return tuple(redact(word, self.secrets) for word in words)


@dataclass(frozen=True)
class _InnerCommand:
    argv: list[str]
    env: dict[str, str]
    mounts: list[str]
    workdir: str | None

    @property
    def assignments(self) -> list[str]:
        return [f"{name}={value}" for name, value in sorted(self.env.items()) if not is_secret(name)]

    @property
    def private(self) -> dict[str, str]:
        """Variables that must not show in the host's process list."""
        return {name: value for name, value in self.env.items() if is_secret(name)}

    @property
    def forwarded(self) -> list[str]:
        return [name for name in _FORWARDED if name in os.environ and name not in self.env]


def bare(launch: Serve, port: str, config_file: str = "CONFIG.yaml") -> HostCommand:
    """The engine's own command, with nothing around it."""
    argv = [port if word is None else word for word in launch.argv]
    if launch.config_flag:
        argv += [launch.config_flag, config_file]
    return HostCommand(argv, launch.env, secrets=_secrets(launch, launch.env))


def build(launch: Serve | LaunchScript, site: LaunchSite) -> HostCommand:
    if isinstance(launch, Serve):
        inside = _engine(launch, site)
    else:
        inside = _script(launch, site)
    secrets = _secrets(launch, os.environ, launch.env)
    if launch.container is None:
        return _on_host(launch, inside, site, secrets)
    cache = hub.cache_folder(os.environ)
    env = {"HF_HUB_CACHE": str(cache), **inside.env}
    mounts = [*inside.mounts, f"{cache}:{env['HF_HUB_CACHE']}", *launch.container.mounts]
    wrap = {"docker": _docker, "apptainer": _apptainer, "pyxis": _pyxis}[launch.container.runtime]
    command = wrap(launch.container, replace(inside, env=env, mounts=mounts), site)
    return replace(command, secrets=secrets)


def _secrets(launch: Serve | LaunchScript, *environments: Mapping[str, str]) -> list[str]:
    """Longest first, so that no part of one is left."""
    secrets = secrets_in(*environments)
    if isinstance(launch, Serve):
        secrets += launch.secrets
    return sorted(secrets, key=len, reverse=True)


def _engine(launch: Serve, site: LaunchSite) -> _InnerCommand:
    argv = bare(launch, site.port, str(site.config_file)).argv
    mounts = [f"{site.workspace / folder}:{place}" for place, folder in launch.binds.items()]
    mounts += [_expanded(mount, site) for mount in launch.mounts]
    if launch.config_flag:
        mounts.append(f"{site.config_file}:{site.config_file}")
    if Path(launch.model).is_absolute():
        mounts.append(f"{launch.model}:{launch.model}")
    if launch.setup:
        setup = site.workspace / launch.setup
        # srt-slurm's setup scripts expect their siblings under /configs.
        mounts.append(f"{setup.parent}:/configs")
        script = str(setup)
        if launch.container:
            script = f"/configs/{setup.name}"
        argv = ["bash", "-c", 'bash "$0" && exec "$@"', script, *argv]
    workdir = next(iter(launch.binds), None)
    return _InnerCommand(argv, {**environment.DEFAULT_ENV, **launch.env}, mounts, workdir)


def _expanded(mount: str, site: LaunchSite) -> str:
    """As srt-slurm reads an `extra_mount`."""
    outside, _, inside = mount.partition(":")
    outside = Template(outside).safe_substitute(os.environ, INFMAX_WORKSPACE=".")
    return f"{site.workspace / Path(outside).expanduser()}:{inside}"


def _script(launch: LaunchScript, site: LaunchSite) -> _InnerCommand:
    workdir = str(site.workspace)
    if launch.container:
        workdir = launch.container.workspace_mount
    env = {
        "PORT": site.port,
        "GITHUB_WORKSPACE": workdir,
        "RESULT_DIR": f"{workdir}/results",
        "RUNNER_NAME": site.name,
    }
    # A launcher's engines talk across nodes, so only one that runs right here is held to loopback.
    if launch.container or launch.pin:
        env |= environment.DEFAULT_ENV
    if launch.container and workdir != "/workspace":
        env["INFMAX_CONTAINER_WORKSPACE"] = workdir
    return _InnerCommand(["bash", launch.path], env | launch.env, [f"{site.workspace}:{workdir}"], workdir)


def _on_host(
    launch: Serve | LaunchScript, inside: _InnerCommand, site: LaunchSite, secrets: list[str]
) -> HostCommand:
    is_launcher = isinstance(launch, LaunchScript) and not launch.pin
    if not is_launcher:
        argv = inside.argv
        unset = _each("-u", gpus.rival_selectors(site.gpus))
        if unset:
            argv = ["env", *unset, *argv]
        return HostCommand(argv, inside.env | gpus.selection(site.gpus), secrets=secrets)
    # A launcher names its Slurm jobs after the runner, and they would outlive it.
    cleanup = []
    if shutil.which("scancel"):
        cleanup = ["scancel", f"--name={site.name}"]
    return HostCommand(inside.argv, inside.env, cleanup, secrets)


def _selection(site: LaunchSite) -> list[str]:
    """The assignments that leave a job its own GPUs, numbered from 0."""
    return [f"{name}={value}" for name, value in sorted(gpus.selection(site.gpus).items())]


def _docker(container: Container, inside: _InnerCommand, site: LaunchSite) -> HostCommand:
    argv = ["docker", "run", "--rm", "--init", "--name", site.name, "--network", "host", "--ipc", "host"]
    assignments = inside.assignments
    if gpus.are_amd(site.gpus):
        argv += ["--device", "/dev/kfd", "--device", "/dev/dri", "--group-add", "video"]
        assignments += _selection(site)
    elif site.gpus:
        # Docker reads this value as CSV, so a list needs quotes of its own.
        argv += ["--gpus", f'"device={",".join(gpu.uuid for gpu in site.gpus)}"']
    argv += _each("--volume", inside.mounts)
    argv += _each("--env", [*assignments, *inside.private, *inside.forwarded])
    if inside.workdir:
        argv += ["--workdir", inside.workdir]
    argv += [*container.args, "--entrypoint", inside.argv[0], container.image, *inside.argv[1:]]
    return HostCommand(argv, inside.private, cleanup=["docker", "rm", "--force", site.name])


def _apptainer(container: Container, inside: _InnerCommand, site: LaunchSite) -> HostCommand:
    # In the user's home, ~/.local would shadow the image's packages. In the tmpfs, which takes 64 MB by
    # default, the engine's compiled kernels would not fit.
    argv = ["apptainer", "exec", "--cleanenv", "--no-eval", "--home", str(site.home), "--writable-tmpfs"]
    if gpus.are_amd(site.gpus):
        argv.append("--rocm")
    elif site.gpus:
        argv.append("--nv")
    argv += _each("--bind", inside.mounts)
    if inside.workdir:
        argv += ["--pwd", inside.workdir]
    # `--env` splits its value at commas.
    argv += [*container.args, container.image, "env", *inside.assignments, *_selection(site), *inside.argv]
    private = {**{name: os.environ[name] for name in inside.forwarded}, **inside.private}
    return HostCommand(argv, {f"APPTAINERENV_{name}": value for name, value in private.items()})


def _pyxis(container: Container, inside: _InnerCommand, site: LaunchSite) -> HostCommand:
    argv = ["srun", "--nodes=1", "--ntasks=1", "--overlap", "--export=ALL"]
    # Slurm 22.05 does not hand the job's --cpus-per-task on to its steps.
    cores = os.environ.get("SLURM_CPUS_PER_TASK")
    if cores:
        argv.append(f"--cpus-per-task={cores}")
    # Engines compile kernels into their home, and setup scripts install packages.
    mounts = [*inside.mounts, f"{site.home}:{site.home}"]
    inside = replace(inside, env={"HOME": str(site.home), **inside.env})
    argv += [f"--container-image={container.image}", f"--container-mounts={','.join(mounts)}"]
    argv += ["--no-container-mount-home", "--no-container-entrypoint", "--container-writable"]
    if container.remap_root:
        argv.append("--container-remap-root")
    if inside.workdir:
        argv.append(f"--container-workdir={inside.workdir}")
    assignments = inside.assignments
    # On NVIDIA's GPUs, the step's own CUDA_VISIBLE_DEVICES is right as it is.
    if gpus.are_amd(site.gpus):
        assignments = [*_each("-u", gpus.rival_selectors(site.gpus)), *assignments, *_selection(site)]
    return HostCommand([*argv, *container.args, "env", *assignments, *inside.argv], inside.private)


def _each(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
