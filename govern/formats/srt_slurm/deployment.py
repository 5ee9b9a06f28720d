"""Read one variant of a recipe as roles, a client, and the rest.

Schema 2 keeps a role's settings together under `roles`. Schema 1 spreads them over `backend` and `resources`.
Both give the same roles here, and `RoleKeys` remembers where each part was written.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from govern.engines.base import Engine
from govern.model import values
from govern.model.launch import Role
from govern.yaml.document import Keys, dig, mapping, without

FIRST_SCHEMA_ROLES = {"prefill": "prefill", "decode": "decode", "agg": "aggregated"}

_READ_ELSEWHERE: tuple[Keys, ...] = (("name",), ("setup_script",), ("benchmark",), ("roles",))
_ROLE_PARTS = ("args", "env", "workers", "gpus", "nodes")
# srt-slurm gives the values in these parts a type, so quotes around a number or a switch mean nothing.
_TYPED_PARTS = ("resources", "health_check", "frontend", "observability", "telemetry")
_TEXT_FIELDS = ("gpu_type", "storage_subdir")
_SWITCHES = {"true": True, "false": False}
# An empty one of these is the same as none. Other empty mappings can switch a feature on.
_OPTIONAL_MAPPINGS = ("args", "env", "environment", "srun_options", "sbatch_directives", *_TYPED_PARTS)
_SECONDS_BETWEEN_CHECKS = 10


class RoleKeys(NamedTuple):
    """Where a variant writes each part of a role."""

    args: Keys
    env: Keys
    workers: Keys
    gpus: Keys
    nodes: Keys


class Deployment(NamedTuple):
    engine: str
    """The engine of every role that names none of its own."""
    roles: dict[str, Role]
    role_keys: dict[str, RoleKeys]
    client: dict[str, Any]
    setup_script: str | None
    extras: dict[str, Any]
    """Everything else. `environment` is here as well as in each role, since routers and services get it."""

    @property
    def companion(self) -> str | None:
        """Words for what runs beside the engine."""
        if self.extras.get("services"):
            return "starts services beside the engine"
        frontend = dig(self.extras, "frontend", "type")
        # srt-slurm calls TensorRT-LLM's own server `trtllm_serve`.
        if frontend not in (None, self.engine, f"{self.engine}_serve"):
            return f"puts {frontend} in front of the engine"
        return None

    @property
    def start_timeout(self) -> float | None:
        check = mapping(self.extras, "health_check")
        attempts = values.whole_number(check.get("max_attempts"))
        interval = values.whole_number(check.get("interval_seconds", _SECONDS_BETWEEN_CHECKS))
        if not (attempts and interval):
            return None
        return attempts * interval


def read_deployment(body: dict[str, Any], usual_engine: str, engines: Callable[[str], Engine]) -> Deployment:
    engine = _engine_name(body.get("engine")) or _engine_name(body.get("backend")) or usual_engine
    role_keys = _role_keys(body, engine)
    roles = {}
    for name, keys in role_keys.items():
        own_engine = _engine_name(dig(body, "roles", name, "engine"))
        roles[name] = _role(body, name, keys, engines(own_engine or engine))
    setup_script = None
    if body.get("setup_script"):
        setup_script = str(body["setup_script"])
    extras = _extras(body, role_keys, engine)
    return Deployment(engine, roles, role_keys, mapping(body, "benchmark"), setup_script, extras)


def second_schema_keys(role: str) -> RoleKeys:
    return RoleKeys(*(("roles", role, part) for part in _ROLE_PARTS))


def first_schema_keys(role: str, engine: str) -> RoleKeys:
    written = FIRST_SCHEMA_ROLES[role]
    return RoleKeys(
        args=("backend", f"{engine}_config", written),
        env=("backend", f"{written}_environment"),
        workers=("resources", f"{role}_workers"),
        gpus=("resources", f"gpus_per_{role}"),
        nodes=("resources", f"{role}_nodes"),
    )


def _engine_name(stated: Any) -> str | None:
    if isinstance(stated, dict):
        stated = stated.get("type")
    if isinstance(stated, str):
        return stated
    return None


def _role_keys(body: dict[str, Any], engine: str) -> dict[str, RoleKeys]:
    if mapping(body, "roles"):
        return {name: second_schema_keys(name) for name in body["roles"]}
    if f"{engine}_config" not in mapping(body, "backend"):
        return {}
    found = {}
    for name in FIRST_SCHEMA_ROLES:
        keys = first_schema_keys(name, engine)
        if dig(body, *keys.workers) or dig(body, *keys.args):
            found[name] = keys
    return found


def _role(body: dict[str, Any], name: str, keys: RoleKeys, engine: Engine) -> Role:
    # srt-slurm sets the recipe's variables after the role's.
    env = values.variables(mapping(body, *keys.env)) | values.variables(mapping(body, "environment"))
    options = {part: value for part, value in mapping(body, "roles", name).items() if part not in _ROLE_PARTS}
    if isinstance(options.get("engine"), str):
        options["engine"] = {"type": engine.name}
    nodes = values.unquoted(dig(body, *keys.nodes))
    return engine.role(name, mapping(body, *keys.args), env)._replace(
        workers=values.whole_number(dig(body, *keys.workers)),
        gpus=values.whole_number(dig(body, *keys.gpus)),
        nodes=nodes,
        options=_without_blanks(options),
    )


def _extras(body: dict[str, Any], role_keys: dict[str, RoleKeys], engine: str) -> dict[str, Any]:
    read = list(_READ_ELSEWHERE)
    for keys_of_role in role_keys.values():
        read += keys_of_role
    extras = {name: value for name, value in without(body, *read).items() if value is not None}
    for part in _TYPED_PARTS:
        if isinstance(extras.get(part), dict):
            extras[part] = {name: _typed(name, value) for name, value in extras[part].items()}
    if isinstance(extras.get("environment"), dict):
        extras["environment"] = values.variables(extras["environment"])
    extras["schema"] = values.unquoted(extras.get("schema", _schema_by_shape(body)))
    roles = mapping(body, "roles").values()
    if isinstance(extras.get("engine"), str):
        extras["engine"] = {"type": engine}
    elif not all(dig(role, "engine") for role in roles):
        extras["engine"] = mapping(extras, "engine") | {"type": engine}
    return _without_blanks(extras)


def _schema_by_shape(body: dict[str, Any]) -> int:
    if "roles" in body or "services" in body:
        return 2
    return 1


def _typed(name: str, value: Any) -> Any:
    if not isinstance(value, str) or name in _TEXT_FIELDS:
        return value
    if value.lower() in _SWITCHES:
        return _SWITCHES[value.lower()]
    number = values.whole_number(value)
    if number is None:
        return value
    return number


def _without_blanks(settings: dict[str, Any]) -> dict[str, Any]:
    kept = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            value = _without_blanks(value)
        is_optional = name in _OPTIONAL_MAPPINGS or name.endswith("_environment")
        if not (is_optional and value in ({}, None)):
            kept[name] = value
    return kept
