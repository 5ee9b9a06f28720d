"""Put points and stored results together as whole curves.

It takes three passes. The first gathers each point's runs. The second compares all changed points at once,
since each interval widens with the number of comparisons. The third adds what rests on those comparisons.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from govern.changes.differences import Difference
from govern.model.curves import CurveKey, curve_of, short_names
from govern.model.points import Point
from govern.report.cautions import cautions
from govern.report.comparison import Samples, carry, compare
from govern.report.contents import ChangeStatus, ComparedPoint, Curve, Removal
from govern.report.frontier import covered
from govern.report.metrics import INTERACTIVITY, LATENCY, METRICS, THROUGHPUT, Metric, statistic_of
from govern.report.sampling import CurveRuns
from govern.report.settings import ReportSettings
from govern.results.evidence import Evidence, gather, measured_values
from govern.results.records import ResultNeed
from govern.results.store import Stored
from govern.support.words import count


class Subject(NamedTuple):
    """A point to report on, and what each side asks of a result."""

    point: Point
    """Head's, unless it is removed."""
    status: ChangeStatus
    base: ResultNeed | None
    head: ResultNeed | None
    changes: Sequence[Difference] = ()
    notes: Sequence[str] = ()


def assemble(subjects: Iterable[Subject], stored: Stored, settings: ReportSettings) -> list[Curve]:
    groups: defaultdict[CurveKey, list[Subject]] = defaultdict(list)
    for subject in subjects:
        groups[curve_of(subject.point)].append(subject)

    curves = []
    compared: list[tuple[ComparedPoint, Metric, Samples]] = []
    for key in sorted(groups):
        statistic = settings.statistic or statistic_of(groups[key][0].point.scenario)
        curve = Curve(str(key), statistic, [], on_cpu=key.gpu == "cpu")
        curves.append(curve)
        labelled = _in_order(groups[key])
        gathered = [gather(stored, subject.base, subject.head) for _, subject in labelled]
        curve_runs = CurveRuns(gathered)
        for (label, subject), evidence in zip(labelled, gathered, strict=True):
            row = _row(subject, label, evidence)
            row.notes += _scatter(row, settings)
            row.notes += _without_statistic(row, statistic)
            if row.status == "removed":
                curve.removed.append(Removal(row))
            else:
                curve.rows.append(row)
            for metric in METRICS:
                if row.status == "unchanged":
                    row.metrics[metric.name] = carry(measured_values(row.head_runs, metric.key(statistic)))
                else:
                    samples = _samples(evidence, curve_runs, metric, statistic, settings)
                    compared.append((row, metric, samples))

    comparisons = compare([samples for _, _, samples in compared], settings)
    for (row, metric, _), comparison in zip(compared, comparisons, strict=True):
        row.metrics[metric.name] = comparison
    for curve in curves:
        for row in curve.rows:
            row.notes += _about_noise(row)
            row.gains = _gains(row, settings)
        _judge_removals(curve)
        curve.warnings = cautions(curve, settings)
    return curves


def _gains(row: ComparedPoint, settings: ReportSettings) -> list[Metric]:
    """Only the two figures that a curve plots against each other can make up for a loss."""
    gains = []
    for metric in (THROUGHPUT, INTERACTIVITY):
        delta = row.metrics[metric.name].delta_pct
        if delta and metric.gain(delta) > settings.threshold_of(metric.name):
            gains.append(metric)
    return gains


def _without_statistic(row: ComparedPoint, statistic: str) -> Iterator[str]:
    """Clients differ in the percentiles that they write, and a gap must not pass for no regression."""
    runs = (*row.base_runs, *row.head_runs)
    lacking = []
    for metric in METRICS:
        if any(
            metric.key("median") in run.metrics and metric.key(statistic) not in run.metrics for run in runs
        ):
            lacking.append(metric.short_title)
    if lacking:
        yield f"a result has no {statistic} of {', '.join(lacking)}"


def _in_order(subjects: Sequence[Subject]) -> list[tuple[str, Subject]]:
    labelled = zip(short_names([subject.point for subject in subjects]), subjects, strict=True)
    return sorted(labelled, key=lambda pair: (pair[0].split("/")[:-1], pair[1].point.conc, pair[0]))


