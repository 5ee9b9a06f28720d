"""Measures an agentic point by replaying traces through NVIDIA's aiperf."""

import asyncio
import os
import time
from collections.abc import Callable
from pathlib import Path

from govern_runner import hub, reports
from govern_runner.commands import HostCommand
from govern_runner.environment import DEFAULT_ENV
from govern_runner.job import Figures, Measurement, RunnerError, TraceLoad
from govern_runner.process import Process
from govern_runner.redaction import secrets_in
from govern_runner.server import Server

_OFFLINE_NAME = "local/tokenizer"
# InferenceX's allowances: aiperf's own are too short for preparing its public data sets.
_DEFAULT_ENV = DEFAULT_ENV | {
    "AIPERF_DATASET_CONFIGURATION_TIMEOUT": "1800",
    "AIPERF_SERVICE_PROFILE_CONFIGURE_TIMEOUT": "1800",
}


def command(
    server: Server,
    name: str,
    model: str,
    measurement: Measurement,
    load: TraceLoad,
    workspace: Path,
    out: Path,
) -> HostCommand:
    tokenizer, hub_env = _tokenizer(model, out)
    argv = [*load.aiperf, "profile", "--url", server.url, "--model", name, "--tokenizer", tokenizer]
    if load.trust_remote_code:
        argv.append("--tokenizer-trust-remote-code")
    argv += ["--endpoint-type", "chat", "--streaming", "--use-server-token-count"]
    argv += ["--concurrency", str(measurement.conc), "--benchmark-duration", f"{load.duration:g}"]
    argv += ["--random-seed", str(measurement.seed), "--artifact-dir", str(out)]
    argv += ["--no-gpu-telemetry", "--ui", "none"]
    if server.dialect.ignore_eos:
        argv += ["--extra-inputs", "ignore_eos:true"]
    if server.api_key:
        argv += ["--api-key", server.api_key]
    if load.file:
        argv += ["--input-file", str(workspace / load.file), "--custom-dataset-type", load.file_format]
        # Timestamps in the traces would otherwise replace the point's concurrency.
        argv += ["--no-fixed-schedule", "--warmup-request-count", str(measurement.conc)]
    else:
        argv += ["--scenario", "inferencex-agentx-mvp", "--public-dataset", str(load.dataset)]
        argv += ["--trajectory-start-min-ratio", "0.25", "--trajectory-start-max-ratio", "0.75"]
    secrets = secrets_in(os.environ, load.env, {"api-key": server.api_key or ""})
    return HostCommand([*argv, *load.args], _DEFAULT_ENV | hub_env | load.env, secrets=secrets)


def _tokenizer(model: str, out: Path) -> tuple[str, dict[str, str]]:
    """What aiperf is to call the tokenizer, and the variables with which it finds that.

    Offline, it takes only a name in the hub's cache, and refuses a model of which some files are not there.
    """
    folder = hub.local_folder(model, None, os.environ)
    if folder is None:
        return model, {}
    if not hub.is_offline(os.environ):
        return str(folder), {}
    hub.private_cache(out / "hub", _OFFLINE_NAME, folder, os.environ)
    return _OFFLINE_NAME, {"HF_HUB_CACHE": str(out / "hub")}


async def measure(
    replay: HostCommand,
    measurement: Measurement,
    load: TraceLoad,
    out: Path,
    allowance: float,
    report: Callable[[str], None],
) -> Figures:
    """`allowance` is for what precedes the replay: fetching the traces, and the warm-up."""
    began = time.monotonic()
    with Process(replay, out, out / "aiperf.log") as process:
        while process.code is None:
            elapsed = time.monotonic() - began
            if elapsed > load.duration + allowance:
                raise RunnerError(f"aiperf did not finish in {load.duration + allowance:g} s")
            report(f"replaying traces for {load.duration:g} s: {elapsed:.0f} s in")
            await asyncio.sleep(0.5)
    records = out / reports.AIPERF_RECORDS
    if not records.exists():
        raise RunnerError(f"aiperf {process.describe_exit()}")
    figures = reports.read_aiperf(records, measurement.topology)
    if process.code:
        return figures.model_copy(update={"faults": (*figures.faults, f"aiperf {process.describe_exit()}")})
    return figures
