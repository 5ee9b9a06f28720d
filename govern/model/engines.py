"""Read a recipe variant in each engine's spelling: its roles, parallelism and speculation."""

import json
from typing import Any, NamedTuple

from govern.support import limits
from govern.yaml.document import Keys, dig, mapping

_ENGINES = ("vllm", "sglang", "trtllm", "atom", "tokenspeed", "tilert", "transformers")


class Role(NamedTuple):
    """One kind of worker, read the same from schema 1 and schema 2 recipes."""

    name: str
    """`agg`, `prefill` or `decode`."""
    args: dict[str, Any]
    env: dict[str, Any]
    """The recipe's `environment`, and the role's own on top."""
    workers: Any
    gpus: Any
    args_keys: Keys
    env_keys: Keys

    def arg(self, *names: str, default: Any = None) -> Any:
        """The first of these arguments that is set, spelled with hyphens or underscores."""
        for name in names:
            for spelling in (name, name.replace("-", "_")):
                if self.args.get(spelling) is not None:
                    return self.args[spelling]
        return default

    def size(self, *names: str, default: int | None = 1) -> int | None:
        return whole_number(self.arg(*names, default=default))

    def structured(self, name: str) -> dict[str, Any]:
        """An argument that is a mapping, or a JSON string holding one."""
        return mapping(decode(self.arg(name)))


class Speculation(NamedTuple):
    method: str
    drafts: int | None
    draft_model: str = ""
    draft_sample: str | None = None
    """None where the engine does not say."""
    verify: str = "standard"
    adaptive: bool = False


def whole_number(value: Any) -> int | None:
    if isinstance(value, str) and value.isascii() and value.isdecimal() and len(value) < 19:
        return int(value)
    return value if type(value) is int else None


def decode(value: Any) -> Any:
    """A JSON string as the data that it holds. Anything else stays as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            decoded = json.loads(value)
        except (ValueError, RecursionError):
            return value
        return decoded if _within(decoded, limits.NESTING) else value
    return value


def _within(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_within(item, levels - 1) for item in items)


def framework_engine(framework: str) -> str:
    """`dynamo-trt` runs trtllm, and `sglang-disagg` runs sglang."""
    words = ["trtllm" if word == "trt" else word for word in framework.split("-")]
    return next((word for word in words if word in _ENGINES), framework)


def recipe_engine(body: dict[str, Any], framework: str) -> str:
    for stated in (body.get("engine"), dig(body, "engine", "type"), dig(body, "backend", "type")):
        if isinstance(stated, str):
            return stated
    return framework_engine(framework)


def roles(body: dict[str, Any]) -> dict[str, Role]:
    found = {}

    def add(name: str, workers: Any, gpus: Any, args: Keys, env: Keys) -> None:
        environment = mapping(body, "environment") | mapping(body, *env)
        found[name] = Role(name, mapping(body, *args), environment, workers, gpus, args, env)

    for name, role in mapping(body, "roles").items():
        add(name, dig(role, "workers"), dig(role, "gpus"), ("roles", name, "args"), ("roles", name, "env"))
    sections = [key for key in mapping(body, "backend") if key.removesuffix("_config") in _ENGINES]
    for name, written in (("prefill", "prefill"), ("decode", "decode"), ("agg", "aggregated")):
        workers = dig(body, "resources", f"{name}_workers")
        if name not in found and sections and (workers or dig(body, "backend", sections[0], written)):
            gpus = dig(body, "resources", f"gpus_per_{name}")
            add(name, workers, gpus, ("backend", sections[0], written), ("backend", f"{written}_environment"))
    return found


def parallelism(engine: str, role: Role) -> dict[str, Any]:
    """The row fields that a role's arguments fix. `expert-parallel` stands for `ep` above 1."""
    data = role.size("data-parallel-size", "dp-size") or 1
    dcp = role.size("dcp-size", "decode-context-parallel-size")
    stated: dict[str, Any] = {"pp": role.size("pipeline-parallel-size", "pp-size"), "dcp-size": dcp}
    match engine:
        case "vllm":
            return stated | {
                "tp": (role.size("tensor-parallel-size") or 0) * data,
                "expert-parallel": bool(role.arg("enable-expert-parallel")),
                "dp-attn": data > 1,
                "pcp-size": role.size("prefill-context-parallel-size"),
            }
        case "sglang":
            return stated | {
                "tp": role.size("tensor-parallel-size", "tp-size", "tp", default=None),
                "ep": role.size("expert-parallel-size", "ep-size", "ep"),
                "dp-attn": bool(role.arg("enable-dp-attention")),
            }
        case "trtllm":
            return stated | {
                "tp": role.size("tensor-parallel-size", default=None),
                "ep": role.size("moe-expert-parallel-size", default=None),
                "dp-attn": bool(role.arg("enable-attention-dp")),
            }
        case "atom":
            return stated | {
                "tp": whole_number(role.gpus),
                "ep": whole_number(role.gpus) if role.arg("enable-expert-parallel") else 1,
                "dp-attn": bool(role.arg("enable-dp-attention")),
            }
        case "tokenspeed":
            return stated | {
                "tp": (role.size("attn-tp-size", default=None) or 0) * data,
                "ep": role.size("ep-size", default=None),
                "dp-attn": data > 1,
            }
    return {}


def speculation(engine: str, body: dict[str, Any]) -> Speculation | None:
    """How the role that decodes speculates, if it does."""
    found = roles(body)
    role = found.get("decode") or found.get("agg")
    return role_speculation(engine, role) if role else None


def role_speculation(engine: str, role: Role) -> Speculation | None:
    match engine:
        case "vllm" if config := role.structured("speculative-config"):
            return Speculation(
                str(config.get("method", "draft_model")).lower(),
                whole_number(config.get("num_speculative_tokens")),
                str(config.get("model", "")),
                str(config.get("draft_sample_method", "greedy")),
                str(config.get("rejection_sample_method", "standard")),
                bool(config.get("enable_adaptive_verification")),
            )
        case "sglang" | "tokenspeed" if method := role.arg("speculative-algorithm", "speculative-algo"):
            method = str(method).lower()
            drafts = role.size("speculative-num-steps", default=None)
            if engine == "sglang" and method == "dspark":
                drafts = role.size("speculative-dspark-block-size", default=None)
            elif engine == "sglang" and method == "dflash":
                verified = role.size("speculative-num-draft-tokens", default=None)
                drafts = verified and verified - 1
            return Speculation(method, drafts, str(role.arg("speculative-draft-model-path", default="")))
        case "trtllm" if config := role.structured("speculative-config"):
            return Speculation(
                str(config.get("decoding_type", "")).lower(),
                whole_number(config.get("max_draft_len", config.get("num_nextn_predict_layers"))),
                str(config.get("speculative_model", "")),
            )
        case "atom" if method := role.arg("method"):
            method = str(method).lower()
            drafts = role.size("num-speculative-tokens", default=None)
            sample = "probabilistic" if method == "dspark" else None
            return Speculation(method, drafts, str(role.arg("draft-model", default="")), sample)
        case "tilert" if role.arg("with-mtp"):
            return Speculation("mtp", role.size("num-mtp", default=None))
    return None
