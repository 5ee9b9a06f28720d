"""Run a plan's jobs, here or through Slurm, and file each result as it comes.

One loop starts each waiting job for which there is hardware and budget, and looks into the folders of those
that run. All that is known of a job is in its folder: outcomes, and marks for what has been filed. So a later
sweep can take over from one that was killed. A lock on the folder keeps two from following one job.
"""

import contextlib
import fcntl
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from govern.git.trees import Tree
from govern.results.records import Result
from govern.results.store import Store
from govern.sweep import filing, workspace
from govern.sweep.execution import Execution
from govern.sweep.filing import FinishedRun
from govern.sweep.launches import asks_slurm
from govern.sweep.spending import Spending
from govern.sweep.starts import PlannedJob
from govern_runner import gpus, local, locks, slurm
from govern_runner.folder import JobFolder
from govern_runner.job import Job, LaunchScript, Measurement, Outcome, Provenance, RunnerError

_CLOSED = "closed"
_FOLLOWED = "followed.lock"
_POLL_SECONDS = 0.1


@dataclass
class _FollowedJob:
    folder: JobFolder
    run: local.LocalRun | slurm.SlurmRun
    claim: int
    reservation: local.Reservation | None = None
    has_fault: bool = False
    cut: bool = False
    """Whether it was cancelled to keep within the budget."""
    unpaid_since: float = field(default_factory=time.monotonic)
    paid_startup: float | None = None
    pending: list[Measurement] = field(init=False)

    def __post_init__(self) -> None:
        measurements = self.folder.job.measurements
        self.pending = [one for one in measurements if not self.folder.marked(f"filed-{one.id}")]

    def held_for(self, outcome: Outcome) -> float | None:
        """How long a run held its GPUs. Under Slurm, the clock would count the wait in the queue too."""
        if self.reservation and not _is_launcher(self.folder.job):
            began, self.unpaid_since = self.unpaid_since, time.monotonic()
            return self.unpaid_since - began
        startup = outcome.provenance.startup_seconds
        if outcome.run_seconds is None or startup is None:
            return None
        if startup == self.paid_startup:
            return outcome.run_seconds
        self.paid_startup = startup
        return startup + outcome.run_seconds


