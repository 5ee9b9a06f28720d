"""The host's GPUs, as their vendors' tools report them."""

import json
import os
import platform
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Literal

from govern_runner.job import Devices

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


def visible() -> list[Gpu]:
    """The GPUs that this process may use."""
    gpus = _nvidia() or _amd()
    allowed = os.environ.get(_selector(gpus)) if gpus else None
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
    chosen = {_selector(gpus): ",".join(gpu.index for gpu in gpus)}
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


def _selector(gpus: Sequence[Gpu]) -> str:
    return "ROCR_VISIBLE_DEVICES" if gpus and gpus[0].vendor == "amd" else "CUDA_VISIBLE_DEVICES"


def _nvidia() -> list[Gpu]:
    output = _ask("nvidia-smi", "--query-gpu=index,uuid,name,memory.used", "--format=csv,noheader,nounits")
    rows = [[cell.strip() for cell in line.split(",")] for line in output.splitlines()]
    # Boards with unified memory report `[N/A]`.
    return [
        Gpu("nvidia", row[0], row[1], row[2], int(row[3]) if row[3].isdigit() else 0)
        for row in rows
        if len(row) == 4
    ]


def _amd() -> list[Gpu]:
    output = _ask("rocm-smi", "--showproductname", "--showmeminfo", "vram", "--json")
    # Warnings may precede the JSON.
    cards: dict[str, dict[str, str]] = next(
        (json.loads(line) for line in output.splitlines() if line.startswith("{")), {}
    )
    return [
        Gpu(
            "amd",
            card.removeprefix("card"),
            card,
            facts.get("Card Series") or facts.get("Card series", ""),
            int(facts.get("VRAM Total Used Memory (B)", 0)) >> 20,
        )
        for card, facts in cards.items()
        if card.startswith("card")
    ]


def _ask(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except subprocess.SubprocessError:
        return ""
    return done.stdout
