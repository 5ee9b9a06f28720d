"""What a repository's benchmark files leave open: the image, the hardware, and what aliases stand for."""

from collections.abc import Mapping
from typing import Any, NamedTuple

IMAGE_NOT_WRITTEN = ("default", "--image", "defaults.image", "aliases.images")
"""The layers of an image that no benchmark file states."""


class Choice(NamedTuple):
    value: str
    """Empty where nothing says."""
    layer: str | None = None
    """Words for what gave it. None where the benchmark's own file did."""


class Given:
    """An option replaces what a file says. A default only fills a gap, so it never hides a file's edit."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.options: dict[str, str] = values.get("options", {})
        self._defaults: dict[str, str] = values.get("defaults", {})
        self._aliases: dict[str, dict[str, str]] = values.get("aliases", {})

    @property
    def inputs(self) -> list[Any]:
        return [self.options, self._defaults, self._aliases]

    def image(self, stated: str | None = None, usual: str = "") -> Choice:
        """`stated` is what the file says, and `usual` is what its format means by saying nothing."""
        return self._resolved("images", self._choose("image", stated, usual))

    def hardware(self, stated: str | None = None) -> Choice:
        return self._choose("hardware", stated, "")

    def model(self, stated: str) -> Choice:
        return self._resolved("models", Choice(stated))

    def without_options(self) -> "Given":
        return Given({"defaults": self._defaults, "aliases": self._aliases})

    def _choose(self, name: str, stated: str | None, usual: str) -> Choice:
        if name in self.options:
            return Choice(self.options[name], f"--{name}")
        if stated:
            return Choice(stated)
        if name in self._defaults:
            return Choice(self._defaults[name], f"defaults.{name}")
        return Choice(usual, "default")

    def _resolved(self, kind: str, choice: Choice) -> Choice:
        aliases = self._aliases.get(kind, {})
        if choice.value in aliases:
            return Choice(aliases[choice.value], f"aliases.{kind}")
        return choice
