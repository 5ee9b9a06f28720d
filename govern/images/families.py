"""Tag families: one repository, and a whole-tag pattern in which only commit, date and version vary."""

import re
from dataclasses import dataclass, replace
from functools import cache

from govern.model.reference import Reference

_DAY = r"20[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])"
_DASHED_DAY = r"20[0-9]{2}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])"
_DATE = rf"{_DAY}(?:[0-9]{{2}}){{0,3}}|{_DASHED_DAY}"
_VERSION = r"[0-9]+(?:\.[0-9]+)+(?:\.?(?:a|b|rc|post|dev)[0-9]+)*"
_FIELDS = {
    "commit": "[0-9a-f]{40}",
    "short-commit": "[0-9a-f]{7,12}",
    "date": _DATE,
    "version": _VERSION,
    "release": _VERSION,
}
_FIELD = r"\{([a-z-]+)\}"


@dataclass(frozen=True)
class Family:
    image: Reference
    """The repository, in the spelling to answer with."""
    pattern: str
    upstream: str | None = None
    keep: int | None = None
    replaces: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[str, str]:
        return self.image.name, self.pattern

    @property
    def names_commit(self) -> bool:
        return "commit}" in self.pattern

    @property
    def is_nightly(self) -> bool:
        return self.names_commit or "{date}" in self.pattern

    def spelled(self, image: Reference) -> "Family":
        return replace(self, image=Reference(image.prefix, image.path))

    def members(self, tags: list[str]) -> dict[str, dict[str, str]]:
        """The family's tags, each with its varying parts."""
        # People shorten a 40-digit hash when they quote a tag, so the other length is a second try.
        swapped = re.sub(
            r"\{(short-)?commit\}", lambda m: "{commit}" if m[1] else "{short-commit}", self.pattern
        )
        for pattern in (self.pattern, swapped):
            if found := {tag: parts for tag in tags if (parts := match(pattern, tag)) is not None}:
                return found
        return {}

    def __str__(self) -> str:
        return f"{self.image}:{self.pattern}"


def match(pattern: str, tag: str) -> dict[str, str] | None:
    """The varying parts of a tag that fits the pattern from end to end. Either kind of hash is `commit`."""
    expression, names = _compile(pattern)
    found = expression.fullmatch(tag)
    return dict(zip(names, found.groups(), strict=True)) if found else None


def infer(tag: str) -> str:
    """The pattern of the family that a tag belongs to. A floating tag is its own pattern."""
    words = re.split(r"([-_.])", tag)
    hashes = [i for i, word in enumerate(words) if re.fullmatch(r"g?(?:[0-9a-f]{7,12}|[0-9a-f]{40})", word)]
    # Eight digits are also valid hex, so the first that spell a day are the date, and a later run the hash.
    date = next((i for i in hashes if is_date(words[i])), None)
    if hashes := [i for i in hashes if i != date]:
        at = max(hashes, key=lambda i: (len(words[i]) >= 40, i))
        words[at] = "g" * words[at].startswith("g") + (
            "{commit}" if len(words[at]) >= 40 else "{short-commit}"
        )
    pattern = re.sub(rf"(?<![0-9])(?:{_DATE})(?![0-9A-Za-z])", "{date}", "".join(words), count=1)
    # A version elsewhere, as in `cu13.0.1`, names the stack and must not vary.
    return re.sub(rf"(^v?|[-_]v){_VERSION}(?![0-9A-Za-z])", r"\1{version}", pattern, count=1)


def is_date(text: str) -> bool:
    return re.fullmatch(_DATE, text) is not None


def is_floating(tag: str) -> bool:
    """Whether nothing in the tag ties it to one build: no commit, no date, no version."""
    return infer(tag) == tag and not re.search(r"[0-9]+\.[0-9]+\.[0-9]+", tag)


@cache
def _compile(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    pieces = re.split(_FIELD, pattern)
    text = "".join(f"({_FIELDS[piece]})" if i % 2 else re.escape(piece) for i, piece in enumerate(pieces))
    return re.compile(text), [name.removeprefix("short-") for name in pieces[1::2]]
