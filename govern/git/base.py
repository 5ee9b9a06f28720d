"""Find the commit that a change is judged against.

That is where the change left the target branch. A clone may have several copies of that branch. In a fork,
`upstream`'s is the one that is merged into, so it comes first, unless `origin`'s is ahead of it.
"""

import os
from typing import NamedTuple

from govern.git.repository import Repository
from govern.support.errors import GovernError

_USUAL_BRANCHES = ("main", "master")
_OTHER_MAIN_BRANCHES = ("trunk", "develop", "default")


class Branch(NamedTuple):
    ref: str
    commit: str

    @property
    def name(self) -> str:
        """As a user types it, such as `origin/main`."""
        return self.ref.split("/", 2)[2]

    @property
    def bare_name(self) -> str:
        """Without its remote."""
        if self.ref.startswith("refs/remotes/"):
            return self.name.partition("/")[2]
        return self.name


def target_branch(repository: Repository, name: str | None = None) -> Branch | None:
    """The branch that changes are merged into, or None where it cannot be told."""
    found = named_branch(repository, name)
    if found or name or repository.shallow:
        return found
    branches = list(_branches(repository, "refs/heads", "refs/remotes").values())
    if len(branches) == 1:
        return branches[0]
    return None


def named_branch(repository: Repository, name: str | None) -> Branch | None:
    """The branch `name`, or else the default one, at `upstream`, at `origin` or in this clone."""
    if name:
        local_names = remote_names = [name]
    else:
        local_names = [*_USUAL_BRANCHES]
        remote_names = ["HEAD", *_USUAL_BRANCHES]
    at_upstream = [f"refs/remotes/upstream/{branch}" for branch in remote_names]
    at_origin = [f"refs/remotes/origin/{branch}" for branch in remote_names]
    elsewhere = [f"refs/heads/{branch}" for branch in local_names]
    if name:
        elsewhere.insert(0, f"refs/remotes/{name}")  # It may name its remote itself.
    found = _branches(repository, *at_upstream, *at_origin, *elsewhere)

    upstream = _first(found, at_upstream)
    if upstream is None:
        return _first(found, [*at_origin, *elsewhere])
    origin = _first(found, [f"refs/remotes/origin/{upstream.bare_name}", *at_origin])
    if origin and _lags_behind(repository, upstream, origin):
        return origin
    return upstream


def unusual_main_branch(repository: Repository) -> str | None:
    """The name of the main branch, where it can be told and only a setting would find it later."""
    if named_branch(repository, None):
        return None
    names = {branch.bare_name for branch in _branches(repository, "refs/heads", "refs/remotes").values()}
    current = current_branch(repository)
    if names <= {current} and current not in _USUAL_BRANCHES:
        return current
    for name in _OTHER_MAIN_BRANCHES:
        if name in names:
            return name
    return None


def current_branch(repository: Repository) -> str | None:
    """The branch that is checked out, or is being rebased. The hook cannot afford a process for this."""
    for name in ("rebase-merge/head-name", "rebase-apply/head-name", "HEAD"):
        file = repository.git_dir / name
        if file.is_file():
            ref = os.fsdecode(file.read_bytes()).strip().removeprefix("ref: ")
            if ref == "refs/heads/.invalid":  # The refs are in a reftable.
                ref = os.fsdecode(repository.attempt("symbolic-ref", "HEAD").stdout).strip()
            if ref.startswith("refs/heads/"):
                return ref.removeprefix("refs/heads/")
    return None


def is_own_branch(repository: Repository, branch: Branch, head: str | None) -> bool:
    """Whether the commit `head` (None: the pending commit) is made on `branch`."""
    current = current_branch(repository)
    if current == branch.bare_name:
        return True
    if current and head is None:
        return False
    # CI checks out a pull request's tip, or its merge into the target, with no branch.
    tip = head or "HEAD"
    commit, *parents = repository.text("rev-parse", tip, f"{tip}^@").split()
    return branch.commit in (commit, *parents[1:])


def _branches(repository: Repository, *patterns: str) -> dict[str, Branch]:
    """By ref. A symbolic ref, such as a remote's HEAD, gives the branch that it stands for."""
    listed = repository.text("for-each-ref", "--format=%(refname) %(objectname) %(symref)", *patterns)
    found = {}
    for line in listed.splitlines():
        ref, commit, real_ref = line.split(" ")
        found[ref] = Branch(real_ref or ref, commit)
    return found


def _first(found: dict[str, Branch], refs: list[str]) -> Branch | None:
    for ref in refs:
        if ref in found:
            return found[ref]
    return None


def _lags_behind(repository: Repository, branch: Branch, other: Branch) -> bool:
    if branch.commit == other.commit:
        return False
    return repository.attempt("merge-base", "--is-ancestor", branch.commit, other.commit).returncode == 0


def pending_parents(repository: Repository) -> list[str]:
    """The other parents of a merge in progress."""
    merge_head = repository.git_dir / "MERGE_HEAD"
    if merge_head.exists():
        return merge_head.read_text(encoding="ascii").split()
    # A clean merge runs its hook before MERGE_HEAD exists, and names each parent in a variable.
    parents = []
    for variable in os.environ:
        if not variable.startswith("GITHEAD_"):
            continue
        commit = repository.find_commit(variable.removeprefix("GITHEAD_"))
        if commit:
            parents.append(commit)
    return parents


def joined_commits(repository: Repository, head: str | None) -> list[str]:
    """What the merge commit `head`, or else a merge or rebase in progress, joins. Otherwise nothing."""
    if head:
        parents = repository.text("rev-parse", f"{head}^@").split()
        if len(parents) > 1:
            return parents
        return []
    pending = pending_parents(repository)
    if pending:
        return [repository.commit("HEAD"), *pending]
    picked = _picked_by_rebase(repository)
    if picked:
        return [picked]
    return []


def _picked_by_rebase(repository: Repository) -> str | None:
    is_rebasing = any((repository.git_dir / name).is_dir() for name in ("rebase-merge", "rebase-apply"))
    if not is_rebasing:
        return None
    # After an `edit` step the commit is already made, and the author is changing it on purpose.
    if (repository.git_dir / "rebase-merge" / "amend").exists():
        return None
    return repository.find_commit("REBASE_HEAD")


def no_target_branch(repository: Repository, name: str | None) -> GovernError:
    branch = (name or "main").removeprefix("origin/")
    cause = "no target branch to compare with"
    fetch = "git fetch"
    if repository.shallow:
        cause += " in this shallow clone"
        fetch += " --unshallow"
    remedy = f"run `{fetch} origin {branch}:refs/remotes/origin/{branch}`"
    return GovernError(cause, f"{remedy}, set target-branch in govern.toml, or pass --base")


def merge_base(repository: Repository, tips: list[str], target: str, target_commit: str) -> tuple[str, str]:
    """Where `tips` left the revision `target`, and words for that commit."""
    if tips == [target_commit]:
        return target_commit, describe(target_commit, target)
    # With several tips, git gives the base of the merge that would join them.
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
    if rev.startswith(commit[:7]):
        return commit[:8]
    return f"{commit[:8]} ({rev})"
