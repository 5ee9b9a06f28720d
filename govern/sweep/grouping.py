"""Put runs together: those with one launch share an engine start, and starts make up jobs.

A start of unpaired runs is a job of its own. Under `--ab`, all starts of one launch of base and one of head
make up a single job, so that they take turns on the same devices.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TypeVar

from govern.sweep import loads
from govern.sweep.point_plan import PointPlan
from govern.sweep.starts import PlannedPair, PlannedRun

T = TypeVar("T")
StartsOfJob = list[list[PlannedRun]]


def unpaired_jobs(plans: Sequence[PointPlan]) -> Iterator[StartsOfJob]:
    runs = []
    for turn in _turns([planned.unpaired_runs for planned in plans if not planned.over_budget]):
        runs += turn
    for start in _shared_starts(runs):
        yield [start]


def paired_jobs(plans: Iterable[PointPlan], *, in_rounds: bool) -> Iterator[StartsOfJob]:
    """`in_rounds` is for a sweep that measures pair by pair. Its earlier rounds decide who goes first."""
    by_launches = defaultdict(list)
    for planned in plans:
        if planned.pairs:
            base, head = planned.pairs[0]
            by_launches[base.setup.start_key, head.setup.start_key].append(planned)
    for alike in by_launches.values():
        afforded = [planned for planned in alike if not planned.over_budget]
        if not afforded:
            continue
        made = 0
        if in_rounds:
            made = len(afforded[0].kept)
        yield list(_interleaved(_turns([planned.pairs for planned in afforded]), made))


def _turns(repeats: Sequence[Sequence[T]]) -> list[list[T]]:
    """Every point's first repeat, then every point's second, so that drift falls on all alike."""
    return [list(filter(None, turn)) for turn in zip_longest(*repeats)]


@dataclass
class _SharedStart:
    """The runs of one engine start, and what a further run may not have in common with them."""

    runs: list[PlannedRun] = field(default_factory=list)
    taken: set[int] = field(default_factory=set)


def _shared_starts(runs: Iterable[PlannedRun]) -> list[list[PlannedRun]]:
    """The runs of each engine start."""
    starts: list[_SharedStart] = []
    by_key: dict[str, list[_SharedStart]] = {}
    for run in runs:
        # A server remembers the prompts of a seed, and a launcher runs each concurrency once.
        if run.setup.has_own_client:
            mark = run.measurement.seed
        else:
            mark = run.measurement.conc
        alike = []
        if not loads.repeats_its_prompts(run.measurement.load):
            alike = by_key.setdefault(run.setup.start_key, [])
        start = next((start for start in alike if mark not in start.taken), None)
        if start is None:
            start = _SharedStart()
            alike.append(start)
            starts.append(start)
        start.runs.append(run)
        start.taken.add(mark)
    return [start.runs for start in starts]


def _interleaved(rounds: Sequence[Sequence[PlannedPair]], made: int) -> Iterator[list[PlannedRun]]:
    """Base, head, head, base, and so on: a steady drift then favours neither side.

    `made` counts the rounds that came before these.
    """
    for number, pairs in enumerate(rounds, made):
        sides = [[pair.base for pair in pairs], [pair.head for pair in pairs]]
        if number % 2:
            sides.reverse()
        for runs in sides:
            yield from _shared_starts(runs)
