"""What `runners.yaml` says about a runner label, and the job fields that follow from it."""

from typing import Any, NamedTuple

from govern.model.rows import ROLES, Row, exported, worker_gpus
from govern.yaml.document import dig, mapping

_MAX_DRAM_MIB = 2_861_022  # 3 TB a server.


class Runner(NamedTuple):
    listed: bool
    """False where the file exists and lacks the label."""
    launchers: tuple[str, ...]
    gpus_per_node: int | None
    dram_mib: int | None
    has_power_exporter: bool


def read_runner(runners: Any, label: str) -> Runner:
    labels = mapping(runners, "labels") or mapping(runners)
    cluster = label.removeprefix("cluster:")
    names = labels.get(label)
    launchers = sorted({str(name).partition("_")[0] for name in names}) if isinstance(names, list) else []
    node = mapping(runners, "hardware", label) or mapping(runners, "clusters", cluster)
    gpus, dram = (node.get(name) for name in ("gpus-per-node", "available-cpu-dram-mib"))
    return Runner(
        listed=runners is None or bool(launchers),
        launchers=tuple(launchers or [cluster]),
        gpus_per_node=gpus if type(gpus) is int and gpus > 0 else None,
        dram_mib=dram if type(dram) is int else None,
        has_power_exporter=dig(node, "slurm", "srt-slurm", "power-exporter-port") is not None,
    )


def offload_gb(row: Row, runner: Runner) -> int | None:
    """The host memory that an agentic job may offload to: its GPUs' share of one node. None if unknown."""
    if row.fields["kv-offloading"] != "dram":
        return 0
    if not (row.dram_utilization and runner.gpus_per_node and runner.dram_mib):
        return None
    from fractions import Fraction

    gpus = min(worker_gpus(row.fields.get("prefill", row.fields)), runner.gpus_per_node)
    node_bytes = min(runner.dram_mib, _MAX_DRAM_MIB) * 2**20
    return node_bytes * Fraction(str(row.dram_utilization)) * gpus // (runner.gpus_per_node * 10**9)


def node_count(job: dict[str, Any], recipe: dict[str, Any], runner: Runner) -> int | None:
    """The nodes that a multi-node job takes, from the row, the recipe or the topology. None if unknown."""
    if "num-nodes" in job:
        return int(job["num-nodes"])
    roles = [dig(role, "nodes") for role in mapping(recipe, "roles").values()]
    if roles and all(type(nodes) is int or nodes == "colocate" for nodes in roles):
        services = recipe["services"] if isinstance(recipe.get("services"), list) else []
        extra = [dig(service, "nodes") for service in services]
        placed = [*services, recipe.get("frontend"), recipe.get("benchmark")]
        dedicated = any(dig(part, "placement", "node") == "dedicated" for part in placed)
        return sum(nodes for nodes in roles + extra if type(nodes) is int) + dedicated
    total = 0
    for role in ROLES:
        stated = exported(job).get(f"{role.upper()}_NODES", "")
        if stated.isdecimal():
            total += int(stated[:9])
        elif runner.gpus_per_node:
            total += -(-job[role]["num-worker"] * worker_gpus(job[role]) // runner.gpus_per_node)
        else:
            return None
    return total
