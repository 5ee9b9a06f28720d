"""Expand a config's entry into rows: job fields with defaults filled in, and their concurrencies.

The shape of each field decides how it is read, so one expansion serves every generation of the format.
"""

import posixpath
from collections.abc import Iterator
from typing import Any, NamedTuple

from govern.formats.configs import Malformed
from govern.formats.inferencex.workers import ROLES
from govern.settings.scenarios import AGENTIC, FIXED, SCENARIOS, VIDEO
from govern.support import limits
from govern.yaml.document import Keys

_LABELS = ("image", "model", "model-prefix", "precision", "framework", "runner")
_OPTIONAL_TEXTS = ("spec-decoding", "kv-offloading", "offloading", "srt-recipe", "eval-srt-recipe")
_STRUCTURE = ("scenarios", "seq-len-configs", "search-space", "multinode")
_CONCURRENCY_FIELDS = ("conc-list", "conc-start", "conc-end")
_SIZES = {"pp": 1, "dcp-size": 1, "pcp-size": 1, "ep": 1}
_CONTEXT_MARGIN = 256
_AGENTIC_SECONDS = 3600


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

    @property
    def block_keys(self) -> Keys:
        return self.keys[:-2]

    @property
    def workers(self) -> dict[str, dict[str, Any]]:
        """The fields that describe each role's workers, under the role's name in a recipe."""
        if "prefill" not in self.fields:
            return {"agg": self.fields}
        if "worker" in self.own_fields:
            return {"agg": self.fields["prefill"]}
        return {role: self.fields[role] for role in ROLES}

    def worker_keys(self, role: str) -> Keys:
        """The way from the row to the fields of one of its `workers`."""
        if "prefill" not in self.fields:
            return ()
        if role == "agg":
            return ("worker",)
        return (role,)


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
            row = _row(entry, scenario, block, _given(written), (*space, index))
            rows.append(row)
            points += len(row.concurrencies)
            if points > limits.POINTS_PER_CONFIG:
                raise Malformed((), f"has more points than the limit of {limits.POINTS_PER_CONFIG:,}")
    return rows


def doubling(start: int, end: int) -> list[int]:
    """4 to 48 gives 4, 8, 16, 32, 48."""
    values = [start]
    while values[-1] < end:
        values.append(min(values[-1] * 2, end))
    return values


def usual_context(fields: dict[str, Any]) -> int:
    """The `max-model-len` of a fixed-length job."""
    return int(fields["isl"] + fields["osl"] + _CONTEXT_MARGIN)


def _blocks(entry: dict[str, Any]) -> Iterator[tuple[str, Keys, dict[str, Any]]]:
    lists: list[tuple[str, Keys, Any]] = []
    if "seq-len-configs" in entry:
        lists.append((FIXED, ("seq-len-configs",), entry["seq-len-configs"]))
    if "scenarios" in entry or not lists:
        _expect(entry.get("scenarios"), dict, ("scenarios",), "must map scenarios to lists of blocks")
        for name, blocks in _given(entry["scenarios"]).items():
            lists.append((name, ("scenarios", name), blocks))
    for scenario, keys, blocks in lists:
        if scenario not in SCENARIOS:
            raise Malformed(keys, f"is not one of {', '.join(SCENARIOS)}")
        _expect(blocks, list, keys, "must be a list of blocks")
        for index, block in enumerate(blocks):
            _expect(block, dict, (*keys, index), "must be a mapping")
            yield scenario, (*keys, index), _given(block)


def _row(entry: dict[str, Any], scenario: str, block: dict[str, Any], row: dict[str, Any], keys: Keys) -> Row:
    block_keys = keys[:-2]
    multinode = entry.get("multinode", False)
    _expect(multinode, bool, ("multinode",), "must be true or false")
    fields: dict[str, Any] = {"spec-decoding": "none", "disagg": False, **_given(entry), **block, **row}
    for name in (*_STRUCTURE, *_CONCURRENCY_FIELDS):
        fields.pop(name, None)
    for name in (*_LABELS, *_OPTIONAL_TEXTS):
        _text(fields, name, keys)
    _text(fields, "srt-recipe-dir", ())
    share = _dram_share(fields.pop("dram-utilization", None), block_keys)

    if scenario == VIDEO:
        _require_video_fields(fields, keys)
    elif multinode:
        _add_roles(fields, keys)
    else:
        _refuse(fields, (*ROLES, "worker"), keys, "needs `multinode: true`")
        fields = _with_topology(fields, keys)

    if scenario == FIXED:
        _count(fields, "isl", block_keys)
        _count(fields, "osl", block_keys)
        fields.setdefault("max-model-len", usual_context(fields))
    if scenario == AGENTIC:
        fields.setdefault("kv-offloading", fields.pop("offloading", "none"))
        fields.setdefault("duration", _AGENTIC_SECONDS)
    if not isinstance(fields.get("kv-offload-backend", {}), dict):
        fields["kv-offload-backend"] = {"name": fields["kv-offload-backend"]}
    for name in ("kv-offload-backend", "router"):
        if isinstance(fields.get(name), dict):
            fields[name] = _given(fields[name])

    recipe_dir = fields.pop("srt-recipe-dir", None)
    if recipe_dir:
        recipe_dir = posixpath.normpath(recipe_dir)
    return Row(keys, scenario, multinode, fields, tuple(row), _concurrencies(row, keys), recipe_dir, share)


