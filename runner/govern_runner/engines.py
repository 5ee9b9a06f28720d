"""How each engine is started and spoken to."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from govern_runner.job import Serve


@dataclass(frozen=True)
class Engine:
    serve: tuple[str, ...]
    """The command up to the model."""
    names_model: bool = True
    """Whether it takes --served-model-name."""
    token_ids: bool = True
    """Whether it takes token ids and `ignore_eos`. If not, it gets text and a `generation_config`."""
    sends_done: bool = True
    chance_hits: int = 0
    """Leading tokens that two random prompts may share in a cache that matches token by token."""


ENGINES = {
    "vllm": Engine(("vllm", "serve")),
    "sglang": Engine(("python3", "-m", "sglang.launch_server", "--model-path"), chance_hits=2),
    "transformers": Engine(("transformers", "serve"), names_model=False, token_ids=False, sends_done=False),
}

# Telemetry off, and the engine's own sockets on loopback. A recipe's environment wins.
DEFAULT_ENV = {
    "DO_NOT_TRACK": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
}
_OURS = {"host", "port", "model", "model-path"}


def dialect(name: str) -> Engine:
    """An engine that govern cannot start may still be behind an endpoint: it is spoken to like SGLang."""
    return ENGINES.get(name, ENGINES["sglang"])


def normalized(args: Mapping[str, Any]) -> dict[str, Any]:
    return {name.replace("_", "-"): value for name, value in args.items()}


def flags(args: Mapping[str, Any]) -> list[str]:
    """srt-slurm's rendering: sorted, true as a bare flag, false and null left out, a list spread."""
    words = []
    for name, value in sorted(normalized(args).items()):
        if value is True:
            words.append(f"--{name}")
        elif isinstance(value, list):
            words += [f"--{name}", *map(_text, value)]
        elif value is not False and value is not None:
            words += [f"--{name}", _text(value)]
    return words


def served_names(model: str, args: Mapping[str, Any]) -> tuple[str, ...]:
    names = normalized(args).get("served-model-name") or model
    return tuple(map(str, names)) if isinstance(names, list) else (str(names),)


def serve_command(launch: Serve, port: str) -> list[str]:
    engine = ENGINES[launch.engine]
    args = {name: value for name, value in normalized(launch.args).items() if name not in _OURS}
    if engine.names_model and not args.get("served-model-name"):
        args["served-model-name"] = launch.model
    return [*engine.serve, launch.model, "--host", "127.0.0.1", "--port", port, *flags(args)]


def _text(value: Any) -> str:
    return json.dumps(value, separators=(",", ":")) if isinstance(value, dict) else str(value)
