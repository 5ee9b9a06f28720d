"""What `govern bisect --metric` can name."""

import re
from typing import NamedTuple

from govern.model.points import Point
from govern.report.metrics import METRICS, statistic_of
from govern.results.records import Run
from govern.support.errors import GovernError

STARTS = "starts"
_STORED_NAME = r"(?:in|out)put_tput_per_gpu|(?:mean|median|std|p[0-9.]+)_(?:ttft|tpot|itl|e2el|intvty)"


class BisectMetric(NamedTuple):
    key: str
    """As results store it."""
    label: str

    def value(self, run: Run) -> float | None:
        """None for a run that tells nothing of the metric."""
        if self.key == STARTS:
            return float(run.validity != "failed" or run.startup_seconds is not None)
        if run.validity != "valid":
            return None
        value = run.metrics.get(self.key, 0)
        if value <= 0:
            raise GovernError(f"the result {run.id} has no {self.key}", "choose another --metric")
        return value


def metric_named(name: str, point: Point) -> BisectMetric:
    """A report's name stands for the statistic that a report shows."""
    statistic = statistic_of(point.scenario)
    for metric in METRICS:
        if metric.name == name:
            return BisectMetric(metric.key(statistic), metric.label(statistic))
    if name == STARTS:
        return BisectMetric(name, "Whether the engine starts")
    if re.fullmatch(_STORED_NAME, name):
        return BisectMetric(name, name)
    names = ", ".join(metric.name for metric in METRICS)
    raise GovernError(
        f"no metric is called {name!r}", f"use {names}, {STARTS}, or a stored name such as p99_itl"
    )
