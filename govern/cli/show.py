"""`govern show`: what one point runs, and why."""

import json

import click

from govern.cli.common import Invocation, format_option, given_options, print_json, print_lines, progress
from govern.cli.options import complete_points
from govern.cli.replaying import warn_if_shallow, watch
from govern.output.show import show_json, show_lines
from govern.sweep.showing import show


@click.command("show")
@click.argument("name", metavar="POINT", shell_complete=complete_points)
@click.option("--rev", metavar="REV", help="Read a commit, instead of the working tree.")
@given_options
@format_option()
@click.pass_obj
def command(invocation: Invocation, name: str, rev: str | None, output_format: str) -> None:
    """Show a point's settings, engine command and results.

    Each value comes with its file and line, the layer that sets it, and the commit that last changed it.

    POINT is an id from `govern points`. The start of an id, or a pattern, will do if it fits only one point.

    \b
    Example:
      govern show 'kimik3-fp4-mi355x-vllm-agentic-mtp/*/c4' --rev main
    """
    with invocation.project() as project:
        warn_if_shallow(project.repository.shallow)
        shown = show(project, name, rev, watch, progress)
    if output_format == "json":
        # YAML has .nan and .inf, and JSON has neither.
        print_json(json.loads(json.dumps(show_json(shown)), parse_constant=str))
    else:
        print_lines(show_lines(shown))
