"""Which points and evals reach the sweep matrix, and what its throughput jobs cost."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain

from govern.changes.change import Change
from govern.formats.reader import EvalBatch, MatrixOrder
from govern.model.points import Point, distinct
from govern.support.errors import GovernError
from govern.support.words import count, some
from govern.sweep import asking
from govern.sweep.budget import ROUNDING, OwedRun, Purse, choose
from govern.sweep.cost import matrix_starts, price_starts
from govern.sweep.loads import CannotRun
from govern.sweep.obstacles import require_settled
from govern.sweep.options import ResweepOptions
from govern.sweep.swept import Swept
from govern.sweep.timing import Timings


def matrix_order(
    chosen: Sequence[Point],
    change: Change,
    options: ResweepOptions,
    swept: Swept | None,
    timings: Timings,
    say: Callable[[str], None],
) -> MatrixOrder:
    asking.require_plannable(change, options.eval_option)
    for key in asking.unmatched_keys(change):
        say(f"warning: a new entry names {key}, which is no config's key, so nothing runs for it")
    points = []
    if not options.evals_only:
        points = asking.matrix_points(chosen, change, partial=options.partial, reruns=options.affected)
    keys = list(change.head.pieces)
    if not options.affected:
        keys = list(dict.fromkeys(point.config for point in chosen))
    evals = asking.eval_batches(change, keys, every=options.all_evals)

    if swept:
        points = unswept(points, change, swept, partial=options.partial)
    if swept and not options.eval_option:
        evals = _without(evals, _evaluated(evals, change, swept))
    if options.trim_conc:
        points = change.head.reader.trimmed(points)
    if options.budget is not None:
        kept = _affordable(points, change, options.budget, timings, partial=options.partial)
        left_out = distinct(point for point in points if point.id not in kept)
        points = [point for point in points if point.id in kept]
        dropped = {point.config for point in left_out} - {point.config for point in points}
        evals = _without(evals, dropped)
        if left_out:
            say(_left_out_note(left_out, timings, partial=options.partial))

    for point in chain(points, *(batch.points for batch in evals)):
        try:
            require_settled(point, change.head)
        except CannotRun as error:
            if options.stage != "draft":
                raise GovernError(f"{point.id}: {error}") from None
            say(f"note: the matrix of this draft is empty, because of {point.id}: {error}")
            points, evals = [], []
            break
    entries = [entry.value for entry in change.changelog.appended]
    base, head = change.base.tree.commit or "", change.head.tree.commit or "HEAD"
    return MatrixOrder(points, evals, base, head, entries, options.affected)


def unswept(points: Sequence[Point], change: Change, swept: Swept, *, partial: bool) -> list[Point]:
    """A swept point stays where the rest of its curve runs, since that run replaces the curve."""
    stale: set[Point] = set()
    for unit in _units(points, change, partial=partial):
        if not all(map(swept.holds, unit)):
            stale.update(unit)
    return [point for point in points if point in stale]


def _units(points: Iterable[Point], change: Change, *, partial: bool) -> list[list[Point]]:
    """The points that must run together or not at all."""
    units: dict[Hashable, list[Point]] = defaultdict(list)
    appended = _appended_to(points, change)
    for point in points:
        if partial or point.config in appended:
            units[point.id].append(point)
        else:
            units[point.config, point.scenario].append(point)
    return list(units.values())


def _appended_to(points: Iterable[Point], change: Change) -> set[str]:
    named = {point.config for point in points}.intersection(asking.named_keys(change))
    return {key for key in named if asking.only_appends(change, key)}


def _evaluated(evals: Sequence[EvalBatch], change: Change, swept: Swept) -> set[str]:
    """The configs whose evals the earlier sweep has run."""
    points = [point for batch in evals for point in batch.points]
    keys = {point.config for point in points} - {point.config for point in points if not swept.holds(point)}
    return set(filter(swept.asked_the_same_of, keys))


def _without(evals: Sequence[EvalBatch], keys: set[str]) -> list[EvalBatch]:
    batches = []
    for batch in evals:
        points = [point for point in batch.points if point.config not in keys]
        if points:
            batches.append(batch._replace(points=points))
    return batches


def _affordable(
    points: Sequence[Point], change: Change, hours: float, timings: Timings, *, partial: bool
) -> set[str]:
    """Ids. Whole curves are taken first, in their order, and then the points that may run alone."""
    kept: set[str] = set()
    alone: list[Point] = []
    for unit in _units(points, change, partial=partial):
        if len(distinct(unit)) == 1:
            alone += unit
            continue
        cost = price_starts(matrix_starts(unit), timings)
        if not cost.unpriced and cost.gpu_hours <= hours + ROUNDING:
            hours -= cost.gpu_hours
            kept.update(point.id for point in unit)
    # A point that is written twice has two jobs, which are kept or left out together.
    owners = {point.id: point for point in alone}
    starts = [[OwedRun(owners[point.id], point) for point in start] for start in matrix_starts(alone)]
    return kept | {point.id for point in choose(Purse(hours, starts, timings), ()).kept}


def _left_out_note(left_out: Sequence[Point], timings: Timings, *, partial: bool) -> str:
    keys = list(dict.fromkeys(point.config for point in left_out))
    note = f"note: the budget leaves out {count(len(left_out), 'point')} of {some(keys)}"
    unpriced = price_starts(matrix_starts(left_out), timings).unpriced
    if unpriced:
        note += f", {unpriced:,} of them with no price"
    if not partial:
        note += "; a curve comes whole or not at all, unless --partial is given"
    return note
