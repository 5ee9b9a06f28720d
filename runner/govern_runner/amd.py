"""AMD's GPUs, from the JSON of `amd-smi` and of `rocm-smi`, which it replaces."""

import json
import re
from typing import Any, NamedTuple


class Card(NamedTuple):
    number: str
    name: str
    used_mib: int
    total_mib: int | None


def from_rocm_smi(output: str) -> list[Card]:
    cards = []
    for key, facts in (_document(output) or {}).items():
        if not key.startswith("card"):
            continue
        name = facts.get("Card Series") or facts.get("Card series", "")
        used = int(facts.get("VRAM Total Used Memory (B)", 0)) >> 20
        total = int(facts.get("VRAM Total Memory (B)", 0)) >> 20
        cards.append(Card(key.removeprefix("card"), name, used, total or None))
    return cards


def from_amd_smi(static: str, metric: str) -> list[Card]:
    """From the output of `static --asic` and of `metric --mem-usage`."""
    memory = {entry["gpu"]: entry.get("mem_usage") for entry in _entries(metric)}
    cards = []
    for entry in _entries(static):
        usage = memory.get(entry["gpu"])
        used, total = _mib(usage, "used_vram"), _mib(usage, "total_vram")
        cards.append(Card(str(entry["gpu"]), entry["asic"]["market_name"], used or 0, total))
    return cards


def _entries(output: str) -> list[dict[str, Any]]:
    """ROCm 6 prints a list, and ROCm 7 puts it under `gpu_data`."""
    match _document(output):
        case {"gpu_data": list(entries)} | list(entries):
            return entries
    return []


def _mib(usage: Any, name: str) -> int | None:
    """A figure comes with its unit or bare, and is `N/A` where the driver has none."""
    if not isinstance(usage, dict):
        return None
    match usage.get(name):
        case {"value": int(size)} | int(size):
            return size
    return None


def _document(output: str) -> Any:
    """Warnings may come before the JSON, and after it."""
    start = re.search(r"^(\{|\[\s*\{)", output, re.MULTILINE)
    if start is None:
        return None
    return json.JSONDecoder().raw_decode(output, start.start())[0]
