"""Read what a load generator wrote: `vllm bench serve` and its relatives, SGLang's client, and aiperf.

Their throughputs are for a whole deployment and their latencies are in milliseconds. None can be relied on
to name its point, so a run holds only what its file, and the file's name, do say.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from govern.model.load import NO_LIMIT
from govern.model.values import real_number, whole_number
from govern.yaml.document import dig, mapping

_FLAT_LATENCY = re.compile(r"(mean|median|std|p\d+(?:\.\d+)?)_(ttft|tpot|itl|e2el|e2e_latency)_ms")
_AIPERF_LATENCIES = {
    "ttft": "time_to_first_token",
    "tpot": "inter_token_latency",
    "itl": "inter_chunk_latency",
    "e2el": "request_latency",
}
_AIPERF_STATISTICS = {"mean": "avg", "median": "p50", "std": "std"} | {
    name: name for name in ("p75", "p90", "p95", "p99")
}
_SA_BENCH_FOLDER = re.compile(r"sa-bench_isl_(\d{1,9})_osl_(\d{1,9})")
_SA_BENCH_GPUS = re.compile(r"_gpus_(\d{1,9})")
# vLLM's suite, perf-eval and ATOM each start a file's name with that of its test.
_NAMED_FILES = (
    re.compile(r"(.+)_qps_.+"),
    re.compile(r"bench-(.+)-conc-\d+(?:-run-\d+)?"),
    re.compile(r"(.+)-\d+-\d+-\d+-[\d.]+"),
)


@dataclass
class ClientRun:
    """None stands for what the file does not say."""

    written: dict[str, Any]
    client: str
    conc: int = NO_LIMIT
    rate: float | None = None
    """None for no limit."""
    model: str | None = None
    image: str | None = None
    gpus: int | None = None
    isl: int | None = None
    osl: int | None = None
    """The lengths that were asked for."""
    may_be_traces: bool = False
    test_name: str | None = None
    folder_name: str | None = None
    """What the file's path may call its point."""
    planned: int | None = None
    completed: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None
    input_rate: float | None = None
    output_rate: float | None = None
    latencies: dict[str, float] = field(default_factory=dict)
    """In seconds, under the names of stored metrics."""
    faults: list[str] = field(default_factory=list)

    def mean_length(self, tokens: int | None) -> float | None:
        if tokens is None or not self.completed:
            return None
        return tokens / self.completed


def client_run(written: Any, path: Path) -> ClientRun | None:
    """None where no client that govern knows wrote this."""
    if not isinstance(written, dict) or "conc" in written:
        return None
    if "input_config" in written and ("request_count" in written or "error_request_count" in written):
        run = _aiperf(written)
    elif "total_output_tokens_retokenized" in written:
        run = _sglang(written)
    elif "output_throughput" in written and "completed" in written:
        run = _bench_serve(written, path)
    else:
        return None
    if not run.completed:
        run.faults.append("no request completed")
    elif run.planned is not None and run.completed < run.planned:
        run.faults.append(f"{run.completed} of {run.planned} requests completed")
    run.folder_name = path.parent.name
    for pattern in _NAMED_FILES:
        named = pattern.fullmatch(path.stem)
        if named:
            run.test_name = named[1]
            break
    return run


def _flat(written: dict[str, Any], client: str) -> ClientRun:
    """The fields that vLLM's client and those that grew out of it have in common."""
    run = ClientRun(
        written,
        client,
        conc=whole_number(written.get("max_concurrency")) or NO_LIMIT,
        rate=real_number(written.get("request_rate")),
        planned=_count(written.get("num_prompts")),
        completed=_count(written.get("completed")),
        input_tokens=_count(written.get("total_input_tokens")),
        output_tokens=_count(written.get("total_output_tokens")),
        seconds=real_number(written.get("duration")),
        output_rate=real_number(written.get("output_throughput")),
    )
    if written.get("dataset_name", "random") in ("random", "random-ids"):
        run.isl = whole_number(written.get("random_input_len"))
        run.osl = whole_number(written.get("random_output_len"))
    for name, value in written.items():
        latency = _FLAT_LATENCY.fullmatch(name)
        milliseconds = real_number(value)
        if latency and milliseconds is not None:
            statistic = latency[1].replace("p50", "median")
            stem = latency[2].replace("e2e_latency", "e2el")
            run.latencies[f"{statistic}_{stem}"] = milliseconds / 1000
    return run


