"""Expand a config's entry into rows: job fields with defaults filled in, and their concurrencies.

The shape of each field decides how it is read, so one expansion serves every generation of the format.
"""

import math
import posixpath
from collections.abc import Iterator
from typing import Any, NamedTuple

from govern.settings.scenarios import AGENTIC, FIXED, SCENARIOS, VIDEO
from govern.support import limits
from govern.yaml.document import Keys, dotted

ROLES = ("prefill", "decode")

_LABELS = ("image", "model", "model-prefix", "precision", "framework", "runner")
_SIZES = {"pp": 1, "dcp-size": 1, "pcp-size": 1, "ep": 1}
_CONTEXT_MARGIN = 256
_AGENTIC_SECONDS = 3600


class Malformed(Exception):
    """An entry cannot be expanded."""

    def __init__(self, keys: Keys, reason: str) -> None:
        super().__init__(
            f"{dotted(keys[-1:] if keys and isinstance(keys[-1], str) else keys[-2:])} {reason}".strip()
        )
        self.keys = keys


class Row(NamedTuple):
    keys: Keys
    """The way from the config's entry to this row."""
    scenario: str
    multinode: bool
    fields: dict[str, Any]
    """Entry, block and row fields as a job has them. Unknown fields are kept."""
    own_fields: tuple[str, ...]
    """The names that the row itself sets."""
    concurrencies: list[int]
    recipe_dir: str | None
    dram_utilization: float | None


def expand(entry: Any) -> list[Row]:
    _expect(entry, dict, (), "must be a mapping of settings")
    for name in _LABELS:
        _text(entry, name, (), required=True)
    rows = []
    points = 0
    for scenario, keys, block in _blocks(entry):
        space = (*keys, "search-space")
        _expect(block.get("search-space"), list, space, "must be a list of rows")
        for index, written in enumerate(block["search-space"]):
            _expect(written, dict, (*space, index), "must be a mapping")
            rows.append(_row(entry, scenario, block, _given(written), (*space, index)))
            points += len(rows[-1].concurrencies)
            if points > limits.POINTS_PER_CONFIG:
                raise Malformed((), f"has more points than the limit of {limits.POINTS_PER_CONFIG:,}")
    return rows


def doubling(start: int, end: int) -> list[int]:
    """4 to 48 gives 4, 8, 16, 32, 48."""
    values = [start]
    while values[-1] < end:
        values.append(min(values[-1] * 2, end))
    return values


def worker_gpus(worker: dict[str, Any]) -> int:
    """GPUs of one worker, or of a single-node job. Expert and decode-context parallelism add none."""
    if "tp" not in worker:
        return int(worker["gpus"])
    return math.prod(int(worker.get(size, 1)) for size in ("tp", "pp", "pcp-size", "dwdp-size"))


def job_gpus(job: dict[str, Any]) -> int:
    if "prefill" not in job:
        return worker_gpus(job)
    return sum(job[role]["num-worker"] * worker_gpus(job[role]) for role in ROLES)


def exported(job: dict[str, Any]) -> dict[str, str]:
    """The `additional-settings` of both roles. Decode's are exported last, so they win."""
    return {name: value for role in ROLES if role in job for name, value in role_settings(job[role]).items()}


def role_settings(worker: dict[str, Any]) -> dict[str, str]:
    return dict(setting.partition("=")[::2] for setting in worker.get("additional-settings", ()))


def gpu_family(runner: str) -> str:
    return runner.removeprefix("cluster:").partition("-")[0]


def _blocks(entry: dict[str, Any]) -> Iterator[tuple[str, Keys, dict[str, Any]]]:
    lists: list[tuple[str, Keys, Any]] = []
    if "seq-len-configs" in entry:
        lists.append((FIXED, ("seq-len-configs",), entry["seq-len-configs"]))
    if "scenarios" in entry or not lists:
        _expect(entry.get("scenarios"), dict, ("scenarios",), "must map scenarios to lists of blocks")
        lists += [(name, ("scenarios", name), blocks) for name, blocks in _given(entry["scenarios"]).items()]
    for scenario, keys, blocks in lists:
        if scenario not in SCENARIOS:
            raise Malformed(keys, f"is not one of {', '.join(SCENARIOS)}")
        _expect(blocks, list, keys, "must be a list of blocks")
        for index, block in enumerate(blocks):
            _expect(block, dict, (*keys, index), "must be a mapping")
            yield scenario, (*keys, index), _given(block)


