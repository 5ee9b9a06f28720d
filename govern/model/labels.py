"""Labels: what is published beside a point's numbers. They describe a launch, and can be wrong about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from govern.support.hashing import hash_value


class Topology(NamedTuple):
    """One role's workers, as they are labelled."""

    gpus: int
    """The GPUs of one worker."""
    workers: float = 1
    tp: int = 1
    pp: int = 1
    ep: int = 1
    dcp: int = 1
    pcp: int = 1
    dp_attention: bool = False
    hardware: str | None = None


@dataclass(frozen=True, eq=False)
class Labels:
    model: str
    """The model's short name."""
    framework: str
    topologies: Mapping[str, Topology]
    """By role: `agg`, or `prefill` and `decode`."""
    precision: str = ""
    speculation: str = "none"
    offload: str = "none"
    disaggregated: bool = False
    stated: Mapping[str, Any] = field(default_factory=dict)
    """Every label in the repository's own words, those that govern does not know among them."""

    @property
    def gpus(self) -> int:
        """What throughput is divided by."""
        return sum(self.gpus_of(role) for role in self.topologies)

    def gpus_of(self, role: str) -> int:
        if role not in self.topologies:
            return 0
        topology = self.topologies[role]
        return int(topology.workers * topology.gpus)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Its values, nested as their fields are. This is what is hashed."""
        return {
            "model": self.model,
            "framework": self.framework,
            "topologies": {role: topology._asdict() for role, topology in self.topologies.items()},
            "precision": self.precision,
            "speculation": self.speculation,
            "offload": self.offload,
            "disaggregated": self.disaggregated,
            "stated": dict(self.stated),
        }

    @cached_property
    def digest(self) -> str:
        return hash_value(self.settings)