class Sweep:
    def __init__(self, work: Path, store: Store, execution: Execution) -> None:
        self._work = work
        self._store = store
        self._execution = execution
        self._queue = slurm.Queue()
        self._waiting: list[PlannedJob] = []
        self._followed: list[_FollowedJob] = []
        self._exported: dict[Tree, Path] = {}
        self._spending = Spending()
        self.stopping = threading.Event()
        """Set it to cancel what runs. What has finished is still filed."""

    @contextlib.contextmanager
    def claiming(self, fingerprints: Collection[str], on_wait: Callable[[], None]) -> Iterator[None]:
        """Wait for any sweep that measures one of these, so that its result is reused and not made twice."""
        self._work.mkdir(parents=True, exist_ok=True)
        with (self._work / "points.lock").open("ab") as stream:
            # One byte for each point needs one descriptor, and one order for all rules out a deadlock.
            for offset in sorted({int(fingerprint[:12], 16) for fingerprint in fingerprints}):
                try:
                    fcntl.lockf(stream, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)
                except (BlockingIOError, PermissionError):
                    on_wait()
                    fcntl.lockf(stream, fcntl.LOCK_EX, 1, offset)
            yield

    def recover(self, fingerprints: Collection[str]) -> list[Result]:
        """File what killed sweeps measured. Returns the drafts of what Slurm is still measuring for them."""
        underway: list[Result] = []
        for path in sorted((self._work / "jobs").glob("*/job.json")):
            folder = JobFolder(path.parent)
            if folder.marked(_CLOSED) or not self._holds_any(folder, fingerprints):
                continue
            claim = locks.claim(folder.path / _FOLLOWED)
            if claim is None:
                continue
            followed = _FollowedJob(folder, slurm.SlurmRun(folder, self._queue), claim)
            running = folder.marked(slurm.SUBMITTED) and not followed.run.ended()
            list(self._harvest(followed))
            if running:
                self._followed.append(followed)
                underway += map(filing.draft_of, followed.pending)
            else:
                self._close(followed)
        return underway

    def run(
        self,
        jobs: Sequence[PlannedJob],
        on_activity: Callable[[dict[str, str]], None],
        spending: Spending | None = None,
    ) -> Iterator[FinishedRun]:
        self._waiting = list(jobs)
        self._spending = spending or Spending()
        devices = []
        if any(planned.job.needs_gpus for planned in jobs):
            devices = gpus.visible()
        with tempfile.TemporaryDirectory(dir=self._work, prefix="trees-") as scratch:
            self._export(Path(scratch))
            while (self._waiting or self._followed) and not self.stopping.is_set():
                yield from self._follow()
                yield from self._start_what_fits(devices)
                on_activity(self._activities())
                if self._waiting or self._followed:
                    self.stopping.wait(_POLL_SECONDS)
        for followed in self._followed:
            followed.run.cancel()
        while self._followed:
            on_activity({followed.folder.name: "stopping" for followed in self._followed})
            time.sleep(_POLL_SECONDS)
            yield from self._follow()

    def _holds_any(self, folder: JobFolder, fingerprints: Collection[str]) -> bool:
        try:
            own = [one for one in folder.job.measurements if filing.belongs_in(one, self._store.folder)]
            return any(filing.draft_of(one).fingerprint in fingerprints for one in own)
        except (ValidationError, PermissionError):
            return False  # Another version's job, or another user's.

    def _export(self, scratch: Path) -> None:
        """Before anything runs, since the working tree may be edited while a job waits for its turn."""
        self._exported = {}  # Those of an earlier call went with its scratch folder.
        for planned in self._waiting:
            for start, tree in zip(planned.job.starts, planned.trees, strict=True):
                if start.workspace and tree not in self._exported:
                    self._exported[tree] = scratch / str(len(self._exported))
                    results = os.path.relpath(self._store.folder, tree.repository.top)
                    workspace.export(tree, self._exported[tree], without=results)

    def _start_what_fits(self, devices: list[gpus.Gpu]) -> Iterator[FinishedRun]:
        busy = set()
        for planned in list(self._waiting):
            job, reservation = planned.job, None
            if self.stopping.is_set():
                return
            first = _next_commitment(job, job.measurements)
            if not self._spending.has_room(first):
                # What still runs may yet turn out cheaper than it was priced.
                if not self._followed:
                    self._spending.refuse(job.measurements)
                    self._waiting = [other for other in self._waiting if other is not planned]
                continue
            if not self._execution.slurm or _is_launcher(job):
                if job.hardware not in busy and self._has_its_turn(job):
                    reservation = local.reserve(job, devices, self._work)
                if reservation is None:
                    busy.add(job.hardware)
                    continue
            self._waiting = [other for other in self._waiting if other is not planned]
            self._spending.begin(first)
            yield from self._start(planned, reservation)

    def _has_its_turn(self, job: Job) -> bool:
        """A launcher takes a whole runner's share of the cluster, so launchers take turns."""
        if not _is_launcher(job):
            return True
        return not any(_is_launcher(followed.folder.job) for followed in self._followed)

    def _start(self, planned: PlannedJob, reservation: local.Reservation | None) -> Iterator[FinishedRun]:
        folder = JobFolder.create(self._work / "jobs")
        claim = locks.claim(folder.path / _FOLLOWED)
        assert claim is not None
        for start, tree in zip(planned.job.starts, planned.trees, strict=True):
            if start.workspace:
                copy = folder.path / Path(start.workspace).parts[0]
                shutil.copytree(self._exported[tree], copy, symlinks=True)
        folder.write_job(planned.job)
        if reservation:
            self._followed.append(
                _FollowedJob(folder, local.LocalRun(folder, reservation), claim, reservation)
            )
            return
        followed = _FollowedJob(folder, slurm.SlurmRun(folder, self._queue), claim)
        try:
            self._submit(planned, folder)
            self._followed.append(followed)
        except RunnerError as error:
            # The job may have been queued even so, if only the answer was lost.
            followed.run.cancel()
            for measurement in followed.pending:
                self._spending.end(measurement, 0)
                yield FinishedRun(
                    measurement, Outcome.failure(measurement.id, str(error), Provenance()), None
                )
            self._close(followed)

    def _submit(self, planned: PlannedJob, folder: JobFolder) -> None:
        settings = self._execution.settings.slurm
        gpu_count = 0
        if planned.job.hardware:
            gpu_count = planned.job.hardware.gpus
        options = settings.options(planned.hardware, gpu_count)
        checkout = Path(settings.srtctl_dir or folder.path).expanduser()
        slurm.submit(folder, self._queue, options, settings.python or sys.executable, str(checkout))

    def _follow(self) -> Iterator[FinishedRun]:
        for followed in list(self._followed):
            ended = followed.run.ended()
            pending = len(followed.pending)
            yield from self._harvest(followed)
            if not ended:
                if 0 < len(followed.pending) < pending:
                    self._go_on_or_cut(followed)
                continue
            if followed.pending and not (self.stopping.is_set() or followed.cut):
                cause, provenance = followed.run.cause(), Provenance(log=str(followed.folder.log))
                for measurement in followed.pending:
                    followed.folder.record(Outcome.failure(measurement.id, cause, provenance))
                yield from self._harvest(followed)
            self._followed.remove(followed)
            self._close(followed)

    def _go_on_or_cut(self, followed: _FollowedJob) -> None:
        """Between two runs of a job. A run that is well under way is never cancelled for its cost."""
        coming = _next_commitment(followed.folder.job, followed.pending)
        if followed.cut or self._spending.is_underway(coming[0]):
            return
        if self._spending.has_room(coming):
            self._spending.begin(coming)
            return
        followed.cut = True
        self._spending.refuse(followed.pending)
        followed.run.cancel()

    def _harvest(self, followed: _FollowedJob) -> Iterator[FinishedRun]:
        for measurement in list(followed.pending):
            outcome = followed.folder.outcome(measurement.id)
            if outcome:
                path = None
                if outcome.status != "skipped":
                    (path,) = self._store.add(filing.result_of(measurement, outcome))
                followed.folder.mark(f"filed-{measurement.id}")
                followed.pending.remove(measurement)
                self._spending.end(measurement, followed.held_for(outcome))
                if outcome.status not in ("valid", "skipped"):
                    followed.has_fault = True
                yield FinishedRun(measurement, outcome, path)

    def _close(self, followed: _FollowedJob) -> None:
        folder = followed.folder
        if followed.reservation:
            followed.reservation.release()
        # After a fault, what the scripts left in their workspace is the evidence.
        for start in folder.job.starts:
            if start.workspace and not followed.has_fault:
                shutil.rmtree(folder.path / Path(start.workspace).parts[0], ignore_errors=True)
        folder.mark(_CLOSED)
        os.close(followed.claim)

    def _activities(self) -> dict[str, str]:
        if self._waiting and not self._followed:
            return {"": "waiting for another sweep to free the hardware"}
        doing = {}
        for followed in self._followed:
            if followed.pending:
                label, activity = followed.pending[0].label, followed.run.activity()
                # For a moment, the runner's last word may still be about the run that has just been filed.
                if not any(f"{one.label} " in activity for one in followed.folder.job.measurements):
                    activity = f"{label} {activity}"
                doing[followed.folder.name] = activity
        return doing


def _next_commitment(job: Job, pending: Sequence[Measurement]) -> Sequence[Measurement]:
    """The runs up to the next moment at which the job can be stopped and lose nothing.

    A multi-node start gives all of its results at its end. Several starts interleave base with head.
    """
    if len(job.starts) > 1 or asks_slurm(job.starts[0].launch):
        return pending
    return pending[:1]


def _is_launcher(job: Job) -> bool:
    """A script that asks Slurm for nodes itself, and so runs here."""
    launch = job.starts[0].launch
    return isinstance(launch, LaunchScript) and asks_slurm(launch)
