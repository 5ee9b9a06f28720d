"""`govern report`: every point of each touched curve, base against head."""

import gc
import re
from pathlib import Path
from typing import Literal, get_args

import click

from govern.cli.common import Invocation, format_option, print_lines, progress, sides_json
from govern.cli.options import change_options, complete_points
from govern.report.metrics import MetricName, Statistic
from govern.support.files import write_atomically

_FORMATS = {
    ".txt": "text",
    ".json": "json",
    ".md": "markdown",
    ".html": "html",
    ".htm": "html",
    ".csv": "csv",
}


def _thresholds(
    ctx: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> list[tuple[str | None, float]]:
    thresholds = []
    for text in texts:
        metric, _, percent = text.rpartition("=")
        if metric and metric not in get_args(MetricName):
            raise click.BadParameter(f"{metric!r} is not one of {', '.join(get_args(MetricName))}")
        found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+) ?%?", percent.strip())
        if not found:
            raise click.BadParameter(f"{percent!r} is not a percentage such as 5 or 2.5%")
        thresholds.append((metric or None, float(found[1])))
    return thresholds


def _format_of(file: Path) -> str:
    suffix = file.suffix.lower() or ".txt"
    if suffix not in _FORMATS:
        raise click.UsageError(f"{file.suffix} is not one of {', '.join(_FORMATS)}; pass --format")
    return _FORMATS[suffix]


@click.command("report")
@click.argument("names", nargs=-1, metavar="[KEY]...", shell_complete=complete_points)
@click.option(
    "--all", "everything", is_flag=True, help="Report every curve, even one that the change leaves alone."
)
@change_options
@click.option("--include-shared", is_flag=True, help="Count edits to launchers and other shared inputs.")
@click.option(
    "--threshold",
    "thresholds",
    multiple=True,
    metavar="[METRIC=]PCT",
    callback=_thresholds,
    help="Flag a metric that is more than PCT percent worse. May be repeated.  [default: 5]",
)
@click.option(
    "--statistic",
    type=click.Choice(get_args(Statistic)),
    help="Compare this statistic of latencies and interactivity.  [default: median; p90 for traces]",
)
@click.option("--fail-on-regression", is_flag=True, help="Exit 1 if any point is flagged.")
@format_option("markdown", "html", "csv")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write to FILE. Without --format, its suffix chooses one.",
)
@click.option(
    "--plots",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also save each curve's plots in DIR.",
)
@click.option(
    "--plot-format", type=click.Choice(["png", "svg"]), help="The file type for --plots.  [default: png]"
)
@click.pass_context
def command(
    ctx: click.Context,
    /,
    names: tuple[str, ...],
    everything: bool,
    base: str | None,
    head: str | None,
    staged: bool,
    include_shared: bool,
    thresholds: list[tuple[str | None, float]],
    statistic: str | None,
    fail_on_regression: bool,
    output_format: str,
    output: Path | None,
    plots: Path | None,
    plot_format: Literal["png", "svg"] | None,
) -> int:
    """Compare the results of base and head.

    The report has every point of each curve that the change touches. A point is measured if it changed and
    has a result, carried if it is unchanged and has an earlier result, and otherwise missing.

    KEY is a config key, a point id or a pattern with `*`. With a KEY, the report has those curves instead.

    \b
    Examples:
      govern report
      govern report --format markdown --fail-on-regression
      govern report --statistic p99 --threshold ttft=15
      govern report -o report.html --plots plots
    """
    from govern.output.report.delivery import Destination, prepare
    from govern.report.selection import selected_report

    if names and everything:
        raise click.UsageError("KEY and --all cannot go together")
    if plot_format and not plots:
        raise click.UsageError("--plot-format needs --plots")
    if output and ctx.get_parameter_source("output_format") is click.core.ParameterSource.DEFAULT:
        output_format = _format_of(output)
    # Nearly all that a report builds lives until it is printed, so collecting would only cost time.
    gc.disable()
    ctx.call_on_close(gc.freeze)  # Python collects at exit regardless.
    invocation: Invocation = ctx.obj
    with invocation.project() as project:
        change = project.change(base, head, staged=staged)
        report = selected_report(
            project,
            change,
            names,
            everything=everything,
            include_shared=include_shared,
            thresholds=thresholds,
            statistic=statistic,
        )

    destination = Destination(output_format, output, plots, plot_format or "png")
    delivery = prepare(report, sides_json(change), destination, is_gate=fail_on_regression)
    for shortfall in delivery.shortfalls:
        progress(shortfall)
    write_atomically({invocation.directory / path: content for path, content in delivery.files.items()})
    if not output:
        _print(delivery.content, output_format)
    for remark in delivery.remarks:
        progress(remark)
    if fail_on_regression and report.has_regression:
        return 1
    return 0


def _print(content: str, output_format: str) -> None:
    if output_format == "text":
        print_lines([content.removesuffix("\n")])
    else:
        # As bytes, since these formats are UTF-8 whatever the terminal's encoding.
        click.echo(content.encode(), nl=False)
