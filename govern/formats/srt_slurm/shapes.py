"""The parts of a recipe that govern reads. Launchers read more, so other fields are allowed."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from govern.settings.shapes import Count


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)


class RoleShape(_Open):
    nodes: int | str | None = None
    workers: int | None = None
    gpus: Count | None = None
    """The GPUs of one worker."""
    args: dict[str, Any] | None = None
    """The engine's flags, without their dashes. True gives a bare flag."""
    env: dict[str, Any] | None = None


class BenchmarkShape(_Open):
    type: str | None = None
    command: str | None = None
    env: dict[str, Any] | None = None
    """The client's variables. CONC says which concurrency a variant serves."""


class VariantShape(_Open):
    name: str | None = None
    engine: str | dict[str, Any] | None = None
    roles: dict[str, RoleShape] | None = None
    """`agg`, or `prefill` and `decode`."""
    environment: dict[str, Any] | None = None
    """Variables for every role."""
    benchmark: BenchmarkShape | None = None
    setup_script: str | None = None


class RecipeShape(VariantShape):
    """One variant, or a bundle: `base` with `override_NAME` and `zip_override_NAME` blocks."""

    base: VariantShape | None = None
