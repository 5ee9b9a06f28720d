"""Fields of a row that are each well formed, and contradict each other or the runner list."""

from collections.abc import Iterator, Mapping
from typing import Any

from govern.formats.inferencex.rows import Row
from govern.formats.inferencex.runners import Runner
from govern.formats.inferencex.workers import ROLES, exported, parallel_gpus, stated_gpus, worker_gpus
from govern.formats.violations import Objection
from govern.settings.scenarios import AGENTIC, FIXED, VIDEO
from govern.yaml.document import dig


def row_objections(
    entry: dict[str, Any], row: Row, runner: Runner, policy: Mapping[str, Any]
) -> Iterator[Objection]:
    """Keys lead from the config's entry."""
    found = [*_placement(entry, row), *_recipe_fields(row), *_parallelism(row), *_offload(entry, row, runner)]
    if policy["gpus-per-worker"]:
        found += _stated_gpus(row, runner)
        if row.dram_utilization is not None:
            message = "dram-utilization has no effect: a worker gets its GPUs' share of the node's memory"
            yield Objection((*row.block_keys, "dram-utilization"), message, "remove it")
    for objection in found:
        yield objection._replace(keys=(*row.keys, *objection.keys))


def _placement(entry: dict[str, Any], row: Row) -> Iterator[Objection]:
    fields, own = row.fields, row.own_fields
    for name in ("router", "kv-p2p-transfer"):
        if name in own and entry.get(name) is not None:
            yield Objection((name,), f"{name} is set on both the config and a row")
    for name in ("kv-p2p-transfer", "power", "num-nodes"):
        if fields.get(name) and not row.multinode:
            yield Objection((name,), f"{name} needs `multinode: true`")
    if row.multinode and row.scenario == VIDEO:
        yield Objection((), "video rows run on a single node")
    if row.multinode and "tp" in own:
        yield Objection(("tp",), "a multi-node row has tp inside its worker blocks")
    if "worker" in own and (fields["disagg"] or set(ROLES) & set(own)):
        message = "worker is for aggregated rows, and cannot go with disagg, prefill or decode"
        yield Objection(("worker",), message)
    needs_power = row.multinode or row.scenario != FIXED
    if fields.get("cpu-power") and needs_power and not fields.get("power"):
        yield Objection(("cpu-power",), "cpu-power needs power")
    has_hardware = {"hardware" in fields.get(role, ()) for role in ROLES}
    if row.multinode and len(has_hardware) > 1:
        yield Objection((), "hardware must be on both prefill and decode, or on neither")


def _recipe_fields(row: Row) -> Iterator[Objection]:
    fields = row.fields
    if "srt-recipe" in fields:
        if "CONFIG_FILE" in exported(fields):
            yield Objection(("srt-recipe",), "the row names two recipes: srt-recipe and CONFIG_FILE")
    elif row.recipe_dir is not None and not fields["framework"].startswith("llmd"):
        yield Objection((), "srt-recipe is missing")


def _parallelism(row: Row) -> Iterator[Objection]:
    if row.scenario == VIDEO:
        return
    for role, worker in row.workers.items():
        at = row.worker_keys(role)
        if worker["tp"] % worker["dcp-size"]:
            message = f"dcp-size {worker['dcp-size']} does not divide tp {worker['tp']}"
            yield Objection((*at, "dcp-size"), message)
        other_sizes = [worker[size] for size in ("tp", "ep", "pp", "dcp-size", "pcp-size")]
        is_parallel = max(other_sizes) > 1 or worker["dp-attn"]
        if worker.get("dwdp-size", 1) > 1 and (role == "decode" or is_parallel):
            yield Objection((*at, "dwdp-size"), "dwdp-size is for a prefill worker with no other parallelism")


def _offload(entry: dict[str, Any], row: Row, runner: Runner) -> Iterator[Objection]:
    if row.scenario != AGENTIC or "offloading" in row.own_fields:
        return
    fields = row.fields
    if fields["kv-offloading"] != "dram":
        if "kv-offload-backend" in fields:
            yield Objection(("kv-offload-backend",), "kv-offload-backend needs `kv-offloading: dram`")
        return
    if "kv-offload-backend" not in fields:
        yield Objection(("kv-offloading",), "`kv-offloading: dram` needs kv-offload-backend")
    worker = fields.get("prefill", fields)
    if "gpus-per-worker" in worker:
        return
    if row.dram_utilization is None and not dig(entry, *row.keys, "total-cpu-dram-gb"):
        yield Objection(("kv-offloading",), "`kv-offloading: dram` needs dram-utilization on its block")
    gpus, node = worker_gpus(worker), runner.gpus_per_node
    if node is None:
        return
    fits = gpus <= node
    if row.multinode:
        fits = max(gpus, node) % min(gpus, node) == 0
    if not fits:
        message = f"a worker of {gpus} GPUs does not fit nodes of {node}, so its share of DRAM is undefined"
        yield Objection((), message)


def _stated_gpus(row: Row, runner: Runner) -> Iterator[Objection]:
    """Where every worker must state its GPUs."""
    if row.scenario == VIDEO:
        return
    if row.multinode and "gpus-per-worker" in row.own_fields:
        yield Objection(("gpus-per-worker",), "a multi-node row has gpus-per-worker inside its worker blocks")
    for role, worker in row.workers.items():
        at = (*row.worker_keys(role), "gpus-per-worker")
        gpus, node = stated_gpus(worker), runner.gpus_per_node
        if gpus is None:
            hint = f"write `gpus-per-worker: {parallel_gpus(worker)}`, or however many GPUs one worker takes"
            yield Objection(at, "gpus-per-worker is missing", hint)
        elif node and gpus > node and not row.multinode:
            yield Objection(at, f"gpus-per-worker is {gpus}, and a single node has {node} GPUs")
        elif node and gpus > node and gpus % node:
            yield Objection(at, f"gpus-per-worker is {gpus}, which is no whole number of nodes of {node}")
        if "hardware" in worker and row.fields.get("kv-offloading") == "dram":
            at = (*row.worker_keys(role), "hardware")
            yield Objection(at, "hardware cannot go with `kv-offloading: dram`")
