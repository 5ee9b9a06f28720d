"""How a variant's nodes are shared among its workers, with srt-slurm's defaults."""

from collections.abc import Mapping

from govern.formats import standalone
from govern.formats.fields import Field
from govern.model.labels import Topology
from govern.model.launch import Role

_USUAL_GPUS_PER_NODE = 4


class Resources:
    def __init__(self, body: Field, roles: Mapping[str, Role]) -> None:
        self._written = body["resources"]
        self._roles = roles
        self.gpus_per_node = self._written["gpus_per_node"].count(_USUAL_GPUS_PER_NODE)
        self._names = ["agg"]
        has_split_nodes = self._written["prefill_nodes"].is_set or self._written["decode_nodes"].is_set
        if has_split_nodes or (body["roles"].is_set and "prefill" in roles):
            self._names = ["prefill", "decode"]

    @property
    def is_one_worker(self) -> bool:
        """Whether a single worker on a single node is all that there is."""
        return self._names == ["agg"] and self._nodes("agg") == 1 and self._workers("agg") == 1

    def topologies(self) -> dict[str, Topology]:
        found = {}
        for name in self._names:
            gpus, workers = self._gpus(name), self._workers(name)
            if name in self._roles:
                found[name] = standalone.topology_of(self._roles[name], gpus, workers)
            else:
                found[name] = Topology(gpus, workers)
        return found

    def shortage(self) -> str | None:
        """Words for an engine that needs more GPUs than its worker has, or workers than the nodes have."""
        for name, topology in self.topologies().items():
            ranks = topology.tp * topology.pp
            if topology.workers and ranks > topology.gpus:
                return f"the {name} arguments use {ranks} GPUs, and a worker has {topology.gpus}"
        needed = sum(self._gpus(name) * self._workers(name) for name in self._names)
        there = sum(map(self._nodes, self._names)) * self.gpus_per_node
        if needed <= there:
            return None
        return f"the workers need {needed} GPUs, and the nodes have {there}"

    def _count(self, name: str, key: str, of_role: str, default: int) -> int:
        """The second schema writes these under `roles`, and the first under `resources`."""
        stated = getattr(self._roles.get(name), of_role, None)
        if isinstance(stated, int):
            return stated
        return self._written[key].count(default, least=0)

    def _nodes(self, name: str) -> int:
        return self._count(name, f"{name}_nodes", "nodes", int(name == "agg"))

    def _workers(self, name: str) -> int:
        return self._count(name, f"{name}_workers", "workers", int(name == "agg"))

    def _gpus(self, name: str) -> int:
        """Of one worker."""
        stated = self._count(name, f"gpus_per_{name}", "gpus", 0)
        if stated:
            return stated
        if name == "decode" and not self._nodes(name):
            return self._gpus("prefill")  # It shares the prefill nodes.
        if not self._workers(name):
            return self.gpus_per_node
        return self._nodes(name) * self.gpus_per_node // self._workers(name)
