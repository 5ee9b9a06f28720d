"""`govern init`: settings for an existing repository, or a starter for a new one."""

import click

from govern.authoring.initialising import initialise
from govern.cli.common import Invocation, print_lines
from govern.output.authoring import already_initialised_line, initialised_lines


@click.command("init")
@click.pass_obj
def command(invocation: Invocation) -> None:
    """Write govern.toml, with a starter benchmark if there is none.

    It says which format it found, and never overwrites a file. If the repository has benchmarks that govern
    cannot read, it writes nothing.

    \b
    Example:
      git init benchmarks && govern -C benchmarks init
    """
    with invocation.project() as project:
        found = initialise(project)
    if found is None:
        print_lines([already_initialised_line()])
        return
    # A new project reads the settings that were just written.
    with invocation.project() as project:
        print_lines(initialised_lines(found, project.at()))
