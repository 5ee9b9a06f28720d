"""Variables in the user's shell that would tune an engine. No fingerprint has them, so none gets them."""

import re
from collections.abc import Iterable

from govern.engines import all_engines

_LIBRARY_PREFIXES = ("FLASHINFER_", "GOMP_", "KMP_", "MKL_", "NCCL_", "OMP_", "PYTORCH_", "TORCH", "TRITON_")
# These say where a host keeps things, how it is reached, and how much is logged.
_ABOUT_THE_HOST = re.compile(
    r"(_CACHE_(DIR|ROOT|PATH)|_HOME|_EXTENSIONS_DIR|_HOST_IP|_SOCKET_IFNAME|_API_KEY|_USE_MODELSCOPE|_OFFLINE"
    r"|_LOG(GING)?_LEVEL|_VERBOSITY|_NO_USAGE_STATS|_DO_NOT_TRACK|^NCCL_DEBUG|^TRANSFORMERS_CACHE)$"
)


def tuning_variables(names: Iterable[str]) -> list[str]:
    prefixes: tuple[str, ...] = _LIBRARY_PREFIXES
    for engine in all_engines():
        prefixes += engine.variable_prefixes
    return sorted(name for name in names if name.startswith(prefixes) and not _ABOUT_THE_HOST.search(name))
