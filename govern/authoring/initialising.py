"""`govern init`: write settings for an existing repository, or a starter for a new one."""

import json
import os

from govern.authoring.adoption import settings_file, starter_files
from govern.authoring.editing import Edit, locked
from govern.changes.project import Project
from govern.git.base import unusual_main_branch
from govern.settings.load import FILE, FORMAT
from govern.support.errors import GovernError


def initialise(project: Project) -> list[str]:
    """The paths that were written: none, where there are settings already."""
    repository = project.repository
    with locked(repository):
        if os.path.lexists(repository.top / FILE):
            return []
        files = settings_file(project.at()) or starter_files()
        taken = [name for name in files if os.path.lexists(repository.top / name)]
        if taken:
            raise GovernError(
                f"no master config was found, and the starter would overwrite {', '.join(taken)}",
                f"move that aside, or write {FILE} with layout.masters",
            )
        branch = unusual_main_branch(repository)
        if branch:
            files[FILE] = _with_target_branch(files[FILE], branch)
        Edit(repository).write({repository.top / name: content for name, content in files.items()})
    return list(files)


def _with_target_branch(settings: bytes, branch: str) -> bytes:
    first_line = f"format = {FORMAT}\n".encode()
    # JSON's strings are TOML's too.
    line = f"target-branch = {json.dumps(branch, ensure_ascii=False)}\n".encode(errors="replace")
    return settings.replace(first_line, first_line + line, 1)
