"""A fault: what a rule or a reader finds wrong, before it is graded and worded as a finding."""

from collections.abc import Hashable
from dataclasses import dataclass

from govern.model.points import Point
from govern.yaml.document import Keys


@dataclass(frozen=True)
class Fault:
    """Its severity and line are added afterwards."""

    path: str
    at: Keys | int
    """A line, or the keys that lead to the value from the top of the file."""
    message: str
    hint: str = ""
    config: str | None = None
    point: Point | None = None
    """Set where the fault is one point's. A config's points are folded into one finding."""
    subject: Hashable = None
    """What makes it the same fault in base and head. By default, the message."""
    details: tuple[str, ...] = ()
    soft: bool = False
    """govern cannot be sure, or the harm is small: it is never more than a warning."""
    per_point: bool = True
    """False where a config's further points do not make an old fault new."""
    waivable: bool = True


def point_fault(
    point: Point,
    field: Keys,
    message: str,
    hint: str,
    *,
    soft: bool = False,
    subject: Hashable = None,
    per_point: bool = True,
) -> Fault:
    """A fault at the place that sets one of a point's fields. The empty field is the point itself."""
    _, path, keys = point.origins.origin(field)
    return Fault(path, keys, message, hint, point.config, point, subject, soft=soft, per_point=per_point)
