"""Where a repository keeps its files: the `[layout]` table, with paths from the top of the repository."""

import posixpath
from functools import lru_cache
from typing import Any

from govern.git.trees import Tree, matches


class Layout:
    def __init__(self, table: dict[str, Any]) -> None:
        self.reader: str = table["reader"]
        self.root: str = _normal(table["root"])
        self.masters = [self.path(pattern) for pattern in table["masters"]]
        self.marker: str = table["marker"]
        self.runners = self.path(table["runners"])
        self.changelog = self.path(table["changelog"])
        self.waivers = self.path(table["waivers"])
        self.results = self.path(table["results"])
        self.golden = self.path(table["golden"])
        self.shared_blocks = self.path(table["shared-blocks"])
        self.video_specs = self._here_or_at_top(table["video-specs"])
        self.setup_scripts = [self.path(folder) for folder in table["setup-scripts"]]
        self.launcher: str = table["launcher"] and self.path(table["launcher"])
        self.schema: str | None = None
        if "schema" in table:
            self.schema = self.path(table["schema"])
        self.extra_fields: list[str] = table["extra-fields"]
        self.scripts: list[dict[str, Any]] = table["scripts"]
        self.script_folders: list[str] = table["script-folders"]
        self.script_suffixes: list[str] = table["script-suffixes"]
        self.model_tables = [self.path(pattern) for pattern in table["model-tables"]]
        self.mounts: list[str] = table["mounts"]
        self.agentic_client: str = table["agentic-client"]
        self.golden_curves: dict[str, dict[str, Any]] = table["golden-curves"]
        self.eagle_methods: dict[str, str] = table["eagle-methods"]
        self.exact_golden: bool = table["exact-golden"]
        self.worker_memory: bool = table["worker-memory"]
        self.installers: dict[str, dict[str, str]] = table["installers"]
        self._archives = tuple(map(self.path, table["archives"]))
        self._recipes = [_normal(table["recipes"]), _normal(table.get("multinode-recipes", table["recipes"]))]
        self._config_files: dict[str, str] = table["config-files"]
        self._shared = tuple(self.path(name) for name in table["shared"] if not name.startswith("!"))
        self._helpers = tuple(map(self.path, table["helpers"]))
        self._not_shared = tuple(self.path(name[1:]) for name in table["shared"] if name.startswith("!"))

    def path(self, name: str) -> str:
        """A path under the project's root, as a path in the repository."""
        return _normal(posixpath.join(self.root, name))

    def master_paths(self, tree: Tree) -> list[str]:
        found = []
        for pattern in self.masters:
            for path in tree.glob(pattern):
                if _is_hidden(pattern) or not _is_hidden(path):
                    found.append(path)
        return [path for path in dict.fromkeys(found) if path not in (self.runners, self.changelog)]

    def recipe_folder(self, multinode: bool) -> str:
        """Relative to the project's root, as jobs spell it."""
        return self._recipes[multinode]

    def config_file_paths(self, name: str) -> list[str]:
        """Where a `CONFIG_FILE=` may be, the most specific prefix first."""
        prefixes = sorted(filter(name.startswith, self._config_files), key=len, reverse=True)
        return [self.path(self._config_files[prefix] + name[len(prefix) :]) for prefix in prefixes]

    def is_archived(self, path: str) -> bool:
        return _any_match(path, self._archives)

    def is_shared(self, path: str) -> bool:
        if self.is_launcher(path):
            return True
        return _any_match(path, self._shared + self._helpers) and not _any_match(path, self._not_shared)

    def reaches_all(self, shared: str) -> bool:
        """Whether any point may run this shared input, and not only those that are known to."""
        return not (self.is_launcher(shared) or _any_match(shared, self._helpers))

    def is_launcher(self, path: str) -> bool:
        return bool(self.launcher) and matches(path, self.launcher.replace("{launcher}", "*"))

    def is_data(self, path: str) -> bool:
        """Whether this is governed YAML other than a master or the changelog."""
        if path == self.runners:
            return True
        if not path.endswith((".yaml", ".yml")) or _is_hidden(path):
            return False
        folders = (*map(self.path, self._recipes), self.shared_blocks, self.golden)
        return any(path.startswith(f"{folder}/") for folder in folders if folder != self.root)

    def _here_or_at_top(self, folders: str | list[str]) -> list[str]:
        if isinstance(folders, str):
            folders = [folders]
        return list(dict.fromkeys([*map(self.path, folders), *map(_normal, folders)]))


def _is_hidden(path: str) -> bool:
    """As in a shell, `*` passes over these. Editors and macOS leave them beside real files."""
    return posixpath.basename(path).startswith(".")


def _normal(path: str) -> str:
    normal = posixpath.normpath(path)
    if normal == ".":
        return ""
    return normal


@lru_cache(maxsize=4096)
def _any_match(path: str, patterns: tuple[str, ...]) -> bool:
    return any(matches(path, pattern) for pattern in patterns)
