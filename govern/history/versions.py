"""Every version that each point has had, and since when each config has had its image.

The records of a timeline are folded, oldest first. What is not committed is one more record at the end. A
point keeps its versions through a new id or a new config key, and loses them when it is removed.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from govern.changes.change import Change
from govern.changes.events import point_events
from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.changes.summaries import PointSummary
from govern.git.trees import commit_tree
from govern.history.records import CommitRecord, ConfigRecord, Json, record, removed_by
from govern.history.timeline import CommitStep, Watch, timeline
from govern.model.points import distinct
from govern.support.hashing import hash_value

_FEW = 2
"""History is replayed for some configs alone if the repository has over this many times as many."""


class Version(NamedTuple):
    step: int
    """The place in the timeline of the commit that made it. One past the end is the working tree."""
    fingerprint: str
    image: str


_Lineage = tuple[tuple[int, str, str], ...]
"""A point's versions, oldest first, as plain data for the cache."""


class Versions:
    def __init__(self, project: Project, steps: Sequence[CommitStep], names: Sequence[str]) -> None:
        """`steps` is a timeline from the first commit on, which was made for these names or for all."""
        self.steps = steps
        self._lineages: dict[str, dict[str, _Lineage]] = defaultdict(dict)
        """By config and id."""
        self._image_steps: dict[str, dict[str, int]] = defaultdict(dict)
        """By config and image, the step since which some point has run it without a break."""
        if not steps:
            return
        name = f"versions:{hash_value([project.reading, steps[0].commit.id, steps[-1].commit.id, names])}"
        lineages, image_steps = project.cache.memo(name, self._fold_all)
        # What the cache holds must not change when the working tree is folded in.
        for key in lineages:
            self._lineages[key] = dict(lineages[key])
        self._image_steps |= image_steps

    def of(self, point: PointSummary) -> list[Version]:
        """Oldest first. The last is the point as it is."""
        versions = list(map(Version._make, self._lineages[point.config].get(point.id, ())))
        if not versions or versions[-1].fingerprint != point.fingerprint:
            versions.append(Version(len(self.steps), point.fingerprint, point.image))
        return versions

    def step_at(self, number: int) -> CommitStep | None:
        """None for the working tree."""
        if number < len(self.steps):
            return self.steps[number]
        return None

    def image_step(self, config: str, image: str) -> int:
        return self._image_steps[config].get(image, len(self.steps))

    def add_uncommitted(self, change: Change, points: Mapping[str, Sequence[PointSummary]]) -> None:
        """`change` leads from the last step to the working tree, and `points` are those of some configs."""
        sides = {}
        for key, after in points.items():
            committed = {name: version.fingerprint for name, version in self._latest(key).items()}
            if committed != {point.id: point.fingerprint for point in after}:
                sides[key] = (distinct(change.base.points_of(key)), distinct(change.head.points_of(key)))
        if not sides:
            return
        # A config that is gone may have a new key.
        for key in change.base.pieces:
            if key not in change.head.pieces:
                sides[key] = (distinct(change.base.points_of(key)), [])
        departed = []
        for before, now in sides.values():
            departed += removed_by(point_events(before, now))
        self._fold(len(self.steps), record(change, sides, departed, {}, judged=False))

    def _latest(self, config: str) -> dict[str, Version]:
        return {name: Version(*lineage[-1]) for name, lineage in self._lineages[config].items()}

    def _fold_all(self) -> tuple[dict[str, Any], dict[str, Any]]:
        for number, step in enumerate(self.steps):
            self._fold(number, step.record)
        return dict(self._lineages), dict(self._image_steps)

    def _fold(self, number: int, commit: CommitRecord) -> None:
        records = {key: commit.of_config(key) for key in commit.configs}
        # Points may swap ids or configs, so all that they inherit is read before anything is replaced.
        arriving = {key: self._arriving(number, key, one) for key, one in records.items()}
        image_steps = {key: self._inherited_image_steps(key, one) for key, one in records.items()}
        for key, one in records.items():
            for name, config in _leaving(key, one):
                self._lineages[config].pop(name, None)
        for key in records:
            self._lineages[key] |= arriving[key]
            images = {version.image for version in self._latest(key).values()}
            self._image_steps[key] = {image: image_steps[key].get(image, number) for image in images}

    def _arriving(self, number: int, key: str, one: ConfigRecord) -> dict[str, _Lineage]:
        lineages = {}
        for event in one.events:
            if event["type"] == "point-removed":
                continue
            name = event["point"]
            earlier: _Lineage = ()
            if "previous" in event:
                earlier = self._lineages[key].get(event["previous"]["point"], ())
            lineages[name] = (*earlier, (number, event["fingerprint"], one.images[name]))
        for name, (old_name, old_key) in one.renamed.items():
            if old_name in self._lineages[old_key]:
                lineages[name] = self._lineages[old_key][old_name]
        return lineages

    def _inherited_image_steps(self, key: str, one: ConfigRecord) -> dict[str, int]:
        steps: dict[str, int] = {}
        for _, old_key in one.renamed.values():
            steps |= self._image_steps[old_key]
        return steps | self._image_steps[key]


def versions_until(
    project: Project, working: Snapshot, points: Mapping[str, Sequence[PointSummary]], watch: Watch
) -> Versions:
    """Up to the working tree, of which `points` are the configs that will be asked about."""
    tip = project.repository.find_commit("HEAD")
    committed = project.snapshot(commit_tree(project.repository, tip, "HEAD"), lenient=True)
    names = []
    if len(points) * _FEW < len(working.pieces):
        # A config that the working tree lacks may be there under a new key.
        keys = {*points, *(committed.pieces.keys() - working.pieces.keys())}
        names = [f"{key}/*" for key in sorted(keys)]
    steps = []
    if tip:
        steps = timeline(project, tip, None, watch, names)
    versions = Versions(project, steps, names)
    versions.add_uncommitted(Change(committed, working), points)
    return versions


def _leaving(key: str, one: ConfigRecord) -> list[tuple[str, str]]:
    """The id and config under which points were known before the commit, where it touches them."""
    names = [(_earlier_id(event), key) for event in one.events if event["type"] != "point-added"]
    return [*names, *one.renamed.values()]


def _earlier_id(event: Json) -> str:
    return str(event.get("previous", event)["point"])
