"""What is sent to a point's engine, and what its throughput is divided by."""

from fnmatch import fnmatchcase
from typing import Any

from govern.model.points import Point
from govern.model.rows import job_gpus, worker_gpus
from govern.settings.layout import Layout
from govern.settings.scenarios import FIXED, VIDEO
from govern.sweep.environment import RANDOM_RANGE_RATIO
from govern.sweep.settings import AgenticSettings
from govern.yaml.document import mapping
from govern_runner.job import FixedLoad, Topology, TraceLoad

# InferenceX's counts, for each unit of concurrency.
_REQUESTS, _WARMUPS = 10, 2


class CannotRun(Exception):
    """Why a point cannot be run as it is written, or with the options that were given."""


def topology(point: Point) -> Topology:
    job, total = point.job, job_gpus(point.job)
    if not total:
        raise CannotRun("its row has no workers")
    if point.scenario == FIXED and job["disagg"] and point.row.multinode:
        prefill = job["prefill"]["num-worker"] * worker_gpus(job["prefill"])
        return Topology(gpus=total, input_gpus=prefill or total, output_gpus=total - prefill or total)
    return Topology(gpus=total, input_gpus=total, output_gpus=total)


def load(point: Point, layout: Layout, settings: AgenticSettings) -> FixedLoad | TraceLoad:
    if point.scenario == VIDEO:
        raise CannotRun("govern has no client for video generation; --format matrix gives its job")
    written = mapping(point.recipe.body, "benchmark", "env") if point.recipe else {}
    env = {name: str(value) for name, value in written.items() if value is not None}
    return _fixed(point, env) if point.scenario == FIXED else _traces(point, env, layout, settings)


def _fixed(point: Point, env: dict[str, str]) -> FixedLoad:
    ratio = _positive(env.get("RANDOM_RANGE_RATIO", RANDOM_RANGE_RATIO), "RANDOM_RANGE_RATIO")
    if ratio > 1:
        raise CannotRun(f"RANDOM_RANGE_RATIO is {ratio:g}, and must be at most 1")
    speculates = point.job["spec-decoding"] != "none"
    return FixedLoad(
        isl=point.job["isl"],
        osl=point.job["osl"],
        requests=_REQUESTS * point.conc,
        warmups=_WARMUPS * point.conc,
        range_ratio=ratio,
        chat_template=env.get("USE_CHAT_TEMPLATE", str(speculates)).lower() == "true",
    )


def _traces(point: Point, env: dict[str, str], layout: Layout, settings: AgenticSettings) -> TraceLoad:
    prefix = point.job["model-prefix"]
    usual = next((name for pattern, name in settings.datasets.items() if fnmatchcase(prefix, pattern)), None)
    file = _trace_file(env["TRACE_FILE"], point, layout) if "TRACE_FILE" in env else None
    dataset = None if file else env.get("WEKA_LOADER_OVERRIDE", usual)
    if not (file or dataset):
        raise CannotRun(
            f"its recipe sets no TRACE_FILE, and no pattern of sweep.agentic.datasets fits {prefix}"
        )
    return TraceLoad(
        duration=_positive(point.job["duration"], "duration"),
        dataset=dataset,
        file=file,
        file_format=env.get("TRACE_FORMAT", "mooncake_trace"),
        aiperf=(settings.aiperf,),
        args=tuple(settings.args),
        env={name: value for name, value in env.items() if name.startswith("AIPERF_")},
    )


def _trace_file(written: str, point: Point, layout: Layout) -> str:
    """Only traces that the fingerprint covers may be replayed, or an edit of them would go unnoticed."""
    for path in (written, *(written.removeprefix(f"{mount}/") for mount in layout.mounts)):
        if any(script.path == layout.path(path) for script in point.scripts):
            return path
    raise CannotRun(f"TRACE_FILE {written} is not the path of a file that git tracks or would add")


def _positive(value: Any, name: str) -> float:
    try:
        if 0 < (number := float(value)) < float("inf"):
            return number
    except (TypeError, ValueError):
        pass
    raise CannotRun(f"{name} is {value!r}, and must be a number above 0")
