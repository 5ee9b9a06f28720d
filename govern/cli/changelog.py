"""`govern changelog`: write the branch's entry, and fill in its link."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from govern.cli.common import Invocation, print_lines, progress
from govern.cli.options import change_options, complete_points
from govern.support.errors import GovernError

if TYPE_CHECKING:
    from govern.authoring.adding import Draft


@click.group("changelog")
def command() -> None:
    """Write the branch's changelog entry, and fill in its link.

    \b
    Example:
      govern changelog add --yes && govern changelog link 4887
    """


@command.command()
@click.argument("keys", nargs=-1, metavar="[KEY]...", shell_complete=complete_points)
@click.option(
    "-m", "--message", "messages", multiple=True, metavar="TEXT", help="Add a line in your own words."
)
@click.option("-y", "--yes", is_flag=True, help="Ask nothing.")
@change_options
@click.pass_obj
def add(
    invocation: Invocation,
    keys: tuple[str, ...],
    messages: tuple[str, ...],
    yes: bool,
    base: str | None,
    head: str | None,
    staged: bool,
) -> None:
    """Draft the entry from what changed. Run again, it refreshes the entry and keeps your words.

    Each KEY is a config, or a pattern with *, to measure again though none of its points changed.

    \b
    Example:
      govern changelog add --yes -m "Raise the batch limit to cut queueing."
    """
    from govern.authoring.adding import Draft
    from govern.authoring.editing import locked
    from govern.output import authoring as render

    with invocation.project() as project, ExitStack() as stack:
        if yes:  # A question may wait for hours, and must not keep other commands waiting.
            stack.enter_context(locked(project.repository))
        draft = Draft(project.change(base, head, staged=staged), keys, messages)
        if not draft.changes_file:
            print_lines(render.nothing_to_add_lines(draft))
            return
        print_lines(render.draft_lines(draft))
        if not yes:
            _ask(draft)
        draft.write()
        for line in render.added_lines(draft):
            progress(line)


def _ask(draft: "Draft") -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise GovernError("nothing is written, as there is no terminal to ask in", "pass --yes")
    if not draft.lines:
        draft.explain([click.prompt("Why? (Enter to skip)", "", show_default=False)])
    if not click.confirm(f"Write it to {draft.file.path}?", default=True):
        raise click.exceptions.Exit(1)


@command.command()
@click.argument("pull", metavar="N")
@click.option(
    "--base", metavar="REV", help="Compare with the merge base with REV.  [default: the target branch]"
)
@click.pass_obj
def link(invocation: Invocation, pull: str, base: str | None) -> None:
    """Link the entry to pull request N.

    N is its number or URL. A new waiver called XXX.md is renamed after it.

    \b
    Example:
      govern changelog link 4887
    """
    from govern.authoring.link import fill_link
    from govern.output.authoring import linked_lines

    with invocation.project() as project:
        print_lines(linked_lines(fill_link(project.change(base), pull)))


@command.command(hidden=True)
@click.argument("files", nargs=3, metavar="BASE OURS THEIRS", type=click.Path(exists=True, path_type=Path))
@click.argument("path")
@click.pass_obj
def merge(invocation: Invocation, files: tuple[Path, Path, Path], path: str) -> None:
    """The merge driver that `govern install` sets up. It writes the result to OURS.

    \b
    Example:
      govern changelog merge %O %A %B %P
    """
    from govern.authoring.merge import merge_files

    with invocation.project() as project:
        merge_files(project, path, files)
