"""`govern install`: git hooks and the merge driver."""

import click

from govern.cli.common import Invocation, print_lines


@click.command("install")
@click.pass_obj
def command(invocation: Invocation) -> None:
    """Install the git hooks and the changelog's merge driver.

    The hooks run `govern check` before each commit, merge and push. The driver merges the changelog by whole
    entries. Run this once in each clone. A hook that is already there is kept, and runs first.

    \b
    Example:
      govern install
    """
    with invocation.project() as project:
        # Importing GitPython fails without git, which opening the project reports in one line.
        from govern.authoring.hooks import install
        from govern.output.install import hook_line, merge_driver_line

        changelog = install(project, invocation.config, lambda hook: print_lines([hook_line(hook)]))
    print_lines([merge_driver_line(changelog)])
