"""Reads and judges what other load clients wrote. Their exit codes are no evidence."""

import json
import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

from govern_runner import logs, metrics
from govern_runner.job import Figures, FixedLoad, GpuCounts, Measurement, RunnerError

AIPERF_RECORDS = "profile_export.jsonl"
_LATENCY = re.compile(r"((?:mean|median|std|p[\d.]+)_(?:ttft|tpot|itl|e2el))_ms")
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError)


def collect(folder: Path, stem: str, measurement: Measurement, older: Container[Path] = ()) -> Figures:
    """Find a measurement's report among what a launch script or an srt-slurm job left behind.

    `older` files were there before the run: a repository may hold reports of its own.
    """

    def find(pattern: str) -> list[Path]:
        return sorted(path for path in folder.rglob(pattern) if path not in older)

    load = measurement.load
    if isinstance(load, FixedLoad):
        patterns = [f"{stem}.json", f"{stem}_*.json", f"results_concurrency_{measurement.conc}_*.json"]
        paths = [path for pattern in patterns for path in find(pattern)]
        if not paths:
            raise RunnerError(f"it left no {stem}.json")
        own = re.compile(rf"conc(?:urrency)?[_-]?{measurement.conc}(?!\d)")
        named = [path for path in paths if own.search(path.name)]
        return read_benchmark_serving((named or paths)[0], measurement, load)
    paths = find(AIPERF_RECORDS)
    if not paths:
        raise RunnerError(f"it left no {AIPERF_RECORDS}")
    return read_aiperf(paths[0], measurement.topology)


def read_benchmark_serving(path: Path, measurement: Measurement, load: FixedLoad) -> Figures:
    """The JSON of InferenceX's benchmark_serving.py, which `vllm bench serve` also writes."""
    try:
        report = json.loads(path.read_bytes())
        planned, completed = int(report["num_prompts"]), int(report["completed"])
        inputs, outputs = int(report["total_input_tokens"]), int(report["total_output_tokens"])
        output_rate = float(report["output_throughput"])
        input_rate = float(report["total_token_throughput"]) - output_rate
        seconds = {}
        for key in report:
            latency = _LATENCY.fullmatch(key)
            if latency:
                seconds[latency[1]] = float(report[key]) / 1000
    except _MALFORMED as error:
        raise RunnerError(f"{path.name} is not a benchmark report: {error!r}") from error
    rates = metrics.throughput(input_rate, output_rate, measurement.topology)
    figures, faults = metrics.finite(rates | seconds | metrics.interactivity(seconds))
    if completed != planned or not completed:
        faults.append(f"{completed} of {planned} requests completed")
    if report.get("max_concurrency") != measurement.conc:
        faults.append(f"it ran at concurrency {report.get('max_concurrency')}, not {measurement.conc}")
    # That client tokenizes text, so its input lengths drift a little; its output lengths do not.
    for kind, total, length, slack in (("input", inputs, load.isl, 0.1), ("output", outputs, load.osl, 0)):
        if length is None:
            continue
        least, most = int(length * load.range_ratio) * (1 - slack), length * (1 + slack)
        if completed and not least <= total / completed <= most:
            faults.append(f"requests averaged {total / completed:.0f} {kind} tokens, planned at {length}")
    counts = _counts(planned, completed, inputs, outputs)
    if not completed:
        figures = {}
    return Figures(faults=tuple(faults), metrics=figures, counts=counts)


def read_aiperf(path: Path, topology: GpuCounts) -> Figures:
    try:
        with path.open("rb") as stream:
            records = [_slim(json.loads(line)) for line in stream if line.strip()]
        beside = path.with_name("profile_export_aiperf.json")
        summary = {}
        if beside.exists():
            summary = json.loads(beside.read_bytes())
        return _judge([record for record in records if record["phase"] != "warmup"], topology, summary)
    except _MALFORMED as error:
        raise RunnerError(f"{path.name} is not aiperf's export: {error!r}") from error


def _slim(record: dict[str, Any]) -> dict[str, Any]:
    """An hour's records, each with its chunk gaps, would not fit in memory."""
    metadata = record["metadata"]
    values = {name: metric["value"] for name, metric in (record.get("metrics") or {}).items()}
    return {
        **{name: value for name, value in values.items() if not isinstance(value, list)},
        "phase": metadata.get("benchmark_phase"),
        "start": metadata["request_start_ns"],
        "end": metadata["request_end_ns"],
        "error": record.get("error"),
    }


def _judge(records: list[dict[str, Any]], topology: GpuCounts, summary: dict[str, Any]) -> Figures:
    good = [record for record in records if not record["error"]]
    faults = [*map(logs.brief, _own_doubts(summary)), *_request_faults(records)]
    inputs = sum(int(record.get("input_sequence_length", 0)) for record in good)
    outputs = sum(int(record.get("output_sequence_length", 0)) for record in good)
    figures: dict[str, float] = {}
    if good:
        seconds = (max(record["end"] for record in good) - min(record["start"] for record in good)) / 1e9
        rates = metrics.throughput(inputs / seconds, outputs / seconds, topology)
        figures, lost = metrics.finite(rates | _latencies(good))
        faults += lost
    counts = _counts(len(records), len(good), inputs, outputs)
    version = f"aiperf {summary.get('aiperf_version', '')}".strip()
    return Figures(faults=tuple(faults), metrics=figures, counts=counts, client_version=version)


def _latencies(records: list[dict[str, Any]]) -> dict[str, float]:
    def seconds(name: str) -> list[float]:
        return [record[name] / 1000 for record in records if name in record]

    # aiperf's inter-token latency is TPOT, and InferenceX files it under both names.
    per_token = seconds("inter_token_latency")
    return metrics.latencies(
        ttft=seconds("time_to_first_token"), e2el=seconds("request_latency"), tpot=per_token, itl=per_token
    )


def _request_faults(records: list[dict[str, Any]]) -> Iterator[str]:
    errors = []
    other_lengths = uncounted = 0
    for record in records:
        if record["error"]:
            errors.append(record["error"])
            continue
        if record.get("osl_mismatch_diff_pct"):
            other_lengths += 1
        if not (record.get("input_sequence_length") and record.get("output_sequence_length")):
            uncounted += 1
    if errors:
        message = logs.brief(str(errors[0].get("message", errors[0])))
        yield f"{len(errors)} of {len(records)} requests failed: {message}"
    if not records:
        yield "no request completed"
    if other_lengths:
        yield f"{other_lengths} of {len(records)} requests had other output token counts than planned"
    if uncounted:
        yield f"{uncounted} of {len(records)} requests reported no usage"


def _own_doubts(summary: dict[str, Any]) -> Iterator[str]:
    """What aiperf itself holds against a run."""
    if not summary:
        yield "aiperf wrote no summary, so it did not finish"
    if summary.get("was_cancelled"):
        yield "aiperf was cancelled"
    if summary.get("is_complete") is False:
        yield f"aiperf's run is incomplete: {summary.get('incomplete_reason')}"
    scenario = summary.get("metadata") or {}
    if scenario.get("submission_valid") is False:
        reasons = ", ".join(scenario.get("submission_invalid_reasons", []))
        yield f"the run breaks its scenario's rules: {reasons}"


def _counts(planned: int, completed: int, inputs: int, outputs: int) -> dict[str, int]:
    return {
        "planned_requests": planned,
        "completed_requests": completed,
        "failed_requests": planned - completed,
        "input_tokens": inputs,
        "output_tokens": outputs,
    }
