"""GPU-hours in words: of a plan, of a change, and of a range of history."""

from collections.abc import Iterator, Mapping

from govern.output import gfm
from govern.support.words import count
from govern.sweep.cost import Cost
from govern.sweep.cost_total import CostTotal
from govern.sweep.outlook import Outlook

_BASES = {"stated": "stated durations", "own": "own results", "similar": "similar points"}


def hours(gpu_hours: float) -> str:
    if gpu_hours >= 100:
        return f"{gpu_hours:,.0f}"
    if gpu_hours >= 1:
        return f"{gpu_hours:.1f}".removesuffix(".0")
    return f"{gpu_hours:.2g}"


def total_text(cost: Cost | CostTotal) -> str:
    if not cost.points:
        return "0 GPU-hours"
    if cost.unpriced == cost.points:
        return "unknown GPU-hours"
    if cost.is_lower_bound:
        return f"at least {hours(cost.gpu_hours)} GPU-hours"
    return f"about {hours(cost.gpu_hours)} GPU-hours"


def cell(cost: Cost | CostTotal) -> str:
    """For a table. A plus sign marks a sum that leaves something out."""
    if cost.points and cost.unpriced == cost.points:
        return "unknown"
    if cost.is_lower_bound:
        return f"{hours(cost.gpu_hours)}+"
    return hours(cost.gpu_hours)


def basis_text(cost: Cost) -> str:
    used = {charge.basis for charge in cost.charges}
    parts = [words for basis, words in _BASES.items() if basis in used]
    if parts and cost.unpriced:
        parts.append(f"{cost.unpriced:,} unknown")
    return ", ".join(parts)


def points_text(cost: Cost | CostTotal) -> str:
    text = f"{total_text(cost)} for {count(cost.points, 'point')}"
    if 0 < cost.unpriced < cost.points:
        text += f", {cost.unpriced:,} of them unpriced"
    return text


def gaps_text(cost: Cost) -> str | None:
    """What the sum leaves out."""
    if cost.unpriced:
        remedy = "earlier runs would, if stored with `govern results import`"
        return f"no duration or result tells the time of {count(cost.unpriced, 'point')}; {remedy}"
    if cost.is_lower_bound:
        return "engine starts that no result has timed are not counted"
    return None


def runners_text(cost: Cost) -> str:
    by_runner = sorted(cost.by_runner().items(), key=lambda item: -item[1].gpu_hours)
    priced = [f"{label} {cell(part)}" for label, part in by_runner if part.unpriced < part.points]
    return ", ".join(priced)


def excess_text(matrix: Cost | None, planned: Cost) -> str | None:
    """Says so where the sweep matrix runs more than the plan."""
    if matrix is None:
        return None
    if matrix.points > planned.points:
        why = "it runs each touched or named config whole"
    elif hours(matrix.gpu_hours) != hours(planned.gpu_hours) and matrix.gpu_hours > planned.gpu_hours:
        why = "each of its jobs starts an engine"
    else:
        return None
    return f"the sweep matrix runs more, as {why}: {points_text(matrix)}, before evals"


def outlook_lines(outlook: Outlook) -> Iterator[str]:
    affected, whole, matrix = outlook
    if not whole.points:
        return
    basis = basis_text(affected)
    if basis:
        yield f"cost: {points_text(affected)} (from {basis})"
    else:
        yield f"cost: {points_text(affected)}"
    if points_text(whole) != points_text(affected):
        yield f"re-running the named configs whole: {points_text(whole)}"
    excess = excess_text(matrix, affected)
    if excess:
        yield excess


def outlook_markdown(outlook: Outlook) -> str:
    affected, whole, matrix = outlook
    if not whole.points:
        return ""
    ways = {"The affected points": affected, "The named configs, re-run whole": whole}
    if matrix is not None:
        ways["The full sweep matrix, before evals"] = matrix
    rows = [(way, f"{cost.points:,}", cell(cost), basis_text(cost)) for way, cost in ways.items()]
    remarks = [gaps_text(affected), excess_text(matrix, affected)]
    if runners_text(affected):
        remarks.insert(0, f"GPU-hours by runner: {runners_text(affected)}")
    blocks = [
        f"### Cost: {total_text(affected)}",
        gfm.table(("Measuring", "Points", "GPU-hours", "Priced from"), rows),
        gfm.bullets(gfm.text(remark) for remark in remarks if remark),
    ]
    return "\n\n".join(filter(None, blocks))


def past_lines(past: Mapping[str, float]) -> Iterator[str]:
    priced, unpriced = int(past["priced"]), int(past["unpriced"])
    if not priced + unpriced:
        return
    if not priced:
        yield "\nGPU-hours: unknown, as no duration or result tells the time of any point that was asked for"
        return
    yield f"\nEntries asked for {hours(past['asked'])} GPU-hours on {count(priced, 'priced point')}"
    shares = {
        "needed": "needed, for points that were added or changed",
        "unchanged": "for unchanged points",
        "unknown": "for points that may have changed unseen",
    }
    for name, text in shares.items():
        yield f"  {hours(past[name]):>7}  {past[name] / (past['asked'] or 1):>4.0%}  {text}"
    if unpriced:
        yield f"No duration or result tells the time of the other {unpriced:,}"
