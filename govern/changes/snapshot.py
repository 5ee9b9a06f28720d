"""One tree, read as configs and points. Nothing is resolved until it is asked for."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from govern.changelog.entries import Changelog, key_matches
from govern.formats import reader_for
from govern.formats.configs import Config, Malformed, Unreadable, WrittenConfig
from govern.formats.cutting import json_as_yaml
from govern.formats.masters import Master, Piece
from govern.formats.sources import Answers, Question, Sources
from govern.git.repository import TooLarge
from govern.git.trees import Tree
from govern.model.points import Point, distinct
from govern.settings.load import Settings
from govern.support.cache import Cache
from govern.support.errors import GovernError
from govern.support.hashing import hash_value
from govern.yaml.document import Document, Keys
from govern.yaml.read import read_content, read_file

_TRACES_KEPT = 4  # For one entry: the branches that a user moves between.


class Trace(NamedTuple):
    """What is remembered of a resolved config, so that other changes need not resolve it."""

    asked: dict[Question, Any]
    points: int
    shared: dict[str, int]
    """How many of its points reach each shared input."""


class Snapshot:
    def __init__(
        self, cache: Cache, tree: Tree, settings: Settings, read: Callable[[Tree], "Snapshot"] | None = None
    ) -> None:
        """`read` is how the project reads another tree, with that tree's own settings."""
        self._read = read
        self.cache = cache
        self.tree = tree
        self.settings = settings
        self.layout = settings.layout
        self.reader = reader_for(settings)
        self.answers = Answers(cache, tree, self.layout, self.reader.part)
        self._configs: dict[str, Config] = {}
        self._traces: dict[str, Trace] = {}
        self._outlines: dict[bytes, Any] = {}

    @cached_property
    def masters(self) -> list[Master]:
        masters = {}
        for path in self.layout.master_paths(self.tree):
            real = self.tree.resolve(path)
            if real is None:
                masters[path] = Master(
                    path, fault=(1, "it is a symlink that leads to no file in the repository")
                )
            else:
                masters[real] = self.reader.read_master(self.cache, self.tree, real)
        return list(masters.values())

    @cached_property
    def pieces(self) -> dict[str, Piece]:
        """The text of each config, by key."""
        return {piece.key: piece for master in self.masters for piece in master.pieces}

    @cached_property
    def changelog(self) -> Changelog:
        """Empty where the file is absent."""
        name = self.layout.changelog
        path = self.tree.resolve(name)
        if path is None:
            return Changelog(self.cache, name, b"")
        try:
            key = ("changelog", name, self.tree.oid(path))
            return self.cache.recent(key, lambda: Changelog(self.cache, name, self.tree.read(path)))
        except TooLarge as error:
            return Changelog(self.cache, name, b"", (1, error.cause))

    def read_alike(self, tree: Tree) -> "Snapshot":
        """Another tree of the same project."""
        if self._read:
            return self._read(tree)
        return Snapshot(self.cache, tree, self.settings)

    def sources(self) -> Sources:
        """A view of the tree whose questions belong to no config."""
        return Sources(self.answers)

    def config(self, key: str) -> Config:
        if key not in self._configs:
            self._configs[key] = self._resolve(self.pieces[key])
        return self._configs[key]

    def points_of(self, key: str) -> list[Point]:
        """Nothing where the tree has no such config, or where its entry is malformed."""
        if key not in self.pieces:
            return []
        return self.config(key).points

    def points(self, keys: Iterable[str] | None = None) -> list[Point]:
        """The points of these configs, or of all. Raises where a file that they need cannot be read."""
        self.require_masters()
        if keys is None:
            keys = self.pieces
        points = []
        for config in map(self.config, keys):
            for fault in self.faults(config):
                raise fault.error(self.tree)
            points += config.points
        return points

    def select(self, names: Iterable[str]) -> list[Point]:
        """Points by id, config key, leading part of an id, or a `*` pattern of one of those."""
        self.require_masters()
        found: dict[Point, None] = {}
        for name in names:
            points = self.points(key for key in self.pieces if may_name(name, key))
            matched = [point for point in points if names_point(name, point.id)]
            if not matched and name not in self.pieces:
                raise self._no_such_name(name, [point.id for point in points] or list(self.pieces))
            found |= dict.fromkeys(matched)
        return list(found)

    def require_masters(self) -> None:
        if not self.masters:
            raise GovernError(
                f"no master configs in {self.tree.label} (looked for {', '.join(self.layout.masters)})",
                "run `govern init`, or set layout.masters in govern.toml",
            )
        for master in self.masters:
            if master.fault:
                raise Unreadable(master.path, *master.fault).error(self.tree)

    def faults(self, config: Config) -> list[Unreadable]:
        """Why a config's points cannot be told."""
        found = []
        for path in config.unreadable:
            fault = self.yaml(path).fault
            if fault:
                found.append(Unreadable(path, *fault))
        if config.malformed:
            line = self.config_line(config.key, config.malformed.keys)
            found.append(Unreadable(config.path, line, str(config.malformed), config.key))
        return found

    def traces(self, keys: list[str]) -> dict[str, Trace]:
        """Each config's trace in this tree, from the cache where one there still holds."""
        names = {key: self._trace_name(self.pieces[key]) for key in keys if key not in self._traces}
        self.cache.load(names.values())
        for key, name in names.items():
            for kept in map(Trace._make, self.cache.get(name) or ()):
                if self.answers.agree(kept.asked):
                    self._traces[key] = kept
                    break
            else:
                self.config(key)
        return {key: self._traces[key] for key in keys}

    def inherit(self, other: "Snapshot", keys: list[str]) -> None:
        """Take over the traces of configs that are known to be the same in both."""
        self._traces |= {key: other._traces[key] for key in keys if key in other._traces}

    @cached_property
    def catalogue(self) -> set[str]:
        """The masters and the changelog: the files that most changes edit, and that few configs read."""
        return {*(master.path for master in self.masters), self.layout.changelog}

    def reads_catalogue(self) -> bool:
        """Whether any config's script reads a master or the changelog.

        The answer is kept for a commit. Finding it traces every config, so only a first run is slow.
        """

        def find() -> bool:
            questions = {("oid", path) for path in self.catalogue}
            with suppress(GovernError):  # Such as a missing object, which the change may not need.
                traces = self.traces(list(self.pieces)).values()
                return any(not questions.isdisjoint(trace.asked) for trace in traces)
            return False

        if self.tree.commit is None:
            return find()
        return self.cache.memo(f"reads-catalogue:{self.settings.digest}:{self.tree.commit}", find)

    def yaml(self, path: str) -> Document:
        return read_file(self.cache, self.tree, path)

    def digest(self, path: str) -> str | None:
        """A hash of what a file says, comments aside. None where it is absent."""
        real = self.tree.resolve(path)
        return real and self.sources().digest(real)

    def shared_hash(self, point: Point) -> str:
        """A hash of the shared inputs that a point may run: its own launchers, and all that are common."""
        paths = {*point.shared, *self._common_inputs}
        of_files = hash_value(sorted(str(self.digest(path)) for path in paths))
        if not point.shared_parts:
            return of_files
        return f"{of_files}+{hash_value(sorted(point.shared_parts.values()))}"

    def line(self, path: str, keys: Keys) -> int:
        """Where a value is written in a YAML file, or else the nearest one that holds it."""
        if not keys:
            return 1
        if isinstance(keys[0], int) and not path.endswith((".yaml", ".yml", ".json")):
            return keys[0]
        piece = self.pieces.get(str(keys[0]))
        if piece and piece.path == path:
            return self.config_line(piece.key, keys[1:])
        return self._file_line(path, keys)

    def config_line(self, key: str, keys: Keys = ()) -> int:
        piece = self.pieces[key]
        if piece.places:
            return self._file_line(piece.path, piece.place(keys))
        if not keys and piece.text.startswith(f"{key}:".encode()):
            return piece.first_line
        return piece.first_line + self._line(piece.text, (key, *keys)) - 1

    @cached_property
    def _common_inputs(self) -> list[str]:
        layout = self.layout
        return [path for path in self.tree.entries if layout.is_shared(path) and layout.reaches_all(path)]

    def _no_such_name(self, name: str, known: list[str]) -> GovernError:
        from difflib import get_close_matches

        remedy = "`govern points` lists them"
        for close in get_close_matches(name, known, n=1):
            remedy = f"did you mean {close}?"
        return GovernError(f"no config or point in {self.tree.label} is called {name!r}", remedy)

    def _file_line(self, path: str, keys: Keys) -> int:
        content = self.tree.read(self.tree.resolve(path) or path)
        if path.endswith(".json"):
            content = json_as_yaml(content)
        return self._line(content, keys)

    def _line(self, content: bytes, keys: Keys) -> int:
        if read_content(self.cache, content).fault:
            return 1
        if content not in self._outlines:
            from govern.yaml.locate import outline

            self._outlines[content] = outline(content.decode())
        return int(self._outlines[content].nearest(keys).line)

    def _trace_name(self, piece: Piece) -> str:
        return f"trace:{self.settings.digest}:{piece.digest}"

    def _resolve(self, piece: Piece) -> Config:
        sources = self.sources()
        if not type(self.reader).__module__.startswith("govern."):
            sources.uses_plugins()
        written = WrittenConfig(piece.key, piece.path, piece.entry(self.cache))
        points: list[Point] = []
        malformed = None
        try:
            points = self.reader.points(sources, written)
        except Malformed as error:
            malformed = error
        unreadable = sorted(sources.unreadable)
        possible_inputs = {}
        if malformed or unreadable:
            possible_inputs = self.reader.possible_inputs(sources, written)
        self._keep_trace(piece, sources, distinct(points))
        return Config(*written, points, malformed, unreadable, possible_inputs)

    def _keep_trace(self, piece: Piece, sources: Sources, points: list[Point]) -> None:
        shared = Counter(path for point in points for path in point.shared)
        trace = Trace(sources.asked, len(points), dict(shared))
        self._traces[piece.key] = trace
        name = self._trace_name(piece)
        kept = self.cache.get(name) or []
        if tuple(trace) not in kept:
            self.cache.put(name, [tuple(trace), *kept][:_TRACES_KEPT])


def may_name(name: str, config: str) -> bool:
    """Whether `name` can stand for any point of a config."""
    if "/" in config and config.startswith(name.partition("*")[0]):
        return True  # A key that is a path may be named by its folder.
    return key_matches(name.partition("/")[0], config) or f"{name}/".startswith(f"{config}/")


def names_point(name: str, point_id: str) -> bool:
    """Whether `name` is the id, a leading part of it such as the config key, or a pattern for either."""
    return any(key_matches(name + tail, point_id) for tail in ("", "/*", "@*"))
