"""Runs a job on this host, and records an outcome for each of its measurements.

The job's starts run one after another. Each start's measurements wait in a queue, and an `EngineLife` takes
them off until none is left or its engine dies. Then another begins. A fault before the engine is ready fails
all that is in the queue, since a second start would only meet it again.
"""

import asyncio
import os
import shutil
import socket
import time
from collections import deque
from collections.abc import Awaitable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from govern_runner import agentic, commands, fixed, gpus, host, hub, locks, reports
from govern_runner.folder import JobFolder
from govern_runner.job import (
    Endpoint,
    Figures,
    FixedLoad,
    LaunchScript,
    Measurement,
    Outcome,
    Provenance,
    RunnerError,
    Serve,
    Start,
)
from govern_runner.process import Process
from govern_runner.prompts import Prompts, load_tokenizer
from govern_runner.redaction import redact, secrets_in
from govern_runner.server import Server, connect

T = TypeVar("T")


async def run(folder: JobFolder) -> None:
    job = folder.job
    for name in job.withheld:
        os.environ.pop(name, None)
    visible = []
    if job.needs_gpus:
        visible = gpus.visible()
    refusal = host.refusal(job, visible)
    if refusal:
        _skip_all(folder, refusal)
        return
    devices = []
    if job.hardware:
        devices = host.candidates(job.hardware, visible)[: job.hardware.gpus]
    sharing = [
        f"another program holds {gpu.used_mib:,} MiB of GPU {gpu.index}" for gpu in gpus.in_use(devices)
    ]
    if sharing and not job.share_gpus:
        _skip_all(folder, f"{'; '.join(sharing)} (--share-gpus runs it anyway)")
        return
    number = 0
    for start in job.starts:
        pending = deque(start.measurements)
        # An engine that dies under one point is started again for the others.
        while pending:
            number += 1
            await EngineLife(folder, start, devices, number, sharing).run(pending)
            gpus.wait_until_drained(devices)


def _skip_all(folder: JobFolder, reason: str) -> None:
    for measurement in folder.job.measurements:
        folder.record(Outcome.failure(measurement.id, reason, Provenance(), "skipped"))


