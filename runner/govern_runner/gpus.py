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

_IDLE_MIB = 1024
"""What a driver and a display may hold on a GPU that nothing computes on."""
_SETTLE_SECONDS = 3
_DRAIN_SECONDS = 60
_DRAIN_SLACK_MIB = 256
# NVML's bits. The software power cap is left out: a card under full load normally sits at it.
_SLOWDOWNS = {0x08: "hardware slowdown", 0x20: "heat", 0x40: "heat", 0x80: "power brake"}


@dataclass(frozen=True)
class Gpu:
    vendor: Literal["nvidia", "amd"]
    index: str
    uuid: str
    name: str = ""
    used_mib: int = 0
    total_mib: int | None = None

    @property
    def is_in_use(self) -> bool:
        return self.used_mib > _IDLE_MIB


def visible() -> list[Gpu]:
    """The GPUs that this process may use."""
    gpus = _nvidia() or _amd()
    allowed = os.environ.get(selector(gpus)) if gpus else None
    if allowed is None:
        return gpus
    wanted = [word.strip() for word in allowed.split(",") if word.strip()]
    return [
        gpu
        for word in wanted
        for gpu in gpus
        if word == gpu.index or (word.startswith("GPU-") and gpu.uuid.startswith(word))
    ]


def selection(gpus: Sequence[Gpu]) -> dict[str, str]:
    """The environment that confines a process to these GPUs, or to none."""
    chosen = {selector(gpus): ",".join(gpu.index for gpu in gpus)}
    # CUDA numbers devices by speed unless told otherwise; nvidia-smi numbers them by bus.
    return {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", **chosen} if gpus and gpus[0].vendor == "nvidia" else chosen


def fits(gpu: Gpu, hardware: Devices) -> bool:
    """Whole words only: a GH200 is not an H200, but an `RTX PRO 6000` is an `rtx6000pro`."""
    if hardware.device_name:
        return hardware.device_name.lower() in gpu.name.lower()
    family = hardware.family.lower()
    words = [word for word in re.findall(r"[a-z0-9]+", gpu.name.lower()) if word in family]
    return any("".join(some) == family for size in (1, 2, 3) for some in permutations(words, size))


def imagined(hardware: Devices) -> list[Gpu]:
    """Stand-ins for showing a command on a host that lacks the GPUs."""
    vendor: Literal["nvidia", "amd"] = "amd" if re.match(r"mi\d", hardware.family) else "nvidia"
    return [Gpu(vendor, str(index), str(index)) for index in range(hardware.gpus)]


def describe(gpus: Sequence[Gpu]) -> str:
    if gpus:
        return gpus[0].name
    cpuinfo = Path("/proc/cpuinfo")
    found = re.search(r"^model name\s*: (.+)$", cpuinfo.read_text(), re.M) if cpuinfo.exists() else None
    return found[1] if found else platform.machine()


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
    if gpus[0].vendor != "nvidia":
        return None
    output = _ask("nvidia-smi", "--query-gpu=uuid,clocks_throttle_reasons.active", "--format=csv,noheader")
    masks = dict(re.findall(r"^(\S+), (0x[0-9A-Fa-f]+)\s*$", output, re.MULTILINE))
    causes = set()
    for gpu in gpus:
        if gpu.uuid not in masks:
            return None
        causes |= {cause for bit, cause in _SLOWDOWNS.items() if int(masks[gpu.uuid], 16) & bit}
    return causes


def selector(gpus: Sequence[Gpu]) -> str:
    return "ROCR_VISIBLE_DEVICES" if gpus and gpus[0].vendor == "amd" else "CUDA_VISIBLE_DEVICES"


def _nvidia() -> list[Gpu]:
    query = "--query-gpu=index,uuid,name,memory.used,memory.total"
    gpus = []
    for line in _ask("nvidia-smi", query, "--format=csv,noheader,nounits").splitlines():
        match [cell.strip() for cell in line.split(",")]:
            case [index, uuid, name, *memory] if memory:
                # Boards with unified memory report `[N/A]`.
                sizes = map(int, takewhile(str.isdigit, memory[:2]))
                gpus.append(Gpu("nvidia", index, uuid, name, *sizes))
    return gpus


def _amd() -> list[Gpu]:
    cards = amd.from_rocm_smi(_ask("rocm-smi", "--showproductname", "--showmeminfo", "vram", "--json"))
    if not cards:
        static = _ask("amd-smi", "static", "--asic", "--json")
        cards = amd.from_amd_smi(static, _ask("amd-smi", "metric", "--mem-usage", "--json"))
    return [
        Gpu("amd", card.number, f"card{card.number}", card.name, card.used_mib, card.total_mib)
        for card in cards
    ]


def _ask(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except subprocess.SubprocessError:
        return ""
    return done.stdout
