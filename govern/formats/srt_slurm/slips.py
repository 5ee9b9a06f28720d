"""Slips in a recipe that would start its engine with other flags than were meant."""

import json
import re
from collections.abc import Iterator
from typing import Any

from govern.engines import engine_named
from govern.formats.srt_slurm.recipes import Recipe
from govern.formats.violations import Objection
from govern.support.cache import Cache
from govern.support.hashing import hash_value
from govern.yaml.document import Keys, dig, dotted, leaves, mapping
from govern.yaml.validation import near_miss, shipped_schema, validate

_GROUPS = ("args", "env")
_BLOCK_PREFIXES = ("zip_override_", "override_")


def variant_slips(cache: Cache, recipe: Recipe) -> Iterator[Objection]:
    """Keys lead into the variant."""
    body = recipe.variant.body
    for keys, message, hint in cache.memo(f"variant:{hash_value(body)}", lambda: list(_mistyped(body))):
        # `file_slips` reports this one, whichever variants there are.
        if not _is_base_group(recipe.origin(keys).keys):
            yield Objection(keys, message, hint)
    yield from dropped_switches(recipe)
    for role in recipe.deployment.roles.values():
        keys = recipe.deployment.role_keys[role.name].args
        spellings: dict[str, str] = {}
        for name in mapping(body, *keys):
            if name.startswith("-"):
                message = f"the flag {name} would get two more dashes"
                yield Objection((*keys, name), message, "write it without them")
            first = spellings.setdefault(engine_named(role.engine).flag_name(name), name)
            if first != name:
                message = (
                    f"{first} and {name} are one flag; govern takes the later, and srt-slurm passes both"
                )
                yield Objection((*keys, name), message, "spell it one way", certain=False)


def file_slips(document: Any) -> Iterator[Objection]:
    """Keys lead into the file. These slips can vanish in a merge, or leave their variant unbound."""
    for role in mapping(document, "base", "roles"):
        for group in _GROUPS:
            keys = ("base", "roles", role, group)
            if not isinstance(dig(document, *keys), dict | None):
                yield Objection(keys, f"{dotted(keys)} must be a mapping", "write `name: value` lines")
    if "base" in mapping(document):
        yield from _misspelt_blocks(document)
    for at, value in leaves(document):
        yield from _value_slips(at, value)


def unbound_slips(document: Any) -> Iterator[Objection]:
    """A misspelt field may be why no point binds to the file. Keys lead into the file."""
    for block, body in mapping(document).items():
        if block == "base" or block.startswith(_BLOCK_PREFIXES):
            for keys, message, hint in _misspelt_fields(mapping(body)):
                yield Objection((block, *keys), message, hint)


def _misspelt_blocks(document: dict[str, Any]) -> Iterator[Objection]:
    """Any other block is ignored, since it may hold anchors."""
    for name in document:
        if name.startswith(_BLOCK_PREFIXES):
            continue
        words = re.split(r"[_-]", name)
        for prefix in _BLOCK_PREFIXES:
            length = prefix.count("_")
            start = "_".join(words[:length])
            if len(words) > length and near_miss(start, [prefix.removesuffix("_")]):
                meant = prefix + name[len(start) + 1 :]
                yield Objection((name,), f"{name} is not the name of an override", f"did you mean {meant}?")
                break


def dropped_switches(recipe: Recipe) -> Iterator[Objection]:
    """srt-slurm passes no flag for `false`, which leaves on what the engine has on by default."""
    for role in recipe.deployment.roles.values():
        keys = recipe.deployment.role_keys[role.name].args
        off_switches = engine_named(role.engine).off_switches
        for name, value in mapping(recipe.variant.body, *keys).items():
            off_switch = off_switches.get(name.replace("_", "-"))
            if value is False and off_switch and not role.arg(off_switch):
                message = f"`{name}: false` gives no flag, so {role.engine}'s default stays on"
                yield Objection((*keys, name), message, f"write `{off_switch}: true`", certain=False)


def _is_base_group(keys: Keys) -> bool:
    return len(keys) == 4 and keys[:2] == ("base", "roles") and keys[3] in _GROUPS


def _mistyped(body: dict[str, Any]) -> Iterator[tuple[Keys, str, str]]:
    schema = shipped_schema("recipe")
    for violation in validate(schema, body):
        hint = violation.hint or "correct it; `govern explain schema` says what is checked"
        yield violation.keys, violation.message, hint
    yield from _misspelt_fields(body)


def _misspelt_fields(body: dict[str, Any]) -> Iterator[tuple[Keys, str, str]]:
    schema = shipped_schema("recipe")
    shapes: dict[Keys, str] = {(): "Variant", ("benchmark",): "Benchmark"}
    for role in mapping(body, "roles"):
        shapes["roles", role] = "Role"
    for keys, shape in shapes.items():
        known = schema["$defs"][shape]["properties"]
        for name in mapping(body, *keys):
            meant = name not in known and near_miss(name, known)
            if meant:
                yield (*keys, name), f"{dotted((*keys, name))} is not a known field", f"did you mean {meant}?"


def _value_slips(keys: Keys, value: Any) -> Iterator[Objection]:
    name = next((key for key in reversed(keys) if isinstance(key, str)), "")
    if value is None and re.search(r"[:=\N{FULLWIDTH COLON}]", name):
        hint = "write a plain colon and a space before the value"
        yield Objection(keys, f"{name} is read as a name with no value", hint)
    if isinstance(value, str) and re.match(r'\s*\{\s*"', value):
        try:
            json.loads(value)
        except json.JSONDecodeError as error:
            hint = f"see character {error.pos + 1} of the value"
            yield Objection(keys, f"{name} is not valid JSON: {error.msg}", hint)
        except (ValueError, RecursionError):
            yield Objection(keys, f"{name} is JSON that is too large to read", "shorten it")
