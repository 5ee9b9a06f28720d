"""A dry run on one screen: a table by config, and one line for what many points share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from textwrap import shorten

from govern.changes.topologies import which_points
from govern.model.points import Point
from govern.output import cost as wording
from govern.output.sweep import reason
from govern.support.words import capped, count
from govern.sweep.cost import Cost
from govern.sweep.plan import Plan
from govern.sweep.selection import SelectedPoint

_CONFIGS_SHOWN = 15
_REASONS_SHOWN = 12
"""For all configs together."""
_OBSTACLES_SHOWN = 4
_WIDTH = 116
_REST = ", which --verbose lists"


def table_lines(plan: Plan, *, everything: bool) -> Iterator[str]:
    """With `everything`, no config is left out. The reasons are then printed with the commands."""
    by_config = defaultdict(list)
    for selected in plan.selected:
        by_config[selected.point.config].append(selected)
    costs = defaultdict(Cost, plan.cost.by(lambda point: point.config))
    keys = list(by_config)
    if len(keys) > _CONFIGS_SHOWN and not everything:
        keys = sorted(keys, key=lambda key: (-costs[key].gpu_hours, -costs[key].points))[:_CONFIGS_SHOWN]

    rows = [("config", "runner", "points", "GPU-hours", "priced from")]
    for key in keys:
        runner = by_config[key][0].point.launch.hardware.label
        cost = costs[key]
        rows.append(
            (key, runner, _to_run(plan, by_config[key]), wording.cell(cost), wording.basis_text(cost))
        )
    header, *lines = _aligned(rows)
    yield header
    reasons_each = _REASONS_SHOWN // len(keys)
    for key, line in zip(keys, lines, strict=True):
        yield line
        if reasons_each > 1 and not everything:
            for text in capped(_reasons(plan, by_config[key]), reasons_each, _REST):
                yield f"  {text}"
    if len(keys) < len(by_config):
        yield f"and {count(len(by_config) - len(keys), 'more config')}{_REST}"


def obstacle_lines(plan: Plan) -> Sequence[str]:
    obstacles = Counter(plan.of(selected).obstacle for selected in plan.selected)
    del obstacles[None]
    lines = [f"{count(times, 'point')} cannot run here: {text}" for text, times in obstacles.most_common()]
    return capped(lines, _OBSTACLES_SHOWN, f" obstacles{_REST}")


def cost_lines(plan: Plan, matrix: Cost | None) -> Iterator[str]:
    cost = plan.cost
    if len(cost.by_runner()) > 1 and wording.runners_text(cost):
        yield shorten(f"GPU-hours by runner: {wording.runners_text(cost)}", 2 * _WIDTH, placeholder=" ...")
    if plan.left_out.points:
        yield f"the budget leaves out {wording.points_text(plan.left_out)}"
    gaps = wording.gaps_text(Cost([*cost.charges, *plan.left_out.charges]))
    for note in filter(None, (gaps, wording.excess_text(matrix, cost))):
        yield f"note: {note}"


def _to_run(plan: Plan, of_config: Sequence[SelectedPoint]) -> str:
    planned = sum(plan.of(selected).status(dry_run=True) == "planned" for selected in of_config)
    if planned == len(of_config):
        return f"{planned:,}"
    return f"{planned:,} of {len(of_config):,}"


def _reasons(plan: Plan, of_config: Sequence[SelectedPoint]) -> list[str]:
    groups: dict[str, list[Point]] = defaultdict(list)
    for selected in of_config:
        item = plan.of(selected)
        status = item.status(dry_run=True)
        if status == "planned":
            text = reason(plan, selected, dry_run=True)
        elif item.over_budget:
            text = f"skipped: {item.over_budget}"
        else:
            text = status
        groups[text].append(selected.point)
    among = [selected.point for selected in of_config]
    lines = []
    for text, points in groups.items():
        line = f"{which_points(points, among)}: {text}"
        if len(line) > _WIDTH:
            line = f"{line[: _WIDTH - 3]}..."
        lines.append(line)
    return lines


def _aligned(rows: Sequence[tuple[str, str, str, str, str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for key, runner, points, hours, basis in rows:
        cells = [key.ljust(widths[0]), runner.ljust(widths[1]), points.rjust(widths[2])]
        yield "  ".join([*cells, hours.rjust(widths[3]), basis]).rstrip()
