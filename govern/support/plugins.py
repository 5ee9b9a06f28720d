"""Engines and readers that other packages register through entry points.

Listing entry points takes a tenth of the hook's time, so it waits until a name is not one of govern's own.
"""

import sys
from functools import cache
from pathlib import Path
from typing import Any

from govern.support.errors import GovernError
from govern.support.hashing import digest, hash_value

ENGINES = "govern.engines"
READERS = "govern.readers"


@cache
def registered(group: str) -> dict[str, Any]:
    """The class behind each name."""
    from importlib.metadata import entry_points

    classes = {}
    for entry in entry_points(group=group):
        try:
            classes[entry.name] = entry.load()
        except (ImportError, AttributeError, SyntaxError) as error:
            raise GovernError(f"cannot load {entry.value} ({error})", "repair or uninstall it") from None
    return classes


@cache
def code_version() -> str:
    """A hash of the registered code, since cached facts go with the code that made them."""
    sources = {}
    for group in (ENGINES, READERS):
        for name, registered_class in registered(group).items():
            package = sys.modules[registered_class.__module__.partition(".")[0]]
            files = []
            if package.__file__:
                files.append(Path(package.__file__))
            for folder in getattr(package, "__path__", ()):
                files += sorted(Path(folder).rglob("*.py"))
            sources[f"{group}:{name}"] = [digest(file.read_bytes()) for file in files]
    return hash_value(sources)
