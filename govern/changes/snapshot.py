"""One tree, read as configs and points. Nothing is resolved until it is asked for."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from govern.changelog.entries import Changelog, key_matches
from govern.git.repository import TooLarge
from govern.git.trees import Tree
from govern.model.masters import Master, Piece, read_master
from govern.model.points import Point, distinct
from govern.model.resolve import resolve
from govern.model.rows import Malformed
from govern.model.sources import Answers, Question, Sources
from govern.settings.load import Settings
from govern.support.cache import Cache
from govern.support.errors import GovernError
from govern.support.hashing import hash_value
from govern.yaml.document import Document, Keys
from govern.yaml.read import read_content, read_file

_TRACES_KEPT = 4  # For one entry: the branches that a user moves between.


class Config(NamedTuple):
    key: str
    path: str
    """Its master."""
    entry: Any
    points: list[Point]
    """As written: a repeated point comes twice."""
    malformed: Malformed | None
    unreadable: list[str]
    """Files that it needs and that do not parse."""
    trace: "Trace"

    @property
    def usable(self) -> bool:
        return not (self.malformed or self.unreadable)


class Trace(NamedTuple):
    """What is remembered of a resolved config, so that other changes need not resolve it."""

    asked: dict[Question, Any]
    points: int
    shared: dict[str, int]
    """How many of its points reach each shared input."""


class Unreadable(NamedTuple):
    path: str
    line: int
    reason: str
    config: str | None = None

    def error(self, tree: Tree) -> GovernError:
        where = f" in {tree.label}" if tree.commit else ""
        subject = f"{self.config}: " if self.config else ""
        return GovernError(f"{self.path}:{self.line}{where}: {subject}{self.reason}", "correct the file")


class Snapshot:
    def __init__(self, cache: Cache, tree: Tree, settings: Settings) -> None:
        self.cache = cache
        self.tree = tree
        self.settings = settings
        self.layout = settings.layout
        self.answers = Answers(cache, tree, self.layout)
        self._configs: dict[str, Config] = {}
        self._traces: dict[str, Trace] = {}
        self._outlines: dict[bytes, Any] = {}

    @cached_property
    def masters(self) -> list[Master]:
        real = {self.tree.resolve(path) or path: None for path in self.layout.master_paths(self.tree)}
        return [
            read_master(self.cache, self.tree, path)
            if self.tree.resolve(path)
            else Master(path, fault=(1, "it is a symlink that leads to no file in the repository"))
            for path in real
        ]

    @cached_property
    def pieces(self) -> dict[str, Piece]:
        """The text of each config, by key."""
        return {piece.key: piece for master in self.masters for piece in master.pieces}

    @cached_property
    def changelog(self) -> Changelog:
        """Empty where the file is absent."""
        path = self.tree.resolve(self.layout.changelog)
        try:
            return self.cache.recent(
                ("changelog", self.layout.changelog, path and self.tree.oid(path)),
                lambda: Changelog(self.cache, self.layout.changelog, self.tree.read(path) if path else b""),
            )
        except TooLarge as error:
            return Changelog(self.cache, self.layout.changelog, b"", (1, error.cause))

    def config(self, key: str) -> Config:
        if key not in self._configs:
            self._configs[key] = self._resolve(self.pieces[key])
        return self._configs[key]

    def points(self, keys: Iterable[str] | None = None) -> list[Point]:
        """The points of these configs, or of all. Raises where a file that they need cannot be read."""
        self.require_masters()
        configs = [self.config(key) for key in (self.pieces if keys is None else keys)]
        for fault in (fault for config in configs for fault in self.faults(config)):
            raise fault.error(self.tree)
        return [point for config in configs for point in config.points]

    def select(self, names: Iterable[str]) -> list[Point]:
        """Points by id, config key, leading part of an id, or a `*` pattern of one of those."""
        self.require_masters()
        found: dict[Point, None] = {}
        for name in names:
            points = self.points(key for key in self.pieces if may_name(name, key))
            matched = [point for point in points if names_point(name, point.id)]
            if not matched and name not in self.pieces:
                from difflib import get_close_matches

                close = get_close_matches(name, [point.id for point in points] or list(self.pieces), n=1)
                remedy = f"did you mean {close[0]}?" if close else "`govern points` lists them"
                raise GovernError(f"no config or point in {self.tree.label} is called {name!r}", remedy)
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
        found = [Unreadable(path, *fault) for path in config.unreadable if (fault := self.yaml(path).fault)]
        if config.malformed:
            line = self.config_line(config.key, config.malformed.keys)
            found.append(Unreadable(config.path, line, str(config.malformed), config.key))
        return found

    def traces(self, keys: list[str]) -> dict[str, Trace]:
        """Each config's trace in this tree, from the cache where one there still holds."""
        names = {key: self._trace_name(self.pieces[key]) for key in keys if key not in self._traces}
        self.cache.load(names.values())
        for key, name in names.items():
            kept = next((kept for kept in self.cache.get(name) or () if self.answers.agree(kept[0])), None)
            self._traces[key] = Trace(*kept) if kept else self.config(key).trace
        return {key: self._traces[key] for key in keys}

    def inherit(self, other: "Snapshot", keys: list[str]) -> None:
        """Take over the traces of configs that are known to be the same in both."""
        self._traces |= {key: other._traces[key] for key in keys if key in other._traces}

    def prime(self) -> None:
        """Trace every config once for a new cache, so that only the first run is slow, whatever is edited."""
        if self.cache.is_kept and not self.cache.get(name := f"primed:{self.layout.digest}"):
            with suppress(GovernError):  # Such as a missing object, which the change may not need.
                self.traces(list(self.pieces))
            self.cache.put(name, bool(self.pieces))

    def yaml(self, path: str) -> Document:
        return read_file(self.cache, self.tree, path)

    def digest(self, path: str) -> str | None:
        """A hash of what a file says, comments aside. None where it is absent."""
        real = self.tree.resolve(path)
        return real and Sources(self.answers).digest(real)

    def shared_hash(self, point: Point) -> str:
        """A hash of the shared inputs that a point may run: its own launchers, and all that are common."""
        return hash_value(sorted(str(self.digest(path)) for path in {*point.shared, *self._common_inputs}))

    def line(self, path: str, keys: Keys) -> int:
        """Where a value is written in a YAML file, or else the nearest one that holds it."""
        piece = self.pieces.get(str(keys[0])) if keys else None
        if piece and piece.path == path:
            return self.config_line(piece.key, keys[1:])
        return self._line(self.tree.read(path), keys) if keys else 1

    def config_line(self, key: str, keys: Keys = ()) -> int:
        piece = self.pieces[key]
        if not keys and piece.text.startswith(f"{key}:".encode()):
            return piece.first_line
        return piece.first_line + self._line(piece.text, (key, *keys)) - 1

    @cached_property
    def _common_inputs(self) -> list[str]:
        layout = self.layout
        return [path for path in self.tree.entries if layout.is_shared(path) and layout.reaches_all(path)]

    def _line(self, content: bytes, keys: Keys) -> int:
        if read_content(self.cache, content).fault:
            return 1
        if content not in self._outlines:
            from govern.yaml.locate import outline

            self._outlines[content] = outline(content.decode())
        return int(self._outlines[content].nearest(keys).line)

    def _trace_name(self, piece: Piece) -> str:
        return f"trace:{self.layout.digest}:{piece.digest}"

    def _resolve(self, piece: Piece) -> Config:
        sources = Sources(self.answers)
        entry = piece.entry(self.cache)
        try:
            points, malformed = resolve(sources, piece.key, entry), None
        except Malformed as error:
            points, malformed = [], error
        measured = distinct(points)
        trace = Trace(
            sources.asked, len(measured), dict(Counter(path for point in measured for path in point.shared))
        )
        kept = self.cache.get(name := self._trace_name(piece)) or []
        if tuple(trace) not in kept:
            self.cache.put(name, [tuple(trace), *kept][:_TRACES_KEPT])
        return Config(piece.key, piece.path, entry, points, malformed, sorted(sources.unreadable), trace)


def may_name(name: str, config: str) -> bool:
    """Whether `name` can stand for any point of a config."""
    return key_matches(name.partition("/")[0], config) or f"{name}/".startswith(f"{config}/")


def names_point(name: str, point_id: str) -> bool:
    """Whether `name` is the id, a leading part of it such as the config key, or a pattern for either."""
    return any(key_matches(name + tail, point_id) for tail in ("", "/*", "@*"))
