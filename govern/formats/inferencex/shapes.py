"""A master: config keys and their settings, in every generation of the format."""

from typing import Annotated, Literal

from pydantic import Field, RootModel

from govern.settings.shapes import Count, Shape, Text


class RouterShape(Shape):
    name: Text
    version: Annotated[
        str,
        Field(pattern="^(?!image:).", json_schema_extra={"errorMessage": "must be the router's own version"}),
    ]
    model_config = Shape.model_config | {"regex_engine": "python-re"}


class OffloadBackendShape(Shape):
    name: Text
    version: Text | None = None


class TopologyShape(Shape):
    ep: Count | None = None
    """Expert parallelism. By default, 1."""
    dp_attn: bool | None = None
    """Data-parallel attention. By default, false."""
    pp: Count | None = None
    """Pipeline parallelism. By default, 1."""
    dcp_size: Count | None = None
    """Decode context parallelism, which must divide tp. By default, 1."""
    pcp_size: Count | None = None
    """Prefill context parallelism. By default, 1."""
    gpus_per_worker: Count | None = None


class WorkerShape(TopologyShape):
    num_worker: Annotated[int, Field(ge=0)] | None = None
    """How many of these workers run. Inside `worker`, 1 by default."""
    tp: Count
    """Tensor parallelism."""
    dwdp_size: Count | None = None
    hardware: Text | None = None
    additional_settings: list[str] | None = None
    """`NAME=value` strings that are exported to the job."""


class RowShape(TopologyShape):
    """One deployment, measured at several concurrencies."""

    conc_list: Annotated[list[Count], Field(min_length=1)] | None = None
    """The concurrencies, unless conc-start and conc-end give them."""
    conc_start: Count | None = None
    """The first concurrency. It doubles until conc-end."""
    conc_end: Count | None = None
    tp: Count | None = None
    """Tensor parallelism, on a single node."""
    gpus: Count | None = None
    """The GPUs of a video row."""
    spec_decoding: Literal["none", "mtp", "draft_model"] | None = None
    """A label: the recipe or script decides how it speculates."""
    srt_recipe: Text | None = None
    """The recipe in srt-recipe-dir, as `file` or `file:selector`."""
    eval_srt_recipe: Text | None = None
    prefill: WorkerShape | None = None
    decode: WorkerShape | None = None
    worker: WorkerShape | None = None
    """The workers of an aggregated multi-node deployment."""
    num_nodes: Count | None = None
    router: RouterShape | None = None
    kv_p2p_transfer: Text | None = None
    kv_offloading: Literal["none", "dram"] | None = None
    kv_offload_backend: OffloadBackendShape | Text | None = None
    offloading: Text | None = None
    """The older name of kv-offloading."""
    total_cpu_dram_gb: Annotated[int, Field(ge=0)] | None = None
    power: bool | None = None
    cpu_power: bool | None = None
    require_power: bool | None = None


class BlockShape(Shape):
    search_space: Annotated[list[RowShape], Field(min_length=1)]


class FixedBlockShape(BlockShape):
    isl: Count
    """Input tokens a request."""
    osl: Count
    """Output tokens a request."""
    require_power: bool | None = None


class AgenticBlockShape(BlockShape):
    dram_utilization: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of the host's memory that KV may be offloaded to."""
    duration: Count | None = None
    """Seconds of replay. By default, 3600."""


class VideoBlockShape(BlockShape):
    spec: Annotated[
        str, Field(pattern=r"^[^/]+$", json_schema_extra={"errorMessage": "must be a bare file name"})
    ]
    set: Annotated[str, Field(pattern=r"^[\w-]+$", json_schema_extra={"errorMessage": "must be one word"})]


class ScenariosShape(Shape):
    fixed_seq_len: list[FixedBlockShape] | None = None
    agentic_coding: list[AgenticBlockShape] | None = None
    video_generation: list[VideoBlockShape] | None = None


class ConfigShape(Shape):
    image: Text
    """A container image, or `pypi:NAME==VERSION` for an engine on the host."""
    model: Text
    model_prefix: Text
    """The model's short name."""
    precision: Text
    framework: Text
    runner: Text
    """A label from the runner list. Its first word is the GPU family, or `cpu`."""
    multinode: bool
    disagg: bool | None = None
    """Prefill and decode run in separate workers."""
    router: RouterShape | None = None
    kv_p2p_transfer: Text | None = None
    srt_recipe_dir: Text | None = None
    """The folder of this config's recipes, under `layout.recipes`."""
    scenarios: ScenariosShape | None = None
    seq_len_configs: list[FixedBlockShape] | None = None
    """The older place of scenarios.fixed-seq-len."""


class MasterShape(RootModel[dict[str, ConfigShape]]):
    """Config keys and their settings."""
