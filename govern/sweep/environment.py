"""The variables that InferenceX's workflows give to launchers, launch scripts and recipes' clients."""

import json
from collections.abc import Sequence
from typing import Any

from govern.model.matrix import recipe_fingerprint
from govern.model.points import Point
from govern.model.rows import ROLES, exported, worker_gpus
from govern.settings.scenarios import AGENTIC

RANDOM_RANGE_RATIO = 0.8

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


def workflow_environment(point: Point, concurrencies: Sequence[int]) -> dict[str, str]:
    """A multi-node job may run several concurrencies. The runner adds the port and the folders."""
    job: dict[str, Any] = _DEFAULTS | point.job
    agentic = point.scenario == AGENTIC
    values: dict[str, Any] = {name: job.get(field) for name, field in _FIELDS.items()} | {
        "RANDOM_RANGE_RATIO": RANDOM_RANGE_RATIO,
        "RECIPE_FINGERPRINT": recipe_fingerprint(point),
        "RESULT_FILENAME": "govern_result",
        "RUN_EVAL": False,
        "EVAL_ONLY": False,
        "SCENARIO_TYPE": point.scenario,
        "SCENARIO_SUBDIR": "agentic/" if agentic else "fixed_seq_len/",
        "IS_AGENTIC": int(agentic),
        "KV_OFFLOAD_BACKEND": job.get("kv-offload-backend", {}).get("name"),
        "REQUIRE_POWER": int(bool(job.get("require-power"))),
        "AIPERF_EXPERIMENTAL_FAST": 0,
        "PYTHONDONTWRITEBYTECODE": 1,
    }
    if point.row.multinode:
        values |= {
            f"{role.upper()}_{name}": job[role].get(field) for role in ROLES for name, field in _ROLE.items()
        }
        values |= {"IS_MULTINODE": True, "CONC_LIST": " ".join(map(str, concurrencies))}
        values |= {"CONC": point.conc if agentic else None, **exported(job)}
    else:
        values |= {name: job[field] for name, field in _SINGLE_NODE.items()}
        values |= {"GPU_COUNT": worker_gpus(job), "AIPERF_FAILED_REQUEST_THRESHOLD": "0.10"}
    return {name: _text(value) for name, value in values.items()}


def _text(value: Any) -> str:
    """As GitHub Actions writes a value."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)
