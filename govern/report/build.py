"""The report on a change: every point of each curve that it touches."""

from collections.abc import Iterator, Sequence

from govern.changes.change import Change
from govern.changes.differences import SCRIPT, Difference
from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.model.curves import curve_of
from govern.model.points import Point, distinct
from govern.report.assemble import Subject, assemble
from govern.report.contents import Report
from govern.report.settings import ReportSettings
from govern.results.lookup import SidePoints, on_disk_or_in_head
from govern.results.records import ResultNeed, masked


def report_on(
    project: Project,
    change: Change,
    points: Sequence[Point] | None = None,
    *,
    include_shared: bool = False,
    settings: ReportSettings | None = None,
) -> Report:
    """The whole curves that these points of head lie on, or by default those that the change touches."""
    change.require_readable()
    head = change.head
    settings = settings or change.gate.table("report", ReportSettings)
    configs = [head.config(key) for key in head.pieces]
    readable = distinct(point for config in configs if config.usable for point in config.points)
    subjects = list(_subjects(change, readable, include_shared))
    if points is None:
        points = [subject.point for subject in subjects if subject.status != "unchanged"]
    wanted = set(map(curve_of, points))
    subjects = [subject for subject in subjects if curve_of(subject.point) in wanted]

    compared = {subject.base.fingerprint for subject in subjects if subject.base}
    in_base = [event.before for event in change.point_events if event.before]
    in_base = [point for point in in_base if point.fingerprint in compared]
    in_head = [subject.point for subject in subjects if subject.head]
    stored = on_disk_or_in_head(project, SidePoints(head, in_head), SidePoints(change.base, in_base))
    warnings = stored.skipped(project.repository.top)
    unreadable = [config.key for config in configs if not config.usable]
    if subjects and unreadable:
        warnings.append(
            f"a curve may lack points, since these configs cannot be read: {', '.join(unreadable)}"
        )
    if change.shared_edits and not include_shared:
        warnings.append(
            f"shared inputs changed ({', '.join(change.shared_edits)}), and results from before the edit "
            "still count; --include-shared sets them aside"
        )
    descriptions = []
    if not change.changelog.fault:
        for entry in change.changelog.appended:
            descriptions += [" ".join(line.split()) for line in entry.description]
    curves = assemble(subjects, stored, settings)
    return Report(change.base.tree.label, head.tree.label, settings, curves, descriptions, warnings)


def _subjects(change: Change, points: Sequence[Point], include_shared: bool) -> Iterator[Subject]:
    def need(side: Snapshot, point: Point) -> ResultNeed:
        shared = None
        if include_shared:
            shared = side.shared_hash(point)
        return ResultNeed(point.fingerprint, shared_inputs=shared, allow_unverified=True)

    events = {event.after.id: event for event in change.point_events if event.after}
    edits = [
        Difference(SCRIPT + path, change.base.digest(path), change.head.digest(path))
        for path in change.shared_edits
    ]
    affected = {point.id for point in change.affected(include_shared=include_shared)}
    for point in points:
        now = need(change.head, point)
        event = events.get(point.id)
        if event and event.before:
            before = event.before
            then = need(change.base, before)
            notes = []
            if curve_of(before) != curve_of(point):
                notes.append(f"base's figures are from the curve {curve_of(before)}")
                yield Subject(before, "removed", then, None, notes=[f"moved to {curve_of(point)}"])
            yield Subject(point, "changed", then, now, list(map(_without_secrets, event.changes)), notes)
        elif event:
            yield Subject(point, "added", None, now)
        elif point.id in affected:
            yield Subject(point, "changed", need(change.base, point), now, edits)
        else:
            yield Subject(point, "unchanged", None, now)
    for event in change.point_events:
        if event.before and not event.after:
            yield Subject(event.before, "removed", need(change.base, event.before), None)


def _without_secrets(difference: Difference) -> Difference:
    """Reports get pasted into pull requests."""
    path, *values = difference
    name = path.rpartition(".")[2]
    return Difference(path, *(value and masked({name: value})[name] for value in values))
