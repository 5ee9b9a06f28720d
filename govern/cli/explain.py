"""`govern explain`: a rule's manual page."""

from difflib import get_close_matches

import click

from govern.check.rules import all_rules
from govern.cli.common import format_option, print_json, print_lines
from govern.support.errors import GovernError


def _complete(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return [name for name in all_rules() if name.startswith(typed)]


@click.command("explain")
@click.argument("name", metavar="[RULE]", required=False, shell_complete=_complete)
@format_option()
def command(name: str | None, output_format: str) -> None:
    """Explain a rule of `govern check`, or list them all.

    \b
    Example:
      govern explain changelog-missing
    """
    rules = all_rules()
    if name is not None and name not in rules:
        close = get_close_matches(name, rules, n=1)
        remedy = "`govern explain` lists them"
        if close:
            remedy = f"did you mean {close[0]}?"
        raise GovernError(f"there is no rule {name!r}", remedy)
    if output_format == "json":
        fields = ("id", "severity", "waivable", "manual")
        chosen = [rule for rule in rules.values() if name in (None, rule.id)]
        print_json({"rules": [{field: getattr(rule, field) for field in fields} for rule in chosen]})
    elif name:
        print_lines([f"{name}: {rules[name].standing}", "", rules[name].manual])
    else:
        print_lines(f"{rule.id:<22} {rule.severity:<8} {rule.summary}" for rule in rules.values())
