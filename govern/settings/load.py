"""Read govern.toml, and lay it over the preset that fits a tree."""

import tomllib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from govern.git.trees import Tree
from govern.settings.layout import Layout
from govern.support.cache import Cache
from govern.support.errors import GovernError
from govern.support.hashing import digest
from govern.yaml.document import dotted, underlay

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")

FILE = "govern.toml"
FORMAT = 1
ERAS = ("inferencex-d", "inferencex-b", "inferencex-a")
"""Newest first: a move can leave the older folder behind."""
GATE = ("severity", "policy", "changelog", "report")
"""The tables that decide whether a change passes."""


class Settings:
    def __init__(self, values: dict[str, Any], preset: str) -> None:
        self.values = values
        self.preset = preset
        self.layout = Layout(values["layout"])
        self.target_branch: str | None = values.get("target-branch")
        self.link: str | None = values["changelog"].get("link")
        self.severity: dict[str, str] = values["severity"]
        self.policy: dict[str, Any] = values["policy"]

    def table(self, name: str, model: type[Model]) -> Model:
        """A table as its pydantic model, for the commands that can afford the import."""
        from pydantic import ValidationError

        try:
            return model.model_validate(self.values.get(name, {}))
        except ValidationError as error:
            first = error.errors()[0]
            raise GovernError(f"{FILE}: {dotted((name, *first['loc']))}: {first['msg']}") from None


def parse_settings(store: Cache, content: bytes, name: str) -> dict[str, Any]:
    """What a settings file itself says, validated."""
    return store.memo(f"settings:{digest(content)}", lambda: _validated(content, name))


def settings_for(tree: Tree | None, written: dict[str, Any]) -> Settings:
    """`written` over its preset. InferenceX's era is the one whose masters are in the tree."""
    preset = written.get("preset", "none" if "masters" in written.get("layout", {}) else "inferencex")
    if preset != "inferencex":
        return Settings(_over(_preset(preset), written), preset)
    eras = _eras(written) if written else _plain_eras()
    return next((era for era in eras if tree and era.layout.master_paths(tree)), eras[1])


def _eras(written: dict[str, Any]) -> list[Settings]:
    return [Settings(_over(_preset(era), written), era) for era in ERAS]


@cache
def _plain_eras() -> list[Settings]:
    """A replay of history asks for these at every commit."""
    return _eras({})


@cache
def _preset(name: str) -> dict[str, Any]:
    own = tomllib.loads((Path(__file__).parent / "presets" / f"{name}.toml").read_text(encoding="utf-8"))
    return own if name == "none" else _over(_preset(own.get("preset", "none")), own)


def _over(under: dict[str, Any], written: dict[str, Any]) -> dict[str, Any]:
    """Tables merge and lists replace, except that bans add up: adding one must not lift the others."""
    merged = underlay(under, written)
    if added := written.get("policy", {}).get("forbidden"):
        merged["policy"] = merged["policy"] | {"forbidden": under["policy"]["forbidden"] + added}
    return merged


def _validated(content: bytes, name: str) -> dict[str, Any]:
    from govern.yaml.validation import shipped_schema, validate

    try:
        written = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise GovernError(f"{name} is not saved as UTF-8", "save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise GovernError(f"{name} is not valid TOML: {error}", "correct it") from None
    if type(written.get("format")) is int and written["format"] > FORMAT:
        raise GovernError(
            f"{name} has format {written['format']}, and this release reads {FORMAT}", "upgrade govern"
        )
    for violation in validate(shipped_schema("settings"), written):
        raise GovernError(f"{name}: {violation.message}", violation.hint or "see docs/settings.md")
    return written
