"""Check a config or a changelog entry against its schema."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from govern.settings.layout import Layout
from govern.settings.scenarios import SCENARIOS
from govern.yaml.document import Keys
from govern.yaml.validation import shipped_schema, validate

Violations = list[tuple[Keys, str, str, bool]]
"""Plain data, for the cache: where, what, the remedy, and whether the field is only unknown."""


class Objection(NamedTuple):
    """Something wrong with one value of an entry."""

    keys: Keys
    message: str
    hint: str = ""
    certain: bool = True


def violations(schema: str | dict[str, Any], container: Any) -> Violations:
    """`container` is a master with one config, or a changelog with one entry. Keys start inside that one."""
    if isinstance(schema, str):
        schema = shipped_schema(schema)
    found = validate(schema, container, brief=True)
    return [(keys[1:], message, hint, unknown) for keys, message, hint, unknown in found]


def graded(layout: Layout, found: Violations) -> Iterator[Objection]:
    """An unknown field only warns, unless it is a near miss of a known one."""
    for keys, message, hint, unknown in found:
        if not unknown:
            yield Objection(keys, message, hint)
        elif keys[:-1] == ("scenarios",):
            yield Objection(keys, message, hint or f"a scenario is one of {', '.join(SCENARIOS)}")
        elif keys[-1] not in layout.extra_fields:
            certain = bool(hint)
            hint = hint or "if it is meant, list it under layout.extra-fields in govern.toml"
            yield Objection(keys, message, hint, certain)
