"""`govern install`: git hooks and the merge driver."""

import os

import click

from govern.cli.common import Invocation, print_lines


@click.command("install")
@click.pass_obj
def command(invocation: Invocation) -> None:
    """Run `govern check` before each commit, merge and push, and merge the changelog by whole entries.

    Run it once in each clone. A hook that is already there is kept, and runs first.

    \b
    Example:
      govern install
    """
    from govern.authoring.hooks import HOOKS, configure, install_hook

    with invocation.project() as project:
        snapshot = project.at()
        # With nothing to govern, the hook would refuse every commit.
        if not snapshot.masters:
            snapshot.require_masters()
        configure(project.repository, snapshot.layout.changelog, invocation.config)
        for name in HOOKS:
            hook, kept = install_hook(project.repository, name)
            first = f", after your {kept.name}" if kept else ""
            print_lines([f"{os.path.relpath(hook)} runs `govern check`{first}"])
    print_lines([f"{snapshot.layout.changelog} merges by whole entries"])
