"""The metrics that reports compare, and the stored name of each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    short_title: str
    unit: str
    higher_is_better: bool
    stem: str | None = None
    """The stored name without its statistic, for a metric that has one value a request."""

    def key(self, statistic: str) -> str:
        return f"{statistic}_{self.stem}" if self.stem else self.name

    def label(self, statistic: str) -> str:
        return f"{self.title} ({f'{statistic}, ' if self.stem else ''}{self.unit})"


THROUGHPUT = Metric("tput_per_gpu", "Throughput per GPU", "tput/GPU", "tokens/s", True)
INTERACTIVITY = Metric("interactivity", "Interactivity", "interactivity", "tokens/s/user", True, "intvty")
TTFT = Metric("ttft", "Time to first token", "TTFT", "s", False, "ttft")
LATENCY = Metric("e2el", "End-to-end latency", "E2E latency", "s", False, "e2el")
METRICS = (THROUGHPUT, INTERACTIVITY, TTFT, LATENCY)
