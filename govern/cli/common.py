"""What the verbs share: the global options, and the options that several verbs take."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from govern.changes.change import Change
    from govern.changes.project import Project

F = TypeVar("F", bound=Callable[..., Any])


class Invocation:
    """The global options. A verb receives it through `click.pass_obj`."""

    def __init__(self, directory: Path, config: Path | None, *, use_cache: bool) -> None:
        self.directory = directory
        self.config = config
        self.use_cache = use_cache
        self.given: dict[str, str] = {}

    def project(self) -> "Project":
        from govern.changes.project import Project

        return Project(self.directory, config=self.config, use_cache=self.use_cache, given=self.given)


def format_option(*extra: str) -> Callable[[F], F]:
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(["text", "json", *extra]),
        default="text",
        show_default=True,
        help="How to print the result.",
    )


def given_options(command: F) -> F:
    """Adds `--image` and `--hardware`, which go straight to the invocation's project."""
    helps = {
        "hardware": "The GPU family, or cpu, to run on. For formats other than InferenceX's.",
        "image": "The image, or pypi:NAME==VERSION, to run. For formats other than InferenceX's.",
    }
    for name, text in helps.items():
        option = click.option(
            f"--{name}", metavar=name.upper(), expose_value=False, callback=_give, help=text
        )
        command = option(command)
    return command


def _give(ctx: click.Context, parameter: click.Parameter, value: str | None) -> None:
    if value is None or ctx.resilient_parsing:
        return
    if len(value.split()) != 1:
        raise click.BadParameter("it must be one word")
    ctx.obj.given[parameter.name] = value.strip()


def print_json(document: dict[str, Any]) -> None:
    click.echo(json.dumps({"schema": 1, **document}, indent=2))


def sides_json(change: "Change") -> dict[str, Any]:
    trees = {"base": change.base.tree, "head": change.head.tree}
    return {side: {"commit": tree.commit, "label": tree.label} for side, tree in trees.items()}


def print_lines(lines: Iterable[str]) -> None:
    """`click.style` shows only on a terminal, and not under NO_COLOR."""
    color = None
    if os.environ.get("NO_COLOR"):
        color = False
    for line in lines:
        click.echo(line, color=color)


def progress(message: str) -> None:
    click.echo(message, err=True)
