"""`govern doctor`: what a sweep would lack here."""

import click

from govern.cli.common import Invocation, format_option, given_options, print_json, print_lines
from govern.cli.options import complete_points


@click.command("doctor")
@click.argument("names", nargs=-1, metavar="[POINT]...", shell_complete=complete_points)
@click.option(
    "--executor", type=click.Choice(["local", "slurm"]), help="Where engines would run.  [default: local]"
)
@given_options
@format_option()
@click.pass_obj
def command(invocation: Invocation, names: tuple[str, ...], executor: str | None, output_format: str) -> int:
    """Check that this host or cluster can run a sweep.

    It starts nothing. It gives a remedy for each thing that is missing, and then exits 1.

    POINT is an id from `govern points`, a config key, or a pattern with `*`. The default is every point.

    \b
    Examples:
      govern doctor
      govern doctor 'dsr1-fp8-h200*' --executor slurm
    """
    from govern.output import doctor as output
    from govern.sweep.doctor import diagnose

    with invocation.project() as project:
        found = diagnose(project, names, executor)
    if output_format == "json":
        print_json({"checks": [diagnosis._asdict() for diagnosis in found]})
    else:
        print_lines(output.lines(found))
    return int(any(diagnosis.status == "lacking" for diagnosis in found))
