"""Submits jobs to Slurm, and finds them again by name, so that no id can be lost in a crash.

A job of govern's own runs the worker on its node, and that writes the outcomes into the job's folder. A job
of srt-slurm knows nothing of govern, so whoever follows it reads its reports once it has left the queue.
"""

import contextlib
import json
import os
import re
import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from govern_runner import host, logs
from govern_runner.folder import JobFolder
from govern_runner.job import Devices, Outcome, Provenance, RunnerError, Srtctl
from govern_runner.local import worker_command

SUBMITTED = "slurm"
OLDEST_SRTCTL = "v1.0.0"
"""The first release whose `apply` has --json."""
_QUESTION_SECONDS = 30
_POLL_SECONDS = 2
# How long a shared file system may take to show here what a finished job wrote.
_FILE_LAG_SECONDS = 60
_GPU_OPTION = re.compile(r"-G|--gpus|--gres(=|$)")
_CORE_OPTION = re.compile(r"-c|-s$|--cpus-per-|--exclusive|--mincpus|--oversubscribe")
_MEMORY_OPTION = re.compile(r"--mem(=|$|-per-)")
_ENDED = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}


@dataclass(frozen=True)
class QueuedJob:
    id: str
    state: str
    reason: str
    name: str


class Queue:
    """The user's jobs. One `squeue` serves them all, and `sacct` is not needed."""

    def __init__(self) -> None:
        self._jobs: list[QueuedJob] = []
        self._asked: float | None = None

    def find(self, name: str) -> QueuedJob | None:
        if self._asked is None or time.monotonic() - self._asked > _POLL_SECONDS:
            try:
                self._jobs = _queued_jobs()
            except RunnerError:
                # A controller that is restarting has not ended anything.
                if self._asked is None:
                    raise
            self._asked = time.monotonic()
        return next((job for job in self._jobs if name in job.name), None)

    def add(self, id: str, name: str) -> None:
        self._jobs.append(QueuedJob(id, "PENDING", "None", name))
        self._asked = time.monotonic()


def _queued_jobs() -> list[QueuedJob]:
    jobs = []
    for line in _call(["squeue", "--me", "--noheader", "--states=all", "--format=%i|%T|%r|%j"]).splitlines():
        match line.split("|", 3):
            case [job_id, state, reason, name]:
                jobs.append(QueuedJob(job_id, state, reason, name))
    return jobs


@dataclass(frozen=True)
class Partition:
    name: str
    is_default: bool
    state: str
    nodes: str
    """As Slurm abbreviates them."""


def partitions() -> list[Partition]:
    found = []
    for line in _call(["sinfo", "--noheader", "--format=%P|%a|%N"], timeout=_QUESTION_SECONDS).splitlines():
        match line.strip().split("|"):
            case [name, state, nodes]:
                found.append(Partition(name.removesuffix("*"), name.endswith("*"), state, nodes))
    return found


def srtctl_takes_json() -> bool:
    try:
        return "--json" in _call(["srtctl", "apply", "--help"], timeout=_QUESTION_SECONDS)
    except RunnerError:
        return False


def sbatch_command(name: str, hardware: Devices | None, options: Sequence[str]) -> list[str]:
    command = ["sbatch", "--parsable", f"--job-name={name}", "--nodes=1", "--no-requeue"]
    # A cluster that counts GPUs another way says so in its own options.
    if hardware and hardware.gpus and not any(map(_GPU_OPTION.match, options)):
        command.append(f"--gpus-per-node={hardware.gpus}")
    command += options
    # Slurm's default is one core, which the engine and the client would have to share.
    if not any(map(_CORE_OPTION.match, options)):
        command.append("--exclusive")
        # An exclusive job gets all of a node's cores, but only the default share of its memory.
        if not any(map(_MEMORY_OPTION.match, options)):
            command.append("--mem=0")
    return command


def srtctl_command(recipe: str, output: str) -> list[str]:
    return ["srtctl", "apply", "--file", recipe, "--output", output, "--yes", "--json"]


def submit(folder: JobFolder, queue: Queue, options: Sequence[str], python: str, checkout: str) -> None:
    folder.mark(SUBMITTED)
    launch = folder.job.starts[0].launch
    if isinstance(launch, Srtctl):
        queue.add(_apply(folder, launch, checkout), folder.name)
        return
    command = sbatch_command(folder.name, folder.job.hardware, options)
    command += [f"--output={folder.log.name}", f"--wrap=exec {shlex.join(worker_command(folder, python))}"]
    answer = _call(command, cwd=str(folder.path))
    # A cluster's name may follow the id.
    queue.add(answer.strip().partition(";")[0], folder.name)


