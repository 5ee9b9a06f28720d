"""`govern log`: history as events on points."""

from collections.abc import Iterable

import click

from govern.changes.events import TYPES
from govern.cli.common import Invocation, format_option, given_options, print_json, print_lines, progress
from govern.cli.options import complete_points
from govern.cli.replaying import warn_if_shallow, watch
from govern.history.log import Log
from govern.history.query import CommitEvents, narrowed
from govern.history.stat import sum_up
from govern.output import log as render
from govern.output.cost import past_lines
from govern.sweep.measured_log import with_measurements
from govern.sweep.past_cost import past_cost


@click.command("log")
@click.argument("names", metavar="[KEY or POINT]...", nargs=-1, shell_complete=complete_points)
@click.option("--since", metavar="REV", help="Start after REV, or on a day such as 2026-07-01.")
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
@click.option("--stat", is_flag=True, help="Count the points that changed, and those that entries named.")
@given_options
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
    """Show what each commit did to points and changelog entries.

    The newest commit comes first, and only first parents are followed. With a KEY or POINT, it shows each
    version of those points with its stored measurement, even where a point had another id.

    \b
    Example:
      govern log kimik3-fp4-b200-dynamo-vllm-agentic-dspark --field max-num-seqs
    """
    if stat and (types or fields):
        raise click.UsageError("--stat counts every event, so it takes neither --type nor --field")
    with invocation.project() as project:
        warn_if_shallow(project.repository.shallow)
        log = Log(project, names, since, rev, watch)
        if stat:
            walked = list(log.commits())
            figures = sum_up(walked)
            gpu_hours = past_cost(walked, project, rev)
        else:
            commits: Iterable[CommitEvents] = (narrowed(found, types, fields) for found in log.commits())
            if names:
                commits = with_measurements(project, names, rev, commits, progress)
            worded = render.worded_commits(commits, as_json=output_format == "json")
    if stat and output_format == "json":
        print_json({"stat": figures, "gpu_hours": gpu_hours})
    elif stat:
        print_lines([*render.stat_lines(figures, log.steps), *past_lines(gpu_hours)])
    elif output_format == "json":
        print_lines(render.json_lines(worded))
    else:
        print_lines(commit.text for commit in worded)
        progress(render.summary(worded, log.steps, fields))
