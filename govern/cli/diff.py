"""`govern diff`: a change as events on points."""

import click

from govern.cli.common import Invocation, format_option, print_json, print_lines, sides_json
from govern.cli.options import change_options
from govern.output import events
from govern.output.cost import outlook_lines, outlook_markdown
from govern.sweep.outlook import outlook
from govern.sweep.timing import stored_timings


@click.command("diff")
@change_options
@format_option("markdown")
@click.pass_obj
def command(
    invocation: Invocation, base: str | None, head: str | None, staged: bool, output_format: str
) -> None:
    """Show which points a change adds, changes and removes.

    It also shows the settings that differ, and what measuring those points would cost.

    \b
    Example:
      govern diff --base HEAD~1 --head HEAD
    """
    with invocation.project() as project:
        change = project.change(base, head, staged=staged)
        cost = outlook(change, stored_timings(project, change.point_events))
        if output_format == "json":
            found = [event.to_json() for event in change.events]
            notes = list(events.notes(change))
            print_json({**sides_json(change), "events": found, "notes": notes, "cost": cost.to_json()})
        elif output_format == "markdown":
            click.echo(events.diff_markdown(change, outlook_markdown(cost)))
        else:
            print_lines(events.diff_lines(change, outlook_lines(cost)))
