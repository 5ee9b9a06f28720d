"""What `govern resweep` does: choose the points, plan, run, and say how it went."""

import json
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import click

from govern.changes.change import Change
from govern.changes.project import Project
from govern.cli.common import print_json, print_lines, progress, sides_json
from govern.cli.resweep import AB_REPEATS, Options
from govern.model.matrix import matrix
from govern.output import sweep as output
from govern.report.build import report_on, store_of
from govern.support.errors import GovernError
from govern.support.extras import require_extra
from govern.support.words import some
from govern.sweep import selection
from govern.sweep.launches import Means, engine_command
from govern.sweep.loads import CannotRun
from govern.sweep.obstacles import require_settled
from govern.sweep.plan import Plan, Request, fingerprints
from govern.sweep.running import Sweep
from govern.sweep.selection import Wanted
from govern.sweep.settings import SweepSettings
from govern_runner.job import RunnerError

_RUNNER_MODULES = ("aiohttp", "huggingface_hub", "numpy", "orjson", "psutil", "rich", "tokenizers", "uvloop")


def resweep(project: Project, options: Options) -> int:
    if not options.dry_run and options.output_format != "matrix":
        require_extra("sweep", "`govern resweep` without --dry-run", *_RUNNER_MODULES)
    change = _change(project, options)
    if options.affected:
        wanted = selection.affected(change, include_shared=options.include_shared)
    else:
        points = change.head.select(options.names) if options.names else change.head.points()
        wanted = selection.explained(points, change, include_shared=options.include_shared)
    if options.affected and change.shared_edits and not options.include_shared:
        edited = ", ".join(change.shared_edits)
        progress(f"note: shared inputs changed ({edited}); --include-shared measures what they reach")
    if options.affected and (named := selection.named_but_unaffected(change, [w.point for w in wanted])):
        progress(f"note: a new entry names {some(named)}, where no point changed; give it as POINT to run it")
    if options.output_format == "matrix":
        _print_matrix(change, wanted, partial=options.partial)
        return 0
    try:
        return _sweep(project, change, wanted, options)
    except RunnerError as error:
        raise GovernError(str(error)) from None


def _change(project: Project, options: Options) -> Change:
    if options.affected or options.ab or options.base:
        change = project.change(options.base, options.head, staged=options.staged)
        change.require_readable()
        return change
    try:
        return project.change(None, options.head, staged=options.staged)
    except GovernError:
        # Named points can be measured where no base is known, as in a shallow clone.
        return project.change(options.head or "HEAD", options.head, staged=options.staged)


def _print_matrix(change: Change, wanted: list[Wanted], *, partial: bool) -> None:
    points = [one.point for one in wanted]
    if not partial:
        points = selection.whole_configs(points, change)
    for point in points:
        try:
            require_settled(point, change.head)
        except CannotRun as error:
            raise GovernError(f"{point.id}: {error}") from None
    if fault := change.changelog.fault:
        raise GovernError(f"{change.head.changelog.path}:{fault[0]}: {fault[1]}", "correct the file")
    base, head = change.base.tree.commit, change.head.tree.commit
    entries = [entry.value for entry in change.changelog.appended]
    document = matrix(points, base or "", head or "HEAD", entries)
    # One line and no `schema`: it goes into $GITHUB_OUTPUT, and the workflow refuses unknown fields.
    click.echo(json.dumps(document, default=str))


def _sweep(project: Project, change: Change, wanted: list[Wanted], options: Options) -> int:
    settings = project.at().settings.table("sweep", SweepSettings)
    slurm = (options.executor or settings.executor) == "slurm" and not options.endpoint
    means = Means(settings, slurm, options.endpoint, options.substitute)
    repeat = options.repeat or (AB_REPEATS if options.ab else 1)
    request = Request(repeat, options.force, options.ab, options.include_shared)
    store, top = store_of(project), project.repository.top
    stopped = False
    if options.dry_run or not wanted:
        plan = Plan(wanted, change, store, means, request)
        _warn(plan, top)
    else:
        work = top / Path(settings.work_dir).expanduser() if settings.work_dir else None
        sweep = Sweep(work or project.repository.git_dir / "govern-sweeps", store, means)
        needed = fingerprints(wanted)
        with sweep.claiming(needed, lambda: progress("waiting for another sweep of the same points")):
            plan = Plan(wanted, change, store, means, request, sweep.recover(needed))
            _warn(plan, top)
            _run(sweep, plan)
        stopped = sweep.stopping.is_set()

    if options.output_format == "json":
        print_json(sides_json(change) | output.to_json(plan, top, dry_run=options.dry_run))
    elif not wanted:
        click.echo(output.nothing_text(plan, change))
    elif options.dry_run:
        click.echo(output.plan_text(plan))
        if options.affected and plan.tasks and (control := selection.drift_control(wanted, change.head)):
            click.echo(
                f"To check for drift, measure an unchanged point too: govern resweep --force {control.id}"
            )
    else:
        click.echo(output.outcome_text(plan))
        if not stopped:
            _print_report(project, change, plan, options)
    if stopped:
        progress("stopped; the same command goes on from here")
        raise click.Abort
    return int(not (options.dry_run or all(item.satisfied for item in plan.items.values())))


def _warn(plan: Plan, top: Path) -> None:
    for warning in plan.stored.skipped(top):
        progress(f"warning: {warning}")
    if plan.means.endpoint and len(commands := {engine_command(one.point) for one in plan.wanted}) > 1:
        progress(
            f"warning: these points are launched in {len(commands)} ways, and a server can match only one"
        )


def _run(sweep: Sweep, plan: Plan) -> None:
    from govern.cli.sweep_progress import Progress

    total = sum(len(item.awaited) for item in plan.items.values() if not item.obstacle)
    if total:
        progress(output.opening(plan, total))
    with _stopped_by_signals(sweep.stopping), Progress(total) as display:
        for done in sweep.run(plan.runnable, display.activity):
            if item := plan.owner(done.measurement):
                item.finished.append(done)
            display.finished(done, counted=item is not None)


@contextmanager
def _stopped_by_signals(stopping: Event) -> Iterator[None]:
    """The first signal stops the engines in order. A second leaves that to their guards."""

    def stop(*_: object) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt
        stopping.set()

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _print_report(project: Project, change: Change, plan: Plan, options: Options) -> None:
    from govern.output.report import text

    satisfied = {fingerprint: item for fingerprint, item in plan.items.items() if item.satisfied}
    points = [one.point for one in plan.wanted if one.point.fingerprint in satisfied]
    if points and not change.unreadable:
        report = report_on(project, change, points, include_shared=options.include_shared)
        for row in report.rows:
            row.fresh = row.fingerprint in satisfied and bool(satisfied[row.fingerprint].finished)
        print_lines(["", text.render(report).removesuffix("\n")])
