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
    successors: tuple[str, ...] = ()
    """The patterns that took over, if it is no longer built."""
    platform: str | None = None
    """The architecture that a build must have, where that is known."""

    @property
    def key(self) -> tuple[str, str]:
        return self.image.name, self.pattern.replace("{release}", "{version}")

    @property
    def names_commit(self) -> bool:
        return "commit}" in self.pattern

    @property
    def names_date(self) -> bool:
        return "{date}" in self.pattern

    @property
    def is_nightly(self) -> bool:
        return self.names_commit or self.names_date

    @property
    def is_one_tag(self) -> bool:
        """Whether nothing varies, so that there are no builds to choose among."""
        return "{" not in self.pattern

    def spelled(self, image: Reference) -> "Family":
        return replace(self, image=Reference(image.prefix, image.path))

    def of_releases(self) -> "Family":
        """The same family, with each version taken for a git tag of the upstream."""
        return replace(self, pattern=self.pattern.replace("{version}", "{release}"))

    def members(self, tags: list[str]) -> dict[str, dict[str, str]]:
        """The family's tags, each with its varying parts."""
        # People shorten a 40-digit hash when they quote a tag, so the other length is a second try.
        swapped = re.sub(_FIELD, _with_other_hash_length, self.pattern)
        return _matching(self.pattern, tags) or _matching(swapped, tags)

    def __str__(self) -> str:
        return f"{self.image}:{self.pattern}"


def match(pattern: str, tag: str) -> dict[str, str] | None:
    """The varying parts of a tag that fits the pattern from end to end. Either kind of hash is `commit`."""
    expression, names = _compile(pattern)
    found = expression.fullmatch(tag)
    if found is None:
        return None
    return dict(zip(names, found.groups(), strict=True))


def infer(tag: str) -> str:
    """The pattern of the family that a tag belongs to. A floating tag is its own pattern."""
    pattern = _with_commit_field(tag)
    pattern = re.sub(rf"(?<![0-9])(?:{_DATE})(?![0-9A-Za-z])", "{date}", pattern, count=1)
    # A version elsewhere, as in `cu13.0.1`, names the stack and must not vary.
    return re.sub(rf"(^v?|[-_]v){_VERSION}(?![0-9A-Za-z])", r"\1{version}", pattern, count=1)


def is_date(text: str) -> bool:
    return re.fullmatch(_DATE, text) is not None


def is_floating(tag: str) -> bool:
    """Whether nothing in the tag ties it to one build: no commit, no date, no version."""
    return infer(tag) == tag and not re.search(r"[0-9]+\.[0-9]+\.[0-9]+", tag)


def _with_commit_field(tag: str) -> str:
    """The tag with a field in place of its hash: the last full one, or else the last short one."""
    words = re.split(r"([-_.])", tag)
    full = []
    short = []
    for index, word in enumerate(words):
        if re.fullmatch(r"g?[0-9a-f]{40}", word):
            full.append(index)
        elif re.fullmatch(r"g?[0-9a-f]{7,12}", word):
            short.append(index)
    # Eight digits are also valid hex, so the first that spell a day are the date, and a later run the hash.
    dates = [index for index in short if is_date(words[index])]
    if dates:
        short.remove(dates[0])

    if full:
        index, field = full[-1], "{commit}"
    elif short:
        index, field = short[-1], "{short-commit}"
    else:
        return tag
    # `git describe` puts a g before the hash.
    if words[index].startswith("g"):
        field = f"g{field}"
    words[index] = field
    return "".join(words)


def _with_other_hash_length(field: re.Match[str]) -> str:
    return {"{commit}": "{short-commit}", "{short-commit}": "{commit}"}.get(field[0], field[0])


def _matching(pattern: str, tags: list[str]) -> dict[str, dict[str, str]]:
    found = {}
    for tag in tags:
        parts = match(pattern, tag)
        if parts is not None:
            found[tag] = parts
    return found


@cache
def _compile(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    """The pattern as a regular expression, and the name of each of its groups."""
    pieces = re.split(_FIELD, pattern)
    literals, fields = pieces[::2], pieces[1::2]
    expression = re.escape(literals[0])
    for field, literal in zip(fields, literals[1:], strict=True):
        expression += f"({_FIELDS[field]}){re.escape(literal)}"
    names = [field.removeprefix("short-") for field in fields]
    return re.compile(expression), names
