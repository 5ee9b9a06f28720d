"""Make an engine simulate a draft model's golden acceptance length."""

import json
from copy import deepcopy
from typing import Any

from govern.model import engines
from govern.yaml.document import Keys

_SGLANG = {
    "SGLANG_SIMULATE_ACC_METHOD": "match-expected",
    "SGLANG_SIMULATE_ACC_TOKEN_MODE": "real-draft-token",
}


def inject(body: dict[str, Any], engine: str, length: float) -> dict[str, Any]:
    """A copy of the recipe in which the role that decodes accepts `length` tokens a step."""
    found = engines.roles(body)
    role = found.get("decode") or found["agg"]
    args: dict[str, Any] = {}
    env: dict[str, str] = {}
    match engine:
        case "vllm":
            config = role.structured("speculative-config")
            config = config | {"rejection_sample_method": "synthetic", "synthetic_acceptance_length": length}
            spelling = "speculative_config" if role.args.get("speculative_config") else "speculative-config"
            args = {spelling: json.dumps(config, separators=(",", ":"))}
        case "sglang":
            env = {"SGLANG_SIMULATE_ACC_LEN": f"{length:g}", **_SGLANG}
        case "trtllm":
            # TRT-LLM counts the drafts alone, without the token that the target model adds.
            env = {"TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS": f"{length - 1:g}"}
        case "tilert":
            env = {"TILERT_SIMULATE_ACC_LEN": f"{length:g}"}
        case "atom":
            args = {"spec-decode-acceptance-length": length}
        case "tokenspeed":
            args = {"synthetic-acceptance-length": length}
    injected = deepcopy(body)
    for keys, values in ((role.args_keys, args), (role.env_keys, env)):
        if values:
            _update(injected, keys, values)
    return injected


def _update(value: dict[Any, Any], keys: Keys, values: dict[str, Any]) -> None:
    for key in keys:
        # A new mapping, since a YAML anchor may share this one with another role.
        value[key] = dict(value.get(key) or {})
        value = value[key]
    value.update(values)
