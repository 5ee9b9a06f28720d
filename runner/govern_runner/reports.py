"""Reads and judges what other load clients wrote. Their exit codes are no evidence."""

import json
import re
from collections.abc import Container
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
        own = re.compile(rf"conc(?:urrency)?[_-]?{measurement.conc}(?!\d)")
        for path in sorted(paths, key=lambda path: not own.search(path.name)):
            return read_benchmark_serving(path, measurement, load)
        raise RunnerError(f"it left no {stem}.json")
    for path in find(AIPERF_RECORDS):
        return read_aiperf(path, measurement.topology)
    raise RunnerError(f"it left no {AIPERF_RECORDS}")


def read_benchmark_serving(path: Path, measurement: Measurement, load: FixedLoad) -> Figures:
    """The JSON of InferenceX's benchmark_serving.py, which `vllm bench serve` also writes."""
    try:
        report = json.loads(path.read_bytes())
        planned, completed = int(report["num_prompts"]), int(report["completed"])
        inputs, outputs = int(report["total_input_tokens"]), int(report["total_output_tokens"])
        output_rate = float(report["output_throughput"])
        input_rate = float(report["total_token_throughput"]) - output_rate
        seconds = {
            found[1]: float(report[key]) / 1000 for key in report if (found := _LATENCY.fullmatch(key))
        }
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
    return Figures(faults=tuple(faults), metrics=figures if completed else {}, counts=counts)


def read_aiperf(path: Path, topology: GpuCounts) -> Figures:
    try:
        with path.open("rb") as stream:
            records = [_slim(json.loads(line)) for line in stream if line.strip()]
        beside = path.with_name("profile_export_aiperf.json")
        summary = json.loads(beside.read_bytes()) if beside.exists() else {}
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
    faults = _own_doubts(summary)
    if errors := [record["error"] for record in records if record["error"]]:
        message = logs.brief(str(errors[0].get("message", errors[0])))
        faults.append(f"{len(errors)} of {len(records)} requests failed: {message}")
    if not records:
        faults.append("no request completed")
    if short := [record for record in good if record.get("osl_mismatch_diff_pct")]:
        faults.append(f"{len(short)} of {len(records)} requests had other output token counts than planned")
    if uncounted := [
        r for r in good if not (r.get("input_sequence_length") and r.get("output_sequence_length"))
    ]:
        faults.append(f"{len(uncounted)} of {len(records)} requests reported no usage")
    inputs = sum(int(record.get("input_sequence_length", 0)) for record in good)
    outputs = sum(int(record.get("output_sequence_length", 0)) for record in good)
    figures: dict[str, float] = {}
    if good:
        seconds = (max(record["end"] for record in good) - min(record["start"] for record in good)) / 1e9

        def series(name: str) -> list[float]:
            return [record[name] / 1000 for record in good if name in record]

        # aiperf's inter-token latency is TPOT, and InferenceX files it under both names.
        per_token = series("inter_token_latency")
        figures, lost = metrics.finite(
            metrics.throughput(inputs / seconds, outputs / seconds, topology)
            | metrics.latencies(
                ttft=series("time_to_first_token"),
                e2el=series("request_latency"),
                tpot=per_token,
                itl=per_token,
            )
        )
        faults += lost
    counts = _counts(len(records), len(good), inputs, outputs)
    version = f"aiperf {summary.get('aiperf_version', '')}".strip()
    return Figures(faults=tuple(faults), metrics=figures, counts=counts, client_version=version)


def _own_doubts(summary: dict[str, Any]) -> list[str]:
    """What aiperf itself holds against a run."""
    scenario = summary.get("metadata") or {}
    doubts = {
        "aiperf wrote no summary, so it did not finish": not summary,
        "aiperf was cancelled": summary.get("was_cancelled"),
        f"aiperf's run is incomplete: {summary.get('incomplete_reason')}": summary.get("is_complete")
        is False,
        f"the run breaks its scenario's rules: {', '.join(scenario.get('submission_invalid_reasons', []))}": (
            scenario.get("submission_valid") is False
        ),
    }
    return [logs.brief(doubt) for doubt, holds in doubts.items() if holds]


def _counts(planned: int, completed: int, inputs: int, outputs: int) -> dict[str, int]:
    return {
        "planned_requests": planned,
        "completed_requests": completed,
        "failed_requests": planned - completed,
        "input_tokens": inputs,
        "output_tokens": outputs,
    }
