"""`govern resolve-image`: the first published build that has an upstream change."""

import gc
import re

import click

from govern.cli.common import Invocation, format_option, print_json, print_lines, progress
from govern.cli.options import complete_points

_EXIT_CODES = {"found": 0, "not-merged": 1, "not-built": 1, "reverted": 1, "unknown": 2}
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def _seconds(ctx: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"([0-9]{1,7}(?:\.[0-9]+)?) ?([smhd]?)", text.strip().lower())
    if not found:
        raise click.BadParameter(f"{text!r} is not a duration such as 90s, 30m or 6h")
    return float(found[1]) * _SECONDS_IN[found[2]]


@click.command("resolve-image")
@click.option(
    "--contains",
    multiple=True,
    metavar="REF",
    help="A change that the image must have: NAME#N, OWNER/REPO#N, NAME@SHA or a URL. Repeatable.",
)
@click.option("--without", multiple=True, metavar="REF", help="A change that it must not have. Repeatable.")
@click.option("--latest", is_flag=True, help="Take the newest build of each config's family.")
@click.option("--to", metavar="IMAGE", help="Take this build.")
@click.option("--like", metavar="IMAGE", help="Search the family of this image.")
@click.option(
    "--for",
    "names",
    multiple=True,
    metavar="KEY",
    shell_complete=complete_points,
    help="Answer for this config. Repeatable.  [default: those whose image is a placeholder]",
)
@click.option("--source", metavar="URL|PATH", help="Read the upstream's history from this git repository.")
@click.option("--write", is_flag=True, help="Pin the image, and record its digest in the changelog.")
@click.option("--base", metavar="REV", help="With --write, treat entries since REV as the branch's own.")
@click.option("--wait", is_flag=True, help="Poll until the build exists.")
@click.option(
    "--deadline", metavar="TIME", callback=_seconds, help="With --wait, give up after TIME.  [default: 36h]"
)
@format_option()
@click.pass_obj
def command(
    invocation: Invocation,
    /,
    contains: tuple[str, ...],
    without: tuple[str, ...],
    latest: bool,
    to: str | None,
    like: str | None,
    names: tuple[str, ...],
    source: str | None,
    write: bool,
    base: str | None,
    wait: bool,
    deadline: float | None,
    output_format: str,
) -> int:
    """Find the first image that has an upstream change, or bump to a newer one.

    The answer is proved from git ancestry, and takes reverts into account. It searches the image family of
    each config whose image is a placeholder. If there is none, it searches the project's main nightlies.

    --latest and --to need no change to look for. They list the pull requests between the old pin and the new.
    With no --for and no placeholder they apply to every config, or to those on the family of --to or --like.

    It exits 0 for found, 1 for not-merged, not-built or reverted, and 2 for unknown.

    \b
    Examples:
      govern resolve-image --contains vllm#58510
      govern resolve-image --contains vllm#58510 --write --wait
      govern resolve-image --contains vllm#58510 --like vllm/vllm-openai-rocm
      govern resolve-image --latest --for 'kimik3-*' --write
    """
    # The collector would walk an upstream's commits over and over while they are read.
    gc.set_threshold(200_000)
    from govern.images.lookup import ImageLookup, PinWriter, look_up
    from govern.output.resolve_image import lookup_json, lookup_lines

    if bool(contains) + latest + (to is not None) != 1:
        raise click.UsageError("give one of --contains, --latest and --to")
    if not contains and (without or wait):
        raise click.UsageError("--without and --wait need --contains")
    if to is not None and like is not None:
        raise click.UsageError("--to names its own family, so it takes no --like")
    if deadline is not None and not wait:
        raise click.UsageError("--deadline needs --wait")
    if base is not None and not write:
        raise click.UsageError("--base needs --write")
    writer = None
    if write:
        from govern.authoring.pinning import check_writable, write_pins

        writer = PinWriter(check_writable, write_pins)
    lookup = ImageLookup(
        directory=invocation.directory,
        contains=contains,
        without=without,
        to=to,
        like=like,
        names=names,
        source=source,
        wait=wait,
        deadline=deadline,
        writer=writer,
        base=base,
        settings_file=invocation.config,
        use_cache=invocation.use_cache,
    )
    result = look_up(lookup, progress)
    if output_format == "json":
        print_json(lookup_json(result))
    else:
        print_lines(lookup_lines(result, write=write))
    return _EXIT_CODES[result.worst.status]
