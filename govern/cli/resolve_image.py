"""`govern resolve-image`: the first published build that has an upstream change."""

import gc
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from govern.cli.common import Invocation, format_option, print_json, print_lines, progress
from govern.cli.options import complete_points
from govern.support.errors import GovernError

if TYPE_CHECKING:
    from govern.changes.project import Project
    from govern.images.answer import Answer
    from govern.images.session import ImageSession
    from govern.images.waiting import Target

_DEFAULT_DEADLINE = 36 * 3600


def _seconds(ctx: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"([0-9]{1,7}(?:\.[0-9]+)?) ?([smhd]?)", text.strip().lower())
    if not found:
        raise click.BadParameter(f"{text!r} is not a duration such as 90s, 30m or 6h")
    return float(found[1]) * {"m": 60, "h": 3600, "d": 86400}.get(found[2], 1)


@click.command("resolve-image")
@click.option(
    "--contains",
    multiple=True,
    required=True,
    metavar="REF",
    help="A change that the image must have: NAME#N, OWNER/REPO#N, NAME@SHA or a URL. Repeats.",
)
@click.option("--without", multiple=True, metavar="REF", help="A change that it must not have. Repeats.")
@click.option("--like", metavar="IMAGE", help="Search the family of this image.")
@click.option(
    "--for",
    "names",
    multiple=True,
    metavar="KEY",
    shell_complete=complete_points,
    help="Answer for this config. Repeats.  [default: those whose image is a placeholder]",
)
@click.option("--source", metavar="URL|PATH", help="Read the upstream's history from this git repository.")
@click.option("--write", is_flag=True, help="Pin the image, and record its digest in the changelog.")
@click.option("--base", metavar="REV", help="With --write: entries since REV are the branch's own.")
@click.option("--wait", is_flag=True, help="Poll until the build exists.")
@click.option(
    "--deadline", metavar="TIME", callback=_seconds, help="With --wait: give up after TIME.  [default: 36h]"
)
@format_option()
@click.pass_context
def command(
    ctx: click.Context,
    /,
    contains: tuple[str, ...],
    without: tuple[str, ...],
    like: str | None,
    names: tuple[str, ...],
    source: str | None,
    write: bool,
    base: str | None,
    wait: bool,
    deadline: float | None,
    output_format: str,
) -> None:
    """Find the first image that has an upstream change.

    The answer is proved by git ancestry, and knows of reverts. It is for the family of each config whose
    image is a placeholder, or else for the project's main nightly family.

    Exits 0 for found; 1 for not-merged, not-built or reverted; 2 for unknown.

    \b
    Examples:
      govern resolve-image --contains vllm#58510
      govern resolve-image --contains vllm#58510 --write --wait
      govern resolve-image --contains vllm#58510 --like vllm/vllm-openai-rocm
    """
    # The collector would walk an upstream's commits over and over while they are read.
    gc.set_threshold(200_000)
    # httpx loads its own command line, with rich and pygments, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from govern.images.answer import EXIT_CODES, ImageQuestion
    from govern.images.catalog import locate
    from govern.images.changes import parse_change
    from govern.images.resolve import resolve, wait_for
    from govern.images.targets import family_like, main_family
    from govern.images.waiting import Target, find_targets, with_notes

    if deadline is not None and not wait:
        raise click.UsageError("--deadline needs --wait")
    if base is not None and not write:
        raise click.UsageError("--base needs --write")
    invocation: Invocation = ctx.obj
    wanted, unwanted = (tuple(dict.fromkeys(map(parse_change, refs))) for refs in (contains, without))
    with ExitStack() as stack:
        project = _project(invocation, stack, needed=write or bool(names))
        session = stack.enter_context(_session(invocation, project))
        upstream = session.catalog.upstream(
            [*wanted, *unwanted], source and locate(source, invocation.directory)
        )
        family = None if like is None else family_like(session, upstream, like)
        if project and (write or names or not family):
            targets = find_targets(session, upstream, project, names, family)
        else:
            targets = [Target(family or main_family(session, upstream, []))]
        if project and write:
            from govern.authoring.pinning import check_writable

            check_writable(project.change(base), targets)
        question, families = ImageQuestion(upstream, wanted, unwanted), [target.family for target in targets]
        if wait:
            answers = wait_for(
                session, question, families, _DEFAULT_DEADLINE if deadline is None else deadline
            )
        else:
            answers = resolve(session, question, families)
        answers = [with_notes(session, upstream, *pair) for pair in zip(targets, answers, strict=True)]
    decisive = max(answers, key=lambda answer: EXIT_CODES[answer.status])
    written = None
    if write and decisive.status == "found":
        from govern.authoring.pinning import write_pins

        # Hours may have passed, so the files are read again.
        with invocation.project() as project:
            written = write_pins(project.change(base), targets, answers, session.settings.pin_digest)
    if output_format == "json":
        each = [
            answer.to_json() | {"configs": [config.key for config in target.configs]}
            for target, answer in zip(targets, answers, strict=True)
        ]
        print_json(decisive.to_json() | {"answers": each, "written": written or []})
    else:
        print_lines([*_answer_lines(targets, answers), *_outcome_lines(targets, decisive, write, written)])
    ctx.exit(EXIT_CODES[decisive.status])


def _project(invocation: Invocation, stack: ExitStack, *, needed: bool) -> "Project | None":
    """A question alone needs no repository."""
    try:
        return stack.enter_context(invocation.project())
    except GovernError:
        if needed:
            raise
        return None


def _session(invocation: Invocation, project: "Project | None") -> "ImageSession":
    from govern.changes.project import read_settings_file
    from govern.images.session import ImageSession
    from govern.images.settings import ImageSettings
    from govern.settings.load import settings_for
    from govern.support.cache import Cache

    top = project.repository.top if project else invocation.directory
    written = read_settings_file(project.cache if project else Cache(None), invocation.config, top)
    settings = settings_for(None, written).table("images", ImageSettings)
    return ImageSession(settings, top, progress, use_cache=invocation.use_cache)


def _answer_lines(targets: list["Target"], answers: list["Answer"]) -> Iterator[str]:
    from govern.images.describe import answer_lines
    from govern.support.words import one_line

    for number, (target, answer) in enumerate(zip(targets, answers, strict=True)):
        yield from [""] if number else []
        yield from map(one_line, answer_lines(answer, [config.key for config in target.configs]))
        yield from (f"{click.style('warning', 'yellow')}: {one_line(text)}" for text in answer.warnings)


def _outcome_lines(
    targets: list["Target"], decisive: "Answer", write: bool, written: list[str] | None
) -> Iterator[str]:
    if written:
        yield from (f"wrote {path}" for path in written)
        yield "hint: govern check"
    elif write:
        yield "no file was changed" + (": the image is already pinned" if written == [] else "")
    elif decisive.status == "found" and targets[0].configs:
        yield "hint: add --write to pin it"
