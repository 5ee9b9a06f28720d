"""Read the results that bear on some points, whichever fingerprint scheme they are stored under."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.model.points import Point
from govern.results.first_scheme import adopt
from govern.results.store import ResultFiles, Store, Stored, in_tree, parse


class SidePoints(NamedTuple):
    """Points, and the snapshot that they are from."""

    snapshot: Snapshot
    points: Sequence[Point]


def store_of(project: Project) -> Store:
    """Results of any revision are kept where the working tree keeps them."""
    return Store(project.repository.top / project.at().layout.results)


def on_disk(store: Store, *sides: SidePoints) -> Stored:
    return _read(store.contents(_fingerprints(sides)), sides)


def everything(store: Store, *sides: SidePoints) -> Stored:
    """Every result in the store, those of other points too."""
    return _read(store.contents(None), sides)


def committed(side: SidePoints) -> Stored:
    """The results that are a part of the snapshot's own tree."""
    snapshot = side.snapshot
    return _read(in_tree(snapshot.tree, snapshot.layout.results, _fingerprints([side])), [side])


def on_disk_or_in_head(project: Project, head: SidePoints, base: SidePoints) -> Stored:
    """A branch that is not checked out brings its own results."""
    top = project.repository.top
    tree, folder = head.snapshot.tree, head.snapshot.layout.results
    if tree.commit is None:
        return on_disk(Store(top / folder), head, base)
    fingerprints = _fingerprints([head, base])
    elsewhere = in_tree(tree, folder, fingerprints, skip=lambda path: (top / path).exists())
    return _read(chain(store_of(project).contents(fingerprints), elsewhere), [head, base])


def _read(files: ResultFiles, sides: Sequence[SidePoints]) -> Stored:
    stored = parse(files)
    for snapshot, points in sides:
        adopt(stored, snapshot, points)
    return stored


def _fingerprints(sides: Sequence[SidePoints]) -> set[str]:
    return {point.fingerprint for side in sides for point in side.points}
