"""Read govern.toml, and lay it over the preset that fits a tree."""

import re
import tomllib
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from govern.git.repository import TooLarge
from govern.git.trees import Tree
from govern.settings.given import Given
from govern.settings.layout import Layout
from govern.support.cache import Cache
from govern.support.errors import GovernError
from govern.support.hashing import digest, hash_value
from govern.yaml.document import dig, dotted, mapping, nested, underlay

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")

FILE = "govern.toml"
FORMAT = 1
GATE = ("severity", "policy", "changelog", "report")
"""The tables that decide whether a change passes."""

_RECOGNISED: dict[str, tuple[str, ...]] = {
    "inferencex": ("inferencex-e", "inferencex-d", "inferencex-b", "inferencex-a"),
    "inferencex-d": ("inferencex-e", "inferencex-d"),
}
"""The presets that each of these stands for. Newest first: a move can leave the older folder behind."""
OTHER_FORMATS = {
    "srt-slurm": "srt-slurm's recipes",
    "perf-eval": "perf-eval's workloads",
    "atom": "ATOM's model catalogue",
    "vllm": "vLLM's serving tests",
}
"""The presets that are tried after InferenceX's where none is named, each with words for what it reads."""
_WITHOUT_MASTERS = {"inferencex": "inferencex-b", "inferencex-d": "inferencex-d"}
_DATASETS = ("sweep", "agentic", "datasets")


class Settings:
    def __init__(self, values: dict[str, Any], preset: str, written: dict[str, Any]) -> None:
        """`values` are what govern.toml has `written`, over its preset."""
        self._written = written
        self.values = values
        self.preset = preset
        self.layout = Layout(values["layout"])
        self.target_branch: str | None = values.get("target-branch")
        self.link: str | None = values["changelog"].get("link")
        self.severity: dict[str, str] = values["severity"]
        self.policy: dict[str, Any] = values["policy"]
        self.replay: dict[str, Any] = values["sweep"]["agentic"]
        self.stated_replay_settings = set(mapping(written, "sweep", "agentic"))
        self.given = Given(values)
        # The first pattern that fits wins, so their order counts.
        datasets = list(self.replay["datasets"].items())
        self.digest = hash_value([values["layout"], datasets, self.replay["args"], self.given.inputs])[:32]
        """A hash of every setting that has a part in a point."""

    def with_layout(self, layout: dict[str, Any]) -> "Settings":
        return Settings(self.values | {"layout": layout}, self.preset, self._written)

    def with_options(self, options: dict[str, str]) -> "Settings":
        """With what `--image` and `--hardware` say."""
        return Settings(self.values | {"options": options}, self.preset, self._written)

    def trace_dataset(self, model: str) -> str | None:
        """The public traces for a model's short name."""
        for pattern, dataset in self.replay["datasets"].items():
            if fnmatchcase(model, pattern):
                return str(dataset)
        return None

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
    """`written` over its preset. Where that stands for several, the tree's masters decide."""
    preset = written.get("preset", "inferencex")
    if "preset" not in written and "masters" in written.get("layout", {}):
        preset = "none"
    if preset not in _RECOGNISED:
        return _settings(preset, written)
    candidates = _RECOGNISED[preset]
    if "preset" not in written:
        candidates += tuple(OTHER_FORMATS)
    for candidate in candidates:
        settings = _settings(candidate, written)
        if tree and _fits(settings.layout, tree):
            return settings
    return _settings(_WITHOUT_MASTERS[preset], written)


def _fits(layout: Layout, tree: Tree) -> bool:
    masters = layout.master_paths(tree)
    if not layout.marker:
        return bool(masters)
    for path in filter(None, map(tree.resolve, masters)):
        with suppress(TooLarge):
            content = tree.read(path)
            if all(_has_field(content, name.encode()) for name in layout.marker.split()):
                return True
    return False


def _has_field(content: bytes, name: bytes) -> bool:
    field = rb"""(?m)^[^#\n]*(?<![\w-])%b["']?[ \t]*:""" % re.escape(name)
    return name in content and re.search(field, content) is not None


def _settings(preset: str, written: dict[str, Any]) -> Settings:
    if written:
        return Settings(_over(_preset(preset), written), preset, written)
    return _plain_settings(preset)


@cache
def _plain_settings(preset: str) -> Settings:
    """A replay of history asks for these at every commit."""
    return Settings(_preset(preset), preset, {})


@cache
def _preset(name: str) -> dict[str, Any]:
    file = Path(__file__).parent / "presets" / f"{name}.toml"
    own = tomllib.loads(file.read_text(encoding="utf-8"))
    if name == "none":
        return own
    return _over(_preset(own.get("preset", "none")), own)


def _over(under: dict[str, Any], written: dict[str, Any]) -> dict[str, Any]:
    """Tables merge and lists replace, with two exceptions."""
    merged = underlay(under, written)
    # Adding a ban must not lift the others.
    added = dig(written, "policy", "forbidden")
    if added:
        merged["policy"] = merged["policy"] | {"forbidden": under["policy"]["forbidden"] + added}
    # These are patterns in order, and a catch-all underneath would hide those that are written.
    datasets = dig(written, *_DATASETS)
    if datasets is not None:
        merged = underlay(underlay(merged, nested(_DATASETS, None)), nested(_DATASETS, datasets))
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
        cause = f"{name} has format {written['format']}, and this release reads {FORMAT}"
        raise GovernError(cause, "upgrade govern")
    for violation in validate(shipped_schema("settings"), written):
        raise GovernError(
            f"{name}: {violation.message}", violation.hint or "correct it, or remove it to get the default"
        )
    return written
