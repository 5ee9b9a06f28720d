"""`govern log`: history as events on points."""

import json
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

import click

from govern.changes.events import TYPES
from govern.changes.project import Project
from govern.changes.snapshot import may_name
from govern.cli.common import Invocation, format_option, print_json, print_lines, progress
from govern.cli.options import complete_points
from govern.cli.replaying import warn_if_shallow, watch
from govern.history.query import Found, Selection, narrowed
from govern.history.stat import sum_up
from govern.history.timeline import Step, timeline
from govern.output import log as render
from govern.support.errors import GovernError
from govern.support.words import count, one_line


@click.command("log")
@click.argument("names", metavar="[KEY or POINT]...", nargs=-1, shell_complete=complete_points)
@click.option("--since", metavar="REV", help="Only commits after REV, or from a day such as 2026-07-01 on.")
@click.option("--rev", metavar="REV", help="End at this commit.  [default: HEAD]")
@click.option(
    "--type",
    "types",
    type=click.Choice(TYPES),
    metavar="TYPE",
    multiple=True,
    help=f"Only events of this type: {', '.join(TYPES)}. Repeatable.",
)
@click.option(
    "--field", "fields", metavar="NAME", multiple=True, help="Only changes to this field. Repeatable."
)
@click.option("--stat", is_flag=True, help="Sum up: points changed against points that entries asked to run.")
@format_option()
@click.pass_obj
def command(
    invocation: Invocation,
    names: tuple[str, ...],
    since: str | None,
    rev: str | None,
    types: tuple[str, ...],
    fields: tuple[str, ...],
    stat: bool,
    output_format: str,
) -> None:
    """Show what each commit did to points and changelog entries, newest first.

    It follows first parents, and follows a point back through its earlier ids. The first run replays the
    history; later runs replay only new commits.

    \b
    Example:
      govern log kimik3-fp4-b200-dynamo-vllm-agentic-dspark --field max-num-seqs
    """
    if stat and (types or fields):
        raise click.UsageError("--stat counts every event, so it takes neither --type nor --field")
    with invocation.project() as project:
        warn_if_shallow(project.repository.shallow)
        tip = project.repository.commit(rev) if rev is not None else project.repository.find_commit("HEAD")
        steps = timeline(project, tip, since, watch) if tip else []
        selection = Selection(names)
        commits = selection.walk(steps)
        if stat:
            figures = sum_up(commits)
        else:
            # Each commit is put into words at once: as data, a whole history takes hundreds of megabytes.
            page = _json_page if output_format == "json" else render.commit_page
            narrow = (narrowed(found, types, fields) for found in commits)
            pages = [(size, page(found)) for found in narrow if (size := len(found.points + found.others))]
        if not any(step.record.chapters for step in steps):
            project.at(rev).require_masters()
        if unseen := [name for name in names if name in selection.unseen]:
            _require_known(project, unseen, rev, steps)
    if stat and output_format == "json":
        print_json({"stat": figures})
    elif stat:
        print_lines(render.stat_lines(figures, steps))
    elif output_format == "json":
        print_lines(_json_lines([text for _, text in pages]))
    else:
        print_lines(text for _, text in pages)
        progress(_summary([size for size, _ in pages], steps, fields))


def _json_page(found: Found) -> str:
    """One event a line, since indenting a whole history takes seconds."""
    return ",\n".join(json.dumps(found.step.to_json() | event) for event in found.points + found.others)


def _json_lines(pages: Sequence[str]) -> Iterator[str]:
    """Oldest first, as events fold."""
    yield '{"schema": 1, "events": ['
    yield from (f"{page}," for page in reversed(pages[1:]))
    yield from pages[:1]
    yield "]}"


def _require_known(project: Project, names: Sequence[str], rev: str | None, steps: Sequence[Step]) -> None:
    """A name with no event is a slip, unless it is there at the end of the range."""
    snapshot = project.at(rev)
    past = sorted({key for step in steps for key in step.record.chapters} - snapshot.pieces.keys())
    for name in names:
        close = get_close_matches(name, [*past, *snapshot.pieces], n=1)
        if close and close[0] in past and not any(may_name(name, key) for key in snapshot.pieces):
            raise GovernError(
                f"no config or point in this history is called {name!r}", f"did you mean {close[0]}?"
            )
        snapshot.select([name])


def _summary(sizes: Sequence[int], steps: Sequence[Step], fields: Sequence[str]) -> str:
    if sizes:
        return f"{count(sum(sizes), 'event')} in {len(sizes):,} of {count(len(steps), 'commit')}"
    if fields:
        wanted = one_line(" or ".join(fields))
        return (
            f"no change to {wanted} in {count(len(steps), 'commit')}; `govern show POINT` lists a point's "
            "fields, and what a script sets counts as `--field script`"
        )
    return f"no such event in {count(len(steps), 'commit')}"