def _row(subject: Subject, label: str, evidence: Evidence) -> ComparedPoint:
    point = subject.point
    notes = [*subject.notes, *evidence.notes, *_remarks(subject, evidence)]
    if subject.status == "changed" and evidence.head and not evidence.base:
        notes.append("base has no result to compare with; `govern resweep --affected --ab` measures it")
    if subject.status == "unchanged" and evidence.head and point.unresolved:
        notes.append(f"taken as unchanged without seeing the content of {', '.join(point.unresolved)}")
    return ComparedPoint(
        id=point.id,
        label=label,
        config=point.config,
        scenario=point.scenario,
        conc=point.conc,
        image=point.image,
        fingerprint=point.fingerprint,
        status=subject.status,
        changes=subject.changes,
        base_runs=evidence.base,
        head_runs=evidence.head,
        notes=notes,
        paired=evidence.paired,
        model=point.launch.model,
    )


def _remarks(subject: Subject, evidence: Evidence) -> Iterator[str]:
    """Of each side, those of its latest run that has any. Repeats say much the same in other figures."""
    for side, runs in (("base", evidence.base), ("head", evidence.head)):
        marked = [run for run in runs if run.remarks]
        if not marked:
            continue
        whose = ""
        if subject.status == "changed":
            whose = f"{side}, "
        for remark in marked[-1].remarks:
            yield f"{whose}{len(marked)} of {count(len(runs), 'run')}: {remark}"


def _scatter(row: ComparedPoint, settings: ReportSettings) -> Iterator[str]:
    """Noise that would pass for a regression is worth knowing, most of all where nothing changed."""
    threshold = settings.threshold_of(THROUGHPUT.name)
    for side, runs in (("base", row.base_runs), ("head", row.head_runs)):
        values = measured_values(runs, THROUGHPUT.name)
        if not values:
            continue
        spread = (max(values) / min(values) - 1) * 100
        if spread > threshold:
            whose = "its"
            if row.status == "changed":
                whose = f"{side}'s"
            yield f"{whose} {len(values)} runs differ by {spread:.1f}% in throughput"


def _about_noise(row: ComparedPoint) -> Iterator[str]:
    if row.status != "changed" or not row.has_both_sides:
        return
    for side, runs in (("base", row.base_runs), ("head", row.head_runs)):
        starts = {run.engine_start or run.id for run in runs}
        if len(starts) < len(runs):
            shared = count(len(starts), "engine start")
            yield f"{side}'s {len(runs)} runs share {shared}, and each start counts as one sample"
    if any(comparison.stored_noise for comparison in row.metrics.values()):
        yield "its intervals use the noise of stored repeats on this curve and hardware"


def _samples(
    evidence: Evidence, curve_runs: CurveRuns, metric: Metric, statistic: str, settings: ReportSettings
) -> Samples:
    key = metric.key(statistic)
    base, head = curve_runs.repeats(evidence.base, key), curve_runs.repeats(evidence.head, key)
    paired = evidence.paired and base.runs == head.runs == len(evidence.base)
    rests_on_known = min(base.samples, head.samples) == 1
    return Samples(
        key,
        metric.higher_is_better,
        base.values,
        head.values,
        paired,
        evidence.comparable,
        settings.threshold_of(metric.name),
        repeats=(base, head),
        known=curve_runs.known_noise(evidence, key),
        known_includes_own=rests_on_known and curve_runs.has_own_repeats(evidence, key),
        sequential=evidence.sequential,
    )


def _judge_removals(curve: Curve) -> None:
    if not curve.removed:
        return
    frontiers = {name for axis in (LATENCY, INTERACTIVITY) for name in curve.frontier("base", axis)}
    places = curve.places("head", INTERACTIVITY)
    edge = [places[name] for name in curve.frontier("head", INTERACTIVITY)]
    for removal in curve.removed:
        place = removal.row.place("base", INTERACTIVITY)
        if place or removal.row.place("base", LATENCY):
            removal.on_frontier = removal.row.id in frontiers
        if not place:
            continue
        is_reached = covered(place, edge)
        # A point that has no result yet may still turn out to cover it.
        if is_reached or len(places) == len(curve.rows):
            removal.covered = is_reached
