"""What upstream did between two builds."""

from govern.images.history import UpstreamCommit, UpstreamHistory
from govern.images.mentions import title_of


def commits_between(
    history: UpstreamHistory, old: UpstreamCommit, new: UpstreamCommit
) -> list[UpstreamCommit]:
    """What the new build has and the old one lacks, oldest first. A merge stands for its commits."""
    in_old = history.ancestors(old)
    in_new = history.ancestors(new)
    # A release has its backports under other hashes.
    backported = {_identity(history.commits[position]) for position in in_old - in_new}
    first_parents = {new.position}
    commits = []
    for position in sorted(in_new - in_old, reverse=True):
        commit = history.commits[position]
        if position in first_parents:
            first_parents.update(commit.parents[:1])
        elif not commit.number:
            continue
        if not commit.number or _identity(commit) not in backported:
            commits.append(commit)
    return commits[::-1]


def _identity(commit: UpstreamCommit) -> tuple[int | None, str]:
    return commit.number, title_of(commit.subject)
