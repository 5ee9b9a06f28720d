"""The `[report]` table of govern.toml."""

from pydantic import BaseModel, ConfigDict, Field


class ReportSettings(BaseModel):
    """How results are compared, and which of them count."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, alias_generator=lambda name: name.replace("_", "-")
    )

    regression_threshold: float = Field(
        default=5.0, ge=0, description="Flag a metric that is worse than base by more than this, in percent."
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
        default=5, ge=0, description="Warn when a curve has fewer points than this on its Pareto frontier."
    )
    allow_unverified: bool = Field(
        default=False, description="Let imported and --endpoint results satisfy the results-missing rule."
    )
