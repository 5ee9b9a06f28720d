"""`govern results`: import, list, export and revoke stored results."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from govern.cli.common import Invocation, format_option, given_options, print_json, print_lines, progress
from govern.cli.options import complete_points
from govern.support.files import write_atomically
from govern.support.words import one_line

if TYPE_CHECKING:
    from govern.changes.project import Project
    from govern.results.store import Stored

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
@given_options
@click.pass_obj
def import_(
    invocation: Invocation,
    files: tuple[Path, ...],
    rev: str,
    only: tuple[str, ...],
    dry_run: bool,
    output_format: str,
) -> int:
    """Store results that were measured elsewhere, as unverified.

    FILE is InferenceX's result JSON, a result file of `vllm bench serve`, sa-bench, SGLang's client or
    aiperf, or a folder of them.

    Each row is joined to its point at REV, and importing a file again adds nothing. The exit code is 1 if a
    row fits no point, or several; the other rows are still stored.

    \b
    Example:
      govern results import results-base.json --rev main
      govern results import results-head.json --rev HEAD
      govern results import bench-results/ --rev HEAD --only 'llama*'
    """
    from govern.output.report import results as output
    from govern.results.import_files import read_files
    from govern.results.importing import import_rows

    rows, passed_over = read_files(invocation.directory, files)
    if passed_over:
        progress(output.passed_over_note(passed_over))
    with invocation.project() as project:
        imported = import_rows(project, rows, rev, only, dry_run=dry_run)
    _warn(project, imported.stored)
    if imported.edited_since:
        progress(output.uncommitted_note(rev, imported.edited_since))
    outcomes, totals, tree = imported.outcomes, imported.totals, imported.snapshot.tree
    if output_format == "json":
        print_json({"commit": tree.commit, "dry_run": dry_run, **output.import_json(outcomes, totals)})
    else:
        folder = _shown(project, imported.store.folder)
        print_lines(output.import_lines(outcomes, totals, tree.label, folder, dry_run=dry_run))
    return int(not imported.is_complete)


@command.command("list")
@_names
@format_option()
@given_options
@click.pass_obj
def list_(invocation: Invocation, names: tuple[str, ...], output_format: str) -> None:
    """List stored results, with the id that `revoke` takes.

    KEY is a config key, a point id or a pattern with `*`. A result is `outdated` when it counts for no
    point of the working tree. The table calls it a `baseline` if `resweep --ab` made it for base.

    \b
    Example:
      govern results list 'kimik3*/*/*/c48'
    """
    from govern.output.report import results as output
    from govern.results.listing import list_results
    from govern.results.lookup import store_of

    with invocation.project() as project:
        found, stored = list_results(store_of(project), project.at(), names)
    _warn(project, stored)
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
@given_options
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
    from govern.results.exporting import export
    from govern.results.lookup import store_of

    with invocation.project() as project:
        snapshot = project.at(rev)
        exported = export(store_of(project), snapshot, names)
    _warn(project, exported.stored)
    content = json.dumps(exported.rows, indent=2) + "\n"
    is_publishable = exported.is_publishable(partial=partial)
    if is_publishable and output:
        write_atomically({invocation.directory / output: content.encode()})
    elif is_publishable:
        click.echo(content, nl=False)
    for line in wording.export_lines(len(exported.rows), exported.gaps, snapshot.tree.label, partial=partial):
        progress(line)
    return int(not is_publishable)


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
    from govern.results import listing
    from govern.results.lookup import store_of

    with invocation.project() as project:
        store = store_of(project)
        stored = store.read()
        _warn(project, stored)
        outcomes = listing.revoke(store, stored, ids, reason)
    if output_format == "json":
        revoked = [{"id": run.id, "path": path and _shown(project, path)} for run, _, path in outcomes]
        print_json({"revoked": revoked})
        return
    for run, why, path in outcomes:
        if path:
            click.echo(one_line(f"revoked {run.id} of {run.point}; commit {_shown(project, path)}"))
        else:
            click.echo(one_line(f"{run.id} is already revoked: {why}"))


def _warn(project: "Project", stored: "Stored") -> None:
    for warning in stored.skipped(project.repository.top):
        progress(f"warning: {warning}")


def _shown(project: "Project", path: Path) -> str:
    return str(path).removeprefix(f"{project.repository.top}/")
