"""The `[report]` table of govern.toml."""

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat

from govern.report.metrics import MetricName, Statistic


class ReportSettings(BaseModel):
    """This table says how results are compared, and which of them count."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, alias_generator=lambda name: name.replace("_", "-")
    )

    regression_threshold: float = Field(
        default=5.0,
        ge=0,
        description="A report flags a metric that is worse than base by more than this many percent.",
    )
    thresholds: dict[MetricName, NonNegativeFloat] = Field(
        default={},
        description="Another threshold for `tput_per_gpu`, `interactivity`, `ttft` or `e2el`, as in `ttft = "
        "15`.",
    )
    statistic: Statistic | None = Field(
        default=None,
        description="The statistic of latencies and interactivity that is compared. By default, it is p90 "
        "for traces and the median for other loads.",
    )
    minimum_effect: float = Field(
        default=2.0, ge=0, description="The smallest change, in percent, that is called better or worse."
    )
    noise_floor: float = Field(
        default=0.5,
        gt=0,
        description="govern assumes that runs deviate by at least this many percent, however closely the "
        "repeats agree.",
    )
    confidence: float = Field(
        default=0.95,
        ge=0.5,
        lt=1,
        description="The chance that every interval in one report is right at once.",
    )
    frontier_points: int = Field(
        default=0,
        ge=0,
        description="A report warns if a curve has fewer points than this on its Pareto frontier. "
        "InferenceX's preset asks for 5.",
    )
    allow_unverified: bool = Field(
        default=False,
        description="If true, results that were imported or made with `--endpoint` satisfy the rule "
        "`results-missing`.",
    )

    def threshold_of(self, metric: MetricName) -> float:
        return self.thresholds.get(metric, self.regression_threshold)
