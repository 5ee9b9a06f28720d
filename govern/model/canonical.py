"""The canonical inputs of a point, and the fingerprint that hashes them.

Results are stored under fingerprints. Any change to what this module gives for the same files needs a new
`SCHEME`.
"""

import json
from typing import Any

from govern.model import engines
from govern.model.binding import LABELS, bound_values
from govern.model.rows import ROLES, Row, role_settings, worker_gpus
from govern.support.hashing import hash_value
from govern.yaml.document import Keys, dig, leaves, mapping

SCHEME = 1

_NOT_RUN = ("exp-name", "run-eval", "scenario-type", "srt-recipe", "eval-srt-recipe", "num-nodes")
_REFERENCES = ("CONFIG_FILE", "EVAL_CONFIG_FILE", "SRTCTL_SETUP_SCRIPT")
_SWITCHES = ("disagg", "power", "cpu-power", "require-power")
_RECIPE_NOT_RUN: tuple[Keys, ...] = (
    ("name",),
    ("setup_script",),
    ("benchmark", "concurrencies"),
    ("benchmark", "env", "CONC_LIST"),
    ("telemetry", "dcgm_exporter", "port"),
)


def fingerprint(inputs: dict[str, Any]) -> str:
    return hash_value({"scheme": SCHEME, "inputs": inputs})


def canonical_row(job: dict[str, Any], scenario: str) -> dict[str, Any]:
    row: dict[str, Any] = dict.fromkeys(_SWITCHES, False) | {
        name: value for name, value in job.items() if name not in _NOT_RUN
    }
    row["scenario"] = scenario
    if "prefill" not in row:
        return _without_derived(row)
    for role in ROLES:
        settings = {
            name: value for name, value in role_settings(row[role]).items() if name not in _REFERENCES
        }
        row[role] = _without_derived({"dwdp-size": 1} | row[role] | {"additional-settings": settings})
    return row


def _without_derived(worker: dict[str, Any]) -> dict[str, Any]:
    if worker.get("gpus-per-worker") == worker_gpus(worker):
        del worker["gpus-per-worker"]
    return worker


def canonical_recipe(body: dict[str, Any], row: Row, job: dict[str, Any]) -> dict[str, Any]:
    """The variant as the engine would get it, less names and whatever only repeats the row."""
    recipe: dict[str, Any] = _decoded(body)
    engine = engines.recipe_engine(body, job["framework"])
    roles = engines.roles(body).values()
    for keys in (("environment",), ("benchmark", "env"), *(role.env_keys for role in roles)):
        if env := mapping(body, *keys):
            mapping(recipe, *keys).update({name: engines.decode(str(value)) for name, value in env.items()})
    if engine in ("vllm", "sglang"):
        for role in roles:
            flags = _as_flags(args := mapping(recipe, *role.args_keys))
            args.clear()
            args.update(flags)
    if isinstance(recipe.get("engine"), str):
        recipe["engine"] = {"type": engine}

    repeats = leaves(bound_values(body, row, job))
    repeats += [(("benchmark", "env", name), job.get(field)) for name, field in LABELS.items()]
    repeats += [(("benchmark", length), job.get(length)) for length in ("isl", "osl")]
    repeated = [keys for keys, value in repeats if _spelled(dig(recipe, *keys)) == _spelled(value)]
    for keys in (*repeated, *_RECIPE_NOT_RUN, ("identity", "model"), ("identity", "container")):
        if keys[0] != "identity" or len(keys) > 2 or not dig(recipe, *keys):
            _remove(recipe, keys)
    return recipe


def _decoded(value: Any) -> Any:
    """A deep copy, with JSON strings as data."""
    if isinstance(value, dict):
        return {key: _decoded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    return engines.decode(value)


def _as_flags(args: dict[str, Any]) -> dict[str, Any]:
    """False and null give no flag, and a number is the same flag with or without quotes."""
    return {
        name.replace("_", "-"): _unquoted(value)
        for name, value in args.items()
        if value is not False and value is not None
    }


def _unquoted(value: Any) -> Any:
    if isinstance(value, str) and value[-1:].isdigit():
        try:
            number = json.loads(value)
        except (ValueError, RecursionError):
            return value
        return number if str(number) == value else value
    return value


def _spelled(value: Any) -> str:
    return str(value).replace("#", "/", 1)


def _remove(value: dict[str, Any], keys: Keys) -> None:
    """Delete a key, and each mapping that is left empty."""
    key = str(keys[0])
    if len(keys) > 1 and isinstance(value.get(key), dict):
        _remove(value[key], keys[1:])
    if len(keys) == 1 or value.get(key) in ({}, None):
        value.pop(key, None)
