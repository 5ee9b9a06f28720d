"""Whether a launch can answer its load: the model has the name asked for, and a request has room."""

from collections.abc import Iterator

from govern.check.roles import working_roles, written_in
from govern.engines import engine_named
from govern.model.faults import Fault, point_fault
from govern.model.launch import Launch, Role
from govern.model.load import Load
from govern.model.points import Point
from govern.settings.scenarios import AGENTIC
from govern.yaml.document import Keys, dig

_TEMPLATE_TOKENS = 4
"""About the fewest that a chat template puts around a prompt."""
_NAME_VARIABLE = "SERVED_MODEL_NAME"


def request_faults(point: Point) -> Iterator[Fault]:
    for role in working_roles(point.launch):
        yield from _context_length(point, role)
        yield from _served_name(point, role)


def _context_length(point: Point, role: Role) -> Iterator[Fault]:
    load = point.load
    engine = engine_named(role.engine)
    room = engine.context_length(role)
    if load.isl is None or load.osl is None or not room or room < 0:
        return
    field = role.field_of(*engine.context_flags) or ()
    needed, lengths = load.isl + load.osl, "isl + osl"
    if role.name == "prefill":
        needed, lengths = load.isl, "isl"
    message = f"{written_in(point.launch)} allows {room} tokens, and {lengths} is {needed}"
    if room < needed:
        yield point_fault(point, field, message, "change both together")
    elif _adds_template(load) and room < needed + _TEMPLATE_TOKENS:
        hint = "leave some room, or the longest requests may be refused"
        yield point_fault(point, field, f"{message} before the chat template", hint, soft=True)


def _adds_template(load: Load) -> bool:
    """srt-slurm's own client shortens its prompts to make room for the template."""
    return load.chat_template and load.options.get("type") != "sa-bench"


def _served_name(point: Point, role: Role) -> Iterator[Fault]:
    asked = _asked_name(point)
    if asked is None:
        return
    field, names = _served_names(point.launch, role)
    if asked in names or any("$" in name for name in (asked, *names)):
        return
    hint = f"make them the same, or set {_NAME_VARIABLE} for the client"
    if names:
        message = f"the {role.name} role serves the model as {names[0]}, and the client asks for {asked}"
        # A client of fixed lengths may ask the server for the name first.
        yield point_fault(point, field, message, hint, soft=point.scenario != AGENTIC)
    elif "/" in asked and _is_named_after_folder(point.launch, role):
        message = f"{role.engine} serves the model under its folder's name, and the client asks for {asked}"
        yield point_fault(point, (), message, hint, soft=True)


def _asked_name(point: Point) -> str | None:
    """None where the client is told whichever name the deployment has, as govern's and srt-slurm's are."""
    client = point.load.options.get("type")
    is_cluster_replay = client is None and point.scenario == AGENTIC and point.launch.multinode
    if client != "custom" and not is_cluster_replay:
        return None
    env = {**point.launch.env, **point.load.env}
    return env.get(_NAME_VARIABLE) or env.get("MODEL") or point.launch.model


def _served_names(launch: Launch, role: Role) -> tuple[Keys, list[str]]:
    """A deployment states the name for an engine that has no flag for it."""
    engine = engine_named(role.engine)
    if engine.served_name_flag:
        return role.field_of(engine.served_name_flag) or (), engine.served_names(role)
    keys = ("engine", "served_model_name")
    name = dig(launch.extras, *keys)
    if isinstance(name, str):
        return ("extras", *keys), [name]
    return (), []


def _is_named_after_folder(launch: Launch, role: Role) -> bool:
    path = str(dig(launch.extras, "model", "path") or "hf:")
    return engine_named(role.engine).serves_folder_name and not path.startswith("hf:")
