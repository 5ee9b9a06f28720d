"""`govern check`: the gate."""

import click

from govern.changes.change import Change
from govern.check.review import STAGES
from govern.check.verdict import Verdict, base_to_judge, judge
from govern.cli.common import Invocation, format_option, print_json, print_lines, progress, sides_json
from govern.cli.options import change_options
from govern.output import findings as render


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
    help="In a draft, placeholders only warn. A commit may have XXX as its link, and a merge may not.",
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
        base = base_to_judge(project, base, head, audit=audit)
        if fix:
            _fix(project.change(base), staged)
        verdict = judge(project.change(base, head, staged=staged), stage=stage, pr=pr, audit=audit)
    _print(verdict, output_format)
    if not verdict.passes:
        ctx.exit(1)


def _fix(change: Change, staged: bool) -> None:
    from govern.authoring.repair import fix_changelog
    from govern.output.authoring import fixed_lines

    for line in fixed_lines(fix_changelog(change, staged=staged)):
        progress(line)


def _print(verdict: Verdict, output_format: str) -> None:
    if output_format == "json":
        print_json(sides_json(verdict.change) | render.verdict_json(verdict))
    elif output_format == "sarif":
        click.echo(render.sarif_text(verdict.findings))
    elif output_format == "github":
        print_lines(render.github_lines(verdict.findings))
        progress(render.outcome(verdict))
    else:
        print_lines(render.verdict_lines(verdict))
