"""Fields of a config that are each well formed, and contradict each other or the runner list."""

from collections.abc import Iterator
from typing import Any

from govern.changes.snapshot import Config, Snapshot
from govern.images.reference import is_image
from govern.model.rows import ROLES, Row, expand, exported, worker_gpus
from govern.model.runners import Runner
from govern.model.sources import Sources
from govern.settings.scenarios import AGENTIC, FIXED, VIDEO
from govern.support import placeholders
from govern.yaml.document import Keys, dig

Problems = Iterator[tuple[Keys, str]]


def inconsistencies(snapshot: Snapshot, config: Config, policy: dict[str, Any]) -> Problems:
    entry, rows = config.entry, expand(config.entry)
    runner = Sources(snapshot.answers).runner(label := entry["runner"])
    if "*" in config.key:
        yield (), "a config key cannot hold *, which is the changelog's wildcard"
    if not (is_image(entry["image"]) or placeholders.in_value(entry["image"])):
        yield ("image",), f"{entry['image']!r:.200} is no image reference, image file or pypi:NAME==VERSION"
    if not rows:
        yield ("scenarios",), "it has no rows"
    on_any_node = label != "cpu" and not label.startswith("cluster:")
    if policy["cluster-runners"] and on_any_node and any(row.scenario != FIXED for row in rows):
        yield ("runner",), f"agentic and video points need a cluster: runner, not {label}"
    if entry.get("disagg") and not entry.get("multinode"):
        yield ("disagg",), "disagg needs `multinode: true`"
    folder = entry.get("srt-recipe-dir") or ""
    if folder.startswith("/") or ":" in folder or ".." in folder.split("/"):
        yield (
            ("srt-recipe-dir",),
            f"srt-recipe-dir must be a relative path without .. or a colon, not {folder}",
        )
    unlabelled = entry.get("disagg") and any(
        row.multinode and "kv-p2p-transfer" not in row.fields for row in rows
    )
    # The field is younger than the format, so only a repository that has taken it up must have it.
    if unlabelled and any(b"kv-p2p-transfer:" in piece.text for piece in snapshot.pieces.values()):
        yield ("disagg",), "disagg needs kv-p2p-transfer, on the config or on every row"
    for row in rows:
        for check in (_placement, _parallelism, _offload):
            for keys, message in check(entry, row, runner):
                yield (*row.keys, *keys), message


def _placement(entry: dict[str, Any], row: Row, runner: Runner) -> Problems:
    fields = row.fields
    for name in ("router", "kv-p2p-transfer"):
        if name in row.own_fields and entry.get(name) is not None:
            yield (name,), f"{name} is set on both the config and a row"
    for name in ("kv-p2p-transfer", "power", "num-nodes"):
        if fields.get(name) and not row.multinode:
            yield (name,), f"{name} needs `multinode: true`"
    if row.multinode and row.scenario == VIDEO:
        yield (), "video rows run on a single node"
    if row.multinode and "tp" in row.own_fields:
        yield ("tp",), "a multi-node row has tp inside its worker blocks"
    if "worker" in row.own_fields and (fields["disagg"] or set(ROLES) & set(row.own_fields)):
        yield ("worker",), "worker is for aggregated rows, and cannot go with disagg, prefill or decode"
    if fields.get("cpu-power") and not fields.get("power") and (row.multinode or row.scenario != FIXED):
        yield ("cpu-power",), "cpu-power needs power"
    if (
        row.recipe_dir is not None
        and "srt-recipe" not in fields
        and not fields["framework"].startswith("llmd")
    ):
        yield (), "srt-recipe is missing"
    if "srt-recipe" in fields and "CONFIG_FILE" in exported(fields):
        yield ("srt-recipe",), "the row names two recipes: srt-recipe and CONFIG_FILE"
    if row.multinode and len({"hardware" in fields.get(role, ()) for role in ROLES}) > 1:
        yield (), "hardware must be on both prefill and decode, or on neither"


def _parallelism(entry: dict[str, Any], row: Row, runner: Runner) -> Problems:
    roles = [role for role in (*ROLES, "worker") if role in row.own_fields]
    for role in roles or ([""] if "tp" in row.fields else []):
        worker = row.fields.get(role) or row.fields.get("prefill") or row.fields
        at = (role,) if role else ()
        if worker["tp"] % worker["dcp-size"]:
            yield (*at, "dcp-size"), f"dcp-size {worker['dcp-size']} does not divide tp {worker['tp']}"
        others = [worker[size] for size in ("tp", "ep", "pp", "dcp-size", "pcp-size")]
        if worker.get("dwdp-size", 1) > 1 and (role == "decode" or max(others) > 1 or worker["dp-attn"]):
            yield (*at, "dwdp-size"), "dwdp-size is for a prefill worker with no other parallelism"


def _offload(entry: dict[str, Any], row: Row, runner: Runner) -> Problems:
    if row.scenario != AGENTIC or "offloading" in row.own_fields:
        return
    fields = row.fields
    if fields["kv-offloading"] != "dram":
        if "kv-offload-backend" in fields:
            yield ("kv-offload-backend",), "kv-offload-backend needs `kv-offloading: dram`"
        return
    if "kv-offload-backend" not in fields:
        yield ("kv-offloading",), "`kv-offloading: dram` needs kv-offload-backend"
    worker = fields.get("prefill", fields)
    sized = "gpus-per-worker" in worker or dig(entry, *row.keys, "total-cpu-dram-gb")
    if row.dram_utilization is None and not sized:
        yield ("kv-offloading",), "`kv-offloading: dram` needs dram-utilization on its block"
    gpus, node = worker_gpus(worker), runner.gpus_per_node
    if node and (max(gpus, node) % min(gpus, node) if row.multinode else gpus > node):
        yield (), f"a worker of {gpus} GPUs does not fit nodes of {node}, so its share of DRAM is undefined"
