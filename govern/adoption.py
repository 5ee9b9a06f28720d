"""The files that `govern init` writes: settings for the layout that it finds, or a starter."""

import json
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from govern.model.rows import Malformed, Row, expand
from govern.settings import FILE, FORMAT
from govern.snapshot import Snapshot
from govern.yaml.document import dig, mapping

_STARTER = Path(__file__).parent / "starter"
_ARCHIVES = {"archive", "deprecated", "examples", "fixtures", "test", "tests"}


def starter_files() -> dict[str, bytes]:
    files = sorted(path for path in _STARTER.rglob("*") if path.is_file())
    return {path.relative_to(_STARTER).as_posix(): path.read_bytes() for path in files}


def settings_file(snapshot: Snapshot) -> dict[str, bytes]:
    """Empty where the tree has no master. `snapshot` is the tree as read with no settings."""
    layout = snapshot.layout
    known = [master.path for master in snapshot.masters]
    if known and set(_recipe_folders(snapshot, known).values()) <= {
        layout.path(layout.recipe_folder(multinode)) for multinode in (False, True)
    }:
        return {FILE: f'format = {FORMAT}\npreset = "inferencex"\n'.encode()}
    documents = {path: snapshot.yaml(path).value for path in _yaml_files(snapshot)}
    masters = [path for path, document in documents.items() if any(_rows(document))]
    if not masters:
        return {}
    recipes = _recipe_folders(snapshot, masters)
    folders = map(posixpath.dirname, sorted(snapshot.tree.entries))
    found = {
        "masters": masters,
        "changelog": next((path for path, value in documents.items() if dig(value, 0, "config-keys")), None),
        "runners": next((path for path, value in documents.items() if _lists_runners(value)), None),
        "recipes": recipes.get(False),
        "multinode-recipes": recipes.get(True),
        "waivers": next(
            (folder for folder in folders if posixpath.basename(folder).startswith("waiver")), None
        ),
    }
    # JSON's strings and lists are TOML's too.
    lines = [
        f"{name} = {json.dumps(value, ensure_ascii=False)}\n"
        for name, value in found.items()
        if value is not None
    ]
    return {FILE: f'format = {FORMAT}\npreset = "none"\n\n[layout]\n{"".join(lines)}'.encode()}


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
