"""Inference engines. Each module here knows how one engine spells things, and no other code does."""

from functools import cache
from importlib import import_module
from pathlib import Path

from govern.engines.base import Engine
from govern.support import plugins

# Listing the folder makes a new engine one new file.
BUILT_IN = frozenset(file.stem for file in Path(__file__).parent.glob("[a-z]*.py")) - {"ambient", "base"}


@cache
def engine_named(name: str) -> Engine:
    """An engine that govern does not know gets the plain `Engine`, which claims nothing about it."""
    if name in BUILT_IN:
        engine: Engine = import_module(f"{__name__}.{name}").ENGINE
        return engine
    engine_class: type[Engine] = plugins.registered(plugins.ENGINES).get(name, Engine)
    return engine_class(name)


def all_engines() -> list[Engine]:
    names = BUILT_IN | plugins.registered(plugins.ENGINES).keys()
    return [engine_named(name) for name in sorted(names)]
