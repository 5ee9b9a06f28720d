"""Find out where a repository without settings keeps its masters and the files that go with them."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from govern.formats.configs import Malformed, Unreadable
from govern.formats.inferencex.golden import THINKING_MODE
from govern.formats.inferencex.rows import Row, expand
from govern.formats.reader import FoundLayout
from govern.git.repository import TooLarge
from govern.git.trees import Tree
from govern.settings.layout import Layout
from govern.settings.load import settings_for
from govern.support.cache import Cache
from govern.yaml.document import dig, mapping
from govern.yaml.read import read_file

_BLOCKS = {"agentic.yaml", "fixed-sequence-single.yaml", "fixed-sequence-multi.yaml", "video.yaml"}
_ARCHIVES = {"archive", "deprecated", "examples", "fixtures", "test", "tests"}


class Discovery:
    def __init__(self, cache: Cache, tree: Tree) -> None:
        self._cache = cache
        self._tree = tree
        self._documents = {path: self._value(path) for path in self._yaml_files()}

    def find(self, recognised: Layout) -> FoundLayout | None:
        """`recognised` is the layout that the tree is read with where there are no settings."""
        self._refuse_broken_masters()
        if self._fits(recognised):
            return FoundLayout("inferencex", {})
        masters = [path for path, document in self._documents.items() if any(_rows(document))]
        if not masters:
            return None
        root = posixpath.dirname(posixpath.dirname(masters[0]))
        moved = settings_for(self._tree, {"preset": "inferencex", "layout": {"root": root}}).layout
        has_all_masters = set(moved.master_paths(self._tree)) >= set(masters)
        if self._recipe_folders(masters) and has_all_masters and self._fits(moved):
            return FoundLayout("inferencex", {"root": root})
        return FoundLayout("none", self._own_layout(masters))

    def _own_layout(self, masters: list[str]) -> dict[str, Any]:
        recipes = self._recipe_folders(masters)
        block = self._first(_is_shared_block)
        curve = self._first(lambda _, value: _is_golden_curve(value))
        folders = map(posixpath.dirname, sorted(self._tree.entries))
        waiver_folders = (folder for folder in folders if posixpath.basename(folder).startswith("waiver"))
        found = {
            "masters": masters,
            "changelog": self._first(lambda _, value: dig(value, 0, "config-keys")),
            "runners": self._first(lambda _, value: _lists_runners(value)),
            "recipes": recipes.get(False),
            "multinode-recipes": recipes.get(True),
            "shared-blocks": block and posixpath.dirname(block),
            "golden": curve and posixpath.dirname(curve),
            "waivers": next(waiver_folders, None),
        }
        return {name: value for name, value in found.items() if value is not None}

    def _first(self, fits: Callable[[str, Any], object]) -> str | None:
        return next((path for path, value in self._documents.items() if fits(path, value)), None)

    def _value(self, path: str) -> Any:
        return read_file(self._cache, self._tree, path).value

    def _yaml_files(self) -> Iterator[str]:
        for path in sorted(self._tree.entries):
            is_live = not _ARCHIVES.intersection(path.split("/"))
            if is_live and path.endswith((".yaml", ".yml")) and self._tree.resolve(path) == path:
                yield path

    def _refuse_broken_masters(self) -> None:
        """Settings that left one out would hide its configs for good."""
        for path in self._documents:
            fault = read_file(self._cache, self._tree, path).fault
            with suppress(TooLarge):
                if fault and (path.endswith("-master.yaml") or b"search-space:" in self._tree.read(path)):
                    raise Unreadable(path, *fault).error(self._tree)

    def _fits(self, layout: Layout) -> bool:
        masters = list(filter(None, map(self._tree.resolve, layout.master_paths(self._tree))))
        usual = {layout.path(layout.recipe_folder(multinode)) for multinode in (False, True)}
        return bool(masters) and set(self._recipe_folders(masters).values()) <= usual

    def _recipe_folders(self, masters: list[str]) -> dict[bool, str]:
        """The folder that single-node rows find their recipes under, and the one for multi-node rows."""
        folders: dict[bool, str] = {}
        rows: list[Row] = []
        for master in masters:
            rows += _rows(self._value(master))
        for row in rows:
            if row.multinode in folders or not row.recipe_dir or "srt-recipe" not in row.fields:
                continue
            name = row.fields["srt-recipe"].partition(":")[0]
            ending = posixpath.normpath(f"/{row.recipe_dir}/{name}")
            for path in self._tree.entries:
                if f"/{path}".endswith(ending):
                    folders[row.multinode] = f"/{path}".removesuffix(ending).lstrip("/")
                    break
        return folders


def _rows(master: Any) -> Iterator[Row]:
    for entry in mapping(master).values():
        with suppress(Malformed):
            yield from expand(entry)


def _is_shared_block(path: str, document: Any) -> bool:
    """It has one of the usual names, and describes a client and no engine."""
    if posixpath.basename(path) not in _BLOCKS:
        return False
    return "benchmark" in mapping(document) and not {"roles", "base", "backend"} & document.keys()


def _is_golden_curve(document: Any) -> bool:
    return any(dig(model, THINKING_MODE) for model in mapping(document).values())


def _lists_runners(document: Any) -> bool:
    labels = mapping(document, "labels")
    return bool(labels) and all(isinstance(names, list) for names in labels.values())
