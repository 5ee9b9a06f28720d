"""InferenceX's result JSON: how a row names its point, and where it keeps its metrics."""

import math
import re
from collections.abc import Mapping
from typing import Any

from govern.model.points import Point
from govern.model.rows import ROLES, job_gpus, worker_gpus
from govern.settings.scenarios import AGENTIC, FIXED
from govern.yaml.document import dig, mapping

_LABELS = {
    "hw": "runner",
    "conc": "conc",
    "image": "image",
    "model": "model",
    "infmax_model_prefix": "model-prefix",
    "framework": "framework",
    "precision": "precision",
    "spec_decoding": "spec-decoding",
    "isl": "isl",
    "osl": "osl",
    "kv_offloading": "kv-offloading",
    "kv_offload_backend": "kv-offload-backend",
    "allocated_cpu_dram_gb": "total-cpu-dram-gb",
    "router": "router",
    "kv_p2p_transfer": "kv-p2p-transfer",
}
_SIZES = {"tp": "tp", "pp": "pp", "dcp_size": "dcp-size", "pcp_size": "pcp-size", "ep": "ep"}
_THROUGHPUTS = {
    "tput_per_gpu": "total_tput_tps",
    "output_tput_per_gpu": "output_tput_tps",
    "input_tput_per_gpu": "input_tput_tps",
}
_LATENCY = re.compile(r"(mean|median|std|p\d+(?:\.\d+)?)_(ttft|tpot|itl|e2el|intvty|e2e_norm_intvty)")


def point_fields(point: Point) -> dict[str, Any]:
    """The fields by which a row would name this point."""
    job = point.job
    fields = {name: job[field] for name, field in _LABELS.items() if field in job}
    fields |= {"disagg": job.get("disagg", False), "is_multinode": "prefill" in job}
    if "prefill" in job:
        for role in ROLES:
            worker = job[role]
            fields |= {f"{role}_{name}": value for name, value in _topology(worker).items()}
            fields[f"{role}_num_workers"] = worker["num-worker"]
            fields[f"num_{role}_gpu"] = worker["num-worker"] * worker_gpus(worker)
            if "hardware" in worker:
                fields[f"{role}_hw"] = worker["hardware"]
        if not job["decode"]["num-worker"]:
            fields |= {
                "decode_tp": 0,
                "decode_ep": 0,
                "decode_pp": 1,
                "decode_dcp_size": 1,
                "decode_pcp_size": 1,
            }
    elif "tp" in job:
        fields |= _topology(job)
    if point.scenario != FIXED:
        fields |= {"scenario_type": point.scenario, "num_gpus": job_gpus(job)}
    return fields


def _topology(worker: Mapping[str, Any]) -> dict[str, Any]:
    sizes = {name: worker[field] for name, field in _SIZES.items()}
    return sizes | {"dp_attention": str(worker["dp-attn"]).lower()}


def scenario_of(row: Mapping[str, Any]) -> str:
    return str(row.get("scenario_type") or (AGENTIC if "request_metrics" in row else FIXED))


def read_metrics(row: dict[str, Any]) -> dict[str, float]:
    """Either shape's metrics under their flat names. What is not a finite number is absent."""
    return {name: number for name, value in _stated(row).items() if (number := _number(value)) is not None}


def unreadable_metrics(row: dict[str, Any]) -> list[str]:
    stated = _stated(row).items()
    return [f"{name} {value!r:.40}" for name, value in stated if value is not None and _number(value) is None]


def _stated(row: dict[str, Any]) -> dict[str, Any]:
    found = {name: value for name, value in row.items() if name in _THROUGHPUTS or _LATENCY.fullmatch(name)}
    for name, nested in _THROUGHPUTS.items():
        found.setdefault(name, dig(row, "request_metrics", "throughput", "per_gpu", nested))
    latencies = mapping(row, "request_metrics", "latency")
    for stem in latencies:
        for statistic, value in mapping(latencies, stem).items():
            if _LATENCY.fullmatch(name := f"{'median' if statistic == 'p50' else statistic}_{stem}"):
                found[name] = value
    return found


def _number(value: Any) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def write_row(point: Point, metrics: Mapping[str, float]) -> dict[str, Any]:
    row = point_fields(point) | {"recipe_fingerprint": point.fingerprint}
    if point.scenario != AGENTIC:
        return row | dict(metrics)
    if row["is_multinode"]:
        row["tp"] = row["prefill_tp"] + row["decode_tp"]
    nested: dict[str, Any] = {}
    for name, value in metrics.items():
        if name in _THROUGHPUTS:
            nested.setdefault("throughput", {}).setdefault("per_gpu", {})[_THROUGHPUTS[name]] = value
        elif match := _LATENCY.fullmatch(name):
            statistic = "p50" if match[1] == "median" else match[1]
            nested.setdefault("latency", {}).setdefault(match[2], {})[statistic] = value
        else:
            row[name] = value
    return row | {"request_metrics": nested}
