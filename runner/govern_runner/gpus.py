"""The host's GPUs, as their vendors' tools report them."""

import os
import platform
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations, takewhile
from pathlib import Path
from typing import Literal

from govern_runner import amd
from govern_runner.job import Devices

Vendor = Literal["nvidia", "amd"]

_CUDA = "CUDA_VISIBLE_DEVICES"
_HIP = "HIP_VISIBLE_DEVICES"
_ROCR = "ROCR_VISIBLE_DEVICES"
_IDLE_MIB = 1024
"""What a driver and a display may hold on a GPU that nothing computes on."""
_SETTLE_SECONDS = 3
_DRAIN_SECONDS = 60
_DRAIN_SLACK_MIB = 256
# NVML's bits. The software power cap is left out: a card under full load normally sits at it.
_SLOWDOWNS = {0x08: "hardware slowdown", 0x20: "heat", 0x40: "heat", 0x80: "power brake"}


@dataclass(frozen=True)
class Gpu:
    vendor: Vendor
    index: str
    """As the vendor's runtime counts. A MIG instance has its GPU's."""
    uuid: str
    name: str = ""
    used_mib: int = 0
    total_mib: int | None = None

    @property
    def is_in_use(self) -> bool:
        return self.used_mib > _IDLE_MIB

    @property
    def is_mig_instance(self) -> bool:
        return self.uuid.startswith("MIG-")


def visible() -> list[Gpu]:
    """The GPUs that this process may use."""
    nvidia = _nvidia()
    if nvidia:
        return _allowed_by_cuda(nvidia)
    return _allowed_by_rocm(_amd())


def selector(gpus: Sequence[Gpu]) -> str:
    """The variable that chooses among these GPUs. Ray, which vLLM may import, refuses ROCR's."""
    if are_amd(gpus):
        return _HIP
    return _CUDA


