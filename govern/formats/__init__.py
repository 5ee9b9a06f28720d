"""Readers: each turns one repository format into points. Nothing above this package knows a format."""

from importlib import import_module

from govern.formats.reader import Reader
from govern.settings.load import Settings
from govern.support import plugins
from govern.support.errors import GovernError

_MODULES = {
    "inferencex": "inferencex",
    "srt-slurm": "srt_slurm.reader",
    "perf-eval": "perf_eval",
    "atom": "atom",
    "vllm": "vllm_tests",
}
"""The module here that has the `READER` of each name."""


def reader_for(settings: Settings) -> Reader:
    """The reader that `layout.reader` names: one of govern's, or another package's."""
    name = settings.layout.reader
    if name in _MODULES:
        reader_class = import_module(f"{__name__}.{_MODULES[name]}").READER
    elif name in plugins.registered(plugins.READERS):
        reader_class = plugins.registered(plugins.READERS)[name]
    else:
        raise GovernError(
            f"layout.reader is {name!r}, and no such reader is installed",
            "install its package beside govern, or correct govern.toml",
        )
    reader: Reader = reader_class(settings)
    return reader
