"""What goes into the runner and what comes out. Both travel as JSON, so a job can run on another host."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, FiniteFloat

Runtime = Literal["docker", "apptainer", "pyxis"]
OutcomeStatus = Literal["valid", "invalid", "failed", "skipped"]


class RunnerError(Exception):
    """A fault of the host, the engine or the job, in words that can be shown as they are."""


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=())


class Container(_Frozen):
    runtime: Runtime
    image: str
    """Spelled as the runtime reads it."""
    mounts: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    workspace_mount: str = "/workspace"
    """Where a launch script finds the repository."""
    remap_root: bool = False
    """Under pyxis, be root inside it."""


class PackagePin(_Frozen):
    """A package that must be installed on the host."""

    package: str
    version: str
    program: str = "python3"
    """The command that the package brings, or else the Python that must have it."""
    version_args: tuple[str, ...] = ("--version",)


class ServerDialect(_Frozen):
    """How a server is spoken to."""

    token_ids: bool = True
    """Whether it takes token ids. If not, it gets text."""
    ignore_eos: bool = True
    """Whether it takes `ignore_eos`. If not, it gets a `generation_config`."""
    tokenizes: bool = True
    """Whether its /tokenize applies the chat template."""
    sends_done: bool = True
    chance_hits: int = 0
    """Leading tokens that two random prompts may share in a cache that matches token by token."""


class Serve(_Frozen):
    """Start an engine, and load it with our own client or with aiperf."""

    kind: Literal["serve"] = "serve"
    engine: str
    """Its name, for messages."""
    dialect: ServerDialect = ServerDialect()
    model: str
    argv: tuple[str | None, ...]
    """The finished command. None stands for the port."""
    config_flag: str | None = None
    config: str = ""
    """The text of a file of settings, whose path follows `config_flag` at the end of the command."""
    env: dict[str, str] = {}
    served_names: tuple[str, ...]
    revision: str | None = None
    api_key: str | None = None
    api_key_variable: str | None = None
    """The variable that gives the engine a key, where its command does not."""
    secrets: tuple[str, ...] = ()
    """The words of the command that must not be shown."""
    setup: str | None = None
    """A script of the workspace that runs before the engine."""
    binds: dict[str, str] = {}
    """For each place in a container, the folder of the workspace that it shows. It works in the first."""
    mounts: tuple[str, ...] = ()
    """The recipe's own, as `host:inside`. The host's part may hold variables."""
    pin: PackagePin | None = None
    container: Container | None = None


class LaunchScript(_Frozen):
    """Run a script of the workspace, which starts its own engine and its own client."""

    kind: Literal["script"] = "script"
    path: str
    env: dict[str, str] = {}
    pin: PackagePin | None = None
    container: Container | None = None


class Endpoint(_Frozen):
    """Load a server that someone else started."""

    kind: Literal["endpoint"] = "endpoint"
    url: str
    dialect: ServerDialect = ServerDialect()
    model: str
    served_names: tuple[str, ...]


class Srtctl(_Frozen):
    """Hand a bound recipe to srt-slurm."""

    kind: Literal["srtctl"] = "srtctl"
    recipe: dict[str, Any]
    env: dict[str, str] = {}


StartMethod = Annotated[Serve | LaunchScript | Endpoint | Srtctl, Field(discriminator="kind")]


class FixedLoad(_Frozen):
    kind: Literal["fixed"] = "fixed"
    isl: int | None
    osl: int | None
    requests: int
    warmups: int
    repetitions: int = 1
    rate: float | None = None
    """Requests a second. None sends each as soon as there is a place for it."""
    burstiness: float | None = 1
    """The shape of the gamma distribution of gaps. None spaces them evenly."""
    range_ratio: float = 0.8
    range_top: float = 1
    """Lengths are drawn from [range_ratio x length, range_top x length]."""
    chat_template: bool = False
    chat_endpoint: bool = False
    ignore_eos: bool = True
    sampling: dict[str, Any] = {}
    """Further fields of each request."""
    seed: int | None = None
    """Fixes lengths, arrival times and the choice of conversations, in place of the measurement's."""
    prompt_file: str | None = None
    """A ShareGPT-shaped file, in the workspace or by an absolute path. `osl` may then limit its answers."""


