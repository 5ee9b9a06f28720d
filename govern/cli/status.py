"""`govern status`: how fresh every config's results are."""

from pathlib import Path
from typing import Any

import click

from govern.cli.common import Invocation, format_option, given_options, print_json, print_lines, progress
from govern.cli.options import complete_points
from govern.cli.replaying import warn_if_shallow, watch
from govern.support.files import write_atomically


@click.command("status")
@click.argument("names", metavar="[KEY]...", nargs=-1, shell_complete=complete_points)
@click.option(
    "--having",
    type=click.Choice(["measured", "stale", "missing"]),
    multiple=True,
    help="Only configs with such a point. Repeatable.",
)
@click.option(
    "--runner", "runners", metavar="PATTERN", multiple=True, help="Only configs on this runner. Repeatable."
)
@click.option(
    "--with-image",
    "images",
    metavar="PATTERN",
    multiple=True,
    help="Only configs with this image. Repeatable.",
)
@click.option(
    "--older-than",
    type=click.IntRange(min=0),
    metavar="DAYS",
    help="Only configs that have had their image for longer.",
)
@click.option(
    "--sort",
    type=click.Choice(["config", "stale", "missing", "age", "cost"]),
    default="config",
    show_default=True,
    help="Sort by key, or put the most stale, most missing, oldest image or highest cost first.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.html",
    help="Also write a page with each config's throughput and interactivity over time.",
)
@format_option()
@given_options
@click.pass_obj
def command(invocation: Invocation, /, output: Path | None, output_format: str, **given: Any) -> None:
    """Show how fresh each config's results are.

    A point is measured if it has a valid result as it is now. It is stale if only an earlier version of it
    has one, and missing if none has. The table also shows what measuring the rest would cost.

    The command needs no network. `*` is the only wildcard in a KEY or a PATTERN.

    \b
    Examples:
      govern status --having stale --sort cost
      govern status --runner '*b200*' --older-than 30 -o status.html
    """
    from govern.output import status as render
    from govern.sweep.status import StatusQuery, survey

    if output and output.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError("--output writes a web page, so give a name that ends in .html")
    with invocation.project() as project:
        warn_if_shallow(project.repository.shallow)
        fleet = survey(project, StatusQuery(**given), watch)
    for warning in render.warnings(fleet):
        progress(f"warning: {warning}")
    if output:
        from govern.output.status_page import page

        write_atomically({invocation.directory / output: page(fleet).encode(errors="replace")})
    if output_format == "json":
        print_json(render.to_json(fleet))
    else:
        print_lines(render.lines(fleet))
    if output:
        progress(f"wrote {output}")
