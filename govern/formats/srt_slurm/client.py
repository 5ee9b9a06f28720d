"""Read a recipe's `benchmark` as a load, and write a load back as one."""

import math
from collections.abc import Callable
from typing import Any

from govern.model import values
from govern.model.load import Load
from govern.settings.scenarios import FIXED

_OWN_CLIENT = "sa-bench"


def _rate(value: Any) -> float | None:
    """Zero and infinity both mean no limit."""
    rate = float(value)
    if isinstance(value, bool) or not rate >= 0:
        raise ValueError
    if rate == 0 or math.isinf(rate):
        return None
    if rate.is_integer():
        return int(rate)
    return rate


def _warmups(value: Any) -> int:
    count = values.whole_number(value)
    if count is None or count < 0:
        raise ValueError
    return count


def _requests(value: Any) -> int:
    count = _warmups(value)
    if not count:
        raise ValueError
    return count


def _ratio(value: Any) -> float:
    ratio = values.real_number(value)
    if ratio is None or not 0 < ratio <= 1:
        raise ValueError
    return ratio


def _switch(value: Any) -> bool:
    text = str(value).lower()
    if text not in ("true", "false"):
        raise ValueError
    return text == "true"


_MUST_BE: dict[Callable[[Any], Any], str] = {
    _rate: "a number above 0, or inf",
    _warmups: "a whole number",
    _requests: "a whole number above 0",
    _ratio: "a number above 0 and at most 1",
    _switch: "true or false",
}
_READERS: dict[str, Callable[[Any], Any]] = {
    "rate": _rate,
    "requests_per_conc": _requests,
    "warmups_per_conc": _warmups,
    "range_ratio": _ratio,
    "chat_template": _switch,
}
OPTION_NAMES = {
    "rate": "req_rate",
    "requests_per_conc": "num_prompts_mult",
    "warmups_per_conc": "num_warmup_mult",
    "range_ratio": "random_range_ratio",
    "chat_template": "use_chat_template",
}
"""srt-slurm's name for each field of a load."""
_VARIABLE_NAMES = {"range_ratio": "RANDOM_RANGE_RATIO", "chat_template": "USE_CHAT_TEMPLATE"}


def read_load(client: dict[str, Any], usual: Load) -> Load:
    """`usual` is the load where the recipe says nothing. An option wins over a variable."""
    options = {name: value for name, value in client.items() if value is not None}
    options.pop("concurrencies", None)
    env = {}
    if isinstance(options.get("env"), dict):
        env = values.variables(options.pop("env"))
    stated: dict[str, Any] = {}
    unsupported = []
    if options.get("type") == _OWN_CLIENT:
        stated["chat_template"] = True
    for names, written in ((_VARIABLE_NAMES, env), (OPTION_NAMES, options)):
        for field, name in names.items():
            if name not in written:
                continue
            read = _READERS[field]
            try:
                stated[field] = read(written[name])
            except (TypeError, ValueError, OverflowError):
                unsupported.append(f"{name} is {written[name]!r}, and must be {_MUST_BE[read]}")
            else:
                options.pop(name, None)
    if options.get("dataset_name", "random") != "random":
        unsupported.append(f"dataset_name is {options['dataset_name']}, and govern's client has only random")
    if stated.get("rate") and usual.scenario != FIXED:
        unsupported.append("req_rate is set, and traces are replayed at their own pace")
    return usual._replace(**stated, env=env, options=options, unsupported=tuple(unsupported))


def write_client(load: Load) -> dict[str, Any]:
    """The `benchmark` that gives this load. It states an option only where the rest would give another."""
    client = dict(load.options)
    if load.env:
        client["env"] = dict(load.env)
    implied = read_load(client, Load(load.name, load.conc))
    for field, name in OPTION_NAMES.items():
        if getattr(load, field) != getattr(implied, field):
            client[name] = getattr(load, field)
    if isinstance(load.rate, float):
        client["req_rate"] = str(load.rate)  # srt-slurm takes a fraction only as text.
    if load.scenario == FIXED and client.get("type") != "custom":
        client = {"isl": load.isl, "osl": load.osl} | client
    return client
