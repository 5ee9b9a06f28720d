"""The command line: the only code that prints or exits. Each verb is a module with a `command`."""

import gc
import io
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import click

from govern.cli.common import Invocation
from govern.support.errors import GovernError

VERBS = (
    "points",
    "diff",
    "log",
    "show",
    "check",
    "explain",
    "changelog",
    "resolve-image",
    "images",
    "doctor",
    "resweep",
    "bisect",
    "status",
    "report",
    "results",
    "init",
    "install",
)


class LazyVerbs(click.Group):
    """Imports only the verb that runs, so the hook never pays for the others."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in VERBS:
            return None
        command: click.Command = import_module(f"govern.cli.{cmd_name.replace('-', '_')}").command
        return command


@click.group(cls=LazyVerbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C",
    "directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    metavar="DIR",
    help="Run as if started in DIR.",
)
@click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Read settings from FILE instead of the repository's govern.toml.",
)
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@click.version_option(package_name="perf-govern", prog_name="govern")
@click.pass_context
def govern(ctx: click.Context, /, directory: Path, config: Path | None, no_cache: bool) -> None:
    """Check, pin and re-measure LLM serving benchmarks kept in git.

    \b
    Example:
      govern diff && govern check && govern resweep --affected
    """
    ctx.obj = Invocation(directory, config and directory / config, use_cache=not no_cache)


def main() -> NoReturn:
    """Run the command, and turn each kind of failure into its exit code."""
    # govern makes many objects and few cycles: at Python's rate, collecting takes a tenth of its time.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = govern.main(prog_name="govern", standalone_mode=False)
        click.echo(nl=False)  # This flushes, so that a closed pipe is noticed here.
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        code = 2
    except click.UsageError as error:
        path = "govern"
        if error.ctx:
            path = error.ctx.command_path
        code = _refuse(f"{error.format_message().rstrip('.')}; see `{path} --help`")
    except BrokenPipeError:
        # Python flushes standard output again at exit, which would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    except (GovernError, click.ClickException, OSError) as error:
        code = _refuse(str(error))
    except click.Abort:
        code = 130
    except Exception:
        import traceback

        traceback.print_exc()
        click.echo("govern: this is a bug in govern; please report it with the lines above", err=True)
        code = 3
    gc.freeze()  # Or Python looks through every object again as it exits.
    sys.exit(code or 0)


def _refuse(message: str) -> int:
    click.echo(f"govern: {' '.join(message.split())}", err=True)
    return 2
