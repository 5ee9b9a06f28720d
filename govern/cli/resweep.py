"""`govern resweep`: its options. They load without the code that plans and runs, for help and completion."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import click

from govern.cli.common import Invocation, format_option
from govern.cli.options import change_options, complete_points

AB_REPEATS = 3


@dataclass(frozen=True)
class Options:
    names: tuple[str, ...]
    affected: bool
    everything: bool
    dry_run: bool
    repeat: int | None
    force: bool
    ab: bool
    endpoint: str | None
    executor: str | None
    substitute: bool
    include_shared: bool
    partial: bool
    base: str | None
    head: str | None
    staged: bool
    output_format: str

    def check(self) -> None:
        as_matrix = self.output_format == "matrix"
        runs = self.repeat or self.force or self.ab or self.endpoint or self.executor or self.substitute
        for wrong, message in (
            (
                self.affected + self.everything + bool(self.names) != 1,
                "give one of --affected, --all and POINT",
            ),
            (self.endpoint and self.ab, "--ab starts base and head itself, so it cannot use --endpoint"),
            (self.endpoint and self.executor == "slurm", "--endpoint starts no engine, so it needs no Slurm"),
            (self.partial and not as_matrix, "--partial goes with --format matrix"),
            (as_matrix and runs, "--format matrix runs nothing, so it takes no option about running"),
        ):
            if wrong:
                raise click.UsageError(message)


def _server_url(ctx: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    try:
        parts = urlsplit(text.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise click.BadParameter("write it like http://127.0.0.1:8000")
    if "@" in parts.netloc or parts.query:
        raise click.BadParameter("give no password or query in the URL; a key goes in GOVERN_API_KEY")
    path = parts.path.rstrip("/").removesuffix("/completions").removesuffix("/chat").removesuffix("/v1")
    return f"{parts.scheme}://{parts.netloc}{path}"


@click.command("resweep")
@click.argument("names", nargs=-1, metavar="[POINT]...", shell_complete=complete_points)
@click.option("--affected", is_flag=True, help="The points that the change adds or changes.")
@click.option("--all", "everything", is_flag=True, help="Every point.")
@click.option("--dry-run", is_flag=True, help="Show what would run, why, and for how long. Starts nothing.")
@click.option(
    "--repeat",
    type=click.IntRange(1, 1000),
    metavar="N",
    help=f"Bring each point up to N valid results.  [default: 1, or {AB_REPEATS} with --ab]",
)
@click.option("--force", is_flag=True, help="Measure even the points that have results.")
@click.option("--ab", is_flag=True, help="Measure base too, interleaved with head on the same devices.")
@click.option(
    "--endpoint",
    metavar="URL",
    callback=_server_url,
    help="Measure a server that is already running. Its results are marked as unverified.",
)
@click.option(
    "--executor", type=click.Choice(["local", "slurm"]), help="Where engines run.  [default: local]"
)
@click.option(
    "--substitute",
    is_flag=True,
    help="Let this host's GPUs or engine stand in. Such a result never satisfies its point.",
)
@click.option("--include-shared", is_flag=True, help="Count edits to launchers and other shared inputs.")
@click.option("--partial", is_flag=True, help="With --format matrix, leave out a config's other points.")
@change_options
@format_option("matrix")
@click.pass_obj
def command(invocation: Invocation, /, **given: Any) -> int:
    """Measure points on a real engine, and reuse the results that still hold.

    POINT is an id from `govern points`, a config key, or a pattern with `*`. The exit code is 1 unless every
    point ends with a valid result.

    \b
    Examples:
      govern resweep --affected --dry-run
      govern resweep --affected --ab
      govern resweep 'smol-*/*/*/c4' --repeat 3
      govern resweep --affected --format matrix
    """
    from govern.cli.sweeping import resweep

    options = Options(**given)
    options.check()
    with invocation.project() as project:
        return resweep(project, options)
