"""The rule on workloads and models that a team no longer measures."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from govern.check.review import Review
from govern.check.rules import rule
from govern.model.faults import Fault, point_fault
from govern.model.points import Point


@rule("retired-scenario", "warning")
def retired_scenario(review: Review) -> Iterator[Fault]:
    """A change adds a point at a workload or a model that `policy.retired` lists.

    Existing points may stay, and you may retune them. InferenceX's presets retire the workloads `1k1k` and
    `1k8k`.

    ```toml
    [[policy.retired]]
    workloads = ["8k1k"]
    models = ["kimik2*"]
    reason = "its successor took over the cluster"
    ```
    """
    for event in review.change.point_events:
        point = event.after
        if point is None or event.before is not None:
            continue
        for retired in review.policy["retired"]:
            if _covers(retired, point):
                message = f"{point.workload} is retired for {point.labels.model}"
                if "reason" in retired:
                    message += f": {retired['reason']}"
                yield point_fault(point, (), message, "remove the new points, or add a waiver")
                break


def _covers(retired: dict[str, Any], point: Point) -> bool:
    facts = {"workloads": point.workload, "models": point.labels.model, "precisions": point.labels.precision}
    for name, value in facts.items():
        if not any(fnmatchcase(value, pattern) for pattern in retired.get(name, ["*"])):
            return False
    return True
