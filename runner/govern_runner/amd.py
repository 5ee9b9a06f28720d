"""AMD's GPUs, from the JSON of `amd-smi` and of `rocm-smi`, which it replaces.

Both tools number the cards by their place on the bus. The runtime, which reads `HIP_VISIBLE_DEVICES`, numbers
them by their node in the kernel's driver. On many hosts with eight cards, the two orders differ.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple


class Card(NamedTuple):
    number: str
    """As the tools count."""
    name: str
    used_mib: int
    total_mib: int | None


def from_rocm_smi(output: str) -> list[Card]:
    """From the output of `--showproductname --showmeminfo vram`, in the runtime's order."""
    cards = []
    nodes = []
    for key, facts in (_document(output) or {}).items():
        if not key.startswith("card"):
            continue
        name = facts.get("Card Series") or facts.get("Card series", "")
        used = int(facts.get("VRAM Total Used Memory (B)", 0)) >> 20
        total = int(facts.get("VRAM Total Memory (B)", 0)) >> 20
        cards.append(Card(key.removeprefix("card"), name, used, total or None))
        nodes.append(facts.get("Node ID"))
    return _by_node(cards, nodes)


def from_amd_smi(static: str, metric: str, listed: str = "") -> list[Card]:
    """From the output of `static --asic`, `metric --mem-usage` and `list`, in the runtime's order."""
    memory = {entry["gpu"]: entry.get("mem_usage") for entry in _entries(metric)}
    node_of = {entry["gpu"]: entry.get("node_id") for entry in _entries(listed)}
    cards = []
    nodes = []
    for entry in _entries(static):
        usage = memory.get(entry["gpu"])
        used, total = _mib(usage, "used_vram"), _mib(usage, "total_vram")
        cards.append(Card(str(entry["gpu"]), entry["asic"]["market_name"], used or 0, total))
        nodes.append(node_of.get(entry["gpu"]))
    return _by_node(cards, nodes)


def _by_node(cards: list[Card], nodes: Sequence[Any]) -> list[Card]:
    """Older releases of the tools name no nodes, and then their own order stays."""
    if not all(str(node).isdecimal() for node in nodes):
        return cards
    return [card for _, card in sorted(zip(map(int, nodes), cards, strict=True))]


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