class EngineLife:
    """One life of an engine. It takes at least one measurement off the queue."""

    def __init__(
        self, folder: JobFolder, start: Start, devices: list[gpus.Gpu], number: int, remarks: list[str]
    ) -> None:
        """`remarks` hold for each of its measurements."""
        self.remarks = remarks
        self.folder = folder
        self.job = folder.job
        self.start = start
        self.devices = devices
        self.log = folder.path / f"engine-{number}.log"
        self.workspace = folder.path / (start.workspace or ".")
        self.secrets = secrets_in(os.environ)
        self.process: Process | None = None
        found = host.hardware_obstacles(self.job.hardware, devices) + host.software_obstacles(start)
        self.provenance = Provenance(substitutions=tuple(obstacle.reason for obstacle in found))

    async def run(self, pending: deque[Measurement]) -> None:
        launch = self.start.launch
        try:
            with ExitStack() as stack:
                if isinstance(launch, Endpoint):
                    await self._use_endpoint(launch, pending)
                elif isinstance(launch, Serve):
                    await self._serve(launch, self._launch(launch, stack), pending)
                elif isinstance(launch, LaunchScript):
                    older = set(self.workspace.rglob("*.json*"))
                    self._launch(launch, stack)
                    seconds = await self._follow_script(launch, pending[0]) / len(pending)
                    # A launcher runs all of a row's concurrencies on one deployment.
                    while pending:
                        self._record(self._collect(launch, pending.popleft(), seconds, older))
        except RunnerError as error:
            while pending:
                self._record(Outcome.failure(pending.popleft().id, str(error), self.provenance))

    def _launch(self, launch: Serve | LaunchScript, stack: ExitStack) -> int:
        port = stack.enter_context(locks.free_port())
        site = commands.LaunchSite(self.folder.name, str(port), self.devices, self.workspace)
        command = commands.build(launch, site)
        if isinstance(launch, Serve) and launch.config_flag:
            site.config_file.write_text(launch.config, encoding="utf-8")
        if launch.container:
            hub.cache_folder(os.environ).mkdir(parents=True, exist_ok=True)
            site.home.mkdir(exist_ok=True)
            stack.callback(shutil.rmtree, site.home, ignore_errors=True)
        self.secrets = command.secrets
        self._note(command=command.shown(), log=str(self.log))
        if self.job.hardware:
            self._note(hardware=gpus.describe(self.devices), node=socket.gethostname())
        if launch.pin:
            self._note(engine_version=host.installed_version(launch.pin))
        self.process = stack.enter_context(Process(command, self.workspace, self.log))
        return port

    async def _use_endpoint(self, launch: Endpoint, pending: deque[Measurement]) -> None:
        key = os.environ.get("GOVERN_API_KEY", "").strip()
        async with connect(launch.url, launch.dialect, key, self.job.stall_timeout) as server:
            name, prompts = await self._greet(server, launch.served_names, launch.model, None)
            self._note(engine_version=await server.version())
            await self._measure_all(server, name, launch.model, prompts, pending)

    async def _serve(self, launch: Serve, port: int, pending: deque[Measurement]) -> None:
        assert self.process is not None
        began = time.monotonic()
        self.folder.report(f"starting {launch.engine}")
        key, revision = launch.api_key, launch.revision
        if key is None and launch.api_key_variable:
            key = {**os.environ, **launch.env}.get(launch.api_key_variable)
        async with connect(f"http://127.0.0.1:{port}", launch.dialect, key, self.job.stall_timeout) as server:
            try:
                await asyncio.wait_for(self._while_alive(server.wait_until_healthy()), self.start.timeout)
            except TimeoutError:
                raise RunnerError(f"the engine was not ready after {self.start.timeout:g} s") from None
            self._require_own_port(launch, port)
            greeting = self._greet(server, launch.served_names, launch.model, revision)
            name, prompts = await self._while_alive(greeting)
            self._note(startup_seconds=time.monotonic() - began)
            self._verify_version(launch, await server.version())
            env = dict(os.environ)
            if not launch.container:
                env |= launch.env
            self._note(model_revision=hub.cached_revision(launch.model, revision, env))
            self._note(image_digest=host.image_digest(launch.container))
            await self._measure_all(server, name, launch.model, prompts, pending)

    def _require_own_port(self, launch: Serve, port: int) -> None:
        assert self.process is not None
        # Under docker and pyxis a daemon starts the engine, so it is not among our descendants.
        if launch.container and launch.container.runtime != "apptainer":
            return
        stranger = self.process.stranger_on(port)
        if stranger:
            raise RunnerError(f"process {stranger}, which govern did not start, listens on port {port}")

    async def _greet(
        self, server: Server, names: tuple[str, ...], model: str, revision: str | None
    ) -> tuple[str, Prompts]:
        name, complaint = await server.model_name(names)
        if complaint:
            self._substitute(complaint)
            model = name
        prompts = Prompts(server.dialect, name, load_tokenizer(model, revision))
        await server.complete(prompts.probe())
        return name, prompts

    def _verify_version(self, launch: Serve, reported: str | None) -> None:
        version = reported or self.provenance.engine_version
        self._note(engine_version=version)
        if launch.pin and version is None:
            self._substitute(f"the version of {launch.pin.package} cannot be told")
        elif launch.pin and version and not host.satisfies(version, launch.pin):
            self._substitute(host.version_mismatch(launch.pin, version))

    async def _measure_all(
        self, server: Server, name: str, model: str, prompts: Prompts, pending: deque[Measurement]
    ) -> None:
        while pending:
            measurement = pending.popleft()
            began = time.monotonic()
            figures = Figures()
            try:
                figures = await self._while_alive(self._load(server, name, model, prompts, measurement))
                seconds = time.monotonic() - began
                await self._while_alive(server.complete(prompts.probe()), "after the load, ")
            except RunnerError as error:
                figures = figures.model_copy(update={"faults": (str(error), *figures.faults)})
                self._record(
                    Outcome(id=measurement.id, status="failed", figures=figures, provenance=self.provenance)
                )
                return
            self._record(Outcome.of(measurement.id, figures, self.provenance, seconds))

    async def _load(
        self, server: Server, name: str, model: str, prompts: Prompts, measurement: Measurement
    ) -> Figures:
        def report(activity: str) -> None:
            self.folder.report(f"{measurement.label} {activity}")

        if isinstance(measurement.load, FixedLoad):
            run = fixed.FixedRun(server, prompts, measurement, measurement.load, report)
            return await run.measure(self.workspace, self.devices)
        out = self.folder.path / f"aiperf-{measurement.id}"
        out.mkdir()
        replay = agentic.command(server, name, model, measurement, measurement.load, self.workspace, out)
        return await agentic.measure(replay, measurement, measurement.load, out, self.start.timeout, report)

    async def _follow_script(self, launch: LaunchScript, measurement: Measurement) -> float:
        assert self.process is not None
        self.folder.report(f"{measurement.label} running {Path(launch.path).name}")
        began = grew = time.monotonic()
        size = 0
        while self.process.code is None:
            await asyncio.sleep(0.1)
            if self.log.stat().st_size != size:
                size = self.log.stat().st_size
                grew = time.monotonic()
            # A launcher may wait in Slurm's queue for any time.
            if self.job.hardware and time.monotonic() - grew > self.start.timeout:
                raise RunnerError(f"{launch.path} printed nothing for {self.start.timeout:g} s")
        if self.process.code:
            raise RunnerError(f"{launch.path} {self.process.describe_exit()}")
        return time.monotonic() - began

    def _collect(
        self, launch: LaunchScript, measurement: Measurement, seconds: float, older: set[Path]
    ) -> Outcome:
        assert self.process is not None
        try:
            figures = reports.collect(self.workspace, launch.env["RESULT_FILENAME"], measurement, older)
        except RunnerError as error:
            reason = f"{launch.path} {self.process.describe_exit()}; {error}"
            return Outcome.failure(measurement.id, reason, self.provenance)
        if self.job.hardware:
            self._note(model_revision=hub.cached_revision(launch.env.get("MODEL", ""), None, os.environ))
            self._note(image_digest=host.image_digest(launch.container))
        return Outcome.of(measurement.id, figures, self.provenance, seconds)

    async def _while_alive(self, work: Awaitable[T], context: str = "") -> T:
        """Do the work, but give up at once if the engine exits, even with code 0."""
        task = asyncio.ensure_future(work)
        watch = asyncio.ensure_future(self._engine_ended())
        try:
            await asyncio.wait([task, watch], return_when=asyncio.FIRST_COMPLETED)
            if task.done() and task.exception() and self.process:
                # The connection breaks just before the process ends, and the log says more than it does.
                await asyncio.wait([watch], timeout=1)
            if self.process and watch.done():
                raise RunnerError(f"the engine {self.process.describe_exit()}")
            return task.result()
        except RunnerError as error:
            raise RunnerError(f"{context}{error}") from None
        finally:
            task.cancel()
            watch.cancel()
            await asyncio.wait([task, watch])

    async def _engine_ended(self) -> None:
        if self.process:
            await self.process.ended()
        else:
            await asyncio.Event().wait()  # An endpoint's engine is not ours to watch.

    def _substitute(self, reason: str) -> None:
        if not self.job.substitute:
            raise RunnerError(f"{reason} (--substitute runs it anyway)")
        self._note(substitutions=tuple(dict.fromkeys((*self.provenance.substitutions, reason))))

    def _note(self, **facts: Any) -> None:
        self.provenance = self.provenance.model_copy(update=facts)

    def _record(self, outcome: Outcome) -> None:
        faults = tuple(redact(fault, self.secrets) for fault in outcome.figures.faults)
        remarks = (*outcome.figures.remarks, *self.remarks)
        figures = outcome.figures.model_copy(update={"faults": faults, "remarks": remarks})
        self.folder.record(outcome.model_copy(update={"figures": figures}))
