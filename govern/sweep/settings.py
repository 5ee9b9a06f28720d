"""The `[sweep]` table of govern.toml."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from govern.model.launch import Hardware


class _Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, alias_generator=lambda name: name.replace("_", "-")
    )


class SlurmSettings(_Table):
    """How jobs are submitted under `--executor slurm`."""

    partition: str | None = Field(default=None, description="The partition. By default, the cluster's.")
    partitions: dict[str, str] = Field(
        default={}, description="The partition for each runner label or GPU family, where they differ."
    )
    account: str | None = Field(default=None, description="The account that jobs are charged to.")
    time_limit: str | None = Field(default=None, description="Each job's time limit, as sbatch writes it.")
    args: list[str] = Field(
        default=[],
        description="More arguments for sbatch. `{gpus}` stands for the job's GPU count, and "
        "`--gres` or `--gpus` here replaces govern's `--gpus-per-node`.",
    )
    python: str | None = Field(
        default=None,
        description="A Python with govern[sweep] on the compute nodes. By default, govern's own.",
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
    """How traces are replayed."""

    aiperf: str = Field(default="aiperf", description="The aiperf program, if it is not on PATH.")
    args: list[str] = Field(default=[], description="More arguments for `aiperf profile`.")
    datasets: dict[str, str] = Field(
        default={},
        description="aiperf's public data set for each pattern of model prefixes, where the recipe names "
        "no traces. The first match wins. The default is InferenceX's choice.",
    )


class SweepSettings(_Table):
    """Where and how `govern resweep` runs points. What a point runs is in its recipe."""

    executor: Literal["local", "slurm"] = Field(default="local", description="The default for --executor.")
    container: Literal["auto", "docker", "apptainer", "pyxis"] = Field(
        default="auto",
        description="What runs an image. `auto` takes docker, or under Slurm pyxis, and else apptainer.",
    )
    container_args: list[str] = Field(default=[], description="More arguments for the container runtime.")
    mounts: list[str] = Field(default=[], description="More folders for a container, each as `host:inside`.")
    workspace_mounts: dict[str, str] = Field(
        default={},
        description="For each pattern of images that keep files of their own in /workspace, where a launch "
        "script's container sees the repository instead. The first match wins.",
    )
    remap_root: bool = Field(
        default=False, description="Under pyxis, be root in the container, as setup scripts may need."
    )
    gpu_names: dict[str, str] = Field(
        default={},
        description="For a GPU family that a device's name does not spell, text that the name contains.",
    )
    fabric: dict[str, str] = Field(
        default={}, description="The value of each `@fabric.NAME` that the runner list does not give."
    )
    start_timeout: float = Field(
        default=3600,
        gt=0,
        description="Seconds that an engine may take to start, where the recipe has no `health_check`.",
    )
    stall_timeout: float = Field(
        default=300, gt=0, description="Seconds without a token on any stream before a point fails."
    )
    work_dir: str | None = Field(
        default=None,
        description="The folder for jobs and engine logs, which compute nodes must see. "
        "By default, govern-sweeps in the git directory.",
    )
    slurm: SlurmSettings = Field(default=SlurmSettings(), description="The `[sweep.slurm]` table.")
    agentic: AgenticSettings = Field(default=AgenticSettings(), description="The `[sweep.agentic]` table.")