class SlurmRun:
    """Follows a submitted job, whichever process submitted it."""

    def __init__(self, folder: JobFolder, queue: Queue) -> None:
        self.folder = folder
        self._queue = queue
        self._completed_at: float | None = None

    def ended(self) -> bool:
        if self.folder.marked("finished"):
            return True
        queued = self._queue.find(self.folder.name)
        if queued and queued.state not in _ENDED:
            return False
        launch = self.folder.job.starts[0].launch
        if isinstance(launch, Srtctl):
            self._collect(launch, queued)
        elif queued and queued.state == "COMPLETED":
            self._completed_at = self._completed_at or time.monotonic()
            return time.monotonic() - self._completed_at > _FILE_LAG_SECONDS
        return True

    def activity(self) -> str:
        queued = self._queue.find(self.folder.name)
        if queued is None:
            return "left Slurm's queue"
        if queued.state == "PENDING" and queued.reason == "None":
            return f"Slurm job {queued.id} is pending"
        if queued.state == "PENDING":
            return f"Slurm job {queued.id} is pending: {queued.reason}"
        return f"Slurm job {queued.id}, {self.folder.activity() or queued.state.lower()}"

    def cancel(self) -> None:
        with contextlib.suppress(RunnerError):
            queued = self._queue.find(self.folder.name)
            if queued:
                _call(["scancel", queued.id])
            else:
                # By name, a job is caught even if the interrupt came between `sbatch` and its answer.
                _call(["scancel", f"--name={self.folder.name}"])

    def cause(self) -> str:
        queued = self._queue.find(self.folder.name)
        cause = "the Slurm job is gone"
        if queued:
            cause = f"Slurm job {queued.id} ended as {queued.state}"
        if self.folder.log.exists():
            cause += f": {logs.first_error(self.folder.log)}"
        return cause

    def _collect(self, launch: Srtctl, queued: QueuedJob | None) -> None:
        from govern_runner import reports

        output = self.folder.path / "outputs"
        provenance = Provenance(command=tuple(srtctl_command("recipe.yaml", "outputs")), log=str(output))
        for measurement in self.folder.job.measurements:
            try:
                figures = reports.collect(output, launch.env["RESULT_FILENAME"], measurement)
                if queued and queued.state != "COMPLETED":
                    figures = figures.model_copy(update={"faults": (self.cause(), *figures.faults)})
                self.folder.record(Outcome.of(measurement.id, figures, provenance))
            except RunnerError as error:
                self.folder.record(Outcome.failure(measurement.id, f"{self.cause()}; {error}", provenance))
        self.folder.mark("finished")


def _apply(folder: JobFolder, launch: Srtctl, checkout: str) -> str:
    from ruamel.yaml import YAML

    recipe = folder.path / "recipe.yaml"
    yaml = YAML(typ="safe", pure=True)
    # srt-slurm reads YAML 1.1, where an unquoted `on` or `n` is not a string.
    yaml.version = (1, 1)
    yaml.default_flow_style = False
    yaml.dump({**launch.recipe, "name": folder.name}, recipe)
    workspace = str(folder.path / (folder.job.starts[0].workspace or "."))
    env = {**launch.env, "RUNNER_NAME": folder.name, "INFMAX_WORKSPACE": workspace}
    command = srtctl_command(str(recipe), str(folder.path / "outputs"))
    answer = _call(command, cwd=checkout, env=env, withheld=folder.job.withheld)
    try:
        return str(json.loads(answer.strip().splitlines()[-1])["slurm_job_id"])
    except (IndexError, KeyError, TypeError, ValueError):
        raise RunnerError(f"srtctl submitted no job: {' '.join(answer.split())[-300:]}") from None


def _call(
    command: list[str],
    cwd: str | None = None,
    env: Mapping[str, str] | None = None,
    withheld: Sequence[str] = (),
    timeout: float = 600,
) -> str:
    inherited = {}
    for name, value in os.environ.items():
        # SQUEUE_PARTITION and its like would hide our jobs, which would then look ended.
        if name not in withheld and not name.startswith(("SQUEUE_", "SCANCEL_", "SINFO_", "GIT_")):
            inherited[name] = value
    try:
        done = subprocess.run(
            [host.which(command[0]) or command[0], *command[1:]],
            cwd=cwd,
            env={**inherited, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RunnerError(f"cannot run {command[0]}: {error}") from error
    if done.returncode:
        raise RunnerError(f"{command[0]} failed: {' '.join((done.stderr + done.stdout).split())[-300:]}")
    return done.stdout
