"""Slips in a recipe that would start its engine with other flags than were meant."""

import json
import re
from collections.abc import Iterator
from typing import Any

from govern.changes.origins import recipe_place
from govern.check.findings import Fault
from govern.check.review import Scope
from govern.model import engines
from govern.model.points import Recipe
from govern.support.hashing import hash_value
from govern.yaml.document import Keys, dig, dotted, leaves, mapping

Slip = tuple[Keys, str, str]
"""Where, what, and the remedy."""

_GROUPS = ("args", "env")


def recipe_faults(scope: Scope) -> Iterator[Fault]:
    snapshot = scope.snapshot
    judged = set()
    for point in scope.points:
        if (recipe := point.recipe) and (variant := (recipe.path, recipe.variant.selector)) not in judged:
            judged.add(variant)
            for keys, message, hint in _variant_slips(scope, recipe):
                path, at = recipe_place(snapshot, recipe, keys)
                if not _is_base_group(at):
                    yield Fault(path, at, message, hint, point.config, point, per_point=False)
    # These are sought in the file, since a slip can vanish in a merge or leave its variant unbound.
    for path in scope.files:
        written = snapshot.yaml(path).value
        for role in mapping(written, "base", "roles"):
            for at in (("base", "roles", role, name) for name in _GROUPS):
                if not isinstance(dig(written, *at), dict | None):
                    yield Fault(path, at, f"{dotted(at)} must be a mapping", "write `name: value` lines")
        for keys, value in leaves(written):
            for message, hint in _value_slips(keys, value):
                yield Fault(path, keys, message, hint)


def _is_base_group(at: Keys) -> bool:
    return len(at) == 4 and at[:2] == ("base", "roles") and at[3] in _GROUPS


def _variant_slips(scope: Scope, recipe: Recipe) -> list[Slip]:
    body = recipe.variant.body
    found = list(scope.snapshot.cache.memo(f"variant:{hash_value(body)}", lambda: list(_mistyped(body))))
    for role in engines.roles(body).values():
        found += [
            ((*role.args_keys, name), f"the flag {name} would get two more dashes", "write it without them")
            for name in role.args
            if name.startswith("-")
        ]
    return found


def _mistyped(body: dict[str, Any]) -> Iterator[Slip]:
    from govern.yaml.validation import near_miss, shipped_schema, validate

    schema = shipped_schema("recipe")
    for violation in validate(schema, body):
        yield violation.keys, violation.message, violation.hint or "see docs/configs.md"
    parts: dict[Keys, str] = {(): "Variant", ("benchmark",): "Benchmark"}
    parts |= {("roles", role): "Role" for role in mapping(body, "roles")}
    for keys, shape in parts.items():
        written = mapping(dig(body, *keys))
        known = schema["$defs"][shape]["properties"]
        for name in (name for name in written if name not in known):
            if meant := near_miss(name, known):
                yield (*keys, name), f"{dotted((*keys, name))} is not a known field", f"did you mean {meant}?"


def _value_slips(keys: Keys, value: Any) -> Iterator[tuple[str, str]]:
    name = next((key for key in reversed(keys) if isinstance(key, str)), "")
    if value is None and re.search(r"[:=\N{FULLWIDTH COLON}]", name):
        yield f"{name} is read as a name with no value", "write a plain colon and a space before the value"
    if isinstance(value, str) and re.match(r'\s*\{\s*"', value):
        try:
            json.loads(value)
        except json.JSONDecodeError as error:
            yield f"{name} is not valid JSON: {error.msg}", f"see character {error.pos + 1} of the value"
        except (ValueError, RecursionError):
            yield f"{name} is JSON that is too large to read", "shorten it"
