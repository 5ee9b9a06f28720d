"""What rules look at: a change, and the part of each side that it touches."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from govern.changelog.entries import Entry
from govern.changes.change import Change
from govern.changes.snapshot import Snapshot
from govern.check.excuses import Excuses
from govern.formats.configs import Config
from govern.formats.masters import Piece
from govern.model.faults import Fault
from govern.model.points import Point, distinct
from govern.yaml.document import unnumbered

STAGES = ("draft", "commit", "merge")


class Review:
    def __init__(
        self, change: Change, *, stage: str = "commit", pr: int | None = None, audit: bool = False
    ) -> None:
        self.change = change
        self.stage = stage
        self.pr = pr
        self.audit = audit
        """`--all`: every config and file is in scope, and old faults count too."""
        self.policy = change.gate.policy
        self.base = Scope(self, change.base)
        self.head = Scope(self, change.head)
        self.excuses = Excuses(change, pr=pr, audit=audit)

    @property
    def new_entries(self) -> list[Entry]:
        """The appended entries that can be read."""
        edits = self.change.changelog
        if edits.fault:
            return []
        return [entry for entry in edits.appended if entry.fields]

    def introduced(self, find: Callable[["Scope"], Iterable[Fault]]) -> Iterator[Fault]:
        """Head's faults less base's. They are counted, so a second fault is new though the first is old."""
        faults = list(find(self.head))
        before = []
        if faults and not self.audit:
            before = list(find(self.base))
        old = Counter(map(_identity, before))
        causes = set(map(_cause, before))
        for fault in faults:
            old[_identity(fault)] -= 1
            if old[_identity(fault)] >= 0:
                continue
            if fault.point and _cause(fault) in causes and self._is_added(fault.point):
                hint = f"the row's other points have this in base too; {fault.hint}"
                yield replace(fault, soft=True, hint=hint)
            else:
                yield fault

    def of_format(self, rule: str) -> Iterator[Fault]:
        """What the change introduces of the faults that only the repository's format can have."""
        return self.introduced(lambda scope: scope.snapshot.reader.faults(rule, scope))

    def _is_added(self, point: Point) -> bool:
        return all(old.identity != point.identity for old in self.change.base.points_of(point.config))


class Scope:
    """One side of a review: the configs and files that the change touches there."""

    def __init__(self, review: Review, snapshot: Snapshot) -> None:
        self.review = review
        self.policy = review.policy
        self.snapshot = snapshot
        self.sources = snapshot.sources()

    @property
    def pieces(self) -> dict[str, Piece]:
        return self.snapshot.pieces

    @cached_property
    def configs(self) -> list[Config]:
        """Those whose entry or inputs differ."""
        keys: Iterable[str] = self.pieces
        if not self.review.audit:
            keys = [key for key in self.review.change.dirty if key in self.pieces]
        return [self.snapshot.config(key) for key in keys]

    @cached_property
    def points(self) -> list[Point]:
        points = []
        for config in self.configs:
            if config.usable:
                points += distinct(config.points)
        return points

    @cached_property
    def files(self) -> list[str]:
        """The recipes, shared blocks, golden curves and runner list that differ."""
        tree, change = self.snapshot.tree, self.review.change
        used = {path for config in self.configs for path in config.unreadable}
        used |= {path for point in self.points for path in point.origins.documents}
        paths: Iterable[str] = tree.entries
        if not self.review.audit:
            paths = filter(change.differs, change.paths & tree.entries.keys())
        governed = [path for path in paths if path in used or self.snapshot.layout.is_data(path)]
        return sorted(path for path in governed if tree.resolve(path) == path)


def _identity(fault: Fault) -> Hashable:
    point = None
    if fault.point and fault.per_point:
        point = (fault.point.workload, fault.point.conc)
    return fault.config, point, fault.soft, fault.subject or fault.message


def _cause(fault: Fault) -> Hashable:
    """What a fault shares with the same fault at another concurrency of its row."""
    row = fault.point and (fault.point.config, fault.point.shape)
    keys = None
    if not isinstance(fault.at, int):
        keys = unnumbered(fault.at)
    return row, fault.path, keys, fault.soft, fault.subject or fault.message
