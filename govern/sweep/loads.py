"""What is sent to a point's engine, and what its throughput is divided by."""

import posixpath

from govern.changes.snapshot import Snapshot
from govern.model.points import Point
from govern.model.values import real_number
from govern.settings.scenarios import AGENTIC, FIXED
from govern.sweep.settings import AgenticSettings
from govern_runner.job import FixedLoad, GpuCounts, TraceLoad

REPLAY_VARIABLES = "AIPERF_"
"""How the names of the client's variables start that govern's own replay passes on."""


class CannotRun(Exception):
    """Why a point cannot be run as it is written, or with the options that were given."""


def gpu_counts(point: Point) -> GpuCounts:
    labels = point.labels
    total = labels.gpus
    if not total:
        raise CannotRun("its row has no workers")
    if point.scenario == FIXED and labels.disaggregated:
        prefill, decode = labels.gpus_of("prefill"), labels.gpus_of("decode")
        return GpuCounts(gpus=total, input_gpus=prefill or total, output_gpus=decode or total)
    return GpuCounts(gpus=total, input_gpus=total, output_gpus=total)


def runner_load(point: Point, side: Snapshot, settings: AgenticSettings) -> FixedLoad | TraceLoad:
    load = point.load
    if load.scenario == AGENTIC:
        return _traces(point, side, settings)
    if load.isl is None or load.osl is None:
        raise CannotRun("govern has no client for video generation; --format matrix gives its job")
    return FixedLoad(
        isl=load.isl,
        osl=load.osl,
        requests=load.request_count,
        warmups=load.warmup_count,
        rate=load.rate,
        range_ratio=load.range_ratio,
        chat_template=load.chat_template,
    )


def _traces(point: Point, side: Snapshot, settings: AgenticSettings) -> TraceLoad:
    load = point.load
    duration = real_number(load.duration)
    if duration is None or duration <= 0:
        raise CannotRun(f"duration is {load.duration!r}, and must be a number above 0")
    file = dataset = None
    if load.trace_file:
        file = posixpath.relpath(f"/{load.trace_file}", f"/{side.layout.root}")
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
        aiperf=(settings.aiperf,),
        args=load.client_args or tuple(side.settings.replay["args"]),
        env={name: value for name, value in load.env.items() if name.startswith(REPLAY_VARIABLES)},
    )
