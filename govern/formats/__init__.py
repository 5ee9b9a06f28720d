"""Readers: each turns one repository format into points. Nothing above this package knows a format."""

from importlib import import_module
from importlib.util import find_spec

from govern.formats.reader import Reader
from govern.settings.load import Settings
from govern.support import plugins
from govern.support.errors import GovernError


def reader_for(settings: Settings) -> Reader:
    """The reader that `layout.reader` names: a module here that has a `READER`, or another package's."""
    name = settings.layout.reader
    reader_class: type[Reader] | None = None
    if name.isidentifier() and find_spec(f"{__name__}.{name}"):
        reader_class = getattr(import_module(f"{__name__}.{name}"), "READER", None)
    if reader_class is None:
        reader_class = plugins.registered(plugins.READERS).get(name)
    if reader_class is None:
        raise GovernError(
            f"layout.reader is {name!r}, and no such reader is installed",
            "install its package beside govern, or correct govern.toml",
        )
    return reader_class(settings)
