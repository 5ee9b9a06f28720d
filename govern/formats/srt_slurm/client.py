"""Read a recipe's `benchmark` as a load, and write a load back as one."""

from collections.abc import Callable
from typing import Any

from govern.formats import load_values
from govern.model import values
from govern.model.load import Load
from govern.settings.scenarios import FIXED

_OWN_CLIENT = "sa-bench"

_READERS: dict[str, Callable[[Any], Any]] = {
    "rate": load_values.rate,
    "burstiness": load_values.burstiness,
    "requests_per_conc": load_values.positive_count,
    "warmups_per_conc": load_values.count,
    "range_ratio": load_values.ratio,
    "chat_template": load_values.switch,
}
OPTION_NAMES = {
    "rate": "req_rate",
    "burstiness": "burstiness",
    "requests_per_conc": "num_prompts_mult",
    "warmups_per_conc": "num_warmup_mult",
    "range_ratio": "random_range_ratio",
    "chat_template": "use_chat_template",
}
"""srt-slurm's name for each field of a load."""
_VARIABLE_NAMES = {"range_ratio": "RANDOM_RANGE_RATIO", "chat_template": "USE_CHAT_TEMPLATE"}
_UNDERSTOOD = {
    *OPTION_NAMES.values(),
    *("isl", "osl", "dataset_name", "dataset_path"),
    # These say which client a cluster runs, and where.
    *("type", "command", "container_image", "aiperf_package", "reuse_http_connections"),
    *("placement", "client_placement", "client_dedicated_node", "colocate_with_frontend"),
    "export_node_metrics",
}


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
            try:
                stated[field] = _READERS[field](written[name])
            except load_values.WrongValue as error:
                unsupported.append(f"{name} is {written[name]!r}, and must be {error}")
            else:
                options.pop(name, None)
    for name in options:
        if name not in _UNDERSTOOD:
            unsupported.append(f"govern's client has nothing like benchmark.{name}")
    dataset = options.get("dataset_name", "random")
    if dataset == "sharegpt" and options.get("dataset_path"):
        stated |= {"prompt_file": str(options["dataset_path"]), "isl": None, "osl": None}
    elif dataset == "sharegpt":
        unsupported.append("dataset_name is sharegpt, and no dataset_path names its file")
    elif dataset != "random":
        unsupported.append(f"dataset_name is {dataset}, and govern's client has only random and sharegpt")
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
    if load.scenario == FIXED and client.get("type") != "custom" and not load.prompt_file:
        client = {"isl": load.isl, "osl": load.osl} | client
    return client
