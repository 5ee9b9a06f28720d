"""A replay's progress, on standard error."""

import sys
from collections.abc import Iterator, Sequence

import click

from govern.cli.common import progress
from govern.history.commits import Commit

_QUICK = 50  # Commits that are over before anyone wonders.


def watch(commits: Sequence[Commit]) -> Iterator[Commit]:
    """A terminal gets a bar, and a log one line."""
    label = f"replaying {len(commits):,} commits"
    with click.progressbar(commits, label=label, file=sys.stderr, hidden=len(commits) < _QUICK) as bar:
        yield from bar


def warn_if_shallow(shallow: bool) -> None:
    if shallow:
        progress(
            "this clone is shallow, so its first commit seems to add every point; run `git fetch --unshallow`"
        )
