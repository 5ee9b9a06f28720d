"""A load: the requests that a point sends to its launch."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from govern.model.launch import NOTHING
from govern.model.values import real_number
from govern.settings.scenarios import FIXED

NO_LIMIT = 0
"""The concurrency of a load that sends every request when it is due, however many are in flight."""

_LENGTH_NAMES = {(1024, 1024): "1k1k", (8192, 1024): "8k1k"}
_HASHED_WHEN_STATED = (
    "range_top",
    "burstiness",
    "requests",
    "warmups",
    "repetitions",
    "chat_endpoint",
    "ignore_eos",
    "sampling",
    "seed",
    "prompt_file",
)


def lengths_name(isl: int, osl: int) -> str:
    """The name of a load of fixed lengths."""
    return _LENGTH_NAMES.get((isl, osl), f"{isl}_{osl}")


class Load(NamedTuple):
    name: str
    """As ids and curves spell it: `8k1k`, `agentic`."""
    conc: int
    """The most requests in flight, or `NO_LIMIT`."""
    scenario: str = FIXED
    isl: int | None = None
    osl: int | None = None
    range_ratio: float = 0.8
    """Lengths are drawn from [range_ratio x length, range_top x length]."""
    range_top: float = 1
    rate: float | None = None
    """Requests a second. None sends each as soon as the concurrency allows."""
    burstiness: float = 1
    """The shape of the gamma distribution of gaps: 1 is Poisson, less is burstier, infinity is even."""
    requests_per_conc: int = 10
    warmups_per_conc: int = 2
    requests: int | None = None
    """A count that replaces `requests_per_conc`."""
    warmups: int | None = None
    """A count that replaces `warmups_per_conc`."""
    repetitions: int = 1
    """How often the load is sent for one result, which holds the median of each figure."""
    chat_template: bool = False
    """Whether the client wraps each prompt in the model's chat template."""
    chat_endpoint: bool = False
    """Whether prompts go to /v1/chat/completions, where the server wraps them."""
    ignore_eos: bool = True
    sampling: Mapping[str, Any] = NOTHING
    """Further fields of each request, such as `temperature`."""
    seed: int | None = None
    """Fixes lengths, arrival times and the choice of conversations. None leaves that to govern."""
    prompt_file: str | None = None
    """A ShareGPT-shaped file in place of random prompts, as its path is written. `osl` may limit answers."""
    duration: Any = None
    """Seconds of trace replay, as they are written."""
    dataset: str | None = None
    """The public data set of traces."""
    trace_file: str | None = None
    """The repository's file of traces, in place of a data set."""
    trace_format: str = "mooncake_trace"
    client_args: tuple[str, ...] = ()
    env: Mapping[str, str] = NOTHING
    """The client's other variables."""
    options: Mapping[str, Any] = NOTHING
    """The client's other settings."""
    unsupported: tuple[str, ...] = ()
    """What govern's own client cannot honour, each in a sentence that names the setting."""

    @property
    def request_count(self) -> int:
        if self.requests is None:
            return self.requests_per_conc * self.conc
        return self.requests

    @property
    def warmup_count(self) -> int:
        if self.warmups is None:
            return self.warmups_per_conc * self.conc
        return self.warmups

    @property
    def stated_seconds(self) -> float | None:
        """The duration, where it is a usable one."""
        seconds = real_number(self.duration)
        if seconds is None or seconds <= 0:
            return None
        return seconds

    @property
    def settings(self) -> dict[str, Any]:
        """Its values, nested as their fields are. This is what is hashed."""
        settings = self._asdict()
        del settings["name"], settings["unsupported"]
        # The file counts by its content, among the launch's.
        settings["trace_file"] = None
        settings["client_args"] = list(self.client_args)
        settings["env"] = dict(self.env)
        settings["options"] = dict(self.options)
        settings["sampling"] = dict(self.sampling)
        if self.burstiness == math.inf:
            settings["burstiness"] = "inf"  # JSON has no such number.
        for name in _HASHED_WHEN_STATED:
            if getattr(self, name) == self._field_defaults[name]:
                del settings[name]
        return settings
