"""The report that a user asks for: which curves it holds, and under which settings."""

from collections.abc import Sequence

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
    thresholds: Sequence[tuple[str | None, float]] = (),
    statistic: str | None = None,
) -> Report:
    """The curves of the named points, or every curve, or else those that the change touches.

    Each of `thresholds` is for the metric that it names, or for every metric that none of them names.
    """
    settings = change.gate.table("report", ReportSettings)
    settings = _with_thresholds(settings, dict(thresholds))
    if statistic:
        settings = settings.model_copy(update={"statistic": statistic})
    points = None
    if names:
        points = change.head.select(names)
    elif everything:
        points = change.head.points()
    return report_on(project, change, points, include_shared=include_shared, settings=settings)


def _with_thresholds(settings: ReportSettings, given: dict[str | None, float]) -> ReportSettings:
    general = given.pop(None, None)
    if general is None:
        return settings.model_copy(update={"thresholds": {**settings.thresholds, **given}})
    return settings.model_copy(update={"regression_threshold": general, "thresholds": given})
