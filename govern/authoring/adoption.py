"""The files that `govern init` writes: settings for the format that it finds, or a starter."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from govern.changes.snapshot import Snapshot
from govern.formats import reader_for
from govern.formats.reader import FoundLayout
from govern.git.repository import TooLarge
from govern.git.trees import Tree
from govern.settings.load import FILE, FORMAT, OTHER_FORMATS, settings_for
from govern.support import plugins

_STARTER = Path(__file__).parent / "starter"
_SIGNS_OF_A_LOAD = (
    re.compile(rb"concurrenc|conc[-_](?:list|start)|request[-_]rate|req_rate|\bqps|num[-_]prompts", re.I),
    re.compile(rb"\b[io]sl\b|(?:in|out)put[-_](?:len|tokens)|sharegpt|\b(?:vllm|sglang|trtllm)\b", re.I),
)
"""A file of data is taken for a benchmark if it has both: how much is sent, and what or to which engine."""
_LOAD_CLIENT = re.compile(rb"vllm bench serve|bench(?:mark)?_serving|(?:aiperf|genai-perf) profile|sa-bench")


class Adoption(NamedTuple):
    format: str
    """Words for what was found."""
    files: dict[str, bytes]


def starter() -> Adoption:
    files = sorted(path for path in _STARTER.rglob("*") if path.is_file())
    contents = {path.relative_to(_STARTER).as_posix(): path.read_bytes() for path in files}
    return Adoption("no benchmarks, so here is a starter", contents)


def adoption(snapshot: Snapshot) -> Adoption | None:
    """None where no reader finds a master. `snapshot` is the tree as read with no settings."""
    cache, tree = snapshot.cache, snapshot.tree
    # These come first, since InferenceX's masters may name a folder of srt-slurm's recipes.
    found = reader_for(settings_for(tree, {"preset": "inferencex"})).discover(cache, tree)
    if found:
        return _with_settings("masters in InferenceX's format", found)
    preset = snapshot.settings.preset
    if preset in OTHER_FORMATS:
        snapshot.points()  # This raises for a file that cannot be read.
        return _with_settings(OTHER_FORMATS[preset], FoundLayout(preset, {}))
    for name in sorted(plugins.registered(plugins.READERS)):
        reader = reader_for(settings_for(tree, {"preset": "none", "layout": {"reader": name}}))
        found = reader.discover(cache, tree)
        if found:
            named = found._replace(layout={"reader": name, **found.layout})
            return _with_settings(f"benchmarks in the format {name}", named)
    return None


def apparent_benchmarks(tree: Tree) -> Iterator[str]:
    """The files that look as if they defined or ran a serving benchmark."""
    for path in sorted(tree.entries):
        is_data = path.endswith((".yaml", ".yml", ".json", ".toml"))
        if not is_data and not path.endswith((".sh", ".slurm", ".sbatch", ".py")):
            continue
        with suppress(TooLarge):
            content = tree.read(path)
            states_load = is_data and all(sign.search(content) for sign in _SIGNS_OF_A_LOAD)
            if states_load or _LOAD_CLIENT.search(content):
                yield path


def _with_settings(words: str, found: FoundLayout) -> Adoption:
    text = f'format = {FORMAT}\npreset = "{found.preset}"\n'
    if found.layout:
        text += "\n[layout]\n"
    for name, value in found.layout.items():
        # JSON's strings and lists are TOML's too.
        text += f"{name} = {json.dumps(value, ensure_ascii=False)}\n"
    return Adoption(words, {FILE: text.encode()})
