"""`govern bisect`: the first build of a family that moves a point."""

import math
from typing import Any

import click

from govern.cli.common import Invocation, format_option, given_options, print_json, progress
from govern.cli.options import complete_points


def _hours(ctx: click.Context, parameter: click.Parameter, hours: float | None) -> float | None:
    if hours is not None and not 0 <= hours < math.inf:
        raise click.BadParameter("give a number of GPU-hours, 0 or more")
    return hours


@click.command("bisect")
@click.argument("name", metavar="POINT", shell_complete=complete_points)
@click.option("--good", required=True, metavar="IMAGE", help="The older build, from before the change.")
@click.option("--bad", required=True, metavar="IMAGE", help="The newer build, of the same family.")
@click.option(
    "--metric",
    default="tput_per_gpu",
    show_default=True,
    metavar="NAME",
    help="One of tput_per_gpu, interactivity, ttft, e2el, a stored name such as p99_itl, or starts.",
)
@click.option("--source", metavar="URL|PATH", help="Read the upstream's history from this git repository.")
@click.option(
    "--budget", type=float, callback=_hours, metavar="HOURS", help="Use at most this many GPU-hours."
)
@click.option(
    "--executor", type=click.Choice(["local", "slurm"]), help="Where engines run.  [default: local]"
)
@given_options
@format_option("markdown")
@click.pass_obj
def command(invocation: Invocation, /, output_format: str, **given: Any) -> int:
    """Find the first build that moves a point's metric.

    It measures POINT on builds between two images, and lists the upstream commits that are new in the first
    bad one. It changes no tracked file. Its runs are stored, so after a stop the same command continues.

    It exits 0 if it finds the build, and 1 if it finds only a range of builds or no difference.

    \b
    Examples:
      govern bisect 'dsv4-fp4-b200-vllm/8k1k/tp8/c64' --good IMAGE --bad IMAGE
      govern bisect POINT --good IMAGE --bad IMAGE --metric starts --budget 20
    """
    from govern.authoring.pinning import supposing_pin
    from govern.cli.sweep_progress import Progress
    from govern.output.bisect import bisect_json, bisect_markdown
    from govern.sweep.bisecting import Bisect, BisectOptions

    with invocation.project() as project:
        bisect = Bisect(project, BisectOptions(**given), supposing_pin, Progress, progress)
        result = bisect.run(invocation.directory, use_cache=invocation.use_cache)
    if output_format == "json":
        print_json(bisect_json(result))
    else:
        click.echo(bisect_markdown(result))
    if result.is_stopped:
        progress("stopped; the same command goes on from here")
        raise click.Abort
    return int(result.bracket.status != "found")
