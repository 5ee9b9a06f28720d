"""What govern may ask about an engine. The answers here are those for an engine that it does not know."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from govern.model import values
from govern.model.labels import Topology
from govern.model.launch import NOTHING, Role
from govern.yaml.document import Keys

_SIZE_NAMES = {"dcp": "dcp-size", "pcp": "pcp-size", "dp_attention": "dp-attn"}


PARALLELISM_FLAGS = {
    "-tp": "tensor-parallel-size",
    "-pp": "pipeline-parallel-size",
    "-dp": "data-parallel-size",
    "-dcp": "decode-context-parallel-size",
    "-pcp": "prefill-context-parallel-size",
}
"""The short flags that vLLM and its relatives share."""


class Speculation(NamedTuple):
    method: str
    drafts: int | None
    draft_model: str = ""
    draft_sample: str | None = None
    """None where the engine has no such choice."""
    verify: str | None = None
    """`standard`, `block` or `relaxed`. None where the engine has no such choice."""
    adaptive: bool = False


class GraphLimits(NamedTuple):
    batch_flag: str
    sequences: int
    largest_graph: int


class Dialect(NamedTuple):
    """How its server is spoken to."""

    token_ids: bool = True
    """Whether it takes token ids. If not, it gets text."""
    sends_done: bool = True
    chance_hits: int = 2
    """Leading tokens that two random prompts may share, in a cache that matches token by token."""
    ignore_eos: bool = True
    """Whether it takes `ignore_eos`. If not, it gets a `generation_config`."""
    tokenizes: bool = True
    """Whether its /tokenize applies the chat template. If not, such prompts go to its chat endpoint."""


class Engine:
    program: tuple[str, ...] = ()
    """The command up to the model. Empty where govern cannot start the engine itself."""
    servers: tuple[tuple[str, ...], ...] = ()
    """Each way in which a script may spell the start of its server: the last words before the arguments."""
    version_args: tuple[str, ...] = ("--version",)
    port_flag = "--port"
    config_flag: str | None = None
    """The flag that names the file in which a role's `config` is written out."""
    dialect = Dialect()
    variable_prefixes: tuple[str, ...] = ()
    """How the names of the variables that tune it start."""
    api_key_variable: str | None = None
    served_name_flag: str | None = "served-model-name"
    serves_folder_name = False
    """Whether a model in a folder is served under the folder's name, unless it is given another."""
    off_switches: Mapping[str, str] = NOTHING
    """For each switch that is on unless a flag turns it off, that flag."""
    context_flags: tuple[str, ...] = ("max-model-len", "context-length")
    """The spellings of the most tokens that a request may hold."""
    runner_flags: tuple[str, ...] = ("host", "port", "model", "model-path")
    """The flags that whoever starts it sets, whatever a recipe says."""
    short_flags: Mapping[str, str] = NOTHING
    """The name of the flag that each word such as `-tp` stands for."""
    acceptance_flag: str | None = None
    acceptance_variable: str | None = None
    """The flag or the variable that makes it simulate an acceptance length."""

    def __init__(self, name: str) -> None:
        self.name = name

    def role(self, name: str, args: Mapping[str, Any], env: Mapping[str, Any] = NOTHING) -> Role:
        """False and null give no flag. Of two spellings of one flag, the later counts."""
        spelled = {self.flag_name(key): value for key, value in args.items()}
        finished = {}
        for flag, value in spelled.items():
            if value is not False and value is not None:
                finished[flag] = values.finished(value)
        return Role(name, self.name, args=finished, env=values.variables(env))

    def flag_name(self, key: str) -> str:
        return key.replace("_", "-")

    def gathered(self, flags: dict[str, Any]) -> dict[str, Any]:
        """A command line's flags, with any that are pieces of one value put together."""
        return flags

    def as_it_runs(self, role: Role) -> Role:
        """A script's role, with the sizes that the engine derives from its other flags."""
        return role

    def gpus_taken(self, role: Role) -> int:
        """How many GPUs its arguments ask for."""
        gpus = data_parallel_ranks(role)
        for flag in ("tensor-parallel-size", "pipeline-parallel-size", "prefill-context-parallel-size"):
            gpus *= role.size(flag) or 1
        return gpus

    def standing_alone(self, role: Role, model: str) -> Role:
        """The role as it runs when it is the whole deployment: at the runner's address, under a name."""
        role = self.without_runner_flags(role)
        if self.served_name_flag and not role.args.get(self.served_name_flag):
            return role._replace(args={**role.args, self.served_name_flag: model})
        return role

    def without_runner_flags(self, role: Role) -> Role:
        args = {flag: value for flag, value in role.args.items() if flag not in self.runner_flags}
        return role._replace(args=args)

    def command(self, role: Role, model: str) -> list[str | None]:
        """The words that start it on the loopback interface. None stands for the port."""
        return [*self.program, model, "--host", "127.0.0.1", self.port_flag, None, *self.flag_words(role)]

    def flag_words(self, role: Role) -> list[str]:
        words = []
        for flag in sorted(role.args):
            words += [f"--{flag}", *values.words(role.args[flag])]
        return words

    def served_names(self, role: Role) -> list[str]:
        """Empty where the role leaves the name to whoever starts it."""
        if not self.served_name_flag:
            return []
        return values.words(role.arg(self.served_name_flag, default=[]))

    def default_names(self, model: str) -> list[str]:
        """The names under which it may serve a model, when it is given none."""
        return [model]

    def api_key(self, role: Role) -> str | None:
        keys = values.words(role.arg("api-key", default=[]))
        return next(iter(keys), None)

    def revision(self, role: Role) -> str | None:
        """The model's revision, where the role asks for one."""
        revisions = values.words(role.arg("revision", default=[]))
        return next(iter(revisions), None)

    def context_length(self, role: Role) -> int | None:
        return role.size(*self.context_flags, default=None)

    def offloads(self, role: Role) -> bool | None:
        """Whether it keeps KV cache in host memory. None where that cannot be told."""
        return None

    def kv_stores(self, role: Role) -> list[str]:
        """The stores outside the engine that it hands KV cache to. Their own settings say where that is."""
        return []

    def parallelism(self, role: Role) -> dict[str, Any]:
        """The fields of a `Topology` that its arguments fix. `expert_parallel` stands for `ep` above 1."""
        return {}

    def readings(self, role: Role, labelled: Topology) -> list[Topology]:
        """Each thing that the labels of a multi-node role may mean, the plainest first."""
        return [labelled]

    def single_node_sizes(self, labelled: Topology) -> dict[str, int]:
        """Further flags that must have these values on a single node."""
        return {}

    def disagreements(self, role: Role, labelled: Topology) -> list[str]:
        """Each size that the role's arguments fix otherwise than its labels say."""
        wanted = labelled._asdict() | {"expert_parallel": labelled.ep > 1}
        found = []
        for size, stated in self.parallelism(role).items():
            if stated != wanted[size]:
                name = _SIZE_NAMES.get(size, size.replace("_", "-"))
                found.append(f"{name} {_word(stated)} (the row has {_word(wanted[size])})")
        return found

    def speculation(self, role: Role) -> Speculation | None:
        return None

    def chain_faults(self, role: Role) -> list[tuple[Keys, str]]:
        """Why its drafts are not one chain of as many tokens as it states."""
        return []

    def with_acceptance(self, role: Role, length: float) -> Role:
        """The role, made to accept `length` tokens a step."""
        if self.acceptance_flag:
            return role._replace(args={**role.args, self.acceptance_flag: length})
        if self.acceptance_variable:
            return role._replace(env={**role.env, self.acceptance_variable: f"{length:g}"})
        return role

    def stated_acceptance(self, role: Role) -> tuple[Keys, float] | None:
        """The acceptance length that the role simulates, and the field that says so."""
        if self.acceptance_flag:
            field = role.field_of(self.acceptance_flag)
            length = values.real_number(role.arg(self.acceptance_flag))
        elif self.acceptance_variable:
            field = ("roles", role.name, "env", self.acceptance_variable)
            length = values.real_number(role.env.get(self.acceptance_variable))
        else:
            return None
        if field is None or length is None:
            return None
        return field, length

    def graph_limits(self, role: Role) -> GraphLimits | None:
        """None unless the role states both its largest batch and its largest captured graph."""
        return None


def pipeline_and_context(role: Role) -> dict[str, Any]:
    """The two sizes that most engines spell alike."""
    return {
        "pp": role.size("pipeline-parallel-size", "pp-size"),
        "dcp": role.size("dcp-size", "decode-context-parallel-size"),
    }


def data_parallel_ranks(role: Role) -> int:
    return role.size("data-parallel-size", "dp-size") or 1


def _word(value: Any) -> str:
    if value is None:
        return "unset"
    return str(value).lower()
