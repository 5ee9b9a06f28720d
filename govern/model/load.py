"""A load: the requests that a point sends to its launch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from govern.model.launch import NOTHING
from govern.settings.scenarios import FIXED


class Load(NamedTuple):
    name: str
    """As ids and curves spell it: `8k1k`, `agentic`."""
    conc: int
    scenario: str = FIXED
    isl: int | None = None
    osl: int | None = None
    range_ratio: float = 0.8
    """Lengths are drawn from [ratio x length, length]."""
    rate: float | None = None
    """Requests a second. None sends each as soon as the concurrency allows."""
    requests_per_conc: int = 10
    warmups_per_conc: int = 2
    chat_template: bool = False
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
    def settings(self) -> dict[str, Any]:
        """Its values, nested as their fields are. This is what is hashed."""
        settings = self._asdict()
        del settings["name"], settings["unsupported"]
        # The file counts by its content, among the launch's.
        settings["trace_file"] = None
        settings["client_args"] = list(self.client_args)
        settings["env"] = dict(self.env)
        settings["options"] = dict(self.options)
        return settings
