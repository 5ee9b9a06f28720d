"""How many nodes a job takes, and how much of their memory."""

from typing import Any

from govern.formats.inferencex.rows import Row
from govern.formats.inferencex.runners import Runner
from govern.formats.inferencex.workers import ROLES, exported, stated_gpus, worker_gpus
from govern.formats.srt_slurm.deployment import Deployment
from govern.model.launch import Role
from govern.yaml.document import dig, mapping

COLOCATE = "colocate"
_MAX_OFFLOAD_MIB = 2_861_022  # 3 TB a server.


def offload_gb(row: Row, runner: Runner) -> int | None:
    """The host memory that an agentic job may offload to: its GPUs' share of one node. None if unknown."""
    if row.fields["kv-offloading"] != "dram":
        return 0
    if not (row.dram_utilization and runner.gpus_per_node and runner.dram_mib):
        return None
    from fractions import Fraction

    gpus = min(worker_gpus(row.fields.get("prefill", row.fields)), runner.gpus_per_node)
    node_bytes = min(runner.dram_mib, _MAX_OFFLOAD_MIB) * 2**20
    return node_bytes * Fraction(str(row.dram_utilization)) * gpus // (runner.gpus_per_node * 10**9)


def worker_memory_mib(gpus: int, runner: Runner) -> int | None:
    """A worker's limit on each of its nodes: the share of the node that its GPUs are."""
    if not (runner.gpus_per_node and runner.dram_mib):
        return None
    return runner.dram_mib * min(gpus, runner.gpus_per_node) // runner.gpus_per_node


def packed_nodes(roles: dict[str, Role], extras: dict[str, Any], runner: Runner) -> dict[str, int]:
    """The fewest nodes that hold each role's workers, none of them split. Empty if that is unknown."""
    node_gpus = dig(extras, "resources", "gpus_per_node") or runner.gpus_per_node
    if type(node_gpus) is not int or node_gpus <= 0:
        return {}
    spread = bool(dig(extras, "resources", "spread_workers"))
    counts = {name: _nodes_of(role, node_gpus, spread=spread) for name, role in roles.items()}
    if "prefill" in roles and "decode" in roles and roles["decode"].nodes == COLOCATE:
        counts["prefill"] = _nodes_in_order([roles["prefill"], roles["decode"]], node_gpus)
    return counts


def node_count(row: Row, deployment: Deployment | None, runner: Runner) -> int | None:
    """The nodes that a multi-node job takes, from the row, the recipe or the topology. None if unknown."""
    if "num-nodes" in row.fields:
        return int(row.fields["num-nodes"])
    if deployment and deployment.extras["schema"] != 1 and deployment.roles:
        stated = [role.nodes for role in deployment.roles.values()]
        if all(type(nodes) is int or nodes == COLOCATE for nodes in stated):
            of_roles = sum(nodes for nodes in stated if type(nodes) is int)
            return of_roles + _service_nodes(deployment) + _dedicated_nodes(deployment)
    total = 0
    for role in ROLES:
        worker = row.fields[role]
        setting = exported(row.fields).get(f"{role.upper()}_NODES", "")
        if setting.isdecimal():
            total += int(setting[:9])
        elif not runner.gpus_per_node:
            return None
        elif stated_gpus(worker):
            bound = Role(role, "", workers=worker["num-worker"], gpus=worker_gpus(worker))
            total += _nodes_of(bound, runner.gpus_per_node, spread=False)
        else:
            total += _rounded_up(worker["num-worker"] * worker_gpus(worker), runner.gpus_per_node)
    return total


def _nodes_of(role: Role, node_gpus: int, *, spread: bool) -> int:
    workers, gpus = role.workers or 0, role.gpus or 1
    indices = role.options.get("gpu_indices")
    if isinstance(indices, list) and indices:
        # A list of lists places several workers on a node, and a plain list places one.
        if isinstance(indices[0], list):
            return _rounded_up(workers, len(indices))
        return workers
    if gpus > node_gpus:
        return workers * _rounded_up(gpus, node_gpus)
    if spread:
        return workers
    return _rounded_up(workers, node_gpus // gpus)


def _nodes_in_order(roles: list[Role], node_gpus: int) -> int:
    """The workers of one role after another fill nodes in turn."""
    nodes = 0
    free = 0
    for role in roles:
        gpus = role.gpus or 1
        fitting = min(role.workers or 0, free // gpus)
        free -= fitting * gpus
        rest = role._replace(workers=(role.workers or 0) - fitting, options={})
        if rest.workers:
            nodes += _nodes_of(rest, node_gpus, spread=False)
            on_last_node = (rest.workers - 1) % max(node_gpus // gpus, 1) + 1
            free = max(node_gpus - on_last_node * gpus, 0)
    return nodes


def _services(deployment: Deployment) -> list[dict[str, Any]]:
    """Those that are enabled."""
    listed = deployment.extras.get("services")
    if not isinstance(listed, list):
        return []
    return [service for service in map(mapping, listed) if service.get("enabled", True)]


def _service_nodes(deployment: Deployment) -> int:
    stated = [service.get("nodes") for service in _services(deployment)]
    return sum(nodes for nodes in stated if type(nodes) is int)


def _dedicated_nodes(deployment: Deployment) -> int:
    """Discovery, the frontend and the client may each ask for a node. They share one unless told not to."""
    frontend, client = mapping(deployment.extras, "frontend"), deployment.client
    discovery = any(map(_is_dedicated, _services(deployment)))
    asking = [
        discovery or dig(deployment.extras, "infra", "etcd_nats_dedicated_node"),
        _is_dedicated(frontend) or frontend.get("dedicated_node"),
        _is_dedicated(client) or client.get("client_dedicated_node"),
    ]
    count = sum(map(bool, asking))
    if client.get("colocate_with_frontend") is False:
        return count
    return min(count, 1)


def _is_dedicated(part: dict[str, Any]) -> bool:
    return bool(dig(part, "placement", "node") == "dedicated")


def _rounded_up(total: int, each: int) -> int:
    return -(-total // each)