def _bench_serve(written: dict[str, Any], path: Path) -> ClientRun:
    if "endpoint_type" in written:
        client = "vllm bench serve"
    elif written.get("backend") == "dynamo":
        client = "sa-bench"
    else:
        client = "benchmark_serving.py"
    run = _flat(written, client)
    run.model = _text(written.get("model_id"))
    run.image = _text(written.get("docker_image"))
    total = real_number(written.get("total_token_throughput"))
    if total is not None and run.output_rate is not None:
        run.input_rate = total - run.output_rate
    lengths = _SA_BENCH_FOLDER.fullmatch(path.parent.name)
    if lengths:
        run.isl, run.osl = int(lengths[1]), int(lengths[2])
    gpus = _SA_BENCH_GPUS.search(path.name)
    # For a deployment that is not disaggregated, the name has all the GPUs of its nodes, used or not.
    if gpus and "_ctx_" in path.name:
        run.gpus = int(gpus[1])
    return run


def _sglang(written: dict[str, Any]) -> ClientRun:
    run = _flat(written, "sglang.bench_serving")
    run.model = _text(dig(written, "server_info", "model_path"))
    run.input_rate = real_number(written.get("input_throughput"))
    return run


def _aiperf(written: dict[str, Any]) -> ClientRun:
    def mean(name: str) -> float | None:
        return real_number(dig(written, name, "avg"))

    run = ClientRun(written, f"aiperf {_text(written.get('aiperf_version')) or ''}".strip())
    config = mapping(written, "input_config")
    if "phases" in config:
        _read_aiperf_settings(run, config)
    else:
        _read_early_aiperf_settings(run, config)
    run.completed = _count(mean("request_count")) or 0
    run.planned = run.completed + (_count(mean("error_request_count")) or 0)
    run.input_tokens = _total(mean("input_sequence_length"), run.completed)
    run.output_tokens = _total(mean("output_sequence_length"), run.completed)
    run.seconds = mean("benchmark_duration")
    run.output_rate = mean("output_token_throughput")
    requests_a_second, input_length = mean("request_throughput"), mean("input_sequence_length")
    if requests_a_second is not None and input_length is not None:
        run.input_rate = requests_a_second * input_length
    for stem, name in _AIPERF_LATENCIES.items():
        for statistic, key in _AIPERF_STATISTICS.items():
            milliseconds = real_number(dig(written, name, key))
            if milliseconds is not None:
                run.latencies[f"{statistic}_{stem}"] = milliseconds / 1000
    if written.get("was_cancelled") or written.get("is_complete") is False:
        run.faults.append("aiperf did not finish")
    if dig(written, "metadata", "submission_valid") is False:
        run.faults.append("the run breaks its scenario's rules")
    return run


def _read_aiperf_settings(run: ClientRun, config: Mapping[str, Any]) -> None:
    for model in _objects(dig(config, "models", "items"))[:1]:
        run.model = _text(model.get("name"))
    for phase in _objects(config["phases"]):
        if phase.get("kind", phase.get("name")) == "profiling":
            run.conc = whole_number(phase.get("concurrency")) or NO_LIMIT
            run.rate = real_number(phase.get("rate"))
    for dataset in _objects(config.get("datasets"))[:1]:
        run.may_be_traces = dataset.get("type", "synthetic") != "synthetic"
        if not run.may_be_traces:
            run.isl = _length(dig(dataset, "prompts", "isl"))
            run.osl = _length(dig(dataset, "prompts", "osl"))


def _read_early_aiperf_settings(run: ClientRun, config: Mapping[str, Any]) -> None:
    names = dig(config, "endpoint", "model_names")
    if isinstance(names, list) and names:
        run.model = _text(names[0])
    run.conc = whole_number(dig(config, "loadgen", "concurrency")) or NO_LIMIT
    run.rate = real_number(dig(config, "loadgen", "request_rate"))
    run.may_be_traces = bool(dig(config, "input", "file") or dig(config, "input", "public_dataset"))
    if not run.may_be_traces:
        run.isl = _length(dig(config, "input", "prompt", "input_tokens"))
        run.osl = _length(dig(config, "input", "prompt", "output_tokens"))


def _length(stated: Any) -> int | None:
    if isinstance(stated, dict):
        stated = stated.get("mean", stated.get("value"))
    return _count(stated)


def _count(value: Any) -> int | None:
    number = real_number(value)
    if number is None or number < 0:
        return None
    return round(number)


def _total(mean: float | None, count: int) -> int | None:
    if mean is None:
        return None
    return _count(mean * count)


def _text(value: Any) -> str | None:
    if isinstance(value, str) and value:
        return value
    return None


def _objects(value: Any) -> list[dict[str, Any]]:
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]
