"""Whether a launch has its GPUs: each engine must fit its worker, and the workers their nodes."""

from collections.abc import Iterator, Mapping
from typing import Any

from govern.check.roles import working_roles
from govern.engines import engine_named
from govern.model import values
from govern.model.faults import Fault, point_fault
from govern.model.launch import Launch, Role
from govern.model.points import Point
from govern.support.words import count
from govern.yaml.document import dig

_HINT = "give it more GPUs, or lower the parallel sizes"
_STATED_NODE = ("resources", "gpus_per_node")


def fit_faults(point: Point, policy: Mapping[str, Any]) -> Iterator[Fault]:
    """Only the first, since one shortage shows in several ways."""
    for find in (_workers_too_small, _labels_too_small, _node_overstated, _too_few_nodes):
        faults = list(find(point))
        if faults:
            yield from faults
            return
    # Under this policy the `schema` rule has said so.
    if not policy["gpus-per-worker"]:
        yield from _single_node_too_small(point)


def _workers_too_small(point: Point) -> Iterator[Fault]:
    for role in working_roles(point.launch):
        taken = engine_named(role.engine).gpus_taken(role)
        given = role.gpus or _share_of_nodes(point.launch, role)
        if given and taken > given:
            message = f"the {role.name} role's arguments take {taken} GPUs, and a worker has {given}"
            yield point_fault(point, ("roles", role.name, "args"), message, _HINT)


def _labels_too_small(point: Point) -> Iterator[Fault]:
    for name, labelled in point.labels.topologies.items():
        taken = labelled.tp * labelled.pp
        if labelled.workers and 0 < labelled.gpus < taken:
            message = f"the {name} role's tp and pp take {taken} GPUs, and a worker has {labelled.gpus}"
            yield point_fault(point, (), message, _HINT)


def _node_overstated(point: Point) -> Iterator[Fault]:
    hardware = point.launch.hardware
    stated = _node_gpus(point.launch)
    if stated and hardware.gpus_per_node and stated > hardware.gpus_per_node:
        message = (
            f"the recipe asks for {stated} GPUs a node, and {hardware.label} has {hardware.gpus_per_node}"
        )
        yield point_fault(point, ("extras", *_STATED_NODE), message, "correct it, or choose another runner")


def _too_few_nodes(point: Point) -> Iterator[Fault]:
    """The roles are counted together, because one may use what another leaves of a node."""
    launch = point.launch
    roles = working_roles(launch)
    node_gpus = _node_gpus(launch)
    if not (launch.multinode and node_gpus) or any(role.nodes is None for role in roles):
        return
    nodes = sum(role.nodes for role in roles if isinstance(role.nodes, int))
    needed = 0
    for role in roles:
        gpus = role.gpus or engine_named(role.engine).gpus_taken(role)
        needed += gpus * (role.workers or 1)
    if nodes and needed > nodes * node_gpus:
        message = f"the workers need {needed} GPUs, and have {count(nodes, 'node')} of {node_gpus}"
        yield point_fault(point, ("roles", roles[0].name, "nodes"), message, "give them more nodes")


def _single_node_too_small(point: Point) -> Iterator[Fault]:
    hardware = point.launch.hardware
    if point.launch.multinode or not hardware.gpus_per_node:
        return
    if point.labels.gpus > hardware.gpus_per_node:
        message = (
            f"it takes {point.labels.gpus} GPUs, and a node of {hardware.label} has {hardware.gpus_per_node}"
        )
        yield point_fault(point, (), message, "lower the parallel sizes, or make it multi-node")


def _node_gpus(launch: Launch) -> int | None:
    """The GPUs that the job gets on each node. A deployment may ask for fewer than there are."""
    return values.whole_number(dig(launch.extras, *_STATED_NODE)) or launch.hardware.gpus_per_node


def _share_of_nodes(launch: Launch, role: Role) -> int | None:
    """Workers that state no GPUs divide their role's nodes among them."""
    node_gpus = _node_gpus(launch)
    if not (node_gpus and role.workers and isinstance(role.nodes, int)):
        return None
    return role.nodes * node_gpus // role.workers