def _dram_share(share: Any, block_keys: Keys) -> float | None:
    if share is None:
        return None
    if type(share) not in (int, float) or not 0 < share <= 1:
        reason = f"must be a number above 0 and at most 1, not {share!r}"
        raise Malformed((*block_keys, "dram-utilization"), reason)
    return float(share)


def _require_video_fields(fields: dict[str, Any], keys: Keys) -> None:
    _count(fields, "gpus", keys)
    for name in ("spec", "set"):
        _text(fields, name, keys[:-2], required=True)
    _refuse(fields, ("tp", *ROLES), keys, "does not belong in a video row")


def _add_roles(fields: dict[str, Any], keys: Keys) -> None:
    if "worker" in fields:
        _expect(fields["worker"], dict, (*keys, "worker"), "must be a mapping")
        worker = _worker({"num-worker": 1} | _given(fields.pop("worker")), (*keys, "worker"))
        idle = {name: value for name, value in worker.items() if name != "additional-settings"}
        fields["prefill"] = worker
        fields["decode"] = idle | {"num-worker": 0}
    else:
        for role in ROLES:
            fields[role] = _worker(fields.get(role), (*keys, role))
    if "num-nodes" in fields:
        _count(fields, "num-nodes", keys)


def _worker(worker: Any, keys: Keys) -> dict[str, Any]:
    _expect(worker, dict, keys, "must be a mapping")
    filled = _with_topology(_given(worker), keys)
    _count(filled, "num-worker", keys, least=0)
    settings = filled.get("additional-settings", [])
    _expect(settings, list, (*keys, "additional-settings"), "must be a list")
    for index, setting in enumerate(settings):
        _expect(setting, str, (*keys, "additional-settings", index), "must be text of the form NAME=value")
    return filled


def _with_topology(fields: dict[str, Any], keys: Keys) -> dict[str, Any]:
    filled = dict(fields)
    for name, default in _SIZES.items():
        filled.setdefault(name, default)
    filled.setdefault("dp-attn", False)
    for name in ("tp", *_SIZES):
        _count(filled, name, keys)
    if "dwdp-size" in filled:
        _count(filled, "dwdp-size", keys)
    _expect(filled["dp-attn"], bool, (*keys, "dp-attn"), "must be true or false")
    return filled


def _concurrencies(row: dict[str, Any], keys: Keys) -> list[int]:
    is_range = "conc-start" in row or "conc-end" in row
    is_list = "conc-list" in row
    if is_range == is_list:
        raise Malformed(keys, "needs either conc-list, or conc-start and conc-end")
    if is_range:
        start = _count(row, "conc-start", keys)
        end = _count(row, "conc-end", keys)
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


def _refuse(fields: dict[str, Any], names: tuple[str, ...], keys: Keys, reason: str) -> None:
    for name in names:
        if name in fields:
            raise Malformed((*keys, name), reason)


def _count(fields: dict[str, Any], name: str, keys: Keys, least: int = 1) -> int:
    value = fields.get(name)
    if type(value) is int and value >= least:
        return value
    if value is None:
        raise Malformed((*keys, name), "is missing")
    reason = f"must be a whole number of at least {least}, not {value!r}"
    if isinstance(value, str) and value.strip().isdigit():
        reason += " (remove the quotes)"
    raise Malformed((*keys, name), reason)


def _text(fields: dict[str, Any], name: str, keys: Keys, *, required: bool = False) -> None:
    if required or name in fields:
        _expect(fields.get(name), str, (*keys, name), "must be text")


def _expect(value: Any, kind: type, keys: Keys, reason: str) -> None:
    if isinstance(value, kind):
        return
    if value is None:
        raise Malformed(keys, "is missing or empty")
    raise Malformed(keys, f"{reason}, not {value!r:.60}")
