"""Fingerprint scheme 1, under which earlier releases stored results.

It hashed a row and a recipe as they were written. What this gives for the same files must never change.
"""

from typing import Any

from govern.formats.inferencex.binding import client_variables, identity_values, repeated_keys
from govern.formats.inferencex.choosing import LABELS
from govern.formats.inferencex.labels import stated_labels
from govern.formats.inferencex.nodes import offload_gb
from govern.formats.inferencex.origins import RowOrigins, origins_of
from govern.formats.srt_slurm.client import read_load
from govern.formats.srt_slurm.recipes import Recipe
from govern.model import values
from govern.model.load import Load
from govern.model.points import Point
from govern.settings.scenarios import AGENTIC, FIXED
from govern.support.hashing import hash_value
from govern.yaml.document import Keys, dig, mapping, underlay

_NOT_HASHED: tuple[Keys, ...] = (
    ("name",),
    ("setup_script",),
    ("benchmark", "concurrencies"),
    ("benchmark", "env", "CONC_LIST"),
    ("telemetry", "dcgm_exporter", "port"),
)


def fingerprint(point: Point) -> str:
    origins = origins_of(point)
    job = origins.fields | {"conc": point.conc}
    if point.scenario == AGENTIC:
        dram = offload_gb(origins.row, origins.runner)
        if dram is not None:
            job["total-cpu-dram-gb"] = dram
    inputs = {
        "row": stated_labels(point.scenario, job),
        "recipe": origins.recipe and _recipe(origins.recipe, origins, job),
        "scripts": [file.digest for file in origins.files_as_text() if file.purpose in ("script", "setup")],
        "golden-acceptance": point.golden and point.golden.length,
        "unresolved": list(point.unresolved),
    }
    return hash_value({"scheme": 1, "inputs": inputs})


def applied_load(point: Point) -> Load:
    """The client of its day read the client's variables, and none of the other options under `benchmark`."""
    speculates = point.scenario == FIXED and origins_of(point).speculates
    usual = Load(point.workload, point.conc, point.scenario, chat_template=speculates)
    return read_load({"env": dict(point.load.env)}, usual)


def _recipe(recipe: Recipe, origins: RowOrigins, job: dict[str, Any]) -> dict[str, Any]:
    body, deployment = recipe.variant.body, recipe.deployment
    hashed: dict[str, Any] = _decoded(body)
    role_keys = deployment.role_keys.values()
    for keys in (("environment",), ("benchmark", "env"), *(role.env for role in role_keys)):
        for name, value in mapping(body, *keys).items():
            mapping(hashed, *keys)[name] = values.decode(str(value))
    if deployment.engine in ("vllm", "sglang"):
        for role in role_keys:
            _respell_as_flags(mapping(hashed, *role.args))
    if isinstance(hashed.get("engine"), str):
        hashed["engine"] = {"type": deployment.engine}

    env: dict[str, Any] = client_variables(origins.row, job["conc"], speculates=origins.speculates)
    env |= {name: job.get(field) for name, field in LABELS.items()}
    client = {"env": env, "isl": job.get("isl"), "osl": job.get("osl")}
    repeats = underlay(identity_values(job, mapping(body, "identity")), {"benchmark": client})
    for keys in (*repeated_keys(hashed, repeats), *_NOT_HASHED):
        _remove(hashed, keys)
    for keys in (("identity", "model"), ("identity", "container")):
        if not dig(hashed, *keys):
            _remove(hashed, keys)
    return hashed


def _decoded(value: Any) -> Any:
    """A deep copy, with JSON strings as data."""
    if isinstance(value, dict):
        return {key: _decoded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    return values.decode(value)


def _respell_as_flags(args: dict[str, Any]) -> None:
    written = dict(args)
    args.clear()
    for name, value in written.items():
        if value is not False and value is not None:
            args[name.replace("_", "-")] = values.unquoted(value)


def _remove(value: dict[str, Any], keys: Keys) -> None:
    """Delete a key, and each mapping that is left empty."""
    key = str(keys[0])
    if len(keys) > 1 and isinstance(value.get(key), dict):
        _remove(value[key], keys[1:])
    if len(keys) == 1 or value.get(key) in ({}, None):
        value.pop(key, None)
