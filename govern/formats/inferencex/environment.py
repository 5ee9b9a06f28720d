"""What InferenceX's workflows hand on: variables to scripts, and a bound recipe to srt-slurm."""

import json
from collections.abc import Sequence
from typing import Any

from govern.formats.inferencex.binding import RANDOM_RANGE_RATIO, client_variables
from govern.formats.inferencex.inputs import row_variables
from govern.formats.inferencex.matrix import recipe_fingerprint
from govern.formats.inferencex.origins import origins_of
from govern.formats.inferencex.workers import ROLES, exported, stated_gpus, worker_gpus
from govern.formats.reader import ScriptVariables
from govern.formats.srt_slurm.writing import write_recipe
from govern.model.launch import Launch
from govern.model.points import Point
from govern.settings.scenarios import AGENTIC
from govern.yaml.document import underlay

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
_TESTED_BY_SCRIPTS = {
    "TP": "tp",
    "EP_SIZE": "ep",
    "DP_ATTENTION": "dp-attn",
    "CONC": "conc",
    "SPEC_DECODING": "spec-decoding",
    "KV_OFFLOADING": "kv-offloading",
}


def workflow_variables(point: Point, concurrencies: Sequence[int]) -> dict[str, str]:
    """The runner adds the port and the folders."""
    job: dict[str, Any] = _DEFAULTS | origins_of(point).job(point.conc)
    is_agentic = point.scenario == AGENTIC
    values: dict[str, Any] = {name: job.get(field) for name, field in _FIELDS.items()}
    values |= {
        "RANDOM_RANGE_RATIO": RANDOM_RANGE_RATIO,
        "RECIPE_FINGERPRINT": recipe_fingerprint(point),
        "RESULT_FILENAME": "govern_result",
        "RUN_EVAL": False,
        "EVAL_ONLY": False,
        "SCENARIO_TYPE": point.scenario,
        "SCENARIO_SUBDIR": "agentic/" if is_agentic else "fixed_seq_len/",
        "IS_AGENTIC": int(is_agentic),
        "KV_OFFLOAD_BACKEND": job.get("kv-offload-backend", {}).get("name"),
        "REQUIRE_POWER": int(bool(job.get("require-power"))),
        "AIPERF_EXPERIMENTAL_FAST": 0,
        "PYTHONDONTWRITEBYTECODE": 1,
    }
    if "prefill" in job:
        values |= _role_variables(job)
        values["IS_MULTINODE"] = True
        values["CONC_LIST"] = " ".join(map(str, concurrencies))
        if not is_agentic:
            values["CONC"] = None
        values |= exported(job)
    else:
        values |= {name: job.get(field) for name, field in _SINGLE_NODE.items()}
        values["GPU_COUNT"] = worker_gpus(job)
        values["AIPERF_FAILED_REQUEST_THRESHOLD"] = "0.10"
    return {name: _text(value) for name, value in values.items()}


def script_variables(point: Point) -> ScriptVariables:
    origins = origins_of(point)
    job = origins.job(point.conc)
    of_point = {name: str(job[field]).lower() for name, field in _TESTED_BY_SCRIPTS.items() if field in job}
    if point.launch.multinode:
        del of_point["CONC"]
    if "kv-offloading" in job:
        of_point["KV_OFFLOAD_BACKEND"] = job.get("kv-offload-backend", {}).get("name", "none")
    return ScriptVariables(row_variables(origins.row), of_point)


def bound_recipe(point: Point, concurrencies: Sequence[int]) -> dict[str, Any]:
    recipe = write_recipe(point.launch, point.load, concurrencies)
    row = origins_of(point).row
    env = _memory_totals(point.launch)
    if "srt-recipe" in row.fields:
        env |= client_variables(row, point.conc, speculates=origins_of(point).speculates)
    if not env:
        return recipe
    return underlay({"benchmark": {"env": env}}, recipe)


def _role_variables(job: dict[str, Any]) -> dict[str, Any]:
    variables = {}
    for role in ROLES:
        for name, field in _ROLE.items():
            variables[f"{role.upper()}_{name}"] = job[role].get(field)
        if stated_gpus(job[role]):
            variables[f"{role.upper()}_GPUS_PER_WORKER"] = stated_gpus(job[role])
    return variables


def _memory_totals(launch: Launch) -> dict[str, str]:
    """The memory of one worker, over all of its nodes."""
    totals = {}
    node_gpus = launch.hardware.gpus_per_node
    for role in launch.roles.values():
        if role.memory_mib and role.gpus and node_gpus:
            name = "INFERENCEX_DECODE_MEMORY_MIB" if role.name == "decode" else "INFERENCEX_WORKER_MEMORY_MIB"
            totals[name] = str(role.memory_mib * max(role.gpus // node_gpus, 1))
    return totals


def _text(value: Any) -> str:
    """As GitHub Actions writes a value."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    return json.dumps(value)
