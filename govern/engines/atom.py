"""ATOM. It has no flag for tensor parallelism in a recipe: the launcher derives that from the GPUs."""

from types import MappingProxyType
from typing import Any

from govern.engines.base import (
    PARALLELISM_FLAGS,
    Dialect,
    Engine,
    Speculation,
    data_parallel_ranks,
    pipeline_and_context,
)
from govern.engines.vllm import kv_connectors
from govern.model.labels import Topology
from govern.model.launch import Role


class Atom(Engine):
    program = ("python3", "-m", "atom.entrypoints.openai_server", "--model")
    servers = (("-m", "atom.entrypoints.openai_server"),)
    port_flag = "--server-port"  # Its --port is for the engine's own processes.
    runner_flags = ("host", "port", "server-port", "server_port", "model")
    dialect = Dialect(token_ids=False, tokenizes=False)
    variable_prefixes = ("ATOM_", "AITER_")
    context_flags = ("max-model-len",)
    short_flags = PARALLELISM_FLAGS
    off_switches = MappingProxyType({"enable-prefix-caching": "no-enable_prefix_caching"})
    acceptance_flag = "spec-decode-acceptance-length"

    def flag_name(self, key: str) -> str:
        """Its flags mix hyphens and underscores, and older builds take only one spelling of each."""
        return key

    def standing_alone(self, role: Role, model: str) -> Role:
        """Older builds have no flag for the served name, and all serve the model under its own."""
        return self.without_runner_flags(role)

    def command(self, role: Role, model: str) -> list[str | None]:
        words = super().command(role, model)
        if role.gpus is None or role.arg("tensor-parallel-size"):
            return words
        tp = self.parallelism(role)["tp"] or 1
        return [*words, "--tensor-parallel-size", str(max(1, tp // data_parallel_ranks(role)))]

    def offloads(self, role: Role) -> bool | None:
        if any("offload" in connector.lower() for connector in kv_connectors(role)):
            return True
        # Its launcher builds further connectors from arguments and variables of its own.
        names = " ".join([*role.args, *role.env, *role.options]).lower()
        if any(word in names for word in ("connector", "lmcache", "offload", "transfer")):
            return None
        return False

    def parallelism(self, role: Role) -> dict[str, Any]:
        sizes = pipeline_and_context(role) | {"dp_attention": bool(role.arg("enable-dp-attention"))}
        if role.gpus is None:
            return sizes
        stages = (sizes["pp"] or 1) * (role.size("prefill-context-parallel-size") or 1)
        tp, left_over = divmod(role.gpus, stages)
        if left_over:
            return sizes | {"tp": None}
        ep = 1
        if role.arg("enable-expert-parallel"):
            ep = tp
        return sizes | {"tp": tp, "ep": ep}

    def readings(self, role: Role, labelled: Topology) -> list[Topology]:
        """Rows count data-parallel ranks in tp, or leave them out."""
        return [labelled, labelled._replace(tp=labelled.tp * data_parallel_ranks(role))]

    def speculation(self, role: Role) -> Speculation | None:
        method = str(role.arg("method") or "").lower()
        if not method:
            return None
        draft_sample = None
        if method == "dspark":
            draft_sample = "probabilistic"
        drafts = role.size("num-speculative-tokens", default=None)
        return Speculation(method, drafts, str(role.arg("draft-model", default="")), draft_sample)


ENGINE = Atom("atom")
