"""The report that a user asks for: which curves it holds, and under which settings."""

from govern.changes.change import Change
from govern.changes.project import Project
from govern.report.build import report_on
from govern.report.contents import Report
from govern.report.settings import ReportSettings


def selected_report(
    project: Project,
    change: Change,
    names: tuple[str, ...],
    *,
    everything: bool,
    include_shared: bool,
    threshold: float | None,
) -> Report:
    """The curves of the named points, or every curve, or else those that the change touches."""
    settings = change.gate.table("report", ReportSettings)
    if threshold is not None:
        settings = settings.model_copy(update={"regression_threshold": threshold})
    points = None
    if names:
        points = change.head.select(names)
    elif everything:
        points = change.head.points()
    return report_on(project, change, points, include_shared=include_shared, settings=settings)
