"""The names that a row's points go by: their ids, and the `exp-name` of their jobs."""

import posixpath
import re
from typing import Any

from govern.formats.inferencex.workers import ROLES
from govern.model.load import lengths_name
from govern.settings.scenarios import AGENTIC, FIXED, VIDEO

_SIZE_WORDS = {"pp": "pp", "ep": "ep", "dcp-size": "dcp", "pcp-size": "pcp", "dwdp-size": "dwdp"}


def workload_name(scenario: str, fields: dict[str, Any]) -> str:
    if scenario == AGENTIC:
        return "agentic"
    if scenario == VIDEO:
        return _safe(f"video-{_stem(fields['spec'])}-{fields['set']}")
    return lengths_name(fields["isl"], fields["osl"])


def shape_name(fields: dict[str, Any]) -> str:
    """The topology, the speculation and the offload."""
    words = []
    if "prefill" in fields:
        for role in ROLES:
            worker = fields[role]
            if worker["num-worker"]:
                words.append(f"{role[0]}{worker['num-worker']}x{_worker_name(worker)}")
    elif "tp" in fields:
        words.append(_worker_name(fields))
    else:
        words.append(f"gpus{fields['gpus']}")
    modes = (fields["spec-decoding"], fields.get("kv-offloading"), _offload_backend(fields))
    words += [str(mode) for mode in modes if mode not in (None, "none")]
    return _safe("-".join(words))


def recipe_name(reference: str | None) -> str:
    path, _, selector = (reference or "").partition(":")
    variant = selector.removeprefix("zip_").removeprefix("override_")
    return _safe(f"{_stem(path)}.{variant}").strip(".")


def experiment_name(scenario: str, fields: dict[str, Any], conc: int) -> str:
    prefix = fields["model-prefix"]
    if scenario == FIXED:
        return f"{prefix}_{workload_name(scenario, fields)}"
    if scenario == VIDEO:
        return f"{prefix}_video"
    offload = f"kv{fields['kv-offloading']}"
    if _offload_backend(fields):
        offload += f"-{_offload_backend(fields)}"
    if "prefill" in fields:
        words = [f"{role[0]}{_experiment_worker(fields[role])}" for role in ROLES]
        words.append(f"conc{conc}")
        if offload != "kvnone":
            words.append(offload)
    else:
        words = [f"tp{fields['tp']}", f"conc{conc}", offload]
        if fields["spec-decoding"] != "none":
            words.append(f"spec-{fields['spec-decoding']}")
    return "_".join([prefix, *words])


def _worker_name(worker: dict[str, Any]) -> str:
    name = f"tp{worker['tp']}"
    for size, word in _SIZE_WORDS.items():
        if worker.get(size, 1) != 1:
            name += f"{word}{worker[size]}"
    if worker["dp-attn"]:
        name += "dpa"
    if "hardware" in worker:
        name += f".{worker['hardware']}"
    return name


def _experiment_worker(worker: dict[str, Any]) -> str:
    name = f"{worker['num-worker']}x{worker['tp']}"
    if worker["ep"] != 1:
        name += f"ep{worker['ep']}"
    if worker["dp-attn"]:
        name += "dpa"
    if worker.get("dwdp-size", 1) != 1:
        name += f"dwdp{worker['dwdp-size']}"
    return name


def _offload_backend(fields: dict[str, Any]) -> Any:
    return fields.get("kv-offload-backend", {}).get("name")


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _safe(text: str) -> str:
    """Ids are typed into shells."""
    return re.sub(r"[^\w.-]+", ".", text)
