"""`govern init`: write settings for an existing repository, or a starter for a new one."""

import json
import os

from govern.authoring.adoption import Adoption, adoption, apparent_benchmarks, starter
from govern.authoring.editing import GuardedFiles, locked
from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.git.base import unusual_main_branch
from govern.settings.load import FILE, FORMAT
from govern.support.errors import GovernError
from govern.support.words import some


def initialise(project: Project) -> Adoption | None:
    """What was found and written. None where there are settings already."""
    repository = project.repository
    with locked(repository):
        if os.path.lexists(repository.top / FILE):
            return None
        found = _found(project.at())
        files = found.files
        taken = [name for name in files if os.path.lexists(repository.top / name)]
        if taken:
            raise GovernError(
                f"no master config was found, and the starter would overwrite {', '.join(taken)}",
                f"move that aside, or write {FILE} with layout.masters",
            )
        branch = unusual_main_branch(repository)
        if branch:
            files[FILE] = _with_target_branch(files[FILE], branch)
        GuardedFiles(repository).write({repository.top / name: content for name, content in files.items()})
    return found


def _found(snapshot: Snapshot) -> Adoption:
    found = adoption(snapshot)
    if found:
        return found
    unread = list(apparent_benchmarks(snapshot.tree))
    if unread:
        raise GovernError(
            f"there seem to be benchmarks that govern cannot read ({some(unread)}), so nothing was written",
            "govern's manual lists the formats that it reads, and shows how to add a reader for yours",
        )
    return starter()


def _with_target_branch(settings: bytes, branch: str) -> bytes:
    first_line = f"format = {FORMAT}\n".encode()
    # JSON's strings are TOML's too.
    line = f"target-branch = {json.dumps(branch, ensure_ascii=False)}\n".encode(errors="replace")
    return settings.replace(first_line, first_line + line, 1)
