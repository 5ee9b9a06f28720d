"""The options that choose a change, and completion of config keys and point ids."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from govern.cli.common import F
from govern.errors import GovernError

if TYPE_CHECKING:
    from govern.change import Change
    from govern.project import Project


def change_options(command: F) -> F:
    """Adds `base`, `head` and `staged`, for `chosen_change`."""
    options = (
        click.option("--staged", is_flag=True, help="Take head from the index. A git hook always does."),
        click.option("--head", metavar="REV", help="Take head from a commit, instead of the working tree."),
        click.option(
            "--base",
            metavar="REV",
            help="Compare with the merge base with REV.  [default: the target branch]",
        ),
    )
    for option in options:
        command = option(command)
    return command


def chosen_change(project: "Project", base: str | None, head: str | None, staged: bool) -> "Change":
    if staged and head is not None:
        raise click.UsageError("--staged and --head cannot go together")
    return project.change(base, head, staged=staged)


def complete_points(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Config keys, and after a key's slash its point ids."""
    from govern.project import Project

    given = ctx.find_root().params
    try:
        with Project(Path(given.get("directory") or "."), config=given.get("config")) as project:
            snapshot = project.at()
            keys = [key for key in snapshot.pieces if typed.startswith(f"{key}/")]
            names = [point.id for point in snapshot.points(keys)] if keys else snapshot.pieces
            return [name for name in dict.fromkeys(names) if name.startswith(typed)]
    except (GovernError, OSError):
        return []
