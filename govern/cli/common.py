"""What the verbs share: the global options, and the options that several verbs take."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


class Invocation:
    """The global options. A verb receives it through `click.pass_obj`."""

    def __init__(self, directory: Path, config: Path | None, *, use_cache: bool) -> None:
        self.directory = directory
        self.config = config
        self.use_cache = use_cache


def format_option(*extra: str) -> Callable[[F], F]:
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(["text", "json", *extra]),
        default="text",
        show_default=True,
        help="How to print the result.",
    )


def print_json(document: dict[str, Any]) -> None:
    click.echo(json.dumps({"schema": 1, **document}, indent=2))


def progress(message: str) -> None:
    click.echo(message, err=True)
