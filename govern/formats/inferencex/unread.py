"""Everything that might feed a launch which could not be worked out.

These lists err on the long side. An edit to any of the files counts as a change, since nothing can show that
it is none.
"""

import posixpath
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from govern.formats.configs import WrittenConfig
from govern.formats.files import InputFiles, find_setup_script
from govern.formats.inferencex.inputs import find_video_spec
from govern.formats.inferencex.runners import runner_of
from govern.formats.inferencex.scripts import script_patterns
from govern.formats.sources import Sources
from govern.model.launch import FABRIC
from govern.yaml.document import leaves, mapping

_SCRIPT_FIELDS = ("model-prefix", "precision", "framework")


def add_recipes(sources: Sources, files: InputFiles, paths: Iterable[str], label: str) -> None:
    """Whole recipe files, all that any of their variants names, and what the runner list adds to them."""
    uses_cluster = sources.layout.worker_memory
    for path in paths:
        files.add(path, "unread")
        document = sources.try_yaml(path)
        if document.fault:
            _add_folders(sources, files, sources.layout.setup_scripts)
        _add_setup_scripts(sources, files, _values_of("setup_script", document.value))
        files.add_named([document.value], "unread")
        uses_cluster |= FABRIC in str(document.value)
        if "speculative" in str(document.value) or "mtp" in str(document.value):
            _add_folders(sources, files, [sources.layout.golden])
    runners = sources.resolve(sources.layout.runners)
    if uses_cluster and runners:
        runner = runner_of(sources, label)
        files.add_part(runners, [runner.gpus_per_node, runner.dram_mib, runner.fabrics], "unread")


def possible_inputs(sources: Sources, config: WrittenConfig) -> dict[str, str]:
    """For an entry that may be malformed in any way, so that nothing about its shape is relied on."""
    layout = sources.layout
    entry = mapping(config.entry)
    files = InputFiles(sources, model=str(entry.get("model", "")))
    settings = [value for _, value in leaves(entry) if isinstance(value, str)]

    recipes = []
    for reference in _values_of("srt-recipe", entry):
        recipes += _recipes_called(sources, reference.partition(":")[0], entry.get("srt-recipe-dir"))
    for reference in _settings_of("CONFIG_FILE", settings):
        places = layout.config_file_paths(reference.partition(":")[0])
        recipes += filter(None, map(sources.resolve, places))
    if _values_of("srt-recipe", entry) or "srt-recipe-dir" in entry:
        recipes += recipes or _recipes_called(sources, "", entry.get("srt-recipe-dir"))
        recipes += _files_under(sources, layout.shared_blocks)
    else:
        _add_launch_scripts(sources, files, entry)
    add_recipes(sources, files, dict.fromkeys(recipes), str(entry.get("runner")))

    _add_setup_scripts(sources, files, _settings_of("SRTCTL_SETUP_SCRIPT", settings))
    for path in filter(None, (find_video_spec(sources, name) for name in _values_of("spec", entry))):
        files.add(path, "unread")
    return files.digests


def _recipes_called(sources: Sources, name: str, folder: Any) -> list[str]:
    """The recipes that a name may mean, for a single node or for several. No name stands for any."""
    layout = sources.layout
    roots = dict.fromkeys(layout.recipe_folder(multinode) for multinode in (False, True))
    if isinstance(folder, str) and not name:
        return _files_under(sources, *(layout.path(f"{root}/{folder}") for root in roots))
    places = [name]
    if isinstance(folder, str):
        places += [f"{root}/{folder}/{name}" for root in roots]
    found = list(filter(None, (sources.resolve(layout.path(place)) for place in places)))
    if found:
        return found
    everything = _files_under(sources, *map(layout.path, roots))
    return [path for path in everything if path.endswith(f"/{posixpath.basename(name)}")]


def _add_launch_scripts(sources: Sources, files: InputFiles, entry: dict[str, Any]) -> None:
    known = {name: entry[name] for name in _SCRIPT_FIELDS if isinstance(entry.get(name), str)}
    for pattern in script_patterns(sources.layout, known):
        folder = posixpath.dirname(pattern.partition("*")[0])
        for path in _files_under(sources, folder):
            if fnmatchcase(path, pattern):
                files.add(path, "unread")


def _add_setup_scripts(sources: Sources, files: InputFiles, names: list[str]) -> None:
    for path in filter(None, (find_setup_script(sources, name) for name in names)):
        files.add(path, "unread")


def _add_folders(sources: Sources, files: InputFiles, folders: list[str]) -> None:
    for path in _files_under(sources, *folders):
        if not path.endswith(".md"):
            files.add(path, "unread")


def _files_under(sources: Sources, *folders: str) -> list[str]:
    files: list[str] = []
    for folder in folders:
        files += filter(None, map(sources.resolve, sources.under(folder)))
    return files


def _values_of(name: str, document: Any) -> list[str]:
    """The texts that a field of this name holds, at any depth."""
    return [value for keys, value in leaves(document) if name in keys[-2:] and isinstance(value, str)]


def _settings_of(name: str, settings: list[str]) -> list[str]:
    return [setting.removeprefix(f"{name}=") for setting in settings if setting.startswith(f"{name}=")]
