"""How long a point's run and its engine's start would take, and what that rests on.

The first source that tells is used: a duration that the load states, the point's own results (those of its
earlier versions too), and then the results of ever less similar points. Nothing is made up beyond those.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import TYPE_CHECKING, Literal, NamedTuple

from govern.changes.events import Event
from govern.changes.project import Project
from govern.model.load import Load
from govern.model.points import Point, shape_of

if TYPE_CHECKING:
    from govern.results.records import Run

Basis = Literal["stated", "own", "similar"]

_NEWEST = 5
"""How many of the latest results a figure is the median of."""
_USUAL_GROWTH = 0.5
"""A run sends requests in proportion to its concurrency. Its time is flat while the engine has room and
grows in proportion once it is full, so one known concurrency is scaled by the power half way between."""


class Timing(NamedTuple):
    run_seconds: float | None = None
    """One run, warm-up included."""
    basis: Basis | None = None
    startup_seconds: float | None = None


class Timings:
    def __init__(
        self, runs: Iterable["Run"] = (), events: Iterable[Event] = (), *, starts_engines: bool = True
    ) -> None:
        """`runs` is every stored result, such as a `Stored`. `events` tell what a point was before."""
        self._before = {event.after: event.before for event in events}
        self._starts_engines = starts_engines
        self._by_fingerprint: dict[str, list[Run]] = defaultdict(list)
        self._by_identity: dict[str, list[Run]] = defaultdict(list)
        self._by_curve: dict[tuple[str, str], list[Run]] = defaultdict(list)
        self._by_config: dict[str, list[Run]] = defaultdict(list)
        self._by_model: dict[str | None, list[Run]] = defaultdict(list)
        self._known: dict[Point, Timing] = {}
        for run in sorted(runs, key=lambda run: run.created):
            if run.validity != "valid":
                continue
            self._by_curve[run.config, _shape(run)].append(run)
            self._by_config[run.config].append(run)
            self._by_model[run.model].append(run)
            # What stood in for a point is no more than similar to it.
            if run.origin != "substitute":
                self._by_fingerprint[run.fingerprint].append(run)
                self._by_identity[f"{run.config}/{_shape(run)}/c{run.conc}"].append(run)

    @property
    def has_results(self) -> bool:
        return bool(self._by_config)

    def of(self, point: Point) -> Timing:
        if point not in self._known:
            before = self._before.get(point)
            run_seconds, basis = self._run_time(point, before)
            self._known[point] = Timing(run_seconds, basis, self._startup_time(point, before))
        return self._known[point]

    def _run_time(self, point: Point, before: Point | None) -> tuple[float | None, Basis | None]:
        stated = point.load.stated_seconds
        if stated:
            # A replay takes longer than it states, by its warm-up and the client's own start.
            timed = self._timed_replay(point, before)
            if timed and timed > stated:
                return timed, "own"
            return stated, "stated"
        for runs in self._own(point, before):
            seconds = _usual(_seconds(run, point.load) for run in runs)
            if seconds:
                return seconds, "own"
        for runs in self._similar(point):
            same_workload = [run for run in runs if _shape(run).partition("/")[0] == point.workload]
            seconds = _at_concurrency(same_workload, point.load)
            if seconds:
                return seconds, "similar"
        return None, None

    def _timed_replay(self, point: Point, before: Point | None) -> float | None:
        runs = self._by_fingerprint.get(point.fingerprint, [])
        if not runs and before and before.load.duration == point.load.duration:
            runs = self._by_fingerprint.get(before.fingerprint, [])
        return _usual(run.run_seconds for run in runs)

    def _startup_time(self, point: Point, before: Point | None) -> float | None:
        if not self._starts_engines:
            return 0
        for runs in (*self._own(point, before), *self._similar(point)):
            seconds = _usual(run.startup_seconds for run in runs)
            if seconds:
                return seconds
        return None

    def _own(self, point: Point, before: Point | None) -> Iterator[list["Run"]]:
        yield self._by_fingerprint.get(point.fingerprint, [])
        if before:
            yield self._by_fingerprint.get(before.fingerprint, [])
        yield self._by_identity.get(point.identity, [])

    def _similar(self, point: Point) -> Iterator[list["Run"]]:
        """Its curve, its config, and then its model on its kind of hardware."""
        yield self._by_curve.get((point.config, point.shape), [])
        yield self._by_config.get(point.config, [])
        family = point.launch.hardware.family.lower()
        of_model = self._by_model.get(point.launch.model, [])
        yield [run for run in of_model if family in _words(run.hardware or "")]


def stored_timings(project: Project, events: Iterable[Event] = ()) -> Timings:
    """From the working tree's results. Their reader is slow to load, so it waits for a folder to read."""
    folder = project.repository.top / project.at().layout.results
    if not folder.is_dir():
        return Timings()
    from govern.results.store import Store

    return Timings(Store(folder).read(), events)


def _shape(run: "Run") -> str:
    return shape_of(run.point, run.config, run.conc)


def _words(hardware: str) -> list[str]:
    """Of a runner label or a device's name. A search for part of a word would find `b200` in `gb200`."""
    return hardware.lower().replace(":", " ").replace("-", " ").split()


def _usual(times: Iterable[float | None]) -> float | None:
    known = [seconds for seconds in times if seconds and 0 < seconds < math.inf]
    if not known:
        return None
    return median(known[-_NEWEST:])


def _seconds(run: "Run", load: Load) -> float | None:
    """An imported result was not timed, but its figures say how long this load would have taken it."""
    if run.run_seconds:
        return run.run_seconds
    if load.isl is None or load.osl is None:
        return None
    then = load._replace(conc=run.conc)
    requests = (then.request_count + then.warmup_count) * load.repetitions
    throughput = run.metrics.get("tput_per_gpu", 0) * (run.gpus or 0)
    if throughput > 0:
        tokens = (load.isl + load.osl) * (load.range_ratio + load.range_top) / 2
        return requests * tokens / throughput
    if not run.conc:
        return None
    latency = run.metrics.get("mean_e2el") or run.metrics.get("median_e2el", 0)
    return requests / run.conc * latency


def _at_concurrency(runs: Sequence["Run"], load: Load) -> float | None:
    """A power law through the two known concurrencies around this one, or else the two nearest."""
    by_conc = defaultdict(list)
    for run in runs:
        by_conc[run.conc].append(_seconds(run, load))
    times = {}
    for conc, of_conc in by_conc.items():
        seconds = _usual(of_conc)
        if seconds and conc > 0:
            times[conc] = seconds
    if not times or load.conc <= 0:
        return None

    lower = sorted((conc for conc in times if conc <= load.conc), reverse=True)
    higher = sorted(conc for conc in times if conc > load.conc)
    is_between = bool(lower and higher)
    if is_between:
        anchors = [lower[0], higher[0]]
    else:
        anchors = (lower or higher)[:2]
    growth = _USUAL_GROWTH
    if len(anchors) == 2:
        growth = math.log(times[anchors[1]] / times[anchors[0]]) / math.log(anchors[1] / anchors[0])
    if not is_between:
        growth = min(max(growth, 0), 1)
    return times[anchors[0]] * math.pow(load.conc / anchors[0], growth)
