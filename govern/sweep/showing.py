"""All that `govern show` says of one point: its settings and their history, its command, and its results."""

import os
import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.git.trees import commit_tree
from govern.history import provenance
from govern.history.provenance import Past, Setting
from govern.history.timeline import Watch, timeline
from govern.model.points import Point, distinct
from govern.support.errors import GovernError

_RESULT_FIELDS = {"id", "created", "origin", "validity", "hardware", "engine_version", "metrics"}


class Shown(NamedTuple):
    point: Point
    label: str
    """Words for the tree that it is from."""
    settings: list[Setting]
    past: Past
    command: tuple[str, ...] | None
    results: list[dict[str, Any]]


def show(project: Project, name: str, rev: str | None, watch: Watch, warn: Callable[[str], None]) -> Shown:
    repository = project.repository
    snapshot = project.at(rev)
    point = _one_point(snapshot, name)
    tip = snapshot.tree.commit or repository.find_commit("HEAD")
    steps = []
    if tip:
        steps = timeline(project, tip, None, watch, [point.id])
    committed = project.snapshot(commit_tree(repository, tip, "HEAD"), lenient=True)
    return Shown(
        point,
        snapshot.tree.label,
        provenance.settings(snapshot, point),
        provenance.past(point, snapshot, steps, committed),
        _engine_command(point),
        _results(project, snapshot, point, warn),
    )


def _one_point(snapshot: Snapshot, name: str) -> Point:
    points = distinct(snapshot.select([name]))
    points = [point for point in points if point.id == name] or points
    if not points:
        raise GovernError(f"{name} has no points", "give it a row")
    if len(points) > 1:
        remedy = f"name one, such as {points[0].id}; `govern points {shlex.quote(name)}` lists them"
        raise GovernError(f"{name} has {len(points):,} points", remedy)
    return points[0]


def _engine_command(point: Point) -> tuple[str, ...] | None:
    """The planner is slow to load, so it waits for a point that may have a command."""
    if point.launch.command:
        return point.launch.command
    if not point.launch.is_one_engine:
        return None
    from govern.sweep.launches import engine_command

    return engine_command(point)


def _results(
    project: Project, snapshot: Snapshot, point: Point, warn: Callable[[str], None]
) -> list[dict[str, Any]]:
    """Results belong to a fingerprint and not to a commit, so they are read from the working tree."""
    top = project.repository.top
    working = project.at() if snapshot.tree.commit else snapshot
    folder = top / working.layout.results
    if not folder.is_dir():
        return []
    from govern.results.lookup import SidePoints, on_disk
    from govern.results.records import ResultNeed
    from govern.results.store import Store

    stored = on_disk(Store(folder), SidePoints(snapshot, [point]))
    for warning in stored.skipped(top):
        warn(warning)
    described = []
    for run in stored.runs.get(point.fingerprint, []):
        fields = run.model_dump(mode="json", include=_RESULT_FIELDS)
        fields["path"] = os.path.relpath(stored.paths[run.id], top)
        fields["objection"] = stored.objection(run, ResultNeed(point.fingerprint))
        described.append(fields)
    return described
