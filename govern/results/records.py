"""What a stored result holds, and whether it satisfies a point."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, FiniteFloat

from govern_runner.redaction import MASK, is_secret

FORMAT = 1

ResultOrigin = Literal["measured", "imported", "endpoint", "substitute"]
Validity = Literal["valid", "invalid", "failed"]

Name = Annotated[str, Field(pattern=r"^[0-9A-Za-z][0-9A-Za-z_-]*$")]
"""Safe as part of a file's path."""


def _now() -> datetime:
    return datetime.now(UTC)


class _Stored(BaseModel):
    # Unknown fields are ignored, so a field can be added without a new format version.
    model_config = ConfigDict(frozen=True, protected_namespaces=(), use_attribute_docstrings=True)


class Pairing(_Stored):
    """Marks one half of an interleaved comparison of base and head."""

    id: str
    """Shared by the base run and the head run that were made back to back with one seed."""
    side: Literal["base", "head"]
    sequential: bool = False
    """Whether the sweep looked at the verdict after each pair, to stop at the first that was settled."""


class Counts(_Stored):
    """What the load generator planned and what the server delivered."""

    planned_requests: int | None = None
    completed_requests: int | None = None
    failed_requests: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    prefix_cache_hits: int | None = None


class Strain(_Stored):
    """How hard the load generator and the GPUs were pressed."""

    client_cpu: FiniteFloat | None = None
    """The share of one core that the client used."""
    client_lag: FiniteFloat | None = None
    """The seconds by which its event loop was late, at the 90th percentile."""
    gpu_throttled: FiniteFloat | None = None
    """The share of the run in which heat or a power brake slowed a GPU."""


class Run(_Stored):
    """A result without its bulky parts: all that reuse and comparison need."""

    format: Literal[1] = 1
    """The version of this file format."""
    id: Name = Field(default_factory=lambda: secrets.token_hex(8))
    """Names the result, for example to revoke it. Files with one id are one result."""
    created: AwareDatetime = Field(default_factory=_now)
    """When the result was recorded."""
    fingerprint: Name
    """The hash of what ran."""
    fingerprint_scheme: int
    """The version of the scheme that made the fingerprint."""
    point: str
    """The point's id when it ran. Only the fingerprint ties a result to a point."""
    config: str
    """The config key when it ran."""
    conc: int
    """The concurrency."""
    commit: str | None = None
    """The commit that the point was read from, or that the working tree stood on."""

    origin: ResultOrigin
    """`measured`: govern launched the point as written. `imported` and `endpoint`: the launch was not
    verified. `substitute`: other hardware, another image or another model stood in."""
    validity: Validity
    """`invalid`: it ran, but its figures cannot be trusted. `failed`: it did not run to the end."""
    reasons: tuple[str, ...] = ()
    """Why it is invalid or failed, or what was substituted."""
    remarks: tuple[str, ...] = ()
    """What a reader must know although it is valid, such as that it fell short of its request rate."""

    hardware: str | None = None
    """The accelerator as the host names it, or the runner label of an imported row."""
    gpus: int | None = None
    """The number that per-GPU throughput was divided by."""
    node: str | None = None
    """The host that ran it."""
    engine: str | None = None
    """The serving engine."""
    engine_version: str | None = None
    """The version that the engine reported."""
    image: str | None = None
    """The image that ran."""
    image_digest: str | None = None
    """That image's digest."""
    model: str | None = None
    """The model that was served."""
    model_revision: str | None = None
    """That model's commit."""
    prompt_file_digest: str | None = None
    """The hash of the file that the prompts came from."""
    client_version: str | None = None
    """The load generator and its version."""
    shared_inputs: str | None = None
    """The hash of the launchers and client scripts that stay outside the fingerprint."""

    seed: int | None = None
    """The seed of the workload."""
    repeat: int = 0
    """Which repeat of the point this was, from 0."""
    pairing: Pairing | None = None
    """Set by `resweep --ab`."""
    metrics: dict[str, FiniteFloat] = {}
    """InferenceX's flat names: `tput_per_gpu`, `output_tput_per_gpu` and `input_tput_per_gpu` in tokens a
    second, and `<stat>_<ttft|tpot|itl|e2el|intvty>`, where stat is `mean`, `median`, `std` or `p<N>`.
    Latencies are in seconds. A metric that was not measured is absent."""
    engine_start: str | None = None
    """The same for the runs that one start of an engine served."""
    startup_seconds: FiniteFloat | None = None
    """How long the engine took to become ready."""
    run_seconds: FiniteFloat | None = None
    """How long the load ran, warm-up included."""

    @property
    def verified(self) -> bool:
        return self.origin == "measured"

    @property
    def row_digest(self) -> str | None:
        """Names the row that an imported result came from, whichever point it joined."""
        if self.origin != "imported":
            return None
        return self.id.partition("-")[0]


class Result(Run):
    """One run of one point. It is written once and never edited."""

    counts: Counts = Counts()
    """Requests and tokens."""
    achieved_rate: FiniteFloat | None = None
    """The requests a second that the server took up, where the load states a rate."""
    strain: Strain = Strain()
    """Recorded by govern's own client."""
    command: tuple[str, ...] = ()
    """The exact command that started the engine or the launch script."""
    inputs: dict[str, Any] = {}
    """The canonical inputs behind the fingerprint, from which a later scheme can compute its own."""
    imported_row: dict[str, Any] | None = None
    """The row of an imported result, as it was read."""


class Revocation(_Stored):
    """Withdraws a result without deleting it."""

    format: Literal[1] = 1
    """The version of this file format."""
    revokes: Name
    """The id of the result."""
    reason: str = Field(min_length=1)
    """Why the result must not be used."""
    created: AwareDatetime = Field(default_factory=_now)
    """When it was revoked."""


def masked(value: Any) -> Any:
    """A copy of a point's inputs with no token or password in it."""
    if isinstance(value, list):
        return [masked(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {key: MASK if is_secret(str(key)) else masked(item) for key, item in value.items()}


@dataclass(frozen=True)
class ResultNeed:
    """What a point asks of a result. None means unknown, which expires nothing."""

    fingerprint: str
    image_digest: str | None = None
    model_revision: str | None = None
    shared_inputs: str | None = None
    """Given only under `--include-shared`."""
    allow_unverified: bool = False


def objection(run: Run, need: ResultNeed, revocations: Mapping[str, Revocation]) -> str | None:
    """Why a result that is filed under a point's fingerprint does not satisfy it, or None when it does."""
    because = ""
    if run.reasons:
        because = f": {'; '.join(run.reasons)}"
    if run.id in revocations:
        return f"revoked: {revocations[run.id].reason}"
    if run.validity != "valid":
        return f"{run.validity}{because}"
    if run.origin == "substitute":
        return f"run on a substitute{because}"
    if not run.verified and not need.allow_unverified:
        return f"unverified ({run.origin})"
    for name, then, now in (
        ("image digest", run.image_digest, need.image_digest),
        ("model revision", run.model_revision, need.model_revision),
    ):
        if then and now and then != now:
            return f"the {name} moved from {then} to {now}"
    return _shared_objection(run, need.shared_inputs)


def _shared_objection(run: Run, wanted: str | None) -> str | None:
    if wanted is None:
        return None
    if run.shared_inputs is None:
        return "its shared inputs are unknown"
    if run.fingerprint_scheme == 1:
        wanted = wanted.partition("+")[0]  # It recorded whole files, and no part of the runner list.
    if run.shared_inputs != wanted:
        return "a shared input was edited after this run"
    return None
