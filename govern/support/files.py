"""Writes that leave every file whole: old or new."""

import os
import shutil
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path

from govern.support.errors import GovernError


def write_atomically(contents: Mapping[Path, bytes], last_check: Callable[[], None] | None = None) -> None:
    """Replace several files. All are staged first, so a full disk changes none of them.

    `last_check` runs between the slow part and the replacement, and stops it by raising.
    """
    staged: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            if path.exists() and not path.is_file():
                raise GovernError(f"{path} is not a regular file", "name a file to write")
            target = path.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = target.with_name(f".{uuid.uuid4().hex}.govern-tmp")
            staged[target] = draft
            with draft.open("xb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
        if last_check:
            last_check()
        for target, draft in staged.items():
            draft.replace(target)
    finally:
        for draft in staged.values():
            draft.unlink(missing_ok=True)
