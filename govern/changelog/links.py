"""Pull request links: the canonical form, and the placeholder that stands in until there is a number."""

import re
from collections import Counter

from govern.changelog.entries import Changelog

PENDING = "XXX"

_RECENT = 20
_ANY_FORM = re.compile(r"https?://\S+/(?:pull|pulls|pull-requests|merge_requests)/([0-9]+|XXX)")
_NUMBERED = re.compile(rb"""pr-link: *["']?(https?://\S+/)[0-9]+["']?\s*$""", re.MULTILINE)


class LinkForm:
    """The form from settings, such as `https://host/team/repo/pull/{pr}`, or else that of recent entries."""

    def __init__(self, setting: str | None, history: Changelog) -> None:
        self.template = setting or _usual_template(history)
        """None where nothing says what the form is. Any forge's pull request link is then accepted."""

    def link(self, number: int | str) -> str | None:
        return self.template and self.template.replace("{pr}", str(number))

    def number(self, link: str) -> str | None:
        """The number in a canonical link, `XXX` for an allowed placeholder, and otherwise None."""
        if link == PENDING:
            return PENDING
        if self.template is None:
            found = _ANY_FORM.fullmatch(link)
        else:
            before, _, after = map(re.escape, self.template.partition("{pr}"))
            found = re.fullmatch(f"{before}([0-9]+|{PENDING}){after}", link)
        if found is None:
            return None
        return found[1]


def waiver_name(number: str) -> re.Pattern[str]:
    """Finds the number where text names its waiver, or a translation of that."""
    return re.compile(rf"\b{number}(?=(?:_\w+)?\.md\b)")


def is_pull_request(link: str) -> bool:
    """Of any repository, on any forge."""
    return _ANY_FORM.fullmatch(link) is not None


def _usual_template(history: Changelog) -> str | None:
    """The commonest recent form. Two entries in a row set a new one, as when a repository is renamed."""
    links = [_NUMBERED.search(entry.text) for entry in history.entries[-_RECENT:]]
    recent = [link[1] for link in links if link]
    if not recent:
        return None
    prefix = recent[-1]
    if recent[-2:] != [prefix, prefix]:
        [(prefix, _)] = Counter(reversed(recent)).most_common(1)
    return prefix.decode(errors="replace") + "{pr}"
