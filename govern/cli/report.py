"""`govern report`: every point of each touched curve, base against head."""

import gc
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from govern.cli.common import Invocation, format_option, print_lines, progress, sides_json
from govern.cli.options import change_options, complete_points
from govern.support.files import write_atomically

if TYPE_CHECKING:
    from govern.changes.change import Change
    from govern.report.contents import Report

_FORMATS = {
    ".txt": "text",
    ".json": "json",
    ".md": "markdown",
    ".html": "html",
    ".htm": "html",
    ".csv": "csv",
}


def _percent(ctx: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+) ?%?", text.strip())):
        raise click.BadParameter(f"{text!r} is not a percentage such as 5 or 2.5%")
    return float(found[1])


@click.command("report")
@click.argument("names", nargs=-1, metavar="[KEY]...", shell_complete=complete_points)
@click.option("--all", "everything", is_flag=True, help="Every curve, touched or not.")
@change_options
@click.option("--include-shared", is_flag=True, help="Count edits to launchers and other shared inputs.")
@click.option(
    "--threshold",
    metavar="PCT",
    callback=_percent,
    help="Flag a metric that is more than PCT percent worse.  [default: 5]",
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
@click.option("--plot-format", type=click.Choice(["png", "svg"]), help="For --plots.  [default: png]")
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
    threshold: float | None,
    fail_on_regression: bool,
    output_format: str,
    output: Path | None,
    plots: Path | None,
    plot_format: Literal["png", "svg"] | None,
) -> int:
    """Compare base with head on every point of each curve that the change touches.

    Each point is measured (changed, with a result), carried (unchanged, with an earlier result) or missing.
    KEY is a config key, a point id or a pattern with `*`, and chooses the curves instead of the change.

    \b
    Examples:
      govern report
      govern report --format markdown --fail-on-regression
      govern report -o report.html --plots plots
    """
    from govern.report.build import report_on
    from govern.report.settings import ReportSettings

    if names and everything:
        raise click.UsageError("KEY and --all cannot go together")
    if plot_format and not plots:
        raise click.UsageError("--plot-format needs --plots")
    if output and ctx.get_parameter_source("output_format") is click.core.ParameterSource.DEFAULT:
        output_format = _FORMATS.get(output.suffix.lower() or ".txt", "")
        if not output_format:
            raise click.UsageError(f"{output.suffix} is not one of {', '.join(_FORMATS)}; pass --format")
    # Nearly all that a report builds lives until it is printed, so collecting would only cost time.
    gc.disable()
    ctx.call_on_close(gc.freeze)  # Python collects at exit regardless.
    invocation: Invocation = ctx.obj
    with invocation.project() as project:
        change = project.change(base, head, staged=staged)
        settings = change.gate.table("report", ReportSettings)
        if threshold is not None:
            settings = settings.model_copy(update={"regression_threshold": threshold})
        points = change.head.select(names) if names else change.head.points() if everything else None
        report = report_on(project, change, points, include_shared=include_shared, settings=settings)

    content = _render(report, change, output_format)
    files = _plots(report, plots, plot_format or "png") if plots else {}
    if output:
        files[output] = click.unstyle(content).encode()
    write_atomically({invocation.directory / path: data for path, data in files.items()})
    if not output and output_format == "text":
        print_lines([content.removesuffix("\n")])
    elif not output:
        click.echo(content.encode(), nl=False)
    for path in files:
        progress(f"wrote {path}")
    if output or output_format == "csv":
        for warning in report.warnings:
            progress(f"warning: {warning}")
    if fail_on_regression and (unjudged := report.unjudged):
        progress(f"warning: changed points with no result on a side were not judged: {len(unjudged)}")
    return int(fail_on_regression and report.totals["regressions"] > 0)


def _render(report: "Report", change: "Change", output_format: str) -> str:
    from govern.output.report import data, markdown, page, text

    if output_format == "json":
        return json.dumps({"schema": 1, **sides_json(change), **data.document(report)}, indent=2) + "\n"
    renderers = {
        "text": text.render,
        "markdown": markdown.render,
        "html": page.render,
        "csv": data.spreadsheet,
    }
    content = renderers[output_format](report)
    if output_format == "markdown" and len(content) > markdown.LONGEST_COMMENT:
        progress(
            f"warning: GitHub takes {markdown.LONGEST_COMMENT:,} characters in a comment, and this has "
            f"{len(content):,}; name fewer configs, or attach the HTML page"
        )
    return content


def _plots(report: "Report", folder: Path, kind: Literal["png", "svg"]) -> dict[Path, bytes]:
    from govern.output.report import plots

    drawn = plots.files(report, kind)
    if not drawn:
        progress("warning: no plot saved, since no result has throughput with interactivity or latency")
    return {folder / name: content for name, content in drawn.items()}
