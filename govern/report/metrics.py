"""The metrics that reports compare, and the stored name of each."""

from dataclasses import dataclass, replace
from typing import Literal

from govern.settings.scenarios import AGENTIC

MetricName = Literal["tput_per_gpu", "interactivity", "ttft", "e2el"]
Statistic = Literal["mean", "median", "p75", "p90", "p95", "p99"]


@dataclass(frozen=True)
class Metric:
    name: MetricName
    title: str
    short_title: str
    unit: str
    higher_is_better: bool
    stem: str | None = None
    """The stored name without its statistic, for a metric that has one value a request."""

    @property
    def plain_name(self) -> str:
        """What a sentence calls it."""
        return self.title.removesuffix(" per GPU").lower()

    def gain(self, delta: float) -> float:
        """A change, signed so that more is better."""
        if self.higher_is_better:
            return delta
        return -delta

    def key(self, statistic: str) -> str:
        if self.stem:
            return f"{statistic}_{self.stem}"
        return self.name

    def full_unit(self, statistic: str) -> str:
        """The unit, after the statistic where the metric has one."""
        if self.stem:
            return f"{statistic}, {self.unit}"
        return self.unit

    def label(self, statistic: str) -> str:
        return f"{self.title} ({self.full_unit(statistic)})"


THROUGHPUT = Metric("tput_per_gpu", "Throughput per GPU", "tput/GPU", "tokens/s", True)
INTERACTIVITY = Metric("interactivity", "Interactivity", "interactivity", "tokens/s/user", True, "intvty")
TTFT = Metric("ttft", "Time to first token", "TTFT", "s", False, "ttft")
LATENCY = Metric("e2el", "End-to-end latency", "E2E latency", "s", False, "e2el")
METRICS = (THROUGHPUT, INTERACTIVITY, TTFT, LATENCY)
DEVICE_THROUGHPUT = replace(THROUGHPUT, title="Throughput per device", short_title="tput/device")
"""Its name where the devices may not be GPUs."""


def statistic_of(scenario: str) -> str:
    """The one that a scenario's curves are published with."""
    if scenario == AGENTIC:
        return "p90"
    return "median"
