"""A cost without its points: plain data that the cache can keep."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from govern.sweep.cost import Cost


class CostTotal(NamedTuple):
    """Each field means what it does in a `Cost`."""

    points: int
    unpriced: int
    is_lower_bound: bool
    runners: dict[str, float]

    @classmethod
    def of(cls, cost: Cost) -> "CostTotal":
        return cls(cost.points, cost.unpriced, cost.is_lower_bound, cost.runner_hours)

    @classmethod
    def of_all(cls, totals: Sequence["CostTotal"]) -> "CostTotal":
        runners: dict[str, float] = defaultdict(float)
        for total in totals:
            for label, gpu_hours in total.runners.items():
                runners[label] += gpu_hours
        return cls(
            points=sum(total.points for total in totals),
            unpriced=sum(total.unpriced for total in totals),
            is_lower_bound=any(total.is_lower_bound for total in totals),
            runners=dict(runners),
        )

    @property
    def gpu_hours(self) -> float:
        return sum(self.runners.values())

    def to_json(self) -> dict[str, Any]:
        return {"gpu_hours": self.gpu_hours, "unpriced": self.unpriced, "runners": self.runners}
