"""The exact command of a launch: on the host, or inside its image."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from govern_runner import environment, gpus, hub
from govern_runner.gpus import Gpu
from govern_runner.job import Container, Script, Serve
from govern_runner.redaction import is_secret, redact, secrets_in

# What a container needs from the host to fetch a model. Passed by name, so no value is in the command.
_FORWARDED = ("HF_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE")


@dataclass(frozen=True)
class Site:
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
class Command:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    """Added to the host's environment."""
    cleanup: list[str] = field(default_factory=list)
    """Stops what no signal to the process tree reaches."""
    secrets: list[str] = field(default_factory=list)

    def shown(self) -> tuple[str, ...]:
        """As it is printed and stored: it can be pasted into a shell, and holds no secret."""
        assignments = [f"{name}={value}" for name, value in sorted(self.env.items())]
        words = ["env", *assignments, *self.argv] if assignments else self.argv
        return tuple(redact(word, self.secrets) for word in words)


def bare(launch: Serve, port: str, config_file: str = "CONFIG.yaml") -> Command:
    """The engine's own command, with nothing around it."""
    argv = [port if word is None else word for word in launch.argv]
    if launch.config_flag:
        argv += [launch.config_flag, config_file]
    return Command(argv, launch.env, secrets=_secrets(launch, launch.env))


def build(launch: Serve | Script, site: Site) -> Command:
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


def _secrets(launch: Serve | Script, *environments: Mapping[str, str]) -> list[str]:
    """Longest first, so that no part of one is left."""
    secrets = secrets_in(*environments)
    if isinstance(launch, Serve):
        secrets += launch.secrets
    return sorted(secrets, key=len, reverse=True)


def _engine(launch: Serve, site: Site) -> "_Inside":
    argv = bare(launch, site.port, str(site.config_file)).argv
    mounts = [f"{site.workspace / folder}:{place}" for place, folder in launch.binds.items()]
    if launch.config_flag:
        mounts.append(f"{site.config_file}:{site.config_file}")
    if Path(launch.model).is_absolute():
        mounts.append(f"{launch.model}:{launch.model}")
    if launch.setup:
        setup = site.workspace / launch.setup
        # srt-slurm's setup scripts expect their siblings under /configs.
        mounts.append(f"{setup.parent}:/configs")
        script = f"/configs/{setup.name}" if launch.container else str(setup)
        argv = ["bash", "-c", 'bash "$0" && exec "$@"', script, *argv]
    workdir = next(iter(launch.binds), None)
    return _Inside(argv, {**environment.DEFAULT_ENV, **launch.env}, mounts, workdir)


def _script(launch: Script, site: Site) -> "_Inside":
    workdir = "/workspace" if launch.container else str(site.workspace)
    env = {
        "PORT": site.port,
        "GITHUB_WORKSPACE": workdir,
        "RESULT_DIR": f"{workdir}/results",
        "RUNNER_NAME": site.name,
    }
    # A launcher's engines talk across nodes, so only one that runs right here is held to loopback.
    if launch.container or launch.pin:
        env |= environment.DEFAULT_ENV
    return _Inside(["bash", launch.path], env | launch.env, [f"{site.workspace}:/workspace"], workdir)


def _on_host(launch: Serve | Script, inside: "_Inside", site: Site, secrets: list[str]) -> Command:
    is_launcher = isinstance(launch, Script) and not launch.pin
    if not is_launcher:
        return Command(inside.argv, inside.env | gpus.selection(site.gpus), secrets=secrets)
    # A launcher names its Slurm jobs after the runner, and they would outlive it.
    cleanup = []
    if shutil.which("scancel"):
        cleanup = ["scancel", f"--name={site.name}"]
    return Command(inside.argv, inside.env, cleanup, secrets)


@dataclass(frozen=True)
class _Inside:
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


def _docker(container: Container, inside: _Inside, site: Site) -> Command:
    argv = ["docker", "run", "--rm", "--init", "--name", site.name, "--network", "host", "--ipc", "host"]
    assignments = inside.assignments
    if site.gpus and site.gpus[0].vendor == "nvidia":
        # Docker reads this value as CSV, so a list needs quotes of its own.
        argv += ["--gpus", f'"device={",".join(gpu.uuid for gpu in site.gpus)}"']
    elif site.gpus:
        argv += ["--device", "/dev/kfd", "--device", "/dev/dri", "--group-add", "video"]
        assignments += [f"{name}={value}" for name, value in gpus.selection(site.gpus).items()]
    argv += _each("--volume", inside.mounts)
    argv += _each("--env", [*assignments, *inside.private, *inside.forwarded])
    argv += ["--workdir", inside.workdir] if inside.workdir else []
    argv += [*container.args, "--entrypoint", inside.argv[0], container.image, *inside.argv[1:]]
    return Command(argv, inside.private, cleanup=["docker", "rm", "--force", site.name])


def _apptainer(container: Container, inside: _Inside, site: Site) -> Command:
    # In the user's home, ~/.local would shadow the image's packages. In the tmpfs, which takes 64 MB by
    # default, the engine's compiled kernels would not fit.
    argv = ["apptainer", "exec", "--cleanenv", "--no-eval", "--home", str(site.home), "--writable-tmpfs"]
    if site.gpus:
        argv.append("--nv" if site.gpus[0].vendor == "nvidia" else "--rocm")
    argv += _each("--bind", inside.mounts)
    argv += ["--pwd", inside.workdir] if inside.workdir else []
    devices = [f"{name}={value}" for name, value in gpus.selection(site.gpus).items()]
    # `--env` splits its value at commas.
    argv += [*container.args, container.image, "env", *inside.assignments, *devices, *inside.argv]
    private = {**{name: os.environ[name] for name in inside.forwarded}, **inside.private}
    return Command(argv, {f"APPTAINERENV_{name}": value for name, value in private.items()})


def _pyxis(container: Container, inside: _Inside, site: Site) -> Command:
    argv = ["srun", "--nodes=1", "--ntasks=1", "--overlap", "--export=ALL"]
    argv += [f"--container-image={container.image}", f"--container-mounts={','.join(inside.mounts)}"]
    argv += ["--no-container-mount-home", "--no-container-entrypoint"]
    argv += [f"--container-workdir={inside.workdir}"] if inside.workdir else []
    return Command([*argv, *container.args, "env", *inside.assignments, *inside.argv], inside.private)


def _each(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
