"""The `[report]` table of govern.toml."""

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat

from govern.report.metrics import MetricName, Statistic


class ReportSettings(BaseModel):
    """How results are compared, and which of them count."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, alias_generator=lambda name: name.replace("_", "-")
    )

    regression_threshold: float = Field(
        default=5.0, ge=0, description="Flag a metric that is worse than base by more than this, in percent."
    )
    thresholds: dict[MetricName, NonNegativeFloat] = Field(
        default={},
        description="A threshold of its own for any of `tput_per_gpu`, `interactivity`, `ttft` and `e2el`.",
    )
    statistic: Statistic | None = Field(
        default=None,
        description="The statistic of latencies and interactivity that is compared. "
        "By default the median, and p90 for traces.",
    )
    minimum_effect: float = Field(
        default=2.0, ge=0, description="The smallest change, in percent, that is called better or worse."
    )
    noise_floor: float = Field(
        default=0.5,
        gt=0,
        description="The least run-to-run deviation assumed, in percent, however closely repeats agree.",
    )
    confidence: float = Field(
        default=0.95,
        ge=0.5,
        lt=1,
        description="The chance that all the intervals of one report hold together.",
    )
    frontier_points: int = Field(
        default=0,
        ge=0,
        description="Warn when a curve has fewer points than this on its Pareto frontier. "
        "InferenceX's preset asks for 5.",
    )
    allow_unverified: bool = Field(
        default=False, description="Let imported and --endpoint results satisfy the results-missing rule."
    )

    def threshold_of(self, metric: MetricName) -> float:
        return self.thresholds.get(metric, self.regression_threshold)
