"""What a sweep through Slurm would lack, as far as the host that submits it can tell."""

import socket
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from govern.support.words import some
from govern.sweep.diagnosis import Diagnosis, lacking, sound, unknown
from govern.sweep.settings import SweepSettings
from govern.sweep.starts import PointSetup
from govern_runner import host, slurm
from govern_runner.job import RunnerError, Srtctl

_NETWORK_FILE_SYSTEMS = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "weka", "panfs", "cifs", "virtiofs")


def diagnose(setups: Sequence[PointSetup], settings: SweepSettings, work: Path) -> Iterator[Diagnosis]:
    for program in ("sbatch", "squeue", "sinfo"):
        if not host.which(program):
            yield lacking("slurm", f"{program} is not on PATH", "run this on the cluster's login node")
            return
    try:
        partitions = slurm.partitions()
    except RunnerError as error:
        yield lacking("slurm", str(error), "see whether Slurm's controller is up")
        return
    wanted = {settings.slurm.partition_of(setup.point.launch.hardware) for setup in setups if setup.devices}
    nodes: set[str] = set()
    for name in sorted(wanted, key=str):
        chosen = [one for one in partitions if one.name == name or (name is None and one.is_default)]
        yield _partition(name, chosen, partitions)
        nodes.update(partition.nodes for partition in chosen)
    if wanted:
        yield unknown("gpus", "a compute node's GPUs cannot be seen from here", "run `govern doctor` on one")
    if any(isinstance(setup.method, Srtctl) for setup in setups):
        yield _srtctl()
    if nodes != {socket.gethostname().partition(".")[0]}:
        yield _shared("jobs", work, "set sweep.work-dir to a folder that they share")
        python = Path(settings.slurm.python or sys.prefix)
        yield _shared("Python", python, "install govern on a shared disk, or set sweep.slurm.python")


def _partition(
    name: str | None, chosen: Sequence[slurm.Partition], partitions: Sequence[slurm.Partition]
) -> Diagnosis:
    remedy = f"set sweep.slurm.partition to one of {some([one.name for one in partitions])}"
    if not chosen and name is None:
        return lacking("slurm", "the cluster has no default partition", remedy)
    if not chosen:
        return lacking("slurm", f"the cluster has no partition {name}", remedy)
    if chosen[0].state != "up":
        return lacking("slurm", f"the partition {chosen[0].name} is {chosen[0].state}", remedy)
    return sound("slurm", f"the partition {chosen[0].name} is up")


def _srtctl() -> Diagnosis:
    remedy = f"install srt-slurm {slurm.OLDEST_SRTCTL} or later"
    if not host.which("srtctl"):
        return lacking("slurm", "srtctl is not on PATH", remedy)
    if not slurm.srtctl_takes_json():
        return lacking("slurm", "`srtctl apply` has no --json", remedy)
    return sound("slurm", "srtctl")


def _shared(purpose: str, path: Path, remedy: str) -> Diagnosis:
    """Only a job could prove it. The kind of file system is a good sign."""
    import psutil

    mounts = [
        one for one in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(one.mountpoint)
    ]
    kind = max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype
    if any(word in kind for word in _NETWORK_FILE_SYSTEMS):
        return sound("shared", f"{path}, for {purpose}, is on {kind}")
    return unknown("shared", f"{path}, for {purpose}, is on {kind}, which compute nodes may not see", remedy)
