"""`govern resweep`. Its options load without the code that plans and runs, for help and completion."""

import json
from typing import TYPE_CHECKING, Any

import click

from govern.cli.common import Invocation, format_option, print_json, print_lines, progress, sides_json
from govern.cli.options import change_options, complete_points
from govern.sweep.options import ResweepOptions, server_url

if TYPE_CHECKING:
    from govern.cli.sweep_progress import Progress
    from govern.sweep.plan import Plan
    from govern.sweep.resweep import Resweep


def _server_url(ctx: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    try:
        return server_url(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("resweep")
@click.argument("names", nargs=-1, metavar="[POINT]...", shell_complete=complete_points)
@click.option("--affected", is_flag=True, help="Measure the points that the change adds or changes.")
@click.option("--all", "everything", is_flag=True, help="Measure every point.")
@click.option("--dry-run", is_flag=True, help="Show what would run, why, and at what cost. Starts nothing.")
@click.option("--verbose", is_flag=True, help="With --dry-run, list every engine start, point and command.")
@click.option("--budget", type=float, metavar="HOURS", help="Plan at most this many GPU-hours.")
@click.option("--swept", metavar="REV", help="Skip the points that a sweep of REV already measured.")
@click.option(
    "--repeat",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Bring each point up to N valid results.  [default: 1, or with --ab until its verdict is settled]",
)
@click.option("--force", is_flag=True, help="Measure even the points that have results.")
@click.option("--ab", is_flag=True, help="Measure base too, interleaved with head on the same devices.")
@click.option(
    "--endpoint",
    metavar="URL",
    callback=_server_url,
    help="Measure a server that is already running. Its results are marked as unverified.",
)
@click.option(
    "--executor", type=click.Choice(["local", "slurm"]), help="Where engines run.  [default: local]"
)
@click.option(
    "--substitute",
    is_flag=True,
    help="Use this host's GPUs or engine even if they differ. Such a result does not count for its point.",
)
@click.option("--share-gpus", is_flag=True, help="Run even on GPUs that another program is using.")
@click.option(
    "--stage",
    type=click.Choice(["draft", "commit", "merge"]),
    default="commit",
    envvar="GOVERN_STAGE",
    show_envvar=True,
    help="With --format matrix, a draft that still has a placeholder gets an empty matrix.",
)
@click.option("--include-shared", is_flag=True, help="Count edits to launchers and other shared inputs.")
@click.option("--partial", is_flag=True, help="With --format matrix, leave out a config's other points.")
@click.option("--trim-conc", is_flag=True, help="With --format matrix, keep each lowest concurrency only.")
@click.option("--evals-only", is_flag=True, help="With --format matrix, leave out the throughput jobs.")
@click.option("--all-evals", is_flag=True, help="With --format matrix, give every entry all of its evals.")
@change_options
@format_option("matrix")
@click.pass_obj
def command(invocation: Invocation, /, **given: Any) -> int:
    """Measure points on a real engine, and reuse the results that still hold.

    POINT is an id from `govern points`, a config key, or a pattern with `*`. The exit code is 1 unless every
    point ends with a valid result.

    \b
    Examples:
      govern resweep --affected --dry-run
      govern resweep --affected --ab
      govern resweep --affected --budget 40
      govern resweep --affected --dry-run --swept ORIG_HEAD
      govern resweep 'smol-*/*/*/c4' --repeat 3
      govern resweep --affected --format matrix
    """
    from govern.sweep.resweep import Resweep

    options = ResweepOptions(**given)
    conflict = options.conflict()
    if conflict:
        raise click.UsageError(conflict)
    with invocation.project() as project:
        resweep = Resweep(project, options, progress)
        if options.as_matrix:
            _print_matrix(resweep, options)
            return 0
        plan = resweep.carry_out(_display)
        _print(resweep, plan, options)
    if resweep.stopped:
        progress("stopped; the same command goes on from here")
        raise click.Abort
    return int(not (options.dry_run or plan.is_satisfied))


def _display(plan: "Plan") -> "Progress":
    from govern.cli.sweep_progress import Progress

    return Progress(plan)


def _print_matrix(resweep: "Resweep", options: ResweepOptions) -> None:
    from govern.output.cost import points_text
    from govern.output.swept import swept_lines

    order = resweep.matrix_order()
    # One line and no `schema`: it goes into $GITHUB_OUTPUT, and the workflow refuses unknown fields.
    click.echo(json.dumps(resweep.change.head.reader.matrix(order), default=str))
    if resweep.swept:
        for line in swept_lines(resweep.swept, resweep.points, everything=options.verbose):
            progress(line)
    if order.points:
        progress(f"the matrix costs {points_text(resweep.matrix_cost(order.points))}, before evals")


def _print(resweep: "Resweep", plan: "Plan", options: ResweepOptions) -> None:
    from govern.output import dry_run
    from govern.output import sweep as output
    from govern.output.report import text

    change = resweep.change
    if options.output_format == "json":
        top = change.head.tree.repository.top
        print_json(sides_json(change) | output.to_json(plan, top, dry_run=options.dry_run))
    elif not plan.selected:
        click.echo(output.nothing_text(plan, change))
    elif options.dry_run:
        click.echo(dry_run.plan_text(plan, resweep.usual_matrix_cost(), verbose=options.verbose))
        control = resweep.drift_control(plan)
        if control:
            click.echo(output.drift_line(control))
    else:
        click.echo(output.outcome_text(plan))
        report = resweep.report(plan)
        if report:
            print_lines(["", text.render(report).removesuffix("\n")])
