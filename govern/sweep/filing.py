"""From a measurement that is planned to the result that is stored.

A measurement carries a draft of its result, so that a later sweep can file what a killed one measured.
"""

from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from govern.model import reference
from govern.model.points import SCHEME
from govern.results.records import Counts, Result, Strain, masked
from govern.support.hashing import hash_value
from govern.sweep.starts import PointSetup
from govern_runner.job import Measurement, Outcome


class FinishedRun(NamedTuple):
    measurement: Measurement
    outcome: Outcome
    path: Path | None
    """The result's file. A measurement that was skipped has none."""

    @property
    def of_base(self) -> bool:
        pairing = draft_of(self.measurement).pairing
        return pairing is not None and pairing.side == "base"


def draft(setup: PointSetup, endpoint: str | None) -> Result:
    """What is known of a point's result before it runs."""
    point, launch = setup.point, setup.point.launch
    role = launch.decoding_role
    facts: dict[str, Any] = {"origin": "measured", "engine": point.labels.framework}
    if role:
        facts["engine"] = role.engine
    if endpoint:
        facts["origin"] = "endpoint"
        facts["node"] = endpoint_node(endpoint)
    else:
        image = reference.parse(point.image)
        facts["image"] = point.image
        facts["image_digest"] = image and image.digest
        if setup.devices is None:
            facts["hardware"] = launch.hardware.label
    return Result(
        fingerprint=point.fingerprint,
        fingerprint_scheme=SCHEME,
        point=point.id,
        config=point.config,
        conc=point.conc,
        validity="failed",
        gpus=setup.gpu_counts.gpus,
        model=launch.model,
        shared_inputs=setup.side.shared_hash(point),
        inputs=point.inputs,
        **facts,
    )


def endpoint_node(endpoint: str) -> str:
    """The server's address, without any password."""
    parts = urlsplit(endpoint)
    return parts.netloc.rpartition("@")[2] + parts.path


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
        "remarks": figures.remarks,
        "achieved_rate": figures.achieved_rate,
        "strain": Strain(**figures.strain),
        "prompt_file_digest": figures.prompt_file_digest,
        "client_version": figures.client_version,
        "metrics": figures.metrics,
        "counts": Counts(**figures.counts),
        "run_seconds": outcome.run_seconds,
    }
    if outcome.provenance.log:
        # Each start of an engine has a log of its own.
        facts["engine_start"] = hash_value(outcome.provenance.log)[:16]
    if substitutions:
        facts |= {"origin": "substitute", "image_digest": None}
    return Result.model_validate(draft.model_dump() | facts)
