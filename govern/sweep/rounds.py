"""`--ab` without `--repeat`: measure one pair at a time, until each point's verdict is settled.

The sweep's own plan, with the usual number of pairs, decides which points the budget holds and gathers what
comes of them. Each round is planned afresh from the store, so a stopped sweep goes on where it was.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from govern.changes.change import Change
from govern.changes.project import Project
from govern.report.build import report_on
from govern.report.stopping import MOST_PAIRS, is_settled
from govern.sweep.plan import Plan
from govern.sweep.quota import Quota
from govern.sweep.selection import SelectedPoint


def settled_points(
    project: Project, change: Change, selected: Sequence[SelectedPoint], *, include_shared: bool
) -> frozenset[str]:
    """The fingerprints that the report on their interleaved runs has a verdict for."""
    points = [one.point for one in selected if one.before]
    if not points:
        return frozenset()
    report = report_on(project, change, points, include_shared=include_shared)
    return frozenset(row.fingerprint for row in report.rows if row.paired and is_settled(row.metrics))


def measure_in_rounds(
    whole: Plan,
    plan_round: Callable[[Sequence[SelectedPoint], Quota], Plan],
    run_round: Callable[[Plan], bool],
    settled: Callable[[], frozenset[str] | None],
) -> None:
    """`run_round` says whether the sweep may go on."""
    whole.forget_runs()
    going = [one for one in whole.selected if not whole.of(one).over_budget]
    quota = replace(whole.quota, one_pair=True)
    # A verdict can come undone by another point's runs, so every point is looked at again in each round.
    for _ in range(2 * MOST_PAIRS):
        plan = plan_round(going, quota)
        may_go_on = run_round(plan)
        whole.add_round(plan)
        if not (may_go_on and plan.runs_to_make):
            return
        going = [one for one in going if plan.of(one).satisfied]
        quota = replace(quota, settled=settled())
        if whole.quota.budget is not None:
            quota = replace(quota, budget=max(whole.quota.budget - whole.spending.used, 0))
        whole.quota = replace(whole.quota, settled=quota.settled)
