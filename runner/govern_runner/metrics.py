"""InferenceX's metrics, under its names: seconds, and tokens a second for each GPU."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from govern_runner.job import GpuCounts

_PERCENTILES = {"median": 50, "p75": 75, "p90": 90, "p95": 95, "p99": 99}


def throughput(input_rate: float, output_rate: float, topology: GpuCounts) -> dict[str, float]:
    return {
        "tput_per_gpu": (input_rate + output_rate) / topology.gpus,
        "input_tput_per_gpu": input_rate / topology.input_gpus,
        "output_tput_per_gpu": output_rate / topology.output_gpus,
    }


def latencies(**series: ArrayLike) -> dict[str, float]:
    """Statistics of each series. An empty one is left out, never reported as zero."""
    metrics: dict[str, float] = {}
    for name, seconds in series.items():
        values = np.asarray(seconds, dtype=float)
        if values.size:
            ranks = np.percentile(values, list(_PERCENTILES.values()))
            stats = {
                "mean": values.mean(),
                "std": values.std(),
                **dict(zip(_PERCENTILES, ranks, strict=True)),
            }
            metrics |= {f"{stat}_{name}": float(value) for stat, value in stats.items()}
    return metrics | interactivity(metrics)


def interactivity(metrics: Mapping[str, float]) -> dict[str, float]:
    """1 / TPOT for each statistic, so p90 is the slow tail."""
    return {
        name.replace("_tpot", "_intvty"): 1 / value
        for name, value in metrics.items()
        if name.endswith("_tpot") and name != "std_tpot" and value > 0
    }


def finite(metrics: Mapping[str, float]) -> tuple[dict[str, float], list[str]]:
    """The metrics that are numbers, and a fault if any is not."""
    kept = {name: value for name, value in metrics.items() if math.isfinite(value)}
    lost = sorted(set(metrics) - set(kept))
    if not lost:
        return kept, []
    return kept, [f"{', '.join(lost[:3])} is not a finite number"]
