"""A governed repository: the way in to its snapshots and changes."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from govern.changes.change import Change
from govern.changes.snapshot import Snapshot
from govern.changes.target import BaseFinder
from govern.git.base import describe
from govern.git.repository import Repository
from govern.git.trees import Tree, commit_tree, index_tree, working_tree
from govern.settings.load import FILE, GATE, OTHER_FORMATS, Settings, parse_settings, settings_for
from govern.support import plugins
from govern.support.cache import Cache
from govern.support.errors import GovernError
from govern.support.hashing import hash_value
from govern.yaml.document import dig


class Project:
    """Use it in a `with` block, which saves the cache at the end."""

    def __init__(
        self,
        directory: Path,
        *,
        config: Path | None = None,
        use_cache: bool = True,
        given: dict[str, str] | None = None,
    ) -> None:
        """`given` is what `--image` and `--hardware` say. It holds for every tree."""
        self.repository = Repository(directory)
        cache_folder = None
        if use_cache:
            cache_folder = self.repository.common_dir / "govern-cache"
        self.cache = Cache(cache_folder)
        self._config = config
        self._given = given or {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.cache.close()

    def at(self, rev: str | None = None) -> Snapshot:
        """A commit, or the working tree."""
        if rev is not None:
            commit = self.repository.commit(rev)
            return self.snapshot(commit_tree(self.repository, commit, describe(commit, rev)))
        tip = commit_tree(self.repository, self.repository.find_commit("HEAD"), "HEAD")
        return self.snapshot(working_tree(tip))

    def change(self, base: str | None = None, head: str | None = None, *, staged: bool = False) -> Change:
        """From the merge base with `base` to the commit `head`, the index, or the working tree."""
        if staged and head is not None:
            raise GovernError("--staged and --head cannot go together", "give one of them")
        repository = self.repository
        commit = self._commit_of(head)
        old = self._base_tree(base, commit)
        if commit and head:
            new = commit_tree(repository, commit, describe(commit, head))
        elif staged or repository.in_hook:
            new = index_tree(old)
        else:
            new = working_tree(old)
        before = self.snapshot(old, lenient=True)
        after = self.snapshot(new)
        if not after.masters and before.settings.preset in OTHER_FORMATS and self._written(new) is None:
            # The change may have broken the one file by which the format was recognised.
            after = self._snapshot_with(new, before.settings)
        if not after.masters:
            after.require_masters()
        return Change(before, after, self._gate(before, after))

    def has_base(self, head: str | None) -> bool:
        """Whether a merge base with the target branch can be found."""
        commit = self._commit_of(head)
        with suppress(GovernError):
            self._base_tree(None, commit)
            return True
        return False

    def snapshot(self, tree: Tree, *, lenient: bool = False) -> Snapshot:
        """With `lenient`, a govern.toml that cannot be read counts as absent: history cannot be mended."""
        try:
            written = self._written(tree)
        except GovernError:
            if not lenient:
                raise
            written = None
        if written is not None:
            return self._snapshot_with(tree, settings_for(tree, written))
        # From before govern was adopted: today's settings may describe it, and else a preset does.
        settings = settings_for(tree, self._on_disk)
        if self._on_disk and not settings.layout.master_paths(tree):
            recognised = settings_for(tree, {})
            if recognised.layout.master_paths(tree):
                settings = recognised
        return self._snapshot_with(tree, settings)

    def _snapshot_with(self, tree: Tree, settings: Settings) -> Snapshot:
        if not self._given:
            return Snapshot(self.cache, tree, settings, self._past_snapshot)
        snapshot = Snapshot(self.cache, tree, settings.with_options(self._given), self._past_snapshot)
        if not snapshot.reader.takes_given and snapshot.masters:
            name = next(iter(self._given))
            cause = f"--{name} does not apply to the format {snapshot.layout.reader}"
            raise GovernError(cause, f"edit the {name} in the config")
        return snapshot

    def _past_snapshot(self, tree: Tree) -> Snapshot:
        return self.snapshot(tree, lenient=True)

    @property
    def reading(self) -> str:
        """A hash of all that decides a commit's points and is not in the commit."""
        written = self._on_disk
        deciding = [written.get("preset"), written.get("layout"), dig(written, "sweep", "agentic")]
        deciding += [written.get("defaults"), written.get("aliases"), self._given]
        return hash_value([bool(self._config), bool(written), *deciding, plugins.code_version()])

    def _commit_of(self, head: str | None) -> str | None:
        if head is None:
            return None
        return self.repository.commit(head)

    def _base_tree(self, base: str | None, head: str | None) -> Tree:
        finder = BaseFinder(self.repository, head, self._target_setting)
        if base is not None:
            return finder.against(base)
        return finder.against_target(self._on_disk.get("target-branch"))

    def _target_setting(self, tree: Tree) -> str | None:
        with suppress(GovernError):
            return (self._written(tree) or {}).get("target-branch")
        return None

    def _gate(self, base: Snapshot, head: Snapshot) -> Settings:
        if self._config or base.tree.commit is None:
            return head.settings
        with suppress(GovernError):
            if self._written(base.tree) is not None:
                return base.settings
        recognised = settings_for(base.tree, {})
        # A folder of recipes is no format of its own where head has masters that name them.
        is_mistaken = recognised.preset in OTHER_FORMATS and recognised.layout.reader != head.layout.reader
        if recognised.layout.master_paths(base.tree) and not is_mistaken:
            return recognised
        return settings_for(
            head.tree, {name: table for name, table in self._on_disk.items() if name not in GATE}
        )

    def _written(self, tree: Tree) -> dict[str, Any] | None:
        if self._config:
            return self._on_disk
        path = tree.resolve(FILE)
        if path is None:
            return None
        name = FILE
        if tree.commit:
            name += f" in {tree.label}"
        return parse_settings(self.cache, tree.read(path), name)

    @cached_property
    def _on_disk(self) -> dict[str, Any]:
        return read_settings_file(self.cache, self._config, self.repository.top)


def read_settings_file(cache: Cache, config: Path | None, top: Path) -> dict[str, Any]:
    """What `--config` says, or else the govern.toml in `top` if there is one."""
    if config and not config.is_file():
        raise GovernError(f"there is no settings file {config}", "check the path after --config")
    file = config or top / FILE
    if not file.is_file():
        return {}
    return parse_settings(cache, file.read_bytes(), str(config or FILE))
