"""One `govern bisect`: list the builds, search them, and gather what was learnt."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from govern.changes.change import Change
from govern.changes.project import Project
from govern.images.catalog import locate
from govern.images.family_choice import typed_build
from govern.images.history import UpstreamCommit
from govern.images.pins import pullable
from govern.images.platforms import lacks_platform, platform_of
from govern.images.record import recorded_pins, with_tag
from govern.images.session import ImageSession
from govern.images.settings import ImageSettings
from govern.images.stretch import Stretch
from govern.model.points import Point, distinct
from govern.model.reference import DigestStyle, Reference
from govern.report.comparison import Comparison
from govern.report.settings import ReportSettings
from govern.results.lookup import store_of
from govern.results.records import Run
from govern.support.errors import GovernError
from govern.support.extras import require_extra
from govern.support.words import count, some
from govern.sweep.bisect_metric import STARTS, BisectMetric, metric_named
from govern.sweep.bisect_runs import BisectRuns, Candidate
from govern.sweep.bisection import Bracket, BuildVerdict, MetricSearch, Search, StartSearch, UnmeasurableEnd
from govern.sweep.carrying_out import OpenDisplay, stopped_by_signals
from govern.sweep.execution import RUNNER_MODULES, Execution, work_folder
from govern.sweep.running import Sweep
from govern.sweep.settings import SweepSettings
from govern_runner.job import RunnerError

Pinner = Callable[[Change, str, Reference, DigestStyle], Change]
"""The change as it would be with a config on an image. It comes from `authoring`, which lies above."""


class BisectOptions(NamedTuple):
    name: str
    good: str
    bad: str
    metric: str
    source: str | None
    budget: float | None
    executor: str | None


class TriedBuild(NamedTuple):
    position: int
    image: Reference
    verdict: BuildVerdict
    values: list[float]
    runs: list[Run]
    remark: str | None
    """Why a run gave no value, or did not start."""


@dataclass(frozen=True)
class BisectResult:
    point: Point
    metric: BisectMetric
    bracket: Bracket
    images: list[Reference]
    """Every build from the good end to the bad."""
    tried: list[TriedBuild]
    ends: Comparison | None
    commits: list[UpstreamCommit] | None
    warnings: list[str]
    measured: int
    gpu_hours: float
    is_stopped: bool


class Bisect:
    def __init__(
        self,
        project: Project,
        options: BisectOptions,
        pinner: Pinner,
        display: OpenDisplay,
        say: Callable[[str], None],
    ) -> None:
        require_extra("sweep", "`govern bisect`", *RUNNER_MODULES)
        self._project = project
        self._options = options
        self._pinner = pinner
        self._say = say
        head = project.at()
        self._change = Change(head, head)
        self._point = _one_point(head.select([options.name]), options.name)
        self._metric = metric_named(options.metric, self._point)
        self._image_settings = head.settings.table("images", ImageSettings)
        self._candidates: dict[int, Candidate] = {}

        settings = head.settings.table("sweep", SweepSettings)
        execution = Execution(settings, slurm=settings.uses_slurm(options.executor))
        store = store_of(project)
        self._sweep = Sweep(work_folder(project, settings), store, execution)
        self._runs = BisectRuns(self._sweep, store, execution, options.budget, display, say)

    def run(self, directory: Path, *, use_cache: bool) -> BisectResult:
        """A path in `--source` is taken from `directory`."""
        source = None
        if self._options.source:
            source = locate(self._options.source, directory)
        top = self._project.repository.top
        with ImageSession(self._image_settings, top, self._say, use_cache=use_cache) as session:
            return self._run(session, source)

    def _run(self, session: ImageSession, source: str | None) -> BisectResult:
        good = typed_build("--good", self._options.good)
        bad = typed_build("--bad", self._options.bad)
        stretch = Stretch(session, good, bad, source)
        self._say(f"{count(len(stretch.images), 'build')} from {good.tag} to {bad.tag}")
        search = self._search(
            len(stretch.images), lambda position, _: self._measure(stretch, search, position)
        )
        try:
            with stopped_by_signals(self._sweep.stopping):
                bracket = search.run()
        except UnmeasurableEnd as end:
            raise self._unmeasurable(stretch, end.build) from None
        except RunnerError as error:
            raise GovernError(str(error)) from None

        tried = []
        for position, values in sorted(search.values.items()):
            candidate = self._candidates[position]
            image, verdict = stretch.images[position], search.verdict(position)
            tried.append(TriedBuild(position, image, verdict, values, candidate.used, _remark(candidate)))
        ends = None
        if isinstance(search, MetricSearch):
            ends = search.ends
        commits = stretch.commits(bracket.good, bracket.bad)
        return BisectResult(
            point=self._point,
            metric=self._metric,
            bracket=bracket,
            images=stretch.images,
            tried=tried,
            ends=ends,
            commits=commits,
            warnings=[*stretch.warnings, *_unlike_conditions(tried)],
            measured=self._runs.measured,
            gpu_hours=self._runs.gpu_hours,
            is_stopped=self._sweep.stopping.is_set(),
        )

    def _search(self, builds: int, measure: Callable[[int, int], float | None]) -> Search:
        if self._metric.key == STARTS:
            return StartSearch(builds, measure)
        return MetricSearch(builds, measure, self._change.head.settings.table("report", ReportSettings))

    def _measure(self, stretch: Stretch, search: Search, position: int) -> float | None:
        self._require_unedited()
        if position not in self._candidates:
            self._candidates[position] = self._candidate(stretch, position)
        candidate = self._candidates[position]

        def announce() -> None:
            good, bad = search.bounds()
            build = f"build {position + 1} of {len(stretch.images)}, {stretch.images[position].tag}"
            cost = f"{self._runs.gpu_hours:.3g} GPU-hours so far"
            self._say(f"{build}, run {len(candidate.used) + 1}; {count(bad - good, 'suspect')} left; {cost}")

        run = self._runs.next_run(candidate, announce)
        if run is None:
            return None
        return self._metric.value(run)

    def _require_unedited(self) -> None:
        """A bisection takes hours, and builds compare only while all else stays the same."""
        now = self._project.at().points_of(self._point.config)
        if all(point.fingerprint != self._point.fingerprint for point in now):
            raise GovernError(
                f"{self._point.id} was edited meanwhile", "undo that, and run the command again"
            )

    def _candidate(self, stretch: Stretch, position: int) -> Candidate:
        image = stretch.images[position]
        own = self._own_image()
        if own and (own.name, own.tag) == (image.name, image.tag) and image.digest in (None, own.digest):
            change, image = self._change, own
            digest = stretch.series.repository.digest(own.digest or own.tag or "")
        else:
            style = self._image_settings.pin_digest
            if image.digest and style == "none":
                style = "tag-and-digest"
            digest = stretch.series.repository.digest(image.digest or image.tag or "")
            image = image._replace(digest=image.digest or digest)
            change = self._pinner(self._change, self._point.config, image, style)

        absence = None
        platform = platform_of(self._point.launch.hardware.label, self._image_settings)
        if digest is None:
            absence = "it is gone from the registry"
        elif lacks_platform(stretch.series.repository, image.tag or "", digest, platform, stretch.warnings):
            absence = f"it has no image for {platform}"
        is_bad_end = position == len(stretch.images) - 1
        retries_failures = position == 0 or (is_bad_end and self._metric.key != STARTS)
        return Candidate(change, self._point_in(change), absence, retries_failures)

    def _own_image(self) -> Reference | None:
        image = pullable(self._point.image)
        if image is None:
            return None
        return with_tag(image, recorded_pins(self._change.head.changelog))

    def _point_in(self, change: Change) -> Point:
        for point in change.head.points([self._point.config]):
            if point.id == self._point.id:
                return point
        raise GovernError(f"{self._point.id} is no point once its image is changed", "see `govern points`")

    def _unmeasurable(self, stretch: Stretch, position: int) -> GovernError:
        candidate = self._candidates[position]
        cause = f"cannot measure {stretch.images[position]}: {_remark(candidate)}"
        if position and not candidate.absence and self._metric.key != STARTS:
            return GovernError(cause, "if failing to start is the regression, pass --metric starts")
        return GovernError(cause, "choose another build as that end")


def _one_point(points: list[Point], name: str) -> Point:
    points = distinct(points)
    if len(points) != 1:
        ids = some([point.id for point in points]) or "none"
        raise GovernError(
            f"{name} names {count(len(points), 'point')}, and a bisection needs one", f"give one of: {ids}"
        )
    return points[0]


def _remark(candidate: Candidate) -> str | None:
    for run in reversed(candidate.used):
        if run.validity != "valid":
            return "; ".join(run.reasons) or run.validity
    return candidate.absence


def _unlike_conditions(tried: list[TriedBuild]) -> list[str]:
    """Stored results may come from other days and hosts."""
    runs = [run for build in tried for run in build.runs if run.validity == "valid"]
    conditions = {
        "hardware": {run.hardware for run in runs},
        "model revision": {run.model_revision for run in runs},
    }
    warnings = []
    for name, values in conditions.items():
        known = sorted(value for value in values if value)
        if len(known) > 1:
            warnings.append(f"the runs differ in {name}, which may explain a step: {some(known)}")
    return warnings
