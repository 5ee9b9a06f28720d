"""`govern check`: the gate."""

import json

import click

from govern.changes.project import Project
from govern.check.review import STAGES, Review
from govern.check.rules import all_rules
from govern.check.run import notes, run_rules
from govern.cli.common import Invocation, format_option, print_json, print_lines, progress, sides_json
from govern.cli.options import change_options
from govern.output import findings as render
from govern.output.events import sides
from govern.support.words import count, one_line


@click.command("check")
@change_options
@click.option(
    "--pr", type=click.IntRange(min=1), metavar="N", help="The pull request that new entries must link to."
)
@click.option(
    "--stage",
    type=click.Choice(STAGES),
    default="commit",
    envvar="GOVERN_STAGE",
    show_default=True,
    show_envvar=True,
    help="In a draft, placeholders only warn. A commit may have XXX for the pull request. A merge may not.",
)
@click.option(
    "--all", "audit", is_flag=True, help="Audit the whole tree, not only what the change introduces."
)
@click.option("--fix", is_flag=True, help="First repair the changelog in the working tree. No text is lost.")
@format_option("github", "sarif")
@click.pass_context
def command(
    ctx: click.Context,
    /,
    base: str | None,
    head: str | None,
    staged: bool,
    pr: int | None,
    stage: str,
    audit: bool,
    fix: bool,
    output_format: str,
) -> None:
    """Report the faults that a change introduces. Exits 1 if any is an error.

    \b
    Example:
      govern check --pr 4887 --stage merge --format github
    """
    invocation: Invocation = ctx.obj
    if fix and head is not None:
        raise click.UsageError("--fix edits the working tree, so it cannot go with --head")
    with invocation.project() as project:
        if audit and base is None and not project.has_base(head):
            base = head or "HEAD"
        if fix:
            _fix(project, base, staged)
        change = project.change(base, head, staged=staged)
        review = Review(change, stage=stage, pr=pr, audit=audit)
        findings = run_rules(review)
        remarks = list(notes(review))
        outcome = (
            f"{render.tally(findings)}; {count(len(change.affected()), 'affected point')}; {sides(change)}"
        )
    if output_format == "json":
        print_json(
            {**sides_json(change), "findings": [finding.to_json() for finding in findings], "notes": remarks}
        )
    elif output_format == "sarif":
        from importlib.metadata import version

        click.echo(json.dumps(render.sarif(findings, all_rules().values(), version("perf-govern")), indent=2))
    elif output_format == "github":
        print_lines(render.github_lines(findings))
        progress(outcome)
    else:
        print_lines([*render.text_lines(findings), *(f"note: {one_line(note)}" for note in remarks), outcome])
    ctx.exit(1 if any(finding.severity == "error" for finding in findings) else 0)


def _fix(project: Project, base: str | None, staged: bool) -> None:
    from govern.authoring.checkout import changelog_file, with_working_changelog
    from govern.authoring.repair import repair
    from govern.support.files import write_atomically

    change = with_working_changelog(project.change(base))
    content, done = repair(change)
    write_atomically(changelog_file(change, content))
    path = one_line(change.head.changelog.path)
    for step in done:
        progress(f"fixed {path}: {step}")
    if done and (staged or project.repository.in_hook):
        progress(f"the index is unchanged: run `git add {path}`")
