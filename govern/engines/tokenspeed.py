"""TokenSpeed, which spells speculation as SGLang does."""

from typing import Any

from govern.engines.base import Engine, Speculation, data_parallel_ranks, pipeline_and_context
from govern.engines.sglang import algorithm, draft_model, miscounted_drafts
from govern.model.launch import Role
from govern.yaml.document import Keys


class TokenSpeed(Engine):
    variable_prefixes = ("TOKENSPEED_",)
    acceptance_flag = "synthetic-acceptance-length"

    def offloads(self, role: Role) -> bool | None:
        if role.arg("disable-kvstore"):
            return False
        if role.arg("kvstore-size") or role.arg("kvstore-ratio"):
            return True
        return None

    def gpus_taken(self, role: Role) -> int:
        sizes = self.parallelism(role)
        return int((sizes["tp"] or 1) * (sizes["pp"] or 1))

    def parallelism(self, role: Role) -> dict[str, Any]:
        ranks = data_parallel_ranks(role)
        return pipeline_and_context(role) | {
            "tp": (role.size("attn-tp-size", default=None) or 0) * ranks,
            "ep": role.size("ep-size", default=None),
            "dp_attention": ranks > 1,
        }

    def speculation(self, role: Role) -> Speculation | None:
        method = algorithm(role)
        if not method:
            return None
        return Speculation(method, role.size("speculative-num-steps", default=None), draft_model(role))

    def chain_faults(self, role: Role) -> list[tuple[Keys, str]]:
        refused = role.field_of("speculative-config")
        if refused:
            return [(refused, "TokenSpeed takes speculative-algorithm, and refuses speculative-config")]
        if algorithm(role) not in ("mtp", "dflash"):
            return []
        faults = miscounted_drafts(role)
        if role.size("speculative-eagle-topk", default=None) != 1:
            field = ("roles", role.name, "args", "speculative-eagle-topk")
            faults.append((field, "speculative-eagle-topk must be 1"))
        return faults


ENGINE = TokenSpeed("tokenspeed")
