"""TensorRT-LLM. Its settings are a nested YAML file, in which `false` and quotes mean something."""

import posixpath
from collections.abc import Mapping
from typing import Any

from govern.engines.base import Dialect, Engine, Speculation, pipeline_and_context
from govern.model import values
from govern.model.launch import NOTHING, Role
from govern.yaml.document import Keys

# srt-slurm too passes these sizes as flags, though the file has them.
_SIZE_FLAGS = {
    "--tp_size": "tensor_parallel_size",
    "--ep_size": "moe_expert_parallel_size",
    "--pp_size": "pipeline_parallel_size",
}


class TensorRtLlm(Engine):
    # One rank, whatever the number of GPUs: the server starts the others.
    program = ("mpirun", "-n", "1", "--oversubscribe", "--allow-run-as-root", "trtllm-serve")
    servers = (("trtllm-serve",),)
    config_flag = "--extra_llm_api_options"
    dialect = Dialect(tokenizes=False)
    variable_prefixes = ("TLLM_", "TRTLLM_")
    served_name_flag = None
    serves_folder_name = True
    context_flags = ("max-seq-len",)
    acceptance_variable = "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS"

    def role(self, name: str, args: Mapping[str, Any], env: Mapping[str, Any] = NOTHING) -> Role:
        return Role(name, self.name, config=dict(args), env=values.variables(env))

    def flag_name(self, key: str) -> str:
        return key

    def command(self, role: Role, model: str) -> list[str | None]:
        words = super().command(role, model)
        for flag, key in _SIZE_FLAGS.items():
            if role.config.get(key) is not None:
                words += [flag, str(role.config[key])]
        return words

    def as_it_runs(self, role: Role) -> Role:
        flags = {key: role.args.get(flag.removeprefix("--")) for flag, key in _SIZE_FLAGS.items()}
        sizes = {key: size for key, size in flags.items() if size is not None}
        return role._replace(config={"moe_expert_parallel_size": 1, **sizes, **role.config})

    def default_names(self, model: str) -> list[str]:
        """A model in a folder is served under the folder's name."""
        return [model, posixpath.basename(model.rstrip("/"))]

    def offloads(self, role: Role) -> bool | None:
        if role.structured("kv-cache-config").get("host_cache_size"):
            return True
        if role.arg("kv-connector-config"):
            return None
        return False

    def parallelism(self, role: Role) -> dict[str, Any]:
        return pipeline_and_context(role) | {
            "tp": role.size("tensor-parallel-size", default=None),
            "ep": role.size("moe-expert-parallel-size", default=None),
            "dp_attention": bool(role.arg("enable-attention-dp")),
        }

    def speculation(self, role: Role) -> Speculation | None:
        config = role.structured("speculative-config")
        if not config:
            return None
        verify = "standard"
        if config.get("use_relaxed_acceptance_for_thinking"):
            verify = "relaxed"
        return Speculation(
            method=str(config.get("decoding_type", "")).lower(),
            drafts=values.whole_number(config.get("max_draft_len", config.get("num_nextn_predict_layers"))),
            draft_model=str(config.get("speculative_model", "")),
            verify=verify,
        )

    # It counts the drafts alone, without the token that the target model adds.

    def with_acceptance(self, role: Role, length: float) -> Role:
        return super().with_acceptance(role, length - 1)

    def stated_acceptance(self, role: Role) -> tuple[Keys, float] | None:
        stated = super().stated_acceptance(role)
        if stated is None:
            return None
        field, drafts = stated
        return field, drafts + 1


ENGINE = TensorRtLlm("trtllm")
