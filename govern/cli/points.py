"""`govern points`: what the masters expand to."""

from typing import TYPE_CHECKING

import click

from govern.cli.common import Invocation, format_option, given_options, print_json, print_lines, progress
from govern.cli.options import complete_points
from govern.support.words import count, one_line

if TYPE_CHECKING:
    from govern.model.points import Point


@click.command("points")
@click.argument("keys", metavar="[KEY]...", nargs=-1, shell_complete=complete_points)
@click.option("--rev", metavar="REV", help="Read a commit, instead of the working tree.")
@given_options
@format_option()
@click.pass_obj
def command(invocation: Invocation, keys: tuple[str, ...], rev: str | None, output_format: str) -> None:
    """List the benchmark points, with their fingerprints.

    A KEY is a config key, a point's id, the start of an id, or a pattern with `*`.

    \b
    Example:
      govern points 'dsv4-*-b200-*' --rev main
    """
    with invocation.project() as project:
        snapshot = project.at(rev)
        if keys:
            points = snapshot.select(keys)
        else:
            points = snapshot.points()
    if output_format == "json":
        print_json({"points": [point.to_json() for point in points]})
        return
    print_lines(map(_line, points))
    configs = len({point.config for point in points})
    progress(f"{count(len(points), 'point')} in {count(configs, 'config')}, in {snapshot.tree.label}")


def _line(point: "Point") -> str:
    line = f"{point.fingerprint[:12]}  {point.id}  {point.image}"
    if point.unresolved:
        line += f"  (not seen: {', '.join(point.unresolved)})"
    return one_line(line)
