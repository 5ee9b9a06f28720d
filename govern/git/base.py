"""Find the commit that a change is judged against."""

import os

from govern.git.repository import Repository
from govern.support.errors import GovernError

_REMOTES = ("upstream", "origin")
_USUAL_BRANCHES = ("main", "master")


def target_branch(repository: Repository, name: str | None = None) -> str | None:
    """The branch that changes are merged into, or None where it cannot be told."""
    names = (name,) if name else _USUAL_BRANCHES
    remote_names = names if name else ("HEAD", *names)
    wanted = [f"refs/remotes/{remote}/{branch}" for remote in _REMOTES for branch in remote_names]
    wanted += [f"refs/heads/{branch}" for branch in names]
    listed = repository.text("for-each-ref", "--format=%(refname) %(symref)", *wanted)
    found = dict(line.split(" ") for line in listed.splitlines())
    for ref in wanted:
        if ref in found:
            return (found[ref] or ref).split("/", 2)[2]
    if name or repository.shallow:
        return None
    branches = repository.text("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").split()
    return branches[0].split("/", 2)[2] if len(branches) == 1 else None


def pending_parents(repository: Repository) -> list[str]:
    """The other parents of a merge in progress."""
    merge_head = repository.git_dir / "MERGE_HEAD"
    if merge_head.exists():
        return merge_head.read_text(encoding="ascii").split()
    # A clean merge runs its hook before MERGE_HEAD exists, and names each parent in a variable.
    named = (name.removeprefix("GITHEAD_") for name in os.environ if name.startswith("GITHEAD_"))
    return [commit for name in named if (commit := repository.find_commit(name))]


def joined_commits(repository: Repository, head: str | None) -> list[str]:
    """What the merge commit `head`, or else a merge or rebase in progress, joins. Otherwise nothing."""
    if head:
        parents = repository.text("rev-parse", f"{head}^@").split()
        return parents if len(parents) > 1 else []
    if pending := pending_parents(repository):
        return [repository.commit("HEAD"), *pending]
    rebasing = any((repository.git_dir / name).is_dir() for name in ("rebase-merge", "rebase-apply"))
    picked = repository.find_commit("REBASE_HEAD") if rebasing else None
    # After an `edit` step the commit is already made, and the author is changing it on purpose.
    return [picked] if picked and not (repository.git_dir / "rebase-merge" / "amend").exists() else []


def find_base(
    repository: Repository, head: str | None, base: str | None, target_name: str | None
) -> tuple[str | None, str]:
    """The merge base of `base` with the commit `head` (None: the pending commit), and words for it."""
    tip = head or repository.find_commit("HEAD")
    if tip is None:
        return None, "nothing (no commit yet)"
    target = base or target_branch(repository, target_name)
    if target is None:
        branch = target_name or "main"
        depth = "--unshallow " if repository.shallow else ""
        raise GovernError(
            f"no target branch to compare with{' in this shallow clone' if repository.shallow else ''}",
            f"run `git fetch {depth}origin {branch}:refs/remotes/origin/{branch}`, "
            "set target-branch in govern.toml, or pass --base",
        )
    target_commit = repository.commit(target)
    # With several tips, git gives the base of the merge that would join them.
    tips = [tip] if head else [tip, *pending_parents(repository)]
    done = repository.attempt("merge-base", target_commit, *tips)
    if done.returncode and repository.shallow:
        raise GovernError(
            f"this shallow clone has no merge base with {target}", "run `git fetch --unshallow`"
        )
    if done.returncode:
        raise GovernError(f"{target} shares no history with this branch", "name another base with --base")
    commit = done.stdout.decode().strip()
    if commit != target_commit:
        return commit, f"{commit[:8]} (merge base with {target}, which has moved on)"
    return commit, describe(commit, target)


def describe(commit: str, rev: str) -> str:
    return commit[:8] if rev.startswith(commit[:7]) else f"{commit[:8]} ({rev})"
