"""`govern show`: what one point runs, and why."""

import json
import os
import shlex
from typing import Any

import click

from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.cli.common import Invocation, format_option, print_json, print_lines, progress
from govern.cli.options import complete_points
from govern.cli.replaying import warn_if_shallow, watch
from govern.git.trees import commit_tree
from govern.history import provenance
from govern.history.timeline import timeline
from govern.model.points import Point, distinct
from govern.output.show import Shown, show_json, show_lines
from govern.support.errors import GovernError


@click.command("show")
@click.argument("name", metavar="POINT", shell_complete=complete_points)
@click.option("--rev", metavar="REV", help="Read a commit, instead of the working tree.")
@format_option()
@click.pass_obj
def command(invocation: Invocation, name: str, rev: str | None, output_format: str) -> None:
    """Show a point's settings, engine command and results.

    Each value comes with its file and line, the layer that sets it, and the commit that last changed it.
    POINT is an id from `govern points`, or a leading part or pattern that fits one point.

    \b
    Example:
      govern show 'kimik3-fp4-mi355x-vllm-agentic-mtp/*/c4' --rev main
    """
    with invocation.project() as project:
        snapshot = project.at(rev)
        point = _one_point(snapshot, name)
        warn_if_shallow(project.repository.shallow)
        tip = snapshot.tree.commit or project.repository.find_commit("HEAD")
        steps = timeline(project, tip, None, watch) if tip else []
        committed = project.snapshot(commit_tree(project.repository, tip, "HEAD"), lenient=True)
        shown = Shown(
            point,
            snapshot.tree.label,
            provenance.settings(snapshot, point),
            provenance.past(point, snapshot, steps, committed),
            _engine_command(point),
            _results(project, snapshot, point),
        )
    if output_format == "json":
        # YAML has .nan and .inf, and JSON has neither.
        print_json(json.loads(json.dumps(show_json(shown)), parse_constant=str))
    else:
        print_lines(show_lines(shown))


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
    if point.recipe is None or point.row.multinode:
        return None
    from govern.sweep.launches import engine_command

    return engine_command(point)


def _results(project: Project, snapshot: Snapshot, point: Point) -> list[dict[str, Any]]:
    """Results belong to a fingerprint and not to a commit, so they are read from the working tree."""
    top = project.repository.top
    folder = top / (project.at() if snapshot.tree.commit else snapshot).layout.results
    if not folder.is_dir():
        return []
    from govern.results.records import Need, objection
    from govern.results.store import Store

    stored = Store(folder).read([point.fingerprint])
    for warning in stored.skipped(top):
        progress(warning)
    need = Need(point.fingerprint)
    fields = {"id", "created", "origin", "validity", "hardware", "engine_version", "metrics"}
    return [
        run.model_dump(mode="json", include=fields)
        | {
            "path": os.path.relpath(stored.paths[run.id], top),
            "objection": objection(run, need, stored.revocations),
        }
        for run in stored.runs.get(point.fingerprint, [])
    ]
