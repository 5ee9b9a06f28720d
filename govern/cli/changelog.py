"""`govern changelog`: write the branch's entry, and fill in its link."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from govern.changelog.links import PENDING
from govern.cli.common import Invocation, print_lines, progress
from govern.cli.options import change_options, complete_points
from govern.support.errors import GovernError
from govern.support.files import write_atomically
from govern.support.words import one_line

if TYPE_CHECKING:
    from govern.changes.change import Change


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
    from govern.authoring.checkout import changelog_file, with_working_changelog
    from govern.authoring.draft import Request, drafted
    from govern.authoring.facts import as_prose

    if any(re.search("[\ud800-\udfff]", text) for text in messages):
        raise GovernError("a message is not UTF-8", "set the terminal to UTF-8")
    with invocation.project() as project:
        change = with_working_changelog(project.change(base, head, staged=staged))
        request = Request(
            [as_prose(text.strip()) for text in messages if text.strip()], keys=keys, prune=True
        )
        content = drafted(change, request)
        if content == change.head.changelog.content:
            print_lines(map(one_line, _nothing_to_do(change)))
            return
        _show(change, content)
        if not yes:
            if not (sys.stdin and sys.stdin.isatty()):
                raise GovernError("nothing is written, as there is no terminal to ask in", "pass --yes")
            if not request.lines and (
                why := click.prompt("Why? (Enter to skip)", "", show_default=False).strip()
            ):
                content = drafted(change, request._replace(lines=[as_prose(why)]))
            if not click.confirm(f"Write it to {change.head.changelog.path}?", default=True):
                raise click.exceptions.Exit(1)
            if with_working_changelog(change) is not change:
                raise GovernError(f"{change.head.changelog.path} was edited meanwhile", "run this again")
        write_atomically(changelog_file(change, content))
    waiting = any(
        entry.link.endswith(PENDING) for entry in change.head.changelog.holding(content).entries[-1:]
    )
    then = "; once the pull request has a number, run `govern changelog link N`" if waiting else ""
    progress(f"wrote {change.head.changelog.path}{then}")


def _nothing_to_do(change: "Change") -> list[str]:
    from govern.output.events import sides

    if change.changelog.appended:
        return [f"the entry in {change.head.changelog.path} is up to date"]
    lines = [f"no point needs an entry; {sides(change)}"]
    lines += [f"{path} is a shared input, which is in no fingerprint" for path in change.shared_edits]
    return [*lines, "to measure unchanged configs again, name them: govern changelog add KEY..."]


def _show(change: "Change", content: bytes) -> None:
    """New entries as they will be. A refresh is shown as a diff, so that nothing goes unseen."""
    from difflib import ndiff

    from govern.changelog.edits import Edits

    after = Edits(change.base.changelog, change.head.changelog.holding(content))
    old, new = (
        [line for entry in edits.appended for line in entry.body.decode().split("\n")]
        for edits in (change.changelog, after)
    )
    print_lines(one_line(line) for line in (ndiff(old, new) if old else new) if not line.startswith("? "))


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

    with invocation.project() as project:
        linked = fill_link(project.change(base), pull)
        lines = [
            f"{entry.changelog.path}:{entry.line_of(('pr-link',))}: {entry.link or 'none'} -> {linked.link}"
            for entry in linked.entries
        ]
    lines += [f"{old} -> {new}" for old, new in linked.renamed.items()]
    print_lines(map(one_line, lines or ["already linked"]))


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
    from govern.authoring.merge import merge_versions

    with invocation.project() as project:
        write_atomically({files[1]: merge_versions(project, path, [file.read_bytes() for file in files])})
