"""How people name an upstream change: `vllm#58510`, `owner/repo#N`, `vllm@1a2b3c4`, or a URL."""

import re
from dataclasses import dataclass

from govern.support.errors import GovernError

_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"
_NUMBER = r"(?P<number>[1-9][0-9]{0,8})"
_SHA = r"(?P<sha>[0-9a-fA-F]{7,40})"
_SHORT = rf"(?P<project>{_NAME}(?:/{_NAME})?)(?:#{_NUMBER}|@{_SHA})"
_URL = (
    rf"(?:https?://)?(?:www\.)?(?P<host>[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+)/(?P<project>{_NAME}/{_NAME})"
    rf"/(?:pull/{_NUMBER}|commit/{_SHA})(?![0-9A-Za-z])"
)


@dataclass(frozen=True)
class UpstreamChange:
    """A pull request by number, or a commit by hash."""

    project: str
    number: int | None = None
    sha: str | None = None
    host: str = "github.com"

    def __str__(self) -> str:
        if self.number:
            return f"{self.project}#{self.number}"
        return f"{self.project}@{self.sha}"


def parse_change(text: str) -> UpstreamChange:
    typed = text.strip().replace(" #", "#")
    found = re.fullmatch(_SHORT, typed) or re.fullmatch(rf"{_URL}(?:[/?#.]\S*)?", typed)
    if not found:
        raise GovernError(
            f"{without_credentials(text)[:200]!r} names no pull request or commit",
            "write NAME#N, OWNER/REPO#N, NAME@SHA (7 to 40 digits), or the URL of either",
        )
    return _change(found)


def changes_in(prose: str) -> list[UpstreamChange]:
    """The changes that a text links to or names, each once."""
    links = re.finditer(rf"(?<![\w.-]){_URL}", prose)
    names = re.finditer(rf"(?<![\w/.-]){_SHORT}\b", prose)
    changes = [_change(found) for found in (*links, *names)]
    return list(dict.fromkeys(changes))


def without_credentials(text: str) -> str:
    """The text with any `user:secret@` taken out of its URLs."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _change(found: re.Match[str]) -> UpstreamChange:
    host = found.groupdict().get("host", "github.com").lower()
    if found["number"]:
        return UpstreamChange(found["project"], number=int(found["number"]), host=host)
    return UpstreamChange(found["project"], sha=found["sha"].lower(), host=host)
