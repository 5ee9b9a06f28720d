"""Where a row of result JSON keeps its metrics. A reader says how the row names a point."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from govern.formats.reader import Reader
from govern.model.points import Point
from govern.model.values import real_number
from govern.settings.scenarios import AGENTIC, FIXED
from govern.yaml.document import dig, mapping

_THROUGHPUTS = {
    "tput_per_gpu": "total_tput_tps",
    "output_tput_per_gpu": "output_tput_tps",
    "input_tput_per_gpu": "input_tput_tps",
}
_LATENCY = re.compile(r"(mean|median|std|p\d+(?:\.\d+)?)_(ttft|tpot|itl|e2el|intvty|e2e_norm_intvty)")


class ThroughputGpus(NamedTuple):
    """What each throughput is divided by."""

    total: int
    of_input: int
    of_output: int


def throughput_gpus(point: Point) -> ThroughputGpus:
    labels = point.labels
    total = labels.gpus
    if point.scenario == FIXED and labels.disaggregated:
        return ThroughputGpus(total, labels.gpus_of("prefill") or total, labels.gpus_of("decode") or total)
    return ThroughputGpus(total, total, total)


def scenario_of(row: Mapping[str, Any]) -> str:
    if row.get("scenario_type"):
        return str(row["scenario_type"])
    if "request_metrics" in row:
        return AGENTIC
    return FIXED


def read_metrics(row: dict[str, Any]) -> dict[str, float]:
    """Either shape's metrics under their flat names. What is not a finite number is absent."""
    numbers = {name: real_number(value) for name, value in _stated(row).items()}
    return {name: number for name, number in numbers.items() if number is not None}


def unreadable_metrics(row: dict[str, Any]) -> list[str]:
    stated = _stated(row).items()
    return [
        f"{name} {value!r:.40}" for name, value in stated if value is not None and real_number(value) is None
    ]


def _stated(row: dict[str, Any]) -> dict[str, Any]:
    found = {name: value for name, value in row.items() if name in _THROUGHPUTS or _LATENCY.fullmatch(name)}
    for name, nested in _THROUGHPUTS.items():
        found.setdefault(name, dig(row, "request_metrics", "throughput", "per_gpu", nested))
    latencies = mapping(row, "request_metrics", "latency")
    for stem in latencies:
        for statistic, value in mapping(latencies, stem).items():
            if statistic == "p50":
                statistic = "median"
            name = f"{statistic}_{stem}"
            if _LATENCY.fullmatch(name):
                found[name] = value
    return found


def write_row(reader: Reader, point: Point, metrics: Mapping[str, float]) -> dict[str, Any]:
    row = reader.result_fields(point) | {"recipe_fingerprint": point.fingerprint}
    if point.scenario != AGENTIC:
        return row | dict(metrics)
    if "prefill_tp" in row:
        row["tp"] = row["prefill_tp"] + row["decode_tp"]
    nested: dict[str, Any] = {}
    for name, value in metrics.items():
        latency = _LATENCY.fullmatch(name)
        if name in _THROUGHPUTS:
            nested.setdefault("throughput", {}).setdefault("per_gpu", {})[_THROUGHPUTS[name]] = value
        elif latency:
            statistic, stem = latency.groups()
            if statistic == "median":
                statistic = "p50"
            nested.setdefault("latency", {}).setdefault(stem, {})[statistic] = value
        else:
            row[name] = value
    return row | {"request_metrics": nested}
