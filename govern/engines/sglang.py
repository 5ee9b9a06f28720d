"""SGLang."""

from types import MappingProxyType
from typing import Any

from govern.engines.base import Engine, Speculation, data_parallel_ranks, pipeline_and_context
from govern.model.labels import Topology
from govern.model.launch import Role
from govern.yaml.document import Keys

_SIMULATION = {
    "SGLANG_SIMULATE_ACC_METHOD": "match-expected",
    "SGLANG_SIMULATE_ACC_TOKEN_MODE": "real-draft-token",
}


class Sglang(Engine):
    program = ("python3", "-m", "sglang.launch_server", "--model-path")
    servers = (("-m", "sglang.launch_server"), ("sglang", "serve"))
    variable_prefixes = ("SGLANG_", "SGL_")
    context_flags = ("context-length",)
    off_switches = MappingProxyType(
        {
            "enable-cuda-graph": "disable-cuda-graph",
            "enable-prefix-caching": "disable-radix-cache",
            "enable-radix-cache": "disable-radix-cache",
        }
    )
    acceptance_variable = "SGLANG_SIMULATE_ACC_LEN"

    def offloads(self, role: Role) -> bool | None:
        if role.arg("enable-hierarchical-cache", "disaggregation-decode-enable-offload-kvcache"):
            return True
        if role.arg("enable-lmcache", "enable-hisparse", "config"):
            return None
        return False

    def kv_stores(self, role: Role) -> list[str]:
        if role.arg("enable-lmcache"):
            return ["LMCache"]
        return []

    def gpus_taken(self, role: Role) -> int:
        """Data-parallel attention divides the tensor-parallel GPUs. Without it, each rank has its own."""
        sizes = self.parallelism(role)
        gpus: int = (sizes["tp"] or 1) * (sizes["pp"] or 1)
        if sizes["dp_attention"]:
            return gpus
        return gpus * data_parallel_ranks(role)

    def parallelism(self, role: Role) -> dict[str, Any]:
        return pipeline_and_context(role) | {
            "tp": role.size("tensor-parallel-size", "tp-size", "tp", default=None),
            "ep": role.size("expert-parallel-size", "ep-size", "ep"),
            "dp_attention": bool(role.arg("enable-dp-attention")),
        }

    def as_it_runs(self, role: Role) -> Role:
        """An all-to-all backend spreads the experts over all of the tensor-parallel ranks."""
        if role.arg("moe-a2a-backend", default="none") == "none":
            return role
        return role._replace(args={**role.args, "expert-parallel-size": self.parallelism(role)["tp"]})

    def readings(self, role: Role, labelled: Topology) -> list[Topology]:
        """Its tensor-parallel size includes prefill context parallelism."""
        return [labelled, labelled._replace(tp=labelled.tp * labelled.pcp, pcp=1)]

    def single_node_sizes(self, labelled: Topology) -> dict[str, int]:
        if labelled.dp_attention:
            return {"data-parallel-size": labelled.tp}
        return {"data-parallel-size": 1}

    def speculation(self, role: Role) -> Speculation | None:
        method = algorithm(role)
        if not method:
            return None
        if method == "dspark":
            drafts = role.size("speculative-dspark-block-size", default=None)
        elif method == "dflash":
            verified = role.size("speculative-num-draft-tokens", default=None)
            drafts = verified and verified - 1
        else:
            drafts = role.size("speculative-num-steps", default=None)
        verify = "standard"
        if role.arg("speculative-use-block-verification"):
            verify = "block"
        return Speculation(method, drafts, draft_model(role), verify=verify)

    def chain_faults(self, role: Role) -> list[tuple[Keys, str]]:
        if algorithm(role) not in ("eagle", "nextn", "mtp"):
            return []
        return miscounted_drafts(role)

    def with_acceptance(self, role: Role, length: float) -> Role:
        role = super().with_acceptance(role, length)
        return role._replace(env={**role.env, **_SIMULATION})


def algorithm(role: Role) -> str:
    """Empty where the role does not speculate."""
    return str(role.arg("speculative-algorithm", "speculative-algo") or "").lower()


def draft_model(role: Role) -> str:
    return str(role.arg("speculative-draft-model-path", default=""))


def miscounted_drafts(role: Role) -> list[tuple[Keys, str]]:
    """A chain verifies one token for each step, and the one that the target model adds."""
    steps = role.size("speculative-num-steps", default=None)
    verified = role.size("speculative-num-draft-tokens", default=None)
    if steps is None or verified == steps + 1:
        return []
    field = ("roles", role.name, "args", "speculative-num-draft-tokens")
    return [(field, f"speculative-num-draft-tokens must be {steps + 1}, one more than the {steps} steps")]


ENGINE = Sglang("sglang")
