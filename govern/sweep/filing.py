"""From a measurement that is planned to the result that is stored.

A measurement carries a draft of its result, so that a later sweep can file what a killed one measured.
"""

from pathlib import Path
from typing import Any

from govern.results.records import Counts, Result, masked
from govern_runner.job import Measurement, Outcome


def record(draft: Result, results: Path) -> dict[str, Any]:
    written = draft.model_dump(mode="json", exclude={"inputs"})
    return {"results": str(results), "draft": written | {"inputs": masked(draft.inputs)}}


def belongs_in(measurement: Measurement, results: Path) -> bool:
    """Several clones may share one folder of jobs."""
    return measurement.record.get("results") == str(results)


def draft_of(measurement: Measurement) -> Result:
    return Result.model_validate(measurement.record["draft"])


def result_of(measurement: Measurement, outcome: Outcome) -> Result:
    draft, figures = draft_of(measurement), outcome.figures
    substitutions = outcome.provenance.substitutions
    facts = outcome.provenance.model_dump(exclude={"substitutions", "log"}, exclude_none=True)
    facts |= {
        "created": outcome.finished,
        "validity": outcome.status,
        "reasons": (*figures.faults, *substitutions),
        "client_version": figures.client_version,
        "metrics": figures.metrics,
        "counts": Counts(**figures.counts),
        "run_seconds": outcome.run_seconds,
    }
    if substitutions:
        facts |= {"origin": "substitute", "image_digest": None}
    return Result.model_validate(draft.model_dump() | facts)