def selection(gpus: Sequence[Gpu]) -> dict[str, str]:
    """The environment that confines a process to these GPUs, or to none."""
    names = [gpu.uuid if gpu.is_mig_instance else gpu.index for gpu in gpus]
    chosen = {selector(gpus): ",".join(names)}
    if gpus and not are_amd(gpus):
        # CUDA numbers devices by speed unless told otherwise; nvidia-smi numbers them by bus.
        chosen["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    return chosen


def rival_selectors(gpus: Sequence[Gpu]) -> tuple[str, ...]:
    """The variables that must be unset for `selection` to hold.

    ROCm applies each list to the GPUs that the one before it left, so 4,5,6,7 twice over leaves none.
    Slurm sets all of these by default, and launch scripts copy ROCR's list to HIP's.
    """
    if are_amd(gpus):
        return (_ROCR, _CUDA, "GPU_DEVICE_ORDINAL")
    return ()


def are_amd(gpus: Sequence[Gpu]) -> bool:
    return any(gpu.vendor == "amd" for gpu in gpus)


def fits(gpu: Gpu, hardware: Devices) -> bool:
    """Whole words only: a GH200 is not an H200, but an `RTX PRO 6000` is an `rtx6000pro`."""
    stated = (hardware.device_name or "").lower()
    # A part of a GPU would otherwise pass for the whole of one.
    if gpu.is_mig_instance and "mig" not in stated:
        return False
    if stated:
        return stated in gpu.name.lower()
    family = hardware.family.lower()
    words = [word for word in re.findall(r"[a-z0-9]+", gpu.name.lower()) if word in family]
    return any("".join(some) == family for size in (1, 2, 3) for some in permutations(words, size))


def imagined(hardware: Devices) -> list[Gpu]:
    """Stand-ins for showing a command on a host that lacks the GPUs."""
    vendor: Vendor = "nvidia"
    if re.match(r"mi\d", hardware.family):
        vendor = "amd"
    return [Gpu(vendor, str(index), str(index)) for index in range(hardware.gpus)]


def describe(gpus: Sequence[Gpu]) -> str:
    if gpus:
        return gpus[0].name
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists():
        found = re.search(r"^model name\s*: (.+)$", cpuinfo.read_text(), re.MULTILINE)
        if found:
            return found[1]
    return platform.machine()


def wait_until_drained(before: Sequence[Gpu]) -> None:
    """A dead engine's memory is freed late, and the next engine sizes its cache by what is free."""
    limits = {gpu.uuid: gpu.used_mib + _DRAIN_SLACK_MIB for gpu in before}
    deadline = time.monotonic() + _DRAIN_SECONDS
    while limits and time.monotonic() < deadline:
        if all(gpu.used_mib <= limits[gpu.uuid] for gpu in visible() if gpu.uuid in limits):
            return
        time.sleep(0.5)


def in_use(chosen: Sequence[Gpu]) -> list[Gpu]:
    """Those that another program holds. An engine that has just died is given a moment to let go."""
    if not any(gpu.is_in_use for gpu in chosen):
        return []
    time.sleep(_SETTLE_SECONDS)
    uuids = {gpu.uuid for gpu in chosen}
    return [gpu for gpu in visible() if gpu.uuid in uuids and gpu.is_in_use]


def slowdowns(gpus: Sequence[Gpu]) -> set[str] | None:
    """Why any of these GPUs is slowed down now. None where that cannot be told."""
    if are_amd(gpus):
        return None
    output = _ask("nvidia-smi", "--query-gpu=uuid,clocks_throttle_reasons.active", "--format=csv,noheader")
    masks = dict(re.findall(r"^(\S+), (0x[0-9A-Fa-f]+)\s*$", output, re.MULTILINE))
    causes = set()
    for gpu in gpus:
        if gpu.uuid not in masks:
            return None
        causes |= {cause for bit, cause in _SLOWDOWNS.items() if int(masks[gpu.uuid], 16) & bit}
    return causes


def _nvidia() -> list[Gpu]:
    query = "--query-gpu=index,uuid,name,memory.used,memory.total"
    whole = []
    for line in _ask("nvidia-smi", query, "--format=csv,noheader,nounits").splitlines():
        match [cell.strip() for cell in line.split(",")]:
            case [index, uuid, name, *memory] if memory:
                # Unified memory reads `[N/A]`, and a GPU in MIG mode may read `[Insufficient Permissions]`.
                sizes = map(int, takewhile(str.isdigit, memory[:2]))
                whole.append(Gpu("nvidia", index, uuid, name, *sizes))
    if not whole:
        return []
    listing = _ask("nvidia-smi", "--list-gpus")
    gpus = []
    for gpu in whole:
        gpus += _mig_instances(gpu, listing) or [gpu]
    return gpus


def _mig_instances(gpu: Gpu, listing: str) -> list[Gpu]:
    """A query names only whole GPUs. The listing has each instance on a line under its GPU."""
    below = listing.partition(f"(UUID: {gpu.uuid})")[2].partition("\nGPU ")[0]
    instances = []
    for profile, uuid in re.findall(r"(MIG \S+) +Device +\d+: \(UUID: (MIG-\S+)\)", below):
        instances.append(Gpu("nvidia", gpu.index, uuid, f"{gpu.name} {profile}"))
    return instances


def _allowed_by_cuda(gpus: list[Gpu]) -> list[Gpu]:
    if _CUDA not in os.environ:
        return gpus
    allowed = []
    for word in _words(os.environ[_CUDA]):
        if word.startswith(("GPU-", "MIG-")):
            allowed += [gpu for gpu in gpus if gpu.uuid.startswith(word)]
        else:
            allowed += [gpu for gpu in gpus if gpu.index == word]
    return allowed


def _amd() -> list[Gpu]:
    cards = amd.from_rocm_smi(_ask("rocm-smi", "--showproductname", "--showmeminfo", "vram", "--json"))
    if not cards:
        static = _ask("amd-smi", "static", "--asic", "--json")
        metric = _ask("amd-smi", "metric", "--mem-usage", "--json")
        cards = amd.from_amd_smi(static, metric, _ask("amd-smi", "list", "--json"))
    return [
        Gpu("amd", str(index), f"card{card.number}", card.name, card.used_mib, card.total_mib)
        for index, card in enumerate(cards)
    ]


def _allowed_by_rocm(gpus: list[Gpu]) -> list[Gpu]:
    """HIP's list counts among the GPUs that ROCR's left, unless it is only a copy of that."""
    lists = [os.environ[name] for name in (_ROCR, _HIP) if name in os.environ]
    for numbers in dict.fromkeys(lists):
        by_number = {str(number): gpu for number, gpu in enumerate(gpus)}
        gpus = [by_number[word] for word in _words(numbers) if word in by_number]
    return gpus


def _words(listed: str) -> list[str]:
    return [word.strip() for word in listed.split(",")]


def _ask(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except subprocess.SubprocessError:
        return ""
    return done.stdout
