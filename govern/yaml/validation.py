"""Validate data against a JSON Schema, and say what is wrong in plain words."""

import json
from collections.abc import Callable, Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from govern.support.errors import GovernError
from govern.yaml.conformance import surely_fits
from govern.yaml.document import Keys, dotted, mapping

_TYPES = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "null": "empty",
    "number": "a number",
    "object": "a mapping",
    "string": "text",
}


class Violation(NamedTuple):
    keys: Keys
    message: str
    hint: str = ""
    unknown: bool = False
    """The field is not in the schema. With a hint, it is close to one that is."""


@cache
def shipped_schema(name: str) -> dict[str, Any]:
    package = Path(__file__).parents[1]
    # A wheel has the schemas inside the package, and a checkout has them beside it.
    folder = package / "schemas"
    if not folder.is_dir():
        folder = package.parent / "schemas"
    schema: dict[str, Any] = json.loads((folder / f"{name}.schema.json").read_bytes())
    return schema


def validate(schema: dict[str, Any], value: Any, *, brief: bool = False) -> Iterator[Violation]:
    """With `brief`, messages name a field without the way to it, for callers that give its line."""
    if surely_fits(schema, value):
        return
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # An empty registry, so that a `$ref` in a repository's own schema never fetches a URL.
    validator = _dialect(schema)(schema, registry=Registry())
    seen = set()
    try:
        errors = list(validator.iter_errors(value))
    except Unresolvable as missing:
        raise GovernError(f"a schema refers to {missing.ref}, which is not inside it", "inline it") from None
    named = dotted
    if brief:
        named = _last_name
    for error in errors:
        for violation in _explain(error, named):
            if violation not in seen:
                seen.add(violation)
                yield violation


def is_schema(value: Any) -> bool:
    from jsonschema import SchemaError

    try:
        _dialect(mapping(value)).check_schema(value)
    except SchemaError:
        return False
    return isinstance(value, dict)


def _dialect(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator, validators

    return validators.validator_for(schema, Draft202012Validator)


def near_miss(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is a slip for."""
    spellings = {word.lower().replace("_", "-"): word for word in known}
    close = get_close_matches(name.lower().replace("_", "-"), spellings, n=1, cutoff=0.85)
    swapped = [word for word in spellings if sorted(word) == sorted(name)]
    return next((spellings[word] for word in close + swapped), None)


def _explain(error: Any, named: Callable[[Keys], str]) -> Iterator[Violation]:
    keys: Keys = tuple(error.absolute_path)
    name = named(keys) or "the value"
    value = error.instance
    match error.validator:
        case "anyOf" if _of_fitting_type(error):
            for inner in _of_fitting_type(error):
                yield from _explain(inner, named)
        case "anyOf" | "type":
            causes = error.context or [error]
            options = [inner.validator_value for inner in causes if inner.validator == "type"]
            wanted = " or ".join(_TYPES.get(str(kind), str(kind)) for kind in options if kind != "null")
            message = f"{name} must be {wanted}, not {_shown(value)}"
            yield Violation(keys, message, _quoting_hint(value, options))
        case "additionalProperties":
            known = error.schema.get("properties", {})
            for field in value:
                if field not in known:
                    message = f"{named((*keys, field))} is not a known field"
                    yield Violation((*keys, field), message, _spelling_hint(field, known), unknown=True)
        case "required":
            for field in error.validator_value:
                if field not in value:
                    yield Violation((*keys, field), f"{named((*keys, field))} is missing")
        case "enum" | "const":
            choices = [str(error.validator_value)]
            if error.validator == "enum":
                choices = list(map(str, error.validator_value))
            message = f"{name} must be one of {', '.join(choices)}, not {_shown(value)}"
            yield Violation(keys, message, _spelling_hint(str(value), choices))
        case "minItems" | "minLength" | "minProperties" if not value:
            yield Violation(keys, f"{name} is empty")
        case "pattern" if "errorMessage" in error.schema:
            yield Violation(keys, f"{name} {error.schema['errorMessage']}, not {_shown(value)}")
        case _:
            yield Violation(keys, f"{name}: {error.message:.200}")


def _spelling_hint(name: str, known: Iterable[str]) -> str:
    meant = near_miss(name, known)
    if meant:
        return f"did you mean {meant}?"
    return ""


def _last_name(keys: Keys) -> str:
    name = next((key for key in reversed(keys[1:]) if isinstance(key, str)), "it")
    if len(keys) > 1 and isinstance(keys[-1], int):
        return f"an item of {name}"
    return name


def _of_fitting_type(error: Any) -> list[Any]:
    """The errors of the alternatives that the value at least has the type of."""
    context = error.context or []
    ruled_out = {inner.schema_path[0] for inner in context if inner.validator == "type" and not inner.path}
    return [inner for inner in context if inner.schema_path[0] not in ruled_out]


def _shown(value: Any) -> str:
    if value is None:
        return "empty"
    return f"{value!r:.60}"


def _quoting_hint(value: Any, wanted: list[Any]) -> str:
    if "string" in wanted and isinstance(value, dict):
        return "quote text that holds a colon and a space"
    if "string" in wanted and isinstance(value, int | float):
        return "put it in quotes"
    if not isinstance(value, str):
        return ""
    if value.replace(".", "").isdigit() or value.lower() in ("true", "false"):
        return "remove the quotes"
    return ""