class TraceLoad(_Frozen):
    kind: Literal["traces"] = "traces"
    duration: float
    dataset: str | None = None
    """One of aiperf's public data sets, replayed under InferenceX's scenario."""
    file: str | None = None
    """Traces in the workspace, instead of a data set."""
    file_format: str = "mooncake_trace"
    trust_remote_code: bool = False
    """Whether the launch runs the model's own code, so that aiperf may run its tokenizer's."""
    aiperf: tuple[str, ...] = ("aiperf",)
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}


class GpuCounts(_Frozen):
    """What throughput is divided by. It has no default: a wrong count is a wrong result."""

    gpus: int = Field(gt=0)
    input_gpus: int = Field(gt=0)
    output_gpus: int = Field(gt=0)


class Measurement(_Frozen):
    id: str
    label: str
    conc: int
    """0 sets no limit."""
    seed: int
    topology: GpuCounts
    load: Annotated[FixedLoad | TraceLoad, Field(discriminator="kind")]
    unapplied: dict[str, Any] = {}
    """What the point states that only a cluster can apply. It is kept with the job, and has no effect."""
    record: dict[str, Any] = {}
    """The caller's own notes, kept with the job so that another process can file the outcome."""


class Start(_Frozen):
    """One engine start and everything that is measured on it."""

    launch: StartMethod
    measurements: tuple[Measurement, ...]
    timeout: float = 3600
    workspace: str | None = None
    """A copy of the repository, as a subfolder of the job's folder."""
    files: dict[str, str] = {}
    """A hash of each file there that the start is known to run or read."""


class Devices(_Frozen):
    family: str
    """`cpu`, or a GPU family such as `h100`."""
    gpus: int
    device_name: str | None = None
    """Text that the device's name must contain, where the name does not spell the family."""


class Job(_Frozen):
    """Starts that run one after another on the same devices."""

    starts: tuple[Start, ...]
    hardware: Devices | None = None
    """None when the job takes no devices itself: an endpoint, or a launcher that asks Slurm."""
    stall_timeout: float = 300
    substitute: bool = False
    """Run even on another GPU family, engine version or model, and say so in the outcome."""
    share_gpus: bool = False
    """Run even on GPUs that another program is using, and say so in the outcome."""
    withheld: tuple[str, ...] = ()
    """The host's variables that nothing in the job may inherit."""

    @property
    def needs_gpus(self) -> bool:
        return self.hardware is not None and self.hardware.gpus > 0

    @property
    def measurements(self) -> list[Measurement]:
        return [measurement for start in self.starts for measurement in start.measurements]


class Figures(_Frozen):
    """What a load gave. Any fault makes it invalid."""

    faults: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    """What a reader must know, though the run is valid."""
    metrics: dict[str, FiniteFloat] = {}
    counts: dict[str, int] = {}
    achieved_rate: FiniteFloat | None = None
    strain: dict[str, FiniteFloat] = {}
    prompt_file_digest: str | None = None
    client_version: str | None = None


class Provenance(_Frozen):
    """Where and how a start ran."""

    substitutions: tuple[str, ...] = ()
    hardware: str | None = None
    node: str | None = None
    engine_version: str | None = None
    image_digest: str | None = None
    model_revision: str | None = None
    command: tuple[str, ...] = ()
    startup_seconds: float | None = None
    log: str | None = None


class Outcome(_Frozen):
    id: str
    status: OutcomeStatus
    figures: Figures
    provenance: Provenance = Provenance()
    run_seconds: float | None = None
    finished: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def of(cls, id: str, figures: Figures, provenance: Provenance, seconds: float | None = None) -> "Outcome":
        status: OutcomeStatus = "valid"
        if figures.faults:
            status = "invalid"
        return cls(id=id, status=status, figures=figures, provenance=provenance, run_seconds=seconds)

    @classmethod
    def failure(
        cls, id: str, reason: str, provenance: Provenance, status: OutcomeStatus = "failed"
    ) -> "Outcome":
        return cls(id=id, status=status, figures=Figures(faults=(reason,)), provenance=provenance)
