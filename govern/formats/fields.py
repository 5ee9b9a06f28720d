"""Take values of the right type out of an entry. A wrong one raises `Malformed`, which names its place."""

from collections.abc import Callable
from typing import Any, TypeVar

from govern.formats.configs import Malformed
from govern.formats.load_values import WrongValue
from govern.model import values
from govern.support import limits
from govern.yaml.document import Keys

T = TypeVar("T")


class Field:
    """A value, and the keys that lead to it. Null is the same as absent."""

    def __init__(self, value: Any, keys: Keys = ()) -> None:
        self.value = value
        self.keys = keys

    def __getitem__(self, name: str) -> "Field":
        return Field(self.mapping().get(name), (*self.keys, name))

    @property
    def is_set(self) -> bool:
        return self.value is not None

    def malformed(self, reason: str) -> Malformed:
        return Malformed(self.keys, reason)

    def mapping(self) -> dict[str, Any]:
        """Empty where it is absent."""
        if not isinstance(self.value, dict | None):
            raise self.malformed("must be a mapping")
        return self.value or {}

    def items(self) -> list["Field"]:
        """Empty where it is absent."""
        if not isinstance(self.value, list | None):
            raise self.malformed("must be a list")
        return [Field(item, (*self.keys, index)) for index, item in enumerate(self.value or [])]

    def one_or_more(self) -> list["Field"]:
        """The items of a list, or else the value itself."""
        if self.value == []:
            raise self.malformed("is an empty list")
        if isinstance(self.value, list):
            return self.items()
        return [self]

    def text(self, default: str | None = None) -> str:
        """Without a default, it is required."""
        if self.value in (None, "") and default is not None:
            return default
        if self.value in (None, ""):
            raise self.malformed("is missing")
        if not isinstance(self.value, str):
            raise self.malformed("must be text")
        return self.value

    def count(self, default: int | None = None, *, least: int = 1) -> int:
        """Without a default, it is required."""
        if self.value is None and default is not None:
            return default
        if self.value is None:
            raise self.malformed("is missing")
        number = values.whole_number(self.value)
        if number is None or number < least:
            raise self.malformed(f"must be a whole number of at least {least}")
        return number

    def read(self, convert: Callable[[Any], T]) -> T:
        """`convert` is a function of `load_values`."""
        try:
            return convert(self.value)
        except WrongValue as error:
            raise self.malformed(f"must be {error}") from None

    def concurrency(self) -> int:
        number = self.count()
        if number > limits.CONCURRENCY:
            raise self.malformed(f"is above the limit of {limits.CONCURRENCY:,}")
        return number
