"""The files that `govern init` writes: settings for the layout that it finds, or a starter."""

import json
from pathlib import Path

from govern.changes.snapshot import Snapshot
from govern.settings.load import FILE, FORMAT

_STARTER = Path(__file__).parent / "starter"


def starter_files() -> dict[str, bytes]:
    files = sorted(path for path in _STARTER.rglob("*") if path.is_file())
    return {path.relative_to(_STARTER).as_posix(): path.read_bytes() for path in files}


def settings_file(snapshot: Snapshot) -> dict[str, bytes]:
    """Empty where the tree has no master. `snapshot` is the tree as read with no settings."""
    found = snapshot.reader.discover(snapshot.cache, snapshot.tree)
    if found is None:
        return {}
    text = f'format = {FORMAT}\npreset = "{found.preset}"\n'
    if found.layout:
        text += "\n[layout]\n"
    for name, value in found.layout.items():
        # JSON's strings and lists are TOML's too.
        text += f"{name} = {json.dumps(value, ensure_ascii=False)}\n"
    return {FILE: text.encode()}
