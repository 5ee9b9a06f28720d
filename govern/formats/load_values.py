"""Read the values of a load's settings, which files write as numbers or as text."""

import math
from typing import Any

from govern.model import values


class WrongValue(Exception):
    """Says what the value must be."""


def number(value: Any) -> float:
    """A whole number comes back as an integer, so that 4 and 4.0 give one fingerprint."""
    read = values.real_number(value)
    if read is None:
        raise WrongValue("a number")
    if read == int(read):
        return int(read)
    return read


def rate(value: Any) -> float | None:
    """Zero and infinity both mean no limit."""
    if _is_infinite(value) or values.real_number(value) == 0:
        return None
    return _above_zero(value)


def burstiness(value: Any) -> float:
    if _is_infinite(value):
        return math.inf
    return _above_zero(value)


def count(value: Any) -> int:
    read = values.whole_number(value)
    if read is None or read < 0:
        raise WrongValue("a whole number")
    return read


def positive_count(value: Any) -> int:
    read = values.whole_number(value)
    if read is None or read < 1:
        raise WrongValue("a whole number above 0")
    return read


def ratio(value: Any) -> float:
    read = values.real_number(value)
    if read is None or not 0 < read <= 1:
        raise WrongValue("a number above 0 and at most 1")
    return read


def switch(value: Any) -> bool:
    text = str(value).lower()
    if text not in ("true", "false"):
        raise WrongValue("true or false")
    return text == "true"


def _is_infinite(value: Any) -> bool:
    return str(value).strip().lower() in ("inf", "infinity")


def _above_zero(value: Any) -> float:
    read = values.real_number(value)
    if read is None or read <= 0:
        raise WrongValue("a number above 0, or inf")
    return number(read)
