"""The parts of a launch that its script gives, and where the script writes each."""

from typing import Any

from govern.formats.script_runs import ScriptRun
from govern.model.launch import ANY_FLAG, Role
from govern.model.origins import Origin
from govern.yaml.document import Keys

LAYER = "launch script"


def launch_parts(run: ScriptRun) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    server = run.server
    if server:
        role = Role("agg", server["engine"], server["args"], server["config"], server["env"])
        parts["roles"] = {"agg": role._replace(unknown=tuple(server["unknown"]))}
        parts["command"] = tuple(server["command"])
    if run.client:
        parts["client"] = dict(run.client["options"])
        if run.client["is_open"]:
            parts["client"][ANY_FLAG] = "‹more›"
    return parts


def name_of(run: ScriptRun, field: Keys) -> Keys | None:
    """What `diff` calls one of those parts."""
    if (field[:1] == ("roles",) and run.server) or (field[:1] == ("client",) and run.client):
        return "script", *field
    return None


def origin_of(run: ScriptRun, field: Keys) -> Origin | None:
    if field[:1] == ("roles",) and run.server:
        places = run.server["places"]
        path, line = places.get(field[2:4]) or places.get(field[2:3]) or run.server["at"]
    elif field[:1] == ("client",) and run.client:
        option = "".join(map(str, field[1:2]))
        path, line = run.client["places"].get(option) or run.client["at"]
    else:
        return None
    return Origin(LAYER, path, (line,))
