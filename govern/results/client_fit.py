"""Which points a load generator's run can be of, and what it gives as a result of one."""

import math
import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

from govern.engines import engine_named
from govern.model.load import NO_LIMIT, Load
from govern.model.points import Point
from govern.results.client_runs import ClientRun
from govern.results.records import Counts
from govern.results.rows import throughput_gpus
from govern.settings.scenarios import AGENTIC, FIXED
from govern_runner.remarks import shortfall

# Clients send text, which drifts a little when the server encodes it, and the server may add a template.
_INPUT_DRIFT = 0.1
_LONGEST_TEMPLATE = 100


def named(run: ClientRun, points: Sequence[Point]) -> Sequence[Point]:
    """The points of the test that the file is named after, or all where it is named after none."""
    return [point for point in points if run.test_name in point.id.split("/")] or points


def differences(run: ClientRun, point: Point) -> list[str]:
    """What the point has otherwise than the run, each as `what the point has, not what the run has`."""
    load = point.load
    found = []
    if load.scenario != FIXED and not (load.scenario == AGENTIC and run.may_be_traces):
        found.append(f"the scenario {load.scenario}, not one of fixed prompts")
    if _limit(load.conc, load.request_count) != _limit(run.conc, run.planned) and load.conc != run.conc:
        found.append(f"concurrency {load.conc or 'unlimited'}, not {run.conc or 'unlimited'}")
    if load.rate != run.rate:
        found.append(f"request rate {load.rate or 'inf'}, not {run.rate or 'inf'}")
    if _has_other_model(run, point):
        found.append(f"model {point.launch.model}, not {run.model}")
    if run.image and point.image.replace("#", "/", 1) not in (run.image, ""):
        found.append(f"image {point.image}, not {run.image}")
    if run.gpus not in (None, point.labels.gpus):
        found.append(f"{point.labels.gpus} GPUs, not {run.gpus}")
    if load.scenario == FIXED:
        found += _other_lengths(run, load)
    return found


def narrowed(run: ClientRun, points: Sequence[Point]) -> list[Point]:
    """Of the points that a run fits, those that its weaker signs agree with, where any do."""
    kept = [point for point in points if run.folder_name in point.id.split("/")] or list(points)
    # A file's prompts fit any lengths, but are hardly all of one length.
    if _has_whole_means(run):
        kept = [point for point in kept if not point.load.prompt_file] or kept
    kept = [point for point in kept if _has_tensor_size(run, point)] or kept
    return [point for point in kept if point.load.request_count == run.planned] or kept


def figures(run: ClientRun, point: Point) -> dict[str, Any]:
    """The fields of a result that come from the run."""
    failed = None
    if run.planned is not None and run.completed is not None:
        failed = run.planned - run.completed
    counts = Counts(
        planned_requests=run.planned,
        completed_requests=run.completed,
        failed_requests=failed,
        input_tokens=run.input_tokens,
        output_tokens=run.output_tokens,
    )
    fields: dict[str, Any] = {"client_version": run.client, "counts": counts, "run_seconds": run.seconds}
    if run.faults:
        return fields | {"validity": "invalid", "reasons": tuple(run.faults)}
    return fields | {"metrics": _metrics(run, point), "remarks": tuple(_remarks(run, point))}


def _limit(conc: int, requests: int | None) -> int:
    """A limit that all the requests fit under is none."""
    if requests is not None and conc >= requests:
        return NO_LIMIT
    return conc


def _has_other_model(run: ClientRun, point: Point) -> bool:
    """Only a hub's id is a sure name. An alias, a path or a served name may stand for any model."""
    if run.model is None or _is_name_of(run.model, point):
        return False
    return _is_hub_id(run.model) and any(map(_is_hub_id, _model_names(point)))


def _is_name_of(model: str, point: Point) -> bool:
    return _last_part(model) in map(_last_part, _model_names(point))


def _model_names(point: Point) -> list[str]:
    names = [point.launch.model]
    for role in point.launch.roles.values():
        names += engine_named(role.engine).served_names(role)
    return names


def _last_part(model: str) -> str:
    return posixpath.basename(model.rstrip("/")).lower()


def _is_hub_id(model: str) -> bool:
    return model.count("/") == 1 and not model.startswith(("/", "."))


def _has_whole_means(run: ClientRun) -> bool:
    means = (run.mean_length(run.input_tokens), run.mean_length(run.output_tokens))
    return all(mean is not None and mean.is_integer() for mean in means)


def _has_tensor_size(run: ClientRun, point: Point) -> bool:
    sizes = {str(topology.tp) for topology in point.labels.topologies.values()}
    return str(run.written.get("tensor_parallel_size")) in sizes


def _other_lengths(run: ClientRun, load: Load) -> Iterator[str]:
    if load.prompt_file:
        if run.isl is not None:
            yield f"the prompts of {load.prompt_file}, not random ones"
        return
    if run.may_be_traces:
        yield "random prompts, not those of a data set"
        return
    for name, length, asked, tokens in (
        ("isl", load.isl, run.isl, run.input_tokens),
        ("osl", load.osl, run.osl, run.output_tokens),
    ):
        mean = run.mean_length(tokens)
        if length is None:
            continue
        if asked is not None and asked != length:
            yield f"{name} {length}, not {asked}"
        elif asked is None and mean is not None and not _could_average(load, length, mean, name == "isl"):
            yield f"{name} {length}, not a mean of {mean:.0f}"


def _could_average(load: Load, length: int, mean: float, is_input: bool) -> bool:
    least: float = int(length * load.range_ratio)
    most: float = math.ceil(length * load.range_top)
    if is_input:
        least *= 1 - _INPUT_DRIFT
        most *= 1 + _INPUT_DRIFT
    if is_input and load.chat_endpoint:
        most += _LONGEST_TEMPLATE
    return least <= mean <= most


def _metrics(run: ClientRun, point: Point) -> dict[str, float]:
    gpus = throughput_gpus(point)
    metrics = dict(run.latencies)
    for name, seconds in run.latencies.items():
        if name.endswith("_tpot") and name != "std_tpot" and seconds > 0:
            metrics[name.replace("_tpot", "_intvty")] = 1 / seconds
    if run.output_rate is not None and gpus.total:
        metrics["output_tput_per_gpu"] = run.output_rate / gpus.of_output
        if run.input_rate is not None:
            metrics["input_tput_per_gpu"] = run.input_rate / gpus.of_input
            metrics["tput_per_gpu"] = (run.input_rate + run.output_rate) / gpus.total
    return {name: value for name, value in metrics.items() if math.isfinite(value)}


def _remarks(run: ClientRun, point: Point) -> Iterator[str]:
    load = point.load
    if run.model and not _is_name_of(run.model, point):
        yield f"its model is called {run.model}, which govern cannot confirm to be {point.launch.model}"
    if load.scenario == FIXED and run.planned not in (None, load.request_count):
        yield f"it sent {run.planned} prompts, where {load.request_count} are stated"
    # The last answer's own time is no shortfall.
    last_answer = run.latencies.get("p99_e2el")
    if last_answer is None and not load.prompt_file:
        decoding = run.latencies.get("mean_tpot", 0) * (run.mean_length(run.output_tokens) or 0)
        last_answer = run.latencies.get("mean_ttft", 0) + decoding
    if load.rate and run.completed and run.seconds and last_answer and run.seconds > last_answer:
        remark = shortfall(run.completed / (run.seconds - last_answer), load.rate)
        if remark:
            yield remark
