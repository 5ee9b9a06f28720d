"""Which curve a job's points fall on."""

from typing import Any, NamedTuple

from govern.model.points import workload_name
from govern.model.rows import ROLES, gpu_family
from govern.settings.scenarios import FIXED


class CurveKey(NamedTuple):
    """A published curve. It spans config keys, images, topologies and offload modes."""

    model: str
    workload: str
    gpu: str
    framework: str
    precision: str
    speculation: str
    """Empty unless the lengths are fixed."""

    def __str__(self) -> str:
        return " ".join(word for word in self if word not in ("", "none"))


def published_curve(scenario: str, job: dict[str, Any]) -> CurveKey:
    speculation = job["spec-decoding"] if scenario == FIXED else ""
    workload, gpu = workload_name(scenario, job), gpu_family(job["runner"])
    return CurveKey(job["model-prefix"], workload, gpu, job["framework"], job["precision"], speculation)


def appended_curve(scenario: str, job: dict[str, Any]) -> tuple[Any, ...]:
    """The narrower curve that an append-only change may extend."""
    hardware = tuple(str(job.get(role, {}).get("hardware")) for role in ROLES)
    offloads = job.get("kv-offloading", "none") != "none"
    return (
        published_curve(scenario, job),
        job["model"],
        job["runner"],
        bool(job.get("disagg")),
        offloads,
        hardware,
    )
