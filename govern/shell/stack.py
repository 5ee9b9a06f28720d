"""Tell the serving stack from the tools around it, by the names in a path or a piece of code."""

import re
from collections.abc import Iterable
from functools import lru_cache

_ENGINES = "vllm|sglang|tensorrt[-_]llm|trtllm|atom|tilert|tokenspeed|lmdeploy"
_KERNELS = (
    "sgl[-_]kernel|aiter|flashinfer|flash[-_]attn|flash[-_]?mla|deep[-_]?gemm|deep[-_]?ep|triton[-_]kernels"
)
# An image may lack these, so installing one is no patch. Editing one is.
_LIBRARIES = "dynamo|lmcache|mooncake|mori|nixl|rixl|transformers|triton|torch"
_STACK = f"{_ENGINES}|{_KERNELS}|{_LIBRARIES}"


def _name(names: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({names})(?![a-z])", re.IGNORECASE)


ENGINE = _name(_ENGINES)
ENGINE_OR_KERNELS = _name(f"{_ENGINES}|{_KERNELS}")
STACK = _name(_STACK)
# Eval harnesses, load clients (an engine's own too), routers and orchestrators.
TOOL = _name(
    "lm[-_]?eval(?:uation)?|lighteval|evalscope|evalplus|swe[-_]?bench|swe[-_]?rex|mini[-_]?swe[-_]?agent"
    "|harness|inspect[-_]ai|aiperf|genai[-_]perf|guidellm|bench(?:mark)?_serving|vllm[./]benchmarks|sa-bench"
    "|(?:vllm|sglang|sgl)[-_]router|(?:^|(?<=/))router(?=\\.git|@|$)|^router(?=/)|sgl-model-gateway"
    "|orchestrator(?!\\.py)|srt[-_]?slurm|srtctl|patch_srt|(?:srt|evals?)_(?:repo|dir|root)"
)

ANY_PACKAGE = "site-packages"
"""What `installed_package` gives for the folder that holds them all."""

_PACKAGE = rf"((?:amd[-_])?(?:{_STACK})(?:[-_]\w+)?)(?![\w.-])"
_INSTALLED = re.compile(
    rf"(?:(?:site|dist)[-_]packages\}}?|/sgl-workspace|^/app|\{{\w*site\w*\}})/{_PACKAGE}"
    rf"|/(vllm(?=(?:-workspace)?/(?:vllm|csrc)(?![\w.-]))|sglang(?=/python/sglang/))"
    rf"|\$\{{_?({_ENGINES}|{_KERNELS})_(?:root|dir|home|path|src|(?:pkg|package|site|install)(?:_\w+)?)\}}"
    r"(?=/.*\.py$|/?$)",
    re.IGNORECASE,
)
_SITE = re.compile(r"(?:site|dist)[-_]packages\}?(?:/\.?|/\$.*)?$|^/(?:sgl|vllm)-workspace/?$", re.IGNORECASE)
_BY_PRODUCT = re.compile(r"\.(?:log|out|err|jsonl|lock|bak|orig|pid)$|__pycache__|/jit/build\b")
_LOCATES = re.compile(
    r"""(?:find_spec|import_module|distribution|resources\.files)\(\s*\\?["']([\w.-]+)"""
    r"|(\w+)(?:\.\w+)*\.__(?:file|path)__"
    r"|get(?:source)?file\((\w+)"
)
_SITE_CALL = re.compile(r"getsitepackages|purelib|platlib|get_python_lib|find_spec")


@lru_cache(maxsize=4096)
def installed_package(path: str) -> str | None:
    """The part of the serving stack that a path lies in, as it is installed in an image."""
    if TOOL.search(path) or _BY_PRODUCT.search(path):
        return None
    match = _INSTALLED.search(path)
    if match:
        return (match[1] or match[2] or match[3]).lower()
    if _SITE.search(path):
        return ANY_PACKAGE
    return None


def first_package(paths: Iterable[str]) -> str | None:
    for path in paths:
        package = installed_package(path)
        if package:
            return package
    return None


def imported_engine(code: str) -> str | None:
    """The engine whose modules some Python names. An eval harness's `models.vllm` is not one."""
    modules = re.findall(r"""(?:\bimport |\bfrom |["'])([\w.]+)""", code)
    for module in modules:
        engine = ENGINE_OR_KERNELS.fullmatch(module.partition(".")[0])
        if engine and not TOOL.search(module):
            return engine[1].lower()
    return None


@lru_cache(maxsize=256)
def located_by(code: str) -> str | None:
    """A stand-in for the path that a line of Python prints, if it looks up an installed package."""
    match = _LOCATES.search(code)
    if match:
        name = match[1] or match[2] or match[3]
        alias = re.search(rf"import ([\w.]+) as {name}\b|from ([\w.]+) import [\w, ]*\b{name}\b", code)
        if alias:
            name = alias[1] or alias[2]
        return "/site-packages/" + name.replace(".", "/")
    if _SITE_CALL.search(code):
        return "/site-packages"
    return None