def _row(entry: dict[str, Any], scenario: str, block: dict[str, Any], row: dict[str, Any], keys: Keys) -> Row:
    multinode = entry.get("multinode", False)
    _expect(multinode, bool, ("multinode",), "must be true or false")
    fields: dict[str, Any] = {"spec-decoding": "none", "disagg": False, **_given(entry), **block, **row}
    for name in (
        "scenarios",
        "seq-len-configs",
        "search-space",
        "multinode",
        "conc-list",
        "conc-start",
        "conc-end",
    ):
        fields.pop(name, None)
    for name in (*_LABELS, "spec-decoding", "kv-offloading", "offloading", "srt-recipe", "eval-srt-recipe"):
        _text(fields, name, keys)
    _text(fields, "srt-recipe-dir", ())
    share = fields.pop("dram-utilization", None)
    if share is not None and (type(share) not in (int, float) or not 0 < share <= 1):
        raise Malformed(
            (*keys[:-2], "dram-utilization"), f"must be a number above 0 and at most 1, not {share!r}"
        )

    if scenario == VIDEO:
        _count(fields, "gpus", keys)
        for name in ("spec", "set"):
            _text(fields, name, keys[:-2], required=True)
        for name in ("tp", *ROLES):
            if name in fields:
                raise Malformed((*keys, name), "does not belong in a video row")
    elif multinode:
        _add_roles(fields, keys)
    elif stray := next((name for name in (*ROLES, "worker") if name in fields), None):
        raise Malformed((*keys, stray), "needs `multinode: true`")
    else:
        fields = _topology(fields, keys)
    if scenario == FIXED:
        lengths = _count(fields, "isl", keys[:-2]) + _count(fields, "osl", keys[:-2])
        fields.setdefault("max-model-len", lengths + _CONTEXT_MARGIN)
    if scenario == AGENTIC:
        fields.setdefault("kv-offloading", fields.pop("offloading", "none"))
        fields.setdefault("duration", _AGENTIC_SECONDS)
    if not isinstance(fields.get("kv-offload-backend", {}), dict):
        fields["kv-offload-backend"] = {"name": fields["kv-offload-backend"]}
    for name in ("kv-offload-backend", "router"):
        if isinstance(fields.get(name), dict):
            fields[name] = _given(fields[name])
    recipe_dir = fields.pop("srt-recipe-dir", None)
    recipe_dir = recipe_dir and posixpath.normpath(recipe_dir)
    return Row(keys, scenario, multinode, fields, tuple(row), _concurrencies(row, keys), recipe_dir, share)


def _add_roles(fields: dict[str, Any], keys: Keys) -> None:
    if "worker" in fields:
        _expect(fields["worker"], dict, (*keys, "worker"), "must be a mapping")
        worker = _worker({"num-worker": 1} | _given(fields.pop("worker")), (*keys, "worker"))
        idle = {name: value for name, value in worker.items() if name != "additional-settings"}
        fields.update(prefill=worker, decode=idle | {"num-worker": 0})
    else:
        fields.update({role: _worker(fields.get(role), (*keys, role)) for role in ROLES})
    if "num-nodes" in fields:
        _count(fields, "num-nodes", keys)


def _worker(worker: Any, keys: Keys) -> dict[str, Any]:
    _expect(worker, dict, keys, "must be a mapping")
    filled = _topology(_given(worker), keys)
    _count(filled, "num-worker", keys, least=0)
    settings = filled.get("additional-settings", [])
    _expect(settings, list, (*keys, "additional-settings"), "must be a list")
    for index, setting in enumerate(settings):
        _expect(setting, str, (*keys, "additional-settings", index), "must be text of the form NAME=value")
    return filled


def _topology(fields: dict[str, Any], keys: Keys) -> dict[str, Any]:
    filled = fields | {
        name: fields.get(name, default) for name, default in (_SIZES | {"dp-attn": False}).items()
    }
    for name in ("tp", *_SIZES, *(["dwdp-size"] if "dwdp-size" in filled else [])):
        _count(filled, name, keys)
    _expect(filled["dp-attn"], bool, (*keys, "dp-attn"), "must be true or false")
    return filled


def _concurrencies(row: dict[str, Any], keys: Keys) -> list[int]:
    ranged = "conc-start" in row or "conc-end" in row
    if ranged == ("conc-list" in row):
        raise Malformed(keys, "needs either conc-list, or conc-start and conc-end")
    if ranged:
        start, end = _count(row, "conc-start", keys), _count(row, "conc-end", keys)
        if start > end:
            raise Malformed((*keys, "conc-start"), f"{start} is above conc-end {end}")
        values = doubling(start, end)
    else:
        _expect(row["conc-list"] or None, list, (*keys, "conc-list"), "must be a list of concurrencies")
        values = [_count({"conc-list": value}, "conc-list", keys) for value in row["conc-list"]]
    if max(values) > limits.CONCURRENCY:
        raise Malformed(keys, f"has a concurrency past the limit of {limits.CONCURRENCY:,}")
    return values


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    """An explicit null means the default."""
    return {name: value for name, value in fields.items() if value is not None}


def _count(fields: dict[str, Any], name: str, keys: Keys, least: int = 1) -> int:
    value = fields.get(name)
    if type(value) is int and value >= least:
        return value
    if value is None:
        raise Malformed((*keys, name), "is missing")
    quoted = " (remove the quotes)" if isinstance(value, str) and value.strip().isdigit() else ""
    raise Malformed((*keys, name), f"must be a whole number of at least {least}, not {value!r}{quoted}")


def _text(fields: dict[str, Any], name: str, keys: Keys, *, required: bool = False) -> None:
    if required or name in fields:
        _expect(fields.get(name), str, (*keys, name), "must be text")


def _expect(value: Any, kind: type, keys: Keys, reason: str) -> None:
    if not isinstance(value, kind):
        raise Malformed(keys, "is missing or empty" if value is None else f"{reason}, not {value!r:.60}")
