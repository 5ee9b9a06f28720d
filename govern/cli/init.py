"""`govern init`: settings for an existing repository, or a starter for a new one."""

import os

import click

from govern.authoring.adoption import settings_file, starter_files
from govern.cli.common import Invocation, print_lines
from govern.settings.load import FILE
from govern.support.errors import GovernError
from govern.support.files import write_atomically
from govern.support.words import count


@click.command("init")
@click.pass_obj
def command(invocation: Invocation) -> None:
    """Write govern.toml for the masters that are here, or a runnable starter if there are none.

    It overwrites nothing.

    \b
    Example:
      git init benchmarks && govern -C benchmarks init
    """
    with invocation.project() as project:
        top = project.repository.top
        if os.path.lexists(top / FILE):
            print_lines([f"{FILE} is already here, so nothing was written"])
            return
        files = settings_file(project.at()) or starter_files()
    if taken := [name for name in files if os.path.lexists(top / name)]:
        raise GovernError(
            f"no master config was found, and the starter would overwrite {', '.join(taken)}",
            f"move that aside, or write {FILE} with layout.masters",
        )
    write_atomically({top / name: content for name, content in files.items()})
    print_lines(f"wrote {name}" for name in files)
    with invocation.project() as project:
        snapshot = project.at()
        found = f"{count(len(snapshot.pieces), 'config')} in {count(len(snapshot.masters), 'master')}"
    print_lines([f"{found}; next: `govern points`, `govern check` and `govern install`"])
