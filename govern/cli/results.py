"""`govern results`: import, list, export and revoke stored results."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from govern.cli.common import Invocation, format_option, print_json, print_lines, progress
from govern.cli.options import complete_points
from govern.support.errors import GovernError
from govern.support.files import write_atomically

if TYPE_CHECKING:
    from govern.changes.project import Project
    from govern.results.store import Store, Stored

_names = click.argument("names", nargs=-1, metavar="[KEY]...", shell_complete=complete_points)


@click.group("results")
def command() -> None:
    """Import, list, export and revoke stored results.

    \b
    Example:
      govern results import agg_bmk.json --rev main
    """


@command.command("import")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path(path_type=Path))
@click.option("--rev", required=True, metavar="REV", help="The commit whose configs these results measured.")
@click.option(
    "--only",
    multiple=True,
    metavar="KEY",
    shell_complete=complete_points,
    help="Join rows only to this config, point or pattern. May be repeated.",
)
@click.option("--dry-run", is_flag=True, help="Say what would be imported, and write nothing.")
@format_option()
@click.pass_obj
def import_(
    invocation: Invocation,
    files: tuple[Path, ...],
    rev: str,
    only: tuple[str, ...],
    dry_run: bool,
    output_format: str,
) -> int:
    """Store InferenceX's result JSON as unverified results.

    Each row is joined to its point at REV, and importing a file again adds nothing. The exit code is 1 if a
    row fits no point, or several; the other rows are still stored.

    \b
    Example:
      govern results import results-base.json --rev main
      govern results import results-head.json --rev HEAD
    """
    from govern.output.report import results as output
    from govern.report.build import store_of
    from govern.results.importing import Importer, edited_since, read_rows

    rows = {str(path): read_rows(invocation.directory / path) for path in files}
    with invocation.project() as project:
        snapshot, store = project.at(rev), store_of(project)
        points = snapshot.select(only) if only else snapshot.points()
        importer = Importer(points, snapshot.tree.commit, _read(project, store))
        outcomes = {name: importer.join(content) for name, content in rows.items()}
        if not dry_run:
            store.add(*importer.results)
        # `--rev HEAD` is easily taken to mean the files on disk.
        if rev in ("HEAD", "@") and (edited := edited_since(importer.results, project.at())):
            progress(output.uncommitted_note(rev, edited))
        folder = _shown(project, store.folder)

    totals = Counter(outcome.status for joined in outcomes.values() for outcome in joined)
    if output_format == "json":
        print_json(
            {"commit": snapshot.tree.commit, "dry_run": dry_run, **output.import_json(outcomes, totals)}
        )
    else:
        print_lines(output.import_lines(outcomes, totals, snapshot.tree.label, folder, dry_run=dry_run))
    return int(bool(totals.keys() - {"imported", "present"}))


@command.command("list")
@_names
@format_option()
@click.pass_obj
def list_(invocation: Invocation, names: tuple[str, ...], output_format: str) -> None:
    """List stored results, with the id that `revoke` takes.

    KEY is a config key, a point id or a pattern with `*`. A result is `outdated` when no point of the
    working tree has its fingerprint.

    \b
    Example:
      govern results list 'kimik3*/*/*/c48'
    """
    from govern.output.report import results as output
    from govern.report.build import store_of
    from govern.results.listing import listed

    with invocation.project() as project:
        found = listed(_read(project, store_of(project)), project.at(), names)
    if output_format == "json":
        print_json({"results": [output.listing_json(listing) for listing in found]})
    else:
        print_lines(output.listing_lines(found))


@command.command("export")
@_names
@click.option(
    "--rev", metavar="REV", help="Export the results of this commit's points, not the working tree's."
)
@click.option("--partial", is_flag=True, help="Accept curves in which some points have no result.")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="Write to FILE."
)
@click.pass_obj
def export_(
    invocation: Invocation, names: tuple[str, ...], rev: str | None, partial: bool, output: Path | None
) -> int:
    """Print whole curves as InferenceX's result JSON.

    Each valid run is a row. KEY is a config key, a point id or a pattern with `*`, and chooses curves. If
    there is no row, or a curve has gaps, nothing is written and the exit code is 1.

    \b
    Example:
      govern results export --rev main -o agg_bmk.json
    """
    from govern.output.report import results as wording
    from govern.report.build import store_of
    from govern.results.curves import whole_curves
    from govern.results.exporting import export

    with invocation.project() as project:
        snapshot = project.at(rev)
        points = whole_curves(snapshot.points(), snapshot.select(names) if names else None)
        stored = _read(project, store_of(project), {point.fingerprint for point in points})
    rows, gaps = export(points, stored)
    content = json.dumps(rows, indent=2) + "\n"
    refused = not rows or bool(gaps and not partial)
    if output and not refused:
        write_atomically({invocation.directory / output: content.encode()})
    elif not refused:
        click.echo(content, nl=False)
    for line in wording.export_lines(len(rows), gaps, snapshot.tree.label, partial=partial):
        progress(line)
    return int(refused)


@command.command("revoke")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@click.option("--reason", required=True, metavar="TEXT", help="Why the result must not be used.")
@format_option()
@click.pass_obj
def revoke(invocation: Invocation, ids: tuple[str, ...], reason: str, output_format: str) -> None:
    """Withdraw results without deleting them.

    ID is from `govern results list`, and any start of it that is unique will do.

    \b
    Example:
      govern results revoke 5f0c1e7a --reason "node 3 was throttled"
    """
    from govern.report.build import store_of
    from govern.results.listing import find
    from govern.support.words import one_line

    if not reason.strip():
        raise GovernError("the reason is empty", "say why the result must not be used")
    with invocation.project() as project:
        stored = _read(project, store := store_of(project))
        runs = {run.id: run for run in (find(stored, name) for name in ids)}
        new = [run for run in runs.values() if run.id not in stored.revocations]
        paths = [_shown(project, path) for path in store.revoke(new, one_line(reason.strip()))]
    written = {run.id: path for run, path in zip(new, paths, strict=True)}
    if output_format == "json":
        print_json({"revoked": [{"id": name, "path": written.get(name)} for name in runs]})
        return
    for name, run in runs.items():
        if name in written:
            click.echo(one_line(f"revoked {name} of {run.point}; commit {written[name]}"))
        else:
            click.echo(one_line(f"{name} is already revoked: {stored.revocations[name].reason}"))


def _read(project: "Project", store: "Store", fingerprints: set[str] | None = None) -> "Stored":
    stored = store.read(fingerprints)
    for warning in stored.skipped(project.repository.top):
        progress(f"warning: {warning}")
    return stored


def _shown(project: "Project", path: Path) -> str:
    return str(path).removeprefix(f"{project.repository.top}/")
