"""The rules. Each is a function from a review to faults, and its docstring is its manual page."""

from collections.abc import Callable, Iterable
from importlib import import_module
from inspect import cleandoc
from typing import TYPE_CHECKING, NamedTuple

from govern.model.faults import Fault

if TYPE_CHECKING:
    from govern.check.review import Review

Find = Callable[["Review"], Iterable[Fault]]

_MODULES = (
    "syntax",
    "schema",
    "changelog_bytes",
    "changelog_coverage",
    "ungoverned",
    "changelog_link",
    "changelog_stale",
    "placeholder",
    "append_only",
    "recipes",
    "scripts",
    "forbidden",
    "speculation",
    "curves",
    "retired",
    "shared_input",
    "results_missing",
    "gate_changed",
    "waivers",  # Last, because a waiver is unused only if it excused nothing in the rules before.
)


class Rule(NamedTuple):
    id: str
    severity: str
    """The default: `error`, `warning` or `off`."""
    waivable: bool
    manual: str
    """Markdown. The first line says when the rule fires."""
    find: Find

    @property
    def summary(self) -> str:
        return self.manual.partition("\n")[0]

    @property
    def standing(self) -> str:
        if self.waivable:
            return f"{self.severity} by default"
        return f"{self.severity} by default; cannot be waived"


def rule(name: str, severity: str, *, waivable: bool = True) -> Callable[[Find], Rule]:
    return lambda find: Rule(name, severity, waivable, cleandoc(find.__doc__ or ""), find)


def all_rules() -> dict[str, Rule]:
    rules = {}
    for name in _MODULES:
        for found in vars(import_module(f"{__name__}.{name}")).values():
            if isinstance(found, Rule):
                rules[found.id] = found
    return rules
