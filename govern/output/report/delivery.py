"""What `govern report` hands over: the report in one format, the files to write, and remarks on the side."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from govern.output.report import data, markdown, page, plots, text
from govern.report.contents import Report

_RENDERERS = {"text": text.render, "markdown": markdown.render, "html": page.render, "csv": data.spreadsheet}


@dataclass(frozen=True)
class Destination:
    output_format: str
    file: Path | None = None
    """None for standard output."""
    plot_folder: Path | None = None
    plot_format: plots.PlotFormat = "png"


@dataclass
class Delivery:
    content: str
    files: dict[Path, bytes] = field(default_factory=dict)
    shortfalls: list[str] = field(default_factory=list)
    """For standard error, before the content: where it is not what was asked for."""
    remarks: list[str] = field(default_factory=list)
    """For standard error, once the files are written."""


def prepare(report: Report, sides: dict[str, Any], destination: Destination, *, is_gate: bool) -> Delivery:
    """`sides` names base and head in JSON. With `is_gate`, the exit code speaks for the report."""
    output_format = destination.output_format
    content = _render(report, sides, output_format)
    delivery = Delivery(content)
    if output_format == "markdown" and len(content) > markdown.LONGEST_COMMENT:
        delivery.shortfalls.append(
            f"warning: GitHub takes {markdown.LONGEST_COMMENT:,} characters in a comment, and this has "
            f"{len(content):,}; name fewer configs, or attach the HTML page"
        )

    if destination.plot_folder:
        drawn = plots.files(report, destination.plot_format)
        for name, plot in drawn.items():
            delivery.files[destination.plot_folder / name] = plot
        if not drawn:
            delivery.shortfalls.append(
                "warning: no plot saved, since no result has throughput with interactivity or latency"
            )
    if destination.file:
        delivery.files[destination.file] = click.unstyle(content).encode()
    delivery.remarks += [f"wrote {path}" for path in delivery.files]

    # A file may go unread, and CSV has no place for the report's warnings.
    if destination.file or output_format == "csv":
        delivery.remarks += [f"warning: {warning}" for warning in report.warnings]
    if is_gate and report.unjudged:
        delivery.remarks.append(
            f"warning: changed points with no result on a side were not judged: {len(report.unjudged)}"
        )
    return delivery


def _render(report: Report, sides: dict[str, Any], output_format: str) -> str:
    if output_format == "json":
        document = {"schema": 1, **sides, **data.document(report)}
        return json.dumps(document, indent=2) + "\n"
    return _RENDERERS[output_format](report)
