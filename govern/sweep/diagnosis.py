"""One line of `govern doctor`."""

from typing import Literal, NamedTuple


class Diagnosis(NamedTuple):
    subject: str
    status: Literal["ok", "lacking", "unknown"]
    detail: str
    remedy: str | None = None


def sound(subject: str, detail: str) -> Diagnosis:
    return Diagnosis(subject, "ok", detail)


def lacking(subject: str, detail: str, remedy: str) -> Diagnosis:
    return Diagnosis(subject, "lacking", detail, remedy)


def unknown(subject: str, detail: str, remedy: str) -> Diagnosis:
    return Diagnosis(subject, "unknown", detail, remedy)
