"""Choose a change's base, which the change itself must not do.

`target-branch` has to be read before there is a base to read it from. So the working copy's value is tried,
and holds only if the branch that it names says the same. The change's own branch always says the same, so
there another branch is asked.
"""

from collections.abc import Callable

from govern.git.base import (
    Branch,
    is_own_branch,
    merge_base,
    named_branch,
    no_target_branch,
    pending_parents,
    target_branch,
)
from govern.git.repository import Repository
from govern.git.trees import Tree, commit_tree
from govern.settings.load import FILE
from govern.support.errors import GovernError


class BaseFinder:
    def __init__(
        self, repository: Repository, head: str | None, setting_in: Callable[[Tree], str | None]
    ) -> None:
        """`head` is a commit, or None for the pending one. `setting_in` gives a tree's `target-branch`."""
        self._repository = repository
        self._head = head
        self._setting_in = setting_in
        self._tip = head or repository.find_commit("HEAD")

    def against(self, rev: str) -> Tree:
        if not rev.strip():
            raise GovernError("--base is empty", "name a revision, or leave it out for the target branch")
        if self._tip is None:
            return self._nothing()
        return self._fork(rev, self._repository.commit(rev))

    def against_target(self, claimed: str | None) -> Tree:
        """`claimed` is the working copy's `target-branch`."""
        if self._tip is None:
            return self._nothing()
        target = target_branch(self._repository, claimed)
        if target is None:
            raise no_target_branch(self._repository, claimed)
        base = self._fork(target.name, target.commit)

        witness = None
        if claimed and is_own_branch(self._repository, target, self._head):
            witness = self._witness(target)
        if witness is None and self._setting_in(base) == claimed:
            return base
        agreed = self._setting_at((witness or target).commit)
        if agreed == claimed:
            return base
        settled = named_branch(self._repository, agreed) or witness
        if settled is None or settled == target:
            return base
        base = self._fork(settled.name, settled.commit)
        base.label += f", since the edit to target-branch counts once {settled.name} has it"
        return base

    def _witness(self, own: Branch) -> Branch | None:
        """The default branch, or with none, the target that was set before. None if that is `own`."""
        witness = named_branch(self._repository, None) or self._earlier_target()
        if witness is None or witness.bare_name == own.bare_name:
            return None
        return witness

    def _earlier_target(self) -> Branch | None:
        log = ("log", "-1", "--format=%P", "--no-show-signature", "-Gtarget-branch")
        parents = self._repository.text(*log, str(self._tip), "--", FILE).split()
        if not parents:
            return None
        name = self._setting_at(parents[0])
        if name is None:
            return None
        return named_branch(self._repository, name)

    def _setting_at(self, commit: str) -> str | None:
        return self._setting_in(commit_tree(self._repository, commit, commit[:8]))

    def _fork(self, name: str, commit: str) -> Tree:
        assert self._tip
        tips = [self._tip]
        if self._head is None:
            tips += pending_parents(self._repository)
        return commit_tree(self._repository, *merge_base(self._repository, tips, name, commit))

    def _nothing(self) -> Tree:
        return commit_tree(self._repository, None, "nothing (no commit yet)")
