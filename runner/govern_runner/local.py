"""Runs jobs on this host: side by side where there are GPUs for them, and never two on one device."""

import os
import subprocess
import sys
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from govern_runner import gpus, host, locks, logs
from govern_runner.folder import JobFolder
from govern_runner.gpus import Gpu
from govern_runner.job import Endpoint, Job

RUNNING = "running.lock"


def worker_command(folder: JobFolder, python: str = sys.executable) -> list[str]:
    # -P keeps a file of the governed repository from standing in for a module.
    return [python, "-P", "-m", "govern_runner", str(folder.path)]


@dataclass(frozen=True)
class Reservation:
    claims: list[int]
    devices: list[Gpu]

    def release(self) -> None:
        while self.claims:
            os.close(self.claims.pop())


def reserve(job: Job, devices: list[Gpu], work: Path) -> Reservation | None:
    """Claim what the job must have to itself, or None while some of it is in use."""
    launch = job.starts[0].launch
    if isinstance(launch, Endpoint):
        name = sha256(launch.url.encode()).hexdigest()[:16]
        return _without_gpus(locks.claim_on_host(f"endpoint-{name}"))
    if job.hardware is None:
        return Reservation([], [])
    if not job.hardware.gpus:
        return _without_gpus(locks.claim(work / "cpu.lock"))
    reservation = Reservation([], [])
    # Idle GPUs first, then in order, which keeps neighbours on the bus together.
    for gpu in sorted(host.candidates(job.hardware, devices), key=lambda gpu: gpu.used_mib >> 10):
        claim = locks.claim_on_host(gpu.uuid)
        if claim is not None:
            reservation.claims.append(claim)
            reservation.devices.append(gpu)
        if len(reservation.devices) == job.hardware.gpus:
            return reservation
    reservation.release()
    return None


def _without_gpus(claim: int | None) -> Reservation | None:
    if claim is None:
        return None
    return Reservation([claim], [])


class LocalRun:
    """A job in a worker process, which stops when this process does."""

    def __init__(self, folder: JobFolder, reservation: Reservation) -> None:
        self.folder = folder
        running = locks.claim(folder.path / RUNNING)
        assert running is not None
        env = dict(os.environ)
        if reservation.devices:
            env |= gpus.selection(reservation.devices)
        for name in gpus.rival_selectors(reservation.devices):
            env.pop(name, None)
        with folder.log.open("ab") as log:
            self._worker = subprocess.Popen(
                [*worker_command(folder), "--tied"],
                cwd=folder.path,
                env=env,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                pass_fds=[running, *reservation.claims],
            )
        os.close(running)

    def ended(self) -> bool:
        """True once the worker and its guards are all gone."""
        if self._worker.poll() is None or locks.is_claimed(self.folder.path / RUNNING):
            return False
        self.cancel()
        return True

    def activity(self) -> str:
        return self.folder.activity() or "preparing"

    def cancel(self) -> None:
        assert self._worker.stdin is not None
        self._worker.stdin.close()

    def cause(self) -> str:
        """Why a measurement has no outcome."""
        return f"the runner exited with code {self._worker.returncode}: {logs.first_error(self.folder.log)}"
