"""How a row of InferenceX's result JSON names its point."""

from typing import Any

from govern.formats.inferencex.origins import origins_of
from govern.formats.inferencex.workers import ROLES, worker_gpus
from govern.model.points import Point
from govern.settings.scenarios import FIXED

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
_IDLE_DECODE = {"decode_tp": 0, "decode_ep": 0, "decode_pp": 1, "decode_dcp_size": 1, "decode_pcp_size": 1}


def result_fields(point: Point) -> dict[str, Any]:
    job = origins_of(point).job(point.conc)
    fields = {name: job[field] for name, field in _LABELS.items() if field in job}
    fields["disagg"] = job.get("disagg", False)
    fields["is_multinode"] = "prefill" in job
    if "prefill" in job:
        for role in ROLES:
            fields |= _role_fields(role, job[role])
        if not job["decode"]["num-worker"]:
            fields |= _IDLE_DECODE
    elif "tp" in job:
        fields |= _sizes(job)
    if point.scenario != FIXED:
        fields["scenario_type"] = point.scenario
        fields["num_gpus"] = point.labels.gpus
    return fields


def _role_fields(role: str, worker: dict[str, Any]) -> dict[str, Any]:
    fields = {f"{role}_{name}": value for name, value in _sizes(worker).items()}
    fields[f"{role}_num_workers"] = worker["num-worker"]
    fields[f"num_{role}_gpu"] = worker["num-worker"] * worker_gpus(worker)
    if "hardware" in worker:
        fields[f"{role}_hw"] = worker["hardware"]
    return fields


def _sizes(worker: dict[str, Any]) -> dict[str, Any]:
    sizes = {name: worker[field] for name, field in _SIZES.items()}
    return sizes | {"dp_attention": str(worker["dp-attn"]).lower()}
