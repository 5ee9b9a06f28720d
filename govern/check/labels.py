"""Compare a point's labels with its launch. The labels are published, so a wrong one is a wrong result."""

from collections.abc import Iterator, Mapping
from typing import Any

from govern.check.roles import working_roles, written_in
from govern.engines import engine_named
from govern.model.faults import Fault, point_fault
from govern.model.labels import Topology
from govern.model.launch import Role
from govern.model.points import Point
from govern.settings.scenarios import AGENTIC
from govern.yaml.document import leaves

_TOGETHER = "change both together"


def label_faults(point: Point, policy: Mapping[str, Any]) -> Iterator[Fault]:
    if not point.launch.roles:
        return
    if policy["gpus-per-worker"]:
        yield from _role_names(point)
    if policy["speculation-labels"]:
        yield from _speculation(point)
    for role in working_roles(point.launch):
        yield from _topology(point, role, policy)
    yield from _offload(point)


def _role_names(point: Point) -> Iterator[Fault]:
    launched, labelled = sorted(point.launch.roles), sorted(point.labels.topologies)
    if launched != labelled:
        source = written_in(point.launch)
        message = f"{source} has the roles {', '.join(launched)}, and the row {', '.join(labelled)}"
        yield point_fault(point, (), message, _TOGETHER)


def _speculation(point: Point) -> Iterator[Fault]:
    role = point.launch.decoding_role
    if role is None or not point.launch.multinode:
        return
    speculation = engine_named(role.engine).speculation(role)
    label = point.labels.speculation
    field = ("roles", role.name, "args")
    if speculation and label == "none":
        message = f"{_role_name(point, role)} speculates by {speculation.method}, and the row says none"
        yield point_fault(point, field, message, _TOGETHER)
    elif not speculation and label != "none":
        message = f"{_role_name(point, role)} does not speculate, and the row says {label}"
        yield point_fault(point, field, message, _TOGETHER)


def _topology(point: Point, role: Role, policy: Mapping[str, Any]) -> Iterator[Fault]:
    labelled = _labelled_topology(point, role)
    if labelled is None:
        return
    readings = [labelled]
    if point.launch.multinode:
        readings = engine_named(role.engine).readings(role, labelled)
    misfits = [_misfits(role, reading) for reading in readings]
    if point.launch.command:
        misfits.insert(0, _misfits(engine_named(role.engine).as_it_runs(role), labelled))
    if not all(misfits):
        return
    soft = False
    if point.scenario in policy["ep-counts-gpus"] and labelled.tp == 1:
        soft = not _misfits(role, labelled._replace(tp=labelled.ep, gpus=labelled.gpus * labelled.ep))
    message = f"{_role_name(point, role)} has {', '.join(misfits[0])}"
    yield point_fault(point, ("roles", role.name, "args"), message, _TOGETHER, soft=soft)


def _offload(point: Point) -> Iterator[Fault]:
    """One role that offloads is enough for the label, which only agentic rows have."""
    if point.scenario != AGENTIC or not point.labels.stated:
        return
    roles = working_roles(point.launch)
    label = point.labels.offload
    if label == "none":
        for role in roles:
            yield from _unlabelled_offload(point, role)
        return
    offloading = {engine_named(role.engine).offloads(role) for role in roles}
    if offloading == {False}:
        # A deployment can add a connector of its own to the engine's arguments.
        has_connector = any(
            "connector" in keys and value for keys, value in leaves(dict(point.launch.extras))
        )
        message = f"no role of {written_in(point.launch)} offloads KV cache, and the row says {label}"
        yield point_fault(point, (), message, _TOGETHER, soft=has_connector)


def _unlabelled_offload(point: Point, role: Role) -> Iterator[Fault]:
    engine = engine_named(role.engine)
    field = ("roles", role.name, "args")
    stores = engine.kv_stores(role)
    if engine.offloads(role):
        message = f"{_role_name(point, role)} offloads KV cache to host memory, and the row says none"
        yield point_fault(point, field, message, _TOGETHER)
    elif stores:
        message = f"{_role_name(point, role)} keeps KV cache in {stores[0]}, and the row says none"
        yield point_fault(point, field, message, "label it as offload, if that is host memory", soft=True)


def _role_name(point: Point, role: Role) -> str:
    return f"{written_in(point.launch)}'s {role.name} role"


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
