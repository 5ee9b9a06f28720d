"""`govern images`: each pin's state in its registry."""

import click

from govern.cli.common import Invocation, format_option, given_options, print_json, print_lines, progress
from govern.cli.options import complete_points


@click.command("images")
@click.argument("names", nargs=-1, metavar="[KEY]...", shell_complete=complete_points)
@format_option()
@given_options
@click.pass_obj
def command(invocation: Invocation, /, names: tuple[str, ...], output_format: str) -> int:
    """Audit every pinned image in its registry.

    A pin is present, gone, moved (its tag has another digest), expiring, floating, or unchecked. Each
    has its age, and how many builds it is behind. For a waived patch, it says whether the pinned image or a
    newer one has the upstream fix.

    Exits 1 if a pin is gone or moved, or else 2 if one could not be checked.

    \b
    Examples:
      govern images
      govern images 'kimik3-*' --format json
    """
    from govern.check.upstream_fixes import audit_images
    from govern.output.images import audit_json, audit_lines

    with invocation.project() as project:
        snapshot = project.at()
        audit = audit_images(snapshot, names, progress, use_cache=invocation.use_cache)
        if output_format == "json":
            print_json(audit_json(snapshot, audit))
        else:
            print_lines(audit_lines(snapshot, audit))
    if audit.has_broken_pin:
        return 1
    if audit.has_unchecked_pin:
        return 2
    return 0
