"""Write a launch and its load as the recipe that srt-slurm is handed."""

from collections.abc import Sequence
from typing import Any

from govern.formats.srt_slurm.client import write_client
from govern.formats.srt_slurm.deployment import first_schema_keys, second_schema_keys
from govern.model import values
from govern.model.launch import Launch, Role
from govern.model.load import Load
from govern.yaml.document import dig, mapping, nested, underlay


def write_recipe(launch: Launch, load: Load, concurrencies: Sequence[int]) -> dict[str, Any]:
    recipe = {"schema": 2, **launch.extras}
    is_first_schema = recipe["schema"] == 1 and "engine" not in recipe
    if is_first_schema:
        del recipe["schema"]
    for role in launch.roles.values():
        recipe = underlay(recipe, _role_parts(role, recipe, is_first_schema))

    # A model's alias stays, since the cluster has staged that copy. An image's only stands for the row's.
    recipe["model"] = {"path": f"hf:{launch.model}"} | mapping(recipe, "model") | {"container": launch.image}
    if launch.setup:
        recipe["setup_script"] = launch.setup.name
    client = write_client(load)
    if client.get("type") != "custom" or dig(recipe, "telemetry", "enabled"):
        client["concurrencies"] = list(concurrencies)
    return recipe | {"benchmark": client}


def _role_parts(role: Role, recipe: dict[str, Any], is_first_schema: bool) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    if is_first_schema:
        keys = first_schema_keys(role.name, role.engine)
    else:
        keys = second_schema_keys(role.name)
        parts = nested(("roles", role.name), _options(role, recipe))
    common = mapping(recipe, "environment")
    stated = {
        keys.args: {flag: _as_written(value) for flag, value in role.args.items()} | dict(role.config),
        keys.env: {name: text for name, text in role.env.items() if name not in common} or None,
        keys.workers: role.workers,
        keys.gpus: role.gpus,
        keys.nodes: role.nodes,
    }
    for at, value in stated.items():
        if value is not None:
            parts = underlay(parts, nested(at, value))
    return parts


def _options(role: Role, recipe: dict[str, Any]) -> dict[str, Any]:
    options = dict(role.options)
    if "engine" not in options and "engine" not in recipe:
        options["engine"] = role.engine
    if role.memory_mib is not None:
        options["srun_options"] = mapping(options, "srun_options") | {"mem": f"{role.memory_mib}M"}
    return options


def _as_written(value: Any) -> Any:
    """srt-slurm would write a mapping as Python does, so it is given the JSON."""
    value = values.hashed(value)
    if isinstance(value, dict):
        return values.words(value)[0]
    if isinstance(value, list):
        return [_as_written(item) for item in value]
    return value
