"""The files that `govern init` writes: settings for the layout that it finds, or a starter."""

import json
import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from govern.changes.snapshot import Snapshot, Unreadable
from govern.git.repository import TooLarge
from govern.model.golden import THINKING_MODE
from govern.model.rows import Malformed, Row, expand
from govern.settings.layout import Layout
from govern.settings.load import FILE, FORMAT, settings_for
from govern.yaml.document import dig, mapping

_STARTER = Path(__file__).parent / "starter"
_BLOCKS = {"agentic.yaml", "fixed-sequence-single.yaml", "fixed-sequence-multi.yaml", "video.yaml"}
_ARCHIVES = {"archive", "deprecated", "examples", "fixtures", "test", "tests"}


def starter_files() -> dict[str, bytes]:
    files = sorted(path for path in _STARTER.rglob("*") if path.is_file())
    return {path.relative_to(_STARTER).as_posix(): path.read_bytes() for path in files}


def settings_file(snapshot: Snapshot) -> dict[str, bytes]:
    """Empty where the tree has no master. `snapshot` is the tree as read with no settings."""
    documents = {path: snapshot.yaml(path).value for path in _yaml_files(snapshot)}
    _refuse_broken_masters(snapshot, [path for path, value in documents.items() if value is None])
    if _is_preset_layout(snapshot, snapshot.layout):
        return _file("inferencex", {})
    masters = [path for path, document in documents.items() if any(_rows(document))]
    if not masters:
        return {}
    root = posixpath.dirname(posixpath.dirname(masters[0]))
    moved = settings_for(snapshot.tree, {"preset": "inferencex", "layout": {"root": root}}).layout
    recipes = _recipe_folders(snapshot, masters)
    if (
        recipes
        and set(moved.master_paths(snapshot.tree)) >= set(masters)
        and _is_preset_layout(snapshot, moved)
    ):
        return _file("inferencex", {"root": root})

    def first(fits: Callable[[str, Any], object]) -> str | None:
        return next((path for path, value in documents.items() if fits(path, value)), None)

    folders = map(posixpath.dirname, sorted(snapshot.tree.entries))
    block = first(lambda path, value: posixpath.basename(path) in _BLOCKS and _is_client_only(value))
    curve = first(lambda _, value: any(dig(model, THINKING_MODE) for model in mapping(value).values()))
    found = {
        "masters": masters,
        "changelog": first(lambda _, value: dig(value, 0, "config-keys")),
        "runners": first(lambda _, value: _lists_runners(value)),
        "recipes": recipes.get(False),
        "multinode-recipes": recipes.get(True),
        "shared-blocks": block and posixpath.dirname(block),
        "golden": curve and posixpath.dirname(curve),
        "waivers": next(
            (folder for folder in folders if posixpath.basename(folder).startswith("waiver")), None
        ),
    }
    return _file("none", found)


def _file(preset: str, layout: dict[str, Any]) -> dict[str, bytes]:
    # JSON's strings and lists are TOML's too.
    lines = [
        f"{name} = {json.dumps(value, ensure_ascii=False)}\n"
        for name, value in layout.items()
        if value is not None
    ]
    table = f"\n[layout]\n{''.join(lines)}" if lines else ""
    return {FILE: f'format = {FORMAT}\npreset = "{preset}"\n{table}'.encode()}


def _refuse_broken_masters(snapshot: Snapshot, unread: list[str]) -> None:
    """Settings that left one out would hide its configs for good."""
    for path in unread:
        with suppress(TooLarge):
            fault = snapshot.yaml(path).fault
            if fault and (path.endswith("-master.yaml") or b"search-space:" in snapshot.tree.read(path)):
                raise Unreadable(path, *fault).error(snapshot.tree)


def _is_preset_layout(snapshot: Snapshot, layout: Layout) -> bool:
    masters = list(filter(None, map(snapshot.tree.resolve, layout.master_paths(snapshot.tree))))
    usual = {layout.path(layout.recipe_folder(multinode)) for multinode in (False, True)}
    return bool(masters) and set(_recipe_folders(snapshot, masters).values()) <= usual


def _is_client_only(document: Any) -> bool:
    return "benchmark" in mapping(document) and not {"roles", "base", "backend"} & document.keys()


def _yaml_files(snapshot: Snapshot) -> Iterator[str]:
    for path in sorted(snapshot.tree.entries):
        live = not _ARCHIVES.intersection(path.split("/"))
        if live and path.endswith((".yaml", ".yml")) and snapshot.tree.resolve(path) == path:
            yield path


def _rows(master: Any) -> Iterator[Row]:
    for entry in mapping(master).values():
        with suppress(Malformed):
            yield from expand(entry)


def _lists_runners(document: Any) -> bool:
    labels = mapping(document, "labels")
    return bool(labels) and all(isinstance(names, list) for names in labels.values())


def _recipe_folders(snapshot: Snapshot, masters: list[str]) -> dict[bool, str]:
    """The folder that single-node rows find their recipes under, and the one for multi-node rows."""
    folders: dict[bool, str] = {}
    for row in (row for master in masters for row in _rows(snapshot.yaml(master).value)):
        if row.multinode not in folders and row.recipe_dir and "srt-recipe" in row.fields:
            name = posixpath.normpath(f"/{row.recipe_dir}/{row.fields['srt-recipe'].partition(':')[0]}")
            if path := next((path for path in snapshot.tree.entries if f"/{path}".endswith(name)), None):
                folders[row.multinode] = f"/{path}".removesuffix(name).lstrip("/")
    return folders
