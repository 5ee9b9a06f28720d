"""The options that choose a change, and completion of config keys and point ids."""

from pathlib import Path

import click

from govern.cli.common import F, given_options
from govern.support.errors import GovernError


def change_options(command: F) -> F:
    """Adds `base`, `head` and `staged`, for `Project.change`, and the `given_options`."""
    options = (
        click.option("--staged", is_flag=True, help="Use the staged files as head. A git hook always does."),
        click.option("--head", metavar="REV", help="Use this commit as head, instead of the working tree."),
        click.option(
            "--base",
            metavar="REV",
            help="Compare with the commit where head branched from REV.  [default: the target branch]",
        ),
    )
    command = given_options(command)
    for option in options:
        command = option(command)
    return command


def complete_points(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Config keys, and after a key's slash its point ids."""
    from govern.changes.project import Project

    given = ctx.find_root().params
    try:
        with Project(Path(given.get("directory") or "."), config=given.get("config")) as project:
            snapshot = project.at()
            keys = [key for key in snapshot.pieces if typed.startswith(f"{key}/")]
            names = list(snapshot.pieces)
            if keys:
                names = [point.id for point in snapshot.points(keys)]
            return [name for name in dict.fromkeys(names) if name.startswith(typed)]
    except (GovernError, OSError):
        return []
