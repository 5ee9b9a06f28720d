"""The `[sweep]` table of govern.toml."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from govern.model.launch import Hardware


class _Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, alias_generator=lambda name: name.replace("_", "-")
    )


class SlurmSettings(_Table):
    """This table says how jobs are submitted under `--executor slurm`."""

    partition: str | None = Field(
        default=None,
        description="The partition to submit to. By default, it is the cluster's default partition.",
    )
    partitions: dict[str, str] = Field(
        default={},
        description='Another partition for a runner label or a GPU family, as in `h100 = "hopper"`.',
    )
    account: str | None = Field(default=None, description="The account that jobs are charged to.")
    time_limit: str | None = Field(
        default=None, description="Each job's time limit, in sbatch's form, such as `02:00:00`."
    )
    args: list[str] = Field(
        default=[],
        description="More arguments for sbatch. `{gpus}` stands for the job's number of GPUs. If you give "
        "`--gres` or `--gpus`, govern leaves out its own `--gpus-per-node`.",
    )
    python: str | None = Field(
        default=None,
        description="The path of a Python on the compute nodes that has govern's `sweep` extra. By default, "
        "it is the Python that runs govern.",
    )
    srtctl_dir: str | None = Field(
        default=None, description="The folder that srtctl runs in, which holds its srtslurm.yaml."
    )

    def partition_of(self, hardware: Hardware) -> str | None:
        return self.partitions.get(hardware.label) or self.partitions.get(hardware.family) or self.partition

    def options(self, hardware: Hardware, gpus: int) -> list[str]:
        """The arguments for sbatch of a job on this hardware."""
        stated = {"partition": self.partition_of(hardware), "account": self.account, "time": self.time_limit}
        extra = [argument.replace("{gpus}", str(gpus)) for argument in self.args]
        return [f"--{name}={value}" for name, value in stated.items() if value] + extra


class AgenticSettings(_Table):
    """This table says how traces are replayed."""

    aiperf: str = Field(default="aiperf", description="The path of aiperf, if it is not on PATH.")
    args: list[str] = Field(default=[], description="More arguments for `aiperf profile`.")
    datasets: dict[str, str] = Field(
        default={},
        description="If a recipe names no traces, this picks one of aiperf's public data sets by model "
        'prefix, as in `"dsv4*" = "NAME"`. The first pattern that fits wins. The default is '
        "InferenceX's choice.",
    )


class SweepSettings(_Table):
    """This table says where and how `govern resweep` runs points. What a point runs belongs in its recipe."""

    executor: Literal["local", "slurm"] = Field(
        default="local", description="Where engines run: `local` or `slurm`. `--executor` overrides it."
    )
    container: Literal["auto", "docker", "apptainer", "pyxis"] = Field(
        default="auto",
        description="The container runtime: `docker`, `apptainer`, `pyxis` or `auto`. `auto` prefers docker "
        "on this host and pyxis under Slurm, and otherwise takes apptainer.",
    )
    container_args: list[str] = Field(default=[], description="More arguments for the container runtime.")
    mounts: list[str] = Field(
        default=[], description="More folders to mount in a container, each written as `host:inside`."
    )
    workspace_mounts: dict[str, str] = Field(
        default={},
        description="A launch script's container sees the repository at /workspace. If an image keeps its "
        'own files there, give another place, as in `"team/engine:*" = "/repo"`. The first '
        "pattern that fits wins.",
    )
    remap_root: bool = Field(
        default=False, description="If true, you are root in a pyxis container. Some setup scripts need that."
    )
    gpu_names: dict[str, str] = Field(
        default={},
        description="If a GPU's name does not contain its family, give some text that it does contain, as "
        'in `rtx6000pro = "RTX PRO 6000"`.',
    )
    fabric: dict[str, str] = Field(
        default={}, description="The value of each `@fabric.NAME` that the runner list does not give."
    )
    start_timeout: float = Field(
        default=3600,
        gt=0,
        description="How many seconds an engine may take to start, if its recipe has no `health_check`.",
    )
    stall_timeout: float = Field(
        default=300, gt=0, description="A point fails if no stream gets a token for this many seconds."
    )
    work_dir: str | None = Field(
        default=None,
        description="The folder for jobs and engine logs. Compute nodes must be able to see it. By default, "
        "it is govern-sweeps in the git directory.",
    )
    slurm: SlurmSettings = Field(default=SlurmSettings(), description="The `[sweep.slurm]` table.")
    agentic: AgenticSettings = Field(default=AgenticSettings(), description="The `[sweep.agentic]` table.")

    def uses_slurm(self, executor: str | None) -> bool:
        """`executor` is the value of --executor, if that was given."""
        return (executor or self.executor) == "slurm"
