"""Where a point's values come from. A reader knows that, and works it out only when it is asked."""

from typing import NamedTuple

from govern.yaml.document import Keys

DEFAULT = "default"
DERIVED = "derived"
UNWRITTEN = (DEFAULT, DERIVED)
"""The layers of a value that no file states."""


class Origin(NamedTuple):
    layer: str
    """Words for the part of the file, such as `row`, `base` or `override_c4`."""
    path: str
    keys: Keys
    """The way to the value in that file. For one that is written nowhere, the way to what implies it.
    In a script it is the line."""


class Origins:
    """Names each field as the model does, and places it at its config. A reader may be more exact."""

    documents: tuple[str, ...] = ()
    """The YAML files that define the point, besides its master."""

    def __init__(self, master: str, config: str) -> None:
        self.master = master
        self.config = config

    def name(self, field: Keys) -> Keys | None:
        """What `diff`, `log` and `show` call a field. None hides one that only follows from others."""
        return field

    def origin(self, field: Keys) -> Origin:
        """The empty field stands for the point as a whole."""
        return Origin("config", self.master, (self.config,))
