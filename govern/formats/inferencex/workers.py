"""What the fields of a worker block say. A single-node row is its own worker block."""

import math
from typing import Any

from govern.model.labels import Topology

ROLES = ("prefill", "decode")


def stated_gpus(worker: dict[str, Any]) -> int | None:
    """`gpus-per-worker`, where the row has a usable one."""
    gpus = worker.get("gpus-per-worker")
    if type(gpus) is int and gpus > 0:
        return gpus
    return None


def parallel_gpus(worker: dict[str, Any]) -> int:
    """The GPUs that its parallel sizes take. Expert and decode-context parallelism add none."""
    if "tp" not in worker:
        return int(worker["gpus"])
    return math.prod(int(worker.get(size, 1)) for size in ("tp", "pp", "pcp-size", "dwdp-size"))


def worker_gpus(worker: dict[str, Any]) -> int:
    return stated_gpus(worker) or parallel_gpus(worker)


def topology(worker: dict[str, Any], *, multinode: bool) -> Topology:
    if "tp" not in worker:
        return Topology(worker_gpus(worker))
    sizes = Topology(
        gpus=worker_gpus(worker),
        tp=worker["tp"],
        pp=worker["pp"],
        ep=worker["ep"],
        dcp=worker["dcp-size"],
        pcp=worker["pcp-size"],
        dp_attention=worker["dp-attn"],
    )
    if not multinode:
        return sizes
    hardware = worker.get("hardware")
    return sizes._replace(workers=worker["num-worker"], hardware=hardware and str(hardware))


def additional_settings(worker: dict[str, Any]) -> dict[str, str]:
    settings = {}
    for setting in worker.get("additional-settings", ()):
        name, _, value = setting.partition("=")
        settings[name] = value
    return settings


def exported(fields: dict[str, Any]) -> dict[str, str]:
    """The `additional-settings` of both roles. Decode's are exported last, so they win."""
    settings: dict[str, str] = {}
    for role in ROLES:
        settings |= additional_settings(fields.get(role, {}))
    return settings
