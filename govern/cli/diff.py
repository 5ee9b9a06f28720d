"""`govern diff`: a change as events on points."""

import click

from govern.cli.common import Invocation, format_option, print_json, print_lines, sides_json
from govern.cli.options import change_options
from govern.output import events


@click.command("diff")
@change_options
@format_option("markdown")
@click.pass_obj
def command(
    invocation: Invocation, base: str | None, head: str | None, staged: bool, output_format: str
) -> None:
    """Show which points a change adds, changes and removes, and why.

    \b
    Example:
      govern diff --base HEAD~1 --head HEAD
    """
    with invocation.project() as project:
        change = project.change(base, head, staged=staged)
        if output_format == "json":
            found = [event.to_json() for event in change.events]
            print_json({**sides_json(change), "events": found, "notes": list(events.notes(change))})
        elif output_format == "markdown":
            click.echo(events.diff_markdown(change))
        else:
            print_lines(events.diff_lines(change))
