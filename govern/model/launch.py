"""A launch: everything that is started for a point.

A *field* is the way to one value of a point, such as `("roles", "agg", "args", "max-num-seqs")`. Differences,
`show` and rules speak of fields, and the point's `Origins` turn a field into a name, a file and a line.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from govern.model import values
from govern.support.hashing import hash_value
from govern.yaml.document import Keys, mapping

NOTHING: Mapping[str, Any] = MappingProxyType({})

FABRIC = "@fabric."
"""How a value starts that is left for the cluster to fill in."""

ANY_FLAG = "*"
"""Among the unknown flags of a script's command, says that it may have any further ones."""

_NO_RULE_READS = re.compile(
    r"port$|^host$|addr$|^model(-path)?$|^tokenizer|mem|interval$|^hicache-|^block-size"
)

FilePurpose = Literal["script", "setup", "named", "unread"]
"""Why a file counts. `script`: it runs, or a script reads it. `setup`: it is the setup script. `named`: an
argument or a variable names it. `unread`: it might feed a launch that could not be worked out."""


class Role(NamedTuple):
    """One kind of worker. `Engine.role` makes one from arguments as they are written."""

    name: str
    """`agg`, `prefill` or `decode`."""
    engine: str
    args: Mapping[str, Any] = NOTHING
    """Each flag without its dashes, with its finished value."""
    config: Mapping[str, Any] = NOTHING
    """The settings that the engine reads from a file of its own."""
    env: Mapping[str, str] = NOTHING
    workers: int | None = None
    gpus: int | None = None
    """The GPUs of one worker."""
    nodes: int | str | None = None
    """The nodes of all its workers, or `colocate` to share those of another role."""
    memory_mib: int | None = None
    """The host memory that a worker may use on each of its nodes."""
    options: Mapping[str, Any] = NOTHING
    """What else the scheduler is told about this role."""
    unknown: tuple[str, ...] = ()
    """The flags whose values a script leaves to the host. They hold the expression, as in `‹$PORT›`."""

    @property
    def is_known(self) -> bool:
        """Whether rules may take its flags at their word. An address or a share of memory misleads none."""
        return all(_NO_RULE_READS.search(name) for name in self.unknown)

    def field_of(self, *names: str) -> Keys | None:
        """The field of the first of these arguments that is set, spelled with hyphens or underscores."""
        for name in names:
            for spelling in (name, name.replace("-", "_")):
                if spelling in self.args:
                    return "roles", self.name, "args", spelling
                if self.config.get(spelling) is not None:
                    return "roles", self.name, "config", spelling
        return None

    def arg(self, *names: str, default: Any = None) -> Any:
        found = self.field_of(*names)
        if found is None:
            return default
        name = str(found[-1])
        if name in self.args:
            return self.args[name]
        return self.config[name]

    def size(self, *names: str, default: int | None = 1) -> int | None:
        return values.whole_number(values.hashed(self.arg(*names, default=default)))

    def structured(self, name: str) -> dict[str, Any]:
        """An argument that is a mapping. Empty where it is absent or anything else."""
        return mapping(values.decode(self.arg(name)))


class Hardware(NamedTuple):
    label: str
    """What the repository calls the machines, such as `cluster:h200-east`."""
    family: str
    """`cpu`, or a GPU family such as `h200`."""
    gpus_per_node: int | None = None


def gpu_family(label: str) -> str:
    """A label's first word, after any `cluster:`."""
    return label.removeprefix("cluster:").partition("-")[0]


class InputFile(NamedTuple):
    """A file of the repository that a launch runs or reads."""

    path: str
    digest: str
    purpose: FilePurpose = "named"
    lines: frozenset[int] | None = None
    """The lines of a script at which the launch does something. None where any may count."""
    blob: str | None = None
    """The id of its bytes, where the digest is of what it does for this point."""


class ScriptRemark(NamedTuple):
    """Something that evaluating a script met with."""

    kind: str
    path: str
    line: int
    subject: str


class SetupScript(NamedTuple):
    name: str
    path: str | None
    """None where it is not in the repository."""


@dataclass(frozen=True, eq=False)
class Launch:
    image: str
    model: str
    hardware: Hardware
    roles: Mapping[str, Role] = field(default_factory=dict)
    """By name. Empty where the engine's command could not be worked out."""
    multinode: bool = False
    scripts: tuple[str, ...] = ()
    """The launch script that each of the runner's launchers would start."""
    command: tuple[str, ...] = ()
    """The words with which that script starts the engine. Set only where the role was read from them."""
    client: Mapping[str, Any] = field(default_factory=dict)
    """The options that the script gives its load client."""
    gaps: tuple[ScriptRemark, ...] = ()
    """Where a script could not be evaluated, so that it counts by its text."""
    script_faults: tuple[ScriptRemark, ...] = ()
    """Why a script may not run."""
    setup: SetupScript | None = None
    files: tuple[InputFile, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    """The variables that the whole job is given."""
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Whatever else runs or shapes the deployment: routers, services, telemetry, the scheduler's options."""
    companion: str | None = None
    """Words for what runs beside the engine, such as `puts dynamo in front of the engine`."""
    start_timeout: float | None = None
    acceptance: float | None = None
    """The golden acceptance length that is simulated. It is in the decoding role's arguments too."""
    unseen: tuple[str, ...] = ()
    """The names of inputs whose content could not be seen, or could not be made sense of."""

    @property
    def decoding_role(self) -> Role | None:
        return self.roles.get("decode") or self.roles.get("agg")

    @property
    def is_one_engine(self) -> bool:
        """Whether one engine process on one node is the whole deployment."""
        return list(self.roles) == ["agg"] and not (self.multinode or self.companion or self.scripts)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Its values, nested as their fields are. Files are left out."""
        settings = {
            "image": self.image,
            "model": self.model,
            "hardware": self.hardware.label,
            "multinode": self.multinode,
            "roles": {name: _role_settings(role) for name, role in self.roles.items()},
            "env": dict(self.env),
            "extras": dict(self.extras),
            "acceptance": self.acceptance,
        }
        if self.client:
            return settings | {"client": dict(self.client)}
        return settings

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """What is hashed. A file counts by its content, so that moving it changes nothing."""
        roles = {}
        for name, role in self.roles.items():
            args = {flag: values.hashed(value) for flag, value in role.args.items()}
            env = {variable: values.decode(text) for variable, text in role.env.items()}
            roles[name] = _role_settings(role) | {"args": args, "env": env}
        files = [[file.purpose, file.digest] for file in self.files]
        return self.settings | {"roles": roles, "files": files, "unseen": list(self.unseen)}

    @cached_property
    def digest(self) -> str:
        return hash_value(self.inputs)


def _role_settings(role: Role) -> dict[str, Any]:
    return {
        "engine": role.engine,
        "args": dict(role.args),
        "config": dict(role.config),
        "env": dict(role.env),
        "workers": role.workers,
        "gpus": role.gpus,
        "nodes": role.nodes,
        "memory": role.memory_mib,
        "options": dict(role.options),
    }
