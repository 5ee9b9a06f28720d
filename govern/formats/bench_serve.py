"""Read the flags of `vllm bench serve` as a load, for the formats whose client it is.

Every flag ends in one of three places: a field of the load, nowhere because it only shapes the client's
output, or `Load.options` with a sentence in `Load.unsupported`, so that it counts and stops the point.
"""

from collections.abc import Callable, Mapping
from typing import Any

from govern.formats import load_values
from govern.model import values
from govern.model.load import NO_LIMIT, Load

_NOT_OF_THE_LOAD = {
    "append-result",
    "base-url",
    "disable-tqdm",
    "goodput",
    "host",
    "label",
    "metadata",
    "metric-percentiles",
    "model",
    "percentile-metrics",
    "port",
    "ready-check-timeout-sec",
    "result-dir",
    "result-filename",
    "save-detailed",
    "save-result",
    "served-model-name",
    "trust-remote-code",
}
_SAMPLING = (
    "temperature",
    "top-p",
    "top-k",
    "min-p",
    "frequency-penalty",
    "presence-penalty",
    "repetition-penalty",
)
_ENDPOINTS = {"vllm": "/v1/completions", "openai": "/v1/completions", "openai-chat": "/v1/chat/completions"}


def read_load(name: str, written: Mapping[str, Any]) -> Load:
    """`written` maps flags, in either spelling and with no leading dashes, to their values.

    True and "" are a bare flag. False and None are no flag. What is not written takes the client's default.
    """
    flags = _Flags(written)
    load = Load(
        name=name,
        conc=flags.take("max-concurrency", load_values.positive_count, NO_LIMIT),
        range_ratio=1,
        rate=flags.take("request-rate", load_values.rate, None),
        requests=flags.take("num-prompts", load_values.positive_count, 1000),
        warmups=flags.take("num-warmups", load_values.count, 0),
        chat_endpoint=_is_chat(flags),
        ignore_eos=flags.take("ignore-eos", load_values.switch, False),
        sampling=_sampling(flags),
        seed=flags.take("seed", load_values.count, None),
    )
    burstiness = flags.take("burstiness", load_values.burstiness, 1)
    if load.rate is not None:
        load = load._replace(burstiness=burstiness)
    load = _with_prompts(load, flags)
    for flag in flags.unread:
        flags.refusals.setdefault(flag, f"govern's client has nothing like --{flag}")
    return load._replace(options=flags.unread, unsupported=tuple(flags.refusals.values()))


class _Flags:
    def __init__(self, written: Mapping[str, Any]) -> None:
        self.unread: dict[str, Any] = {}
        self.refusals: dict[str, str] = {}
        for spelling, value in written.items():
            flag = str(spelling).replace("_", "-")
            if value is None or value is False or flag in _NOT_OF_THE_LOAD:
                continue
            if value == "":
                value = True
            self.unread[flag] = value

    def take(self, flag: str, read: Callable[[Any], Any], default: Any) -> Any:
        if flag not in self.unread:
            return default
        try:
            value = read(self.unread[flag])
        except load_values.WrongValue as error:
            self.refusals[flag] = f"--{flag} is {self.unread[flag]!r}, and must be {error}"
            return default
        del self.unread[flag]
        return value

    def refuse(self, flag: str, value: Any, reason: str) -> None:
        self.unread[flag] = value
        self.refusals[flag] = f"--{flag} is {value}, and {reason}"


def _is_chat(flags: _Flags) -> bool:
    backend: str = flags.take("backend", str, "openai")
    if backend not in _ENDPOINTS:
        flags.refuse("backend", backend, f"govern's client has only {', '.join(_ENDPOINTS)}")
        return False
    endpoint = flags.take("endpoint", str, _ENDPOINTS[backend])
    if endpoint != _ENDPOINTS[backend]:
        flags.refuse("endpoint", endpoint, f"govern's client sends {backend} to {_ENDPOINTS[backend]}")
    return backend == "openai-chat"


def _sampling(flags: _Flags) -> dict[str, Any]:
    sampling = {}
    for flag in _SAMPLING:
        value = flags.take(flag, load_values.number, None)
        if value is not None:
            sampling[flag.replace("-", "_")] = value
    return sampling


def _with_prompts(load: Load, flags: _Flags) -> Load:
    dataset = flags.take("dataset-name", str, "random")
    isl = flags.take("input-len", load_values.positive_count, None)
    osl = flags.take("output-len", load_values.positive_count, None)
    # The client reads the flags of the chosen data set, and passes over those of the others.
    random_isl = flags.take("random-input-len", load_values.positive_count, 1024)
    random_osl = flags.take("random-output-len", load_values.positive_count, 128)
    spread = flags.take("random-range-ratio", _spread, 0)
    answer_limit = flags.take("sharegpt-output-len", load_values.positive_count, None)
    path = flags.take("dataset-path", str, None)

    if dataset == "random":
        return load._replace(
            isl=isl or random_isl,
            osl=osl or random_osl,
            range_ratio=round(1 - spread, 9),
            range_top=round(1 + spread, 9),
            ignore_eos=True,
        )
    load = load._replace(osl=osl or answer_limit, prompt_file=path)
    if dataset != "sharegpt":
        flags.refuse("dataset-name", dataset, "govern's client has only random and sharegpt")
        return load._replace(isl=isl)
    if path is None:
        flags.refuse("dataset-name", dataset, "no --dataset-path names its file")
    return load


def _spread(value: Any) -> float:
    spread = values.real_number(value)
    if spread is None or not 0 <= spread < 1:
        raise load_values.WrongValue("a number from 0 to below 1")
    return load_values.number(spread)
