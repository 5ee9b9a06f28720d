"""The changelog."""

from typing import Annotated

from pydantic import Field, RootModel

from govern.settings.shapes import Count, Scenario, Shape, Text


class EntryShape(Shape):
    config_keys: Annotated[list[Text], Field(min_length=1)]
    """The configs to measure again. `*` matches any run of characters."""
    description: Annotated[
        list[Annotated[str, Field(pattern=r"\S", json_schema_extra={"errorMessage": "must say something"})]],
        Field(min_length=1),
    ]
    pr_link: Text
    """The pull request's URL, or XXX until it has a number."""
    scenario_type: Annotated[list[Scenario], Field(min_length=1)] | None = None
    """By default, fixed-seq-len and agentic-coding."""
    append_only: bool = False
    """Measure only the added points, and leave the published ones."""
    retired: bool = False
    """The configs are removed."""
    evals_only: bool = False
    all_evals: bool = False
    no_evals: bool = False
    eval_min_prefill_ep: Count | None = None


class ChangelogShape(RootModel[list[EntryShape]]):
    """Entries, oldest first."""
