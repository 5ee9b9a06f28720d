"""Tell that data fits a JSON Schema without importing jsonschema, which takes a fifth of the hook's time.

The answer is "surely" or "perhaps not". A keyword that is not listed here gives the second, and so does any
doubt. jsonschema then decides, and says what is wrong.
"""

import re
from collections.abc import Callable
from typing import Any

_ANNOTATIONS = frozenset({"$defs", "default", "description", "errorMessage", "title"})
_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_DEFINITIONS = "#/$defs/"
_DEEPEST = 50
_TYPES: dict[str, tuple[type, ...]] = {
    "array": (list,),
    "boolean": (bool,),
    "integer": (int,),
    "null": (type(None),),
    "number": (int, float),
    "object": (dict,),
    "string": (str,),
}
# For each keyword, the types of value that it applies to, and what it asks of one.
_BOUNDS: dict[str, tuple[tuple[type, ...], Callable[[Any, Any], bool]]] = {
    "exclusiveMinimum": ((int, float), lambda value, bound: value > bound),
    "maximum": ((int, float), lambda value, bound: value <= bound),
    "minimum": ((int, float), lambda value, bound: value >= bound),
    "minItems": ((list,), lambda value, length: len(value) >= length),
    "minLength": ((str,), lambda value, length: len(value) >= length),
    "pattern": ((str,), lambda value, pattern: re.search(pattern, value) is not None),
    "required": ((dict,), lambda value, names: all(name in value for name in names)),
}


def surely_fits(schema: dict[str, Any], value: Any) -> bool:
    if schema.get("$schema") != _DIALECT:
        return False
    rules = {keyword: argument for keyword, argument in schema.items() if keyword != "$schema"}
    return _Fitting(schema.get("$defs", {})).fits(rules, value, 0)


class _Fitting:
    def __init__(self, definitions: dict[str, Any]) -> None:
        self._definitions = definitions

    def fits(self, schema: Any, value: Any, depth: int) -> bool:
        if not isinstance(schema, dict):
            return schema is True
        if depth > _DEEPEST:
            return False
        keywords = [keyword for keyword in schema if keyword not in _ANNOTATIONS]
        return all(self._obeys(schema, keyword, value, depth + 1) for keyword in keywords)

    def _obeys(self, schema: dict[str, Any], keyword: str, value: Any, depth: int) -> bool:
        argument = schema[keyword]
        if keyword in _BOUNDS:
            types, holds = _BOUNDS[keyword]
            return type(value) not in types or holds(value, argument)
        match keyword:
            case "type":
                return isinstance(argument, str) and type(value) in _TYPES[argument]
            case "enum":
                return isinstance(value, str) and value in argument
            case "anyOf":
                return any(self.fits(option, value, depth) for option in argument)
            case "$ref" if argument.startswith(_DEFINITIONS):
                return self.fits(self._definitions.get(argument.removeprefix(_DEFINITIONS)), value, depth)
            case "items" if isinstance(value, list):
                return all(self.fits(argument, item, depth) for item in value)
            case "properties" if isinstance(value, dict):
                return all(self.fits(argument.get(name, True), value[name], depth) for name in value)
            case "additionalProperties" if isinstance(value, dict):
                others = value.keys() - schema.get("properties", {}).keys()
                return all(self.fits(argument, value[name], depth) for name in others)
            case "items" | "properties" | "additionalProperties":
                return True
        return False
