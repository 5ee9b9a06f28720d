"""What is sent to a point's engine, and what its throughput is divided by."""

import math
import posixpath
from pathlib import Path

from govern.changes.snapshot import Snapshot
from govern.model.load import Load
from govern.model.points import Point
from govern.model.values import real_number
from govern.results.rows import throughput_gpus
from govern.settings.scenarios import AGENTIC, VIDEO
from govern.sweep.settings import AgenticSettings
from govern.sweep.workspace import in_project
from govern_runner.job import FixedLoad, GpuCounts, TraceLoad

REPLAY_VARIABLES = "AIPERF_"
"""How the names of the client's variables start that govern's own replay passes on."""

_ONLY_OWN_CLIENT = {
    "range_top": "lengths above the stated ones",
    "burstiness": "burstiness",
    "requests": "a fixed number of prompts",
    "warmups": "a fixed number of warm-up requests",
    "repetitions": "repetitions",
    "chat_endpoint": "the chat endpoint",
    "ignore_eos": "answers that may end early",
    "sampling": "sampling settings",
    "seed": "a seed",
}


class CannotRun(Exception):
    """Why a point cannot be run as it is written, or with the options that were given."""


def gpu_counts(point: Point) -> GpuCounts:
    gpus = throughput_gpus(point)
    if not gpus.total:
        raise CannotRun("its row has no workers")
    return GpuCounts(gpus=gpus.total, input_gpus=gpus.of_input, output_gpus=gpus.of_output)


def runner_load(point: Point, side: Snapshot, settings: AgenticSettings) -> FixedLoad | TraceLoad:
    load = point.load
    if load.scenario == AGENTIC:
        return _traces(point, side, settings)
    if load.scenario == VIDEO:
        raise CannotRun("govern has no client for video generation; --format matrix gives its job")
    burstiness: float | None = load.burstiness
    if burstiness == math.inf:
        burstiness = None
    return FixedLoad(
        isl=load.isl,
        osl=load.osl,
        requests=load.request_count,
        warmups=load.warmup_count,
        repetitions=load.repetitions,
        rate=load.rate,
        burstiness=burstiness,
        range_ratio=load.range_ratio,
        range_top=load.range_top,
        chat_template=load.chat_template,
        chat_endpoint=load.chat_endpoint,
        ignore_eos=load.ignore_eos,
        sampling=dict(load.sampling),
        seed=load.seed,
        prompt_file=_prompt_file(point, side),
    )


def require_own_client_can_send(stated: Load, load: FixedLoad | TraceLoad) -> None:
    if stated.unsupported:
        raise CannotRun("; ".join(stated.unsupported))
    if isinstance(load, TraceLoad):
        return
    if not load.requests:
        raise CannotRun("its load states no number of prompts")
    if load.prompt_file is None:
        if load.isl is None or load.osl is None:
            raise CannotRun("its load states no input and output lengths")
        return
    if load.repetitions > 1:
        raise CannotRun("repetitions would send a file's prompts again, to an engine that has cached them")
    if not reads_workspace(load) and not Path(load.prompt_file).is_file():
        raise CannotRun(
            f"its prompts come from {stated.prompt_file}, and there is no file {load.prompt_file}"
        )


def require_other_client_can_send(load: Load) -> None:
    """A launch script or srt-slurm runs its own client, which is told only what a recipe can say."""
    for field, words in _ONLY_OWN_CLIENT.items():
        if getattr(load, field) != Load._field_defaults[field]:
            raise CannotRun(f"its load has {words}, which govern can apply only with its own client")


def reads_workspace(load: FixedLoad | TraceLoad) -> bool:
    if isinstance(load, TraceLoad):
        return load.file is not None
    return load.prompt_file is not None and not Path(load.prompt_file).is_absolute()


def repeats_its_prompts(load: FixedLoad | TraceLoad) -> bool:
    """Whether a second run on one engine would be served from what the first left in the prefix cache."""
    return isinstance(load, TraceLoad) or load.prompt_file is not None


def _prompt_file(point: Point, side: Snapshot) -> str | None:
    """A file that the fingerprint covers is read from that side's workspace, and any other from this host."""
    written = point.load.prompt_file
    if written is None:
        return None
    layout = side.layout
    hashed = {file.path for file in point.launch.files}
    for name in (written, *(written.removeprefix(f"{mount}/") for mount in layout.mounts)):
        if layout.path(name) in hashed:
            return posixpath.normpath(name)
    return str(side.tree.repository.top / layout.root / written)


def _traces(point: Point, side: Snapshot, settings: AgenticSettings) -> TraceLoad:
    load = point.load
    duration = real_number(load.duration)
    if duration is None or duration <= 0:
        raise CannotRun(f"duration is {load.duration!r}, and must be a number above 0")
    file = dataset = None
    if load.trace_file:
        file = in_project(load.trace_file, side.layout)
    else:
        dataset = load.dataset or side.settings.trace_dataset(point.labels.model)
    if not (file or dataset):
        model = point.labels.model
        raise CannotRun(
            f"its recipe sets no TRACE_FILE, and no pattern of sweep.agentic.datasets fits {model}"
        )
    return TraceLoad(
        duration=duration,
        dataset=dataset,
        file=file,
        file_format=load.trace_format,
        trust_remote_code=any(role.arg("trust-remote-code") for role in point.launch.roles.values()),
        aiperf=(settings.aiperf,),
        args=load.client_args or tuple(side.settings.replay["args"]),
        env={name: value for name, value in load.env.items() if name.startswith(REPLAY_VARIABLES)},
    )
