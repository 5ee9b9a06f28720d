"""vLLM."""

import json
import re
from types import MappingProxyType
from typing import Any

from govern.engines.base import (
    PARALLELISM_FLAGS,
    Dialect,
    Engine,
    GraphLimits,
    Speculation,
    data_parallel_ranks,
    pipeline_and_context,
)
from govern.model import values
from govern.model.labels import Topology
from govern.model.launch import Role
from govern.yaml.document import Keys, leaves, nested, underlay

_SPECULATION = "speculative-config"
_OFFLOADING_CONNECTORS = {"OffloadingConnector", "SimpleCPUOffloadConnector"}
_TRANSFER_CONNECTORS = {
    "MultiConnector",
    "NixlConnector",
    "MooncakeConnector",
    "MoRIIOConnector",
    "P2pNcclConnector",
}
_ON_BY_DEFAULT = (
    "async-scheduling",
    "disable-cascade-attn",
    "enable-chunked-prefill",
    "enable-flashinfer-autotune",
    "enable-prefix-caching",
    "scheduler-reserve-full-isl",
)


class Vllm(Engine):
    program = ("vllm", "serve")
    servers = (("vllm", "serve"), ("-m", "vllm.entrypoints.openai.api_server"))
    dialect = Dialect(chance_hits=0)
    variable_prefixes = ("VLLM_",)
    api_key_variable = "VLLM_API_KEY"
    context_flags = ("max-model-len",)
    off_switches = MappingProxyType({flag: f"no-{flag}" for flag in _ON_BY_DEFAULT})
    short_flags = PARALLELISM_FLAGS | {
        "-ep": "enable-expert-parallel",
        "-q": "quantization",
        "-sc": _SPECULATION,
        "-cc": "compilation-config",
        "-ac": "attention-config",
        "-asc": "api-server-count",
    }

    def gathered(self, flags: dict[str, Any]) -> dict[str, Any]:
        """`--name.key value` sets one key of a JSON flag. Together these replace a plain `--name`."""
        plain = {}
        dotted: dict[str, Any] = {}
        for flag, value in flags.items():
            if "." not in flag:
                plain[flag] = value
                continue
            name, *keys = flag.removesuffix("+").split(".")
            if flag.endswith("+"):
                piece = str(value).split(",")
            else:
                piece = _dotted_value(str(value))
            dotted = underlay(dotted, nested((self.flag_name(name), *keys), piece))
        return plain | dotted

    def offloads(self, role: Role) -> bool | None:
        connectors = kv_connectors(role)
        if connectors & _OFFLOADING_CONNECTORS or role.arg("kv-offloading-size"):
            return True
        # Stores and caches keep their blocks wherever their own settings say.
        if connectors - _TRANSFER_CONNECTORS or role.arg("config", "connector"):
            return None
        return False

    def kv_stores(self, role: Role) -> list[str]:
        return sorted(name for name in kv_connectors(role) if name.startswith(("LMCache", "MooncakeStore")))

    def context_length(self, role: Role) -> int | None:
        """It may be written as 8k or 8K."""
        written = values.hashed(role.arg(*self.context_flags))
        return values.whole_number(_dotted_value(str(written)))

    def parallelism(self, role: Role) -> dict[str, Any]:
        ranks = data_parallel_ranks(role)
        return pipeline_and_context(role) | {
            "tp": (role.size("tensor-parallel-size") or 0) * ranks,
            "expert_parallel": bool(role.arg("enable-expert-parallel")),
            "dp_attention": ranks > 1,
            "pcp": role.size("prefill-context-parallel-size"),
        }

    def readings(self, role: Role, labelled: Topology) -> list[Topology]:
        """Rows count data-parallel ranks in tp, or each as a worker, or only in the GPUs that they state."""
        ranks = data_parallel_ranks(role)
        if ranks == 1:
            return [labelled]
        left_out = labelled._replace(tp=labelled.tp * ranks, gpus=labelled.gpus * ranks)
        as_workers = left_out._replace(workers=labelled.workers / ranks)
        if labelled.gpus < self.gpus_taken(role):
            return [labelled, as_workers]
        return [labelled, as_workers, left_out._replace(gpus=labelled.gpus)]

    def speculation(self, role: Role) -> Speculation | None:
        config = role.structured(_SPECULATION)
        if not config:
            return None
        verify = str(config.get("rejection_sample_method", "standard"))
        if verify == "synthetic":
            verify = "block"
        return Speculation(
            method=str(config.get("method", "draft_model")).lower(),
            drafts=values.whole_number(config.get("num_speculative_tokens")),
            draft_model=str(config.get("model", "")),
            draft_sample=str(config.get("draft_sample_method", "greedy")),
            verify=verify,
            adaptive=bool(config.get("enable_adaptive_verification")),
        )

    def with_acceptance(self, role: Role, length: float) -> Role:
        simulated = {"rejection_sample_method": "synthetic", "synthetic_acceptance_length": length}
        config = role.structured(_SPECULATION) | simulated
        return role._replace(args={**role.args, _SPECULATION: config})

    def stated_acceptance(self, role: Role) -> tuple[Keys, float] | None:
        length = values.real_number(role.structured(_SPECULATION).get("synthetic_acceptance_length"))
        if length is None:
            return None
        return ("roles", role.name, "args", _SPECULATION), length

    def graph_limits(self, role: Role) -> GraphLimits | None:
        sequences = role.size("max-num-seqs", default=None)
        largest = _largest_graph(role)
        if not (sequences and largest):
            return None
        return GraphLimits("max-num-seqs", sequences, largest)


def _dotted_value(text: str) -> Any:
    """JSON, else a size such as 8k (decimal) or 8K (binary), else text."""
    size = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]{1,18})?)([kmgtKMGT])", text)
    if size:
        step = 1000
        if size[2].isupper():
            step = 1024
        return int(float(size[1]) * step ** " kmgt".index(size[2].lower()))
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def kv_connectors(role: Role) -> set[str]:
    """The connectors of `--kv-transfer-config`, those inside a MultiConnector among them."""
    settings = leaves(role.structured("kv-transfer-config"))
    return {str(value) for keys, value in settings if keys[-1] == "kv_connector"}


def _largest_graph(role: Role) -> int | None:
    """None where no decode graph is captured, or the sizes are left to the engine."""
    config = role.structured("compilation-config")
    if role.name == "prefill" or role.arg("enforce-eager") or config.get("cudagraph_mode") == "NONE":
        return None
    sizes = config.get("cudagraph_capture_sizes") or role.arg("cudagraph-capture-sizes")
    if isinstance(sizes, list) and sizes:
        return max(values.whole_number(size) or 0 for size in sizes)
    largest = config.get("max_cudagraph_capture_size") or role.arg("max-cudagraph-capture-size")
    return values.whole_number(largest)


ENGINE = Vllm("vllm")
