"""What rules look at: a change, and the part of each side that it touches."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from govern.changelog.entries import Entry
from govern.changes.change import Change
from govern.changes.snapshot import Config, Snapshot
from govern.check.excuses import Excuses
from govern.check.findings import Fault
from govern.model.points import Point, distinct
from govern.yaml.document import Keys, unnumbered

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
        return [] if edits.fault else [entry for entry in edits.appended if entry.fields]

    def introduced(self, find: Callable[["Scope"], Iterable[Fault]]) -> Iterator[Fault]:
        """Head's faults less base's. They are counted, so a second fault is new though the first is old."""
        faults = list(find(self.head))
        before = list(find(self.base)) if faults and not self.audit else []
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

    def _is_added(self, point: Point) -> bool:
        return all(old.identity != point.identity for old in self.change.base.config(point.config).points)


class Scope:
    """One side of a review: the configs and files that the change touches there."""

    def __init__(self, review: Review, snapshot: Snapshot) -> None:
        self.review = review
        self.snapshot = snapshot

    @cached_property
    def configs(self) -> list[Config]:
        """Those whose entry or inputs differ."""
        pieces = self.snapshot.pieces
        keys = pieces if self.review.audit else [key for key in self.review.change.dirty if key in pieces]
        return [self.snapshot.config(key) for key in keys]

    @cached_property
    def points(self) -> list[Point]:
        return [point for config in self.configs if config.usable for point in distinct(config.points)]

    @cached_property
    def files(self) -> list[str]:
        """The recipes, shared blocks, golden curves and runner list that differ."""
        snapshot, change = self.snapshot, self.review.change
        used = {path for config in self.configs for path in config.unreadable}
        used |= {point.recipe.path for point in self.points if point.recipe}
        paths = (
            snapshot.tree.entries
            if self.review.audit
            else filter(change.differs, change.paths & snapshot.tree.entries.keys())
        )
        governed = (path for path in paths if path in used or snapshot.layout.is_data(path))
        return sorted(path for path in governed if snapshot.tree.resolve(path) == path)

    def place(self, point: Point, *keys: str) -> tuple[str, Keys]:
        """A point's row in its master, or a field of that row, as a fault's `path` and `at`."""
        return self.snapshot.pieces[point.config].path, (point.config, *point.row.keys, *keys)


def _identity(fault: Fault) -> Hashable:
    point = (fault.point.workload, fault.point.conc) if fault.point and fault.per_point else None
    return fault.config, point, fault.soft, fault.subject or fault.message


def _cause(fault: Fault) -> Hashable:
    """What a fault shares with the same fault at another concurrency of its row."""
    row = fault.point and fault.point.identity.rpartition("/")[0]
    keys = None if isinstance(fault.at, int) else unnumbered(fault.at)
    return row, fault.path, keys, fault.soft, fault.subject or fault.message
