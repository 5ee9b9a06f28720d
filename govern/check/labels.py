"""Compare a point's labels with its launch. The labels are published, so a wrong one is a wrong result."""

from collections.abc import Iterator, Mapping
from typing import Any

from govern.engines import engine_named
from govern.model.faults import Fault, point_fault
from govern.model.labels import Topology
from govern.model.launch import Role
from govern.model.points import Point

_TOGETHER = "change both together"


def label_faults(point: Point, policy: Mapping[str, Any]) -> Iterator[Fault]:
    if not point.launch.roles:
        return
    if policy["gpus-per-worker"]:
        yield from _role_names(point)
    if policy["speculation-labels"]:
        yield from _speculation(point)
    for role in point.launch.roles.values():
        if role.workers != 0:
            yield from _topology(point, role)
            yield from _context_length(point, role)


def _role_names(point: Point) -> Iterator[Fault]:
    launched, labelled = sorted(point.launch.roles), sorted(point.labels.topologies)
    if launched != labelled:
        message = f"the recipe has the roles {', '.join(launched)}, and the row {', '.join(labelled)}"
        yield point_fault(point, (), message, _TOGETHER)


def _speculation(point: Point) -> Iterator[Fault]:
    role = point.launch.decoding_role
    if role is None or not point.launch.multinode:
        return
    speculation = engine_named(role.engine).speculation(role)
    label = point.labels.speculation
    field = ("roles", role.name, "args")
    if speculation and label == "none":
        message = f"the recipe's {role.name} role speculates by {speculation.method}, and the row says none"
        yield point_fault(point, field, message, _TOGETHER)
    elif not speculation and label != "none":
        message = f"the recipe's {role.name} role does not speculate, and the row says {label}"
        yield point_fault(point, field, message, _TOGETHER)


def _topology(point: Point, role: Role) -> Iterator[Fault]:
    labelled = _labelled_topology(point, role)
    if labelled is None:
        return
    readings = [labelled]
    if point.launch.multinode:
        readings = engine_named(role.engine).readings(role, labelled)
    misfits = [_misfits(role, reading) for reading in readings]
    if all(misfits):
        message = f"the recipe's {role.name} role has {', '.join(misfits[0])}"
        yield point_fault(point, ("roles", role.name, "args"), message, _TOGETHER)


def _labelled_topology(point: Point, role: Role) -> Topology | None:
    """An aggregated deployment may be labelled as one role beside another that has no workers."""
    topologies = point.labels.topologies
    if role.name in topologies:
        return topologies[role.name]
    if role.name == "agg":
        return next((topology for topology in topologies.values() if topology.workers), None)
    if role.name == "prefill":
        return topologies.get("agg")
    if role.name == "decode" and "agg" in topologies:
        return topologies["agg"]._replace(workers=0)
    return None


def _misfits(role: Role, labelled: Topology) -> list[str]:
    misfits = []
    if role.workers not in (None, labelled.workers):
        misfits.append(f"{role.workers} workers (the row has {labelled.workers})")
    if role.gpus not in (None, labelled.gpus):
        misfits.append(f"{role.gpus} GPUs a worker (the row has {labelled.gpus})")
    if role.args or role.config:
        misfits += engine_named(role.engine).disagreements(role, labelled)
    return misfits


def _context_length(point: Point, role: Role) -> Iterator[Fault]:
    load = point.load
    if load.isl is None or load.osl is None or role.name == "prefill":
        return
    engine = engine_named(role.engine)
    room = engine.context_length(role)
    if room and 0 < room < load.isl + load.osl:
        message = f"the recipe allows {room} tokens, and isl + osl is {load.isl + load.osl}"
        yield point_fault(point, role.field_of(*engine.context_flags) or (), message, _TOGETHER)
