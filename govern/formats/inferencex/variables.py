"""The variables that InferenceX's workflows give a job."""

import json
from typing import Any

from govern.formats.inferencex.binding import RANDOM_RANGE_RATIO
from govern.formats.inferencex.workers import ROLES, exported, stated_gpus, worker_gpus
from govern.settings.scenarios import AGENTIC

_FIELDS = {
    "EXP_NAME": "exp-name",
    "MODEL": "model",
    "MODEL_PREFIX": "model-prefix",
    "IMAGE": "image",
    "FRAMEWORK": "framework",
    "PRECISION": "precision",
    "RUNNER_TYPE": "runner",
    "ISL": "isl",
    "OSL": "osl",
    "MAX_MODEL_LEN": "max-model-len",
    "CONC": "conc",
    "SPEC_DECODING": "spec-decoding",
    "DISAGG": "disagg",
    "KV_OFFLOADING": "kv-offloading",
    "KV_OFFLOAD_BACKEND_METADATA": "kv-offload-backend",
    "ROUTER_METADATA": "router",
    "KV_P2P_TRANSFER": "kv-p2p-transfer",
    "TOTAL_CPU_DRAM_GB": "total-cpu-dram-gb",
    "DURATION": "duration",
}
_DEFAULTS = {
    "isl": 0,
    "osl": 0,
    "max-model-len": 0,
    "disagg": False,
    "total-cpu-dram-gb": 0,
    "duration": 3600,
}
_SIZES = {"TP": "tp", "PP_SIZE": "pp", "DCP_SIZE": "dcp-size", "PCP_SIZE": "pcp-size"}
_SINGLE_NODE = _SIZES | {"EP_SIZE": "ep", "DP_ATTENTION": "dp-attn"}
_ROLE = _SIZES | {"EP": "ep", "DP_ATTN": "dp-attn", "NUM_WORKERS": "num-worker", "HARDWARE": "hardware"}


def job_variables(fields: dict[str, Any], scenario: str) -> dict[str, str]:
    """`fields` are those of a sweep-matrix job."""
    job: dict[str, Any] = _DEFAULTS | fields
    is_agentic = scenario == AGENTIC
    scripts_folder = "fixed_seq_len/"
    if is_agentic:
        scripts_folder = "agentic/"
    values: dict[str, Any] = {name: job.get(field) for name, field in _FIELDS.items()}
    values |= {
        "RANDOM_RANGE_RATIO": RANDOM_RANGE_RATIO,
        "RUN_EVAL": False,
        "EVAL_ONLY": False,
        "SCENARIO_TYPE": scenario,
        "SCENARIO_SUBDIR": scripts_folder,
        "IS_AGENTIC": int(is_agentic),
        "KV_OFFLOAD_BACKEND": job.get("kv-offload-backend", {}).get("name"),
        "REQUIRE_POWER": int(bool(job.get("require-power"))),
        "AIPERF_EXPERIMENTAL_FAST": 0,
        "PYTHONDONTWRITEBYTECODE": 1,
    }
    if "prefill" in job:
        values |= _role_variables(job)
        values["IS_MULTINODE"] = True
        if not is_agentic:
            values["CONC"] = None
        values |= exported(job)
    else:
        values |= {name: job.get(field) for name, field in _SINGLE_NODE.items()}
        values["GPU_COUNT"] = worker_gpus(job)
        values["AIPERF_FAILED_REQUEST_THRESHOLD"] = "0.10"
    return {name: _text(value) for name, value in values.items()}


def script_variables(fields: dict[str, Any], scenario: str) -> dict[str, str]:
    """What a launch script is evaluated with. A multi-node job's concurrencies stay unknown."""
    variables = job_variables(fields, scenario) | {"GITHUB_WORKSPACE": "/workspace"}
    if "prefill" in fields:
        del variables["CONC"], variables["EXP_NAME"]
    return variables


def _role_variables(job: dict[str, Any]) -> dict[str, Any]:
    variables = {}
    for role in ROLES:
        for name, field in _ROLE.items():
            variables[f"{role.upper()}_{name}"] = job[role].get(field)
        if stated_gpus(job[role]):
            variables[f"{role.upper()}_GPUS_PER_WORKER"] = stated_gpus(job[role])
    return variables


def _text(value: Any) -> str:
    """As GitHub Actions writes a value."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    return json.dumps(value)
