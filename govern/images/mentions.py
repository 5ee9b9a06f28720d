"""Which earlier commits the words after `Revert` or `Reland` name.

GitHub writes `Revert "TITLE (#N)"`, and people then edit it: the closing quote goes, the title is cut short
or loses its `[Tag]`, or only a number is left. A number decides where there is one. A title is looked up as
it is written, and failing that by its words among the recent commits of the main branch.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from govern.images.history import UpstreamCommit, UpstreamHistory, own_number

_RECENT_COMMITS = 2000
_FEWEST_WORDS_IN_CUT_TITLE = 3
_NUMBER = r"(?:# ?|PR[- ]?#? ?|https?://\S+/pull/)([0-9]{1,9})\b"
_NUMBERS = rf"(?:(?:of|PRs?|pull requests?|and|[,&(])?\s*{_NUMBER}\)?\s*)+"
_QUOTED = re.compile(r'["“](.*)["”]|["“](.*)|\'(.*)\'')
_CUT_SHORT = re.compile(r'(?:…|\.\.\.)["”\s]*$')
_LEADING_TAGS = re.compile(r"(?:\s*\[[^\]]*\])*")
_SMALL_WORDS = {"a", "an", "and", "on", "the"}
# Before a number, these say that it is cited, or that a part of it is meant.
_CITING_WORDS = {"after", "by", "fix", "fixes", "for", "from", "in", "of", "see", "since", "to", "until"}


class _Wording(NamedTuple):
    """A title without its case and punctuation."""

    tags: frozenset[str]
    words: list[str]


class EarlierCommits:
    """The commits that a message can name. Each is added after its own message is read."""

    def __init__(self, history: UpstreamHistory) -> None:
        self._history = history
        self._count = 0
        self._by_number: dict[int, list[UpstreamCommit]] = defaultdict(list)
        self._by_title: dict[str, list[UpstreamCommit]] = defaultdict(list)
        self._wordings: dict[int, _Wording] = {}

    def add(self, commit: UpstreamCommit) -> None:
        self._count += 1
        self._by_title[title_of(commit.headline)].append(commit)
        if commit.number:
            self._by_number[commit.number].append(commit)

    def numbered(self, numbers: list[str]) -> list[UpstreamCommit]:
        """For each number, its merge and its backports. A fork uses a number again, and means its own."""
        commits = []
        for number in numbers:
            same_number = self._by_number.get(int(number), [])
            merges = [commit for commit in same_number if self._history.landing(commit)]
            if merges:
                commits += self.with_twins(merges[-1])
            else:
                commits += same_number
        return commits

    def with_twins(self, commit: UpstreamCommit) -> list[UpstreamCommit]:
        """The earlier commits with this one's number that are the same change."""
        twins = []
        for other in self._by_number.get(commit.number or 0, []):
            if not self._history.landing(other) or title_of(other.subject) in commit.subject:
                twins.append(other)
        return twins

    def named(self, text: str) -> list[UpstreamCommit]:
        quoted = _QUOTED.match(text)
        if quoted:
            subject = quoted[quoted.lastindex or 0].strip()
            return self._with_own_number(subject) or self._titled(subject, text)
        numbers = re.match(_NUMBERS, text, re.I)
        if numbers:
            return self.numbered(numbers_in(numbers[0]))
        same_number = self._with_own_number(text)
        if not same_number:
            return self._titled(text, text) or self._described(text)
        # Unquoted, `Revert the workaround (#12)` may only cite #12.
        if _wording(text).words == self._wording_of(same_number[0]).words:
            return same_number
        return []

    def resembling(self, text: str) -> list[UpstreamCommit]:
        """The newest commit whose words all stand in a quoted title: it may have been retitled."""
        if not _QUOTED.match(text):
            return []
        quoted_words = set(_wording(text).words)
        for commit in self._recent():
            words = self._wording_of(commit).words
            if len(words) > _FEWEST_WORDS_IN_CUT_TITLE and quoted_words.issuperset(words):
                return [commit]
        return []

    def _with_own_number(self, subject: str) -> list[UpstreamCommit]:
        number = own_number(subject)
        if number is None:
            return []
        return self.numbered([str(number)])

    def _titled(self, subject: str, text: str) -> list[UpstreamCommit]:
        same_title = self._by_title.get(title_of(subject)) or self._by_title.get(subject)
        if not same_title:
            same_title = self._worded_like(subject)
        # Titles repeat, and a number beside the title says which is meant.
        cited_numbers = numbers_in(text)
        cited = [commit for commit in same_title if str(commit.number) in cited_numbers]
        if cited:
            return cited[-1:]
        if len({title_of(commit.headline) for commit in same_title}) > 1:
            return []
        on_main_branch = [commit for commit in same_title if self._history.landing(commit)]
        return on_main_branch[-1:]

    def _worded_like(self, subject: str) -> list[UpstreamCommit]:
        """Recent commits with these words, oldest first. Either side may lack tags that the other has."""
        wanted = _wording(subject)
        is_cut = bool(_CUT_SHORT.search(subject))
        if not wanted.words or (is_cut and len(wanted.words) < _FEWEST_WORDS_IN_CUT_TITLE):
            return []
        start = " ".join(wanted.words)
        found = []
        for commit in self._recent():
            tags, words = self._wording_of(commit)
            has_words = words == wanted.words or (is_cut and " ".join(words).startswith(start))
            if has_words and (tags >= wanted.tags or tags <= wanted.tags):
                found.append(commit)
        return found[::-1]

    def _described(self, text: str) -> list[UpstreamCommit]:
        """In `FA on ViT #1 and #2`, the words stand in the title of each number, so they only describe it."""
        found = re.search(rf" {_NUMBERS}\.?$", text, re.I)
        if found is None:
            return []
        words = set(_wording(text[: found.start()]).words) - _SMALL_WORDS
        if not words or words & _CITING_WORDS or found[0].startswith((" of", " (")):
            return []
        commits = self.numbered(numbers_in(found[0]))
        for commit in commits:
            title = " " + " ".join(self._wording_of(commit).words)
            if not all(f" {word}" in title for word in words):
                return []
        return commits

    def _recent(self) -> list[UpstreamCommit]:
        """Newest first."""
        commits = self._history.commits[max(self._count - _RECENT_COMMITS, 0) : self._count]
        return [commit for commit in reversed(commits) if self._history.landing(commit)]

    def _wording_of(self, commit: UpstreamCommit) -> _Wording:
        if commit.position not in self._wordings:
            self._wordings[commit.position] = _wording(commit.headline)
        return self._wordings[commit.position]


def numbers_in(text: str) -> list[str]:
    """The pull requests that a text cites: `#12`, `# 12`, `PR-12` or a link."""
    return re.findall(_NUMBER, text, re.I)


def title_of(subject: str) -> str:
    """The subject without its own number."""
    title, bracket, number = subject.rpartition(" (#")
    if bracket and number[:-1].isdecimal():
        return title
    return subject


def _wording(subject: str) -> _Wording:
    title = re.sub(r"\(?#[0-9]+\)?\s*$", "", subject.lower())
    words = _LEADING_TAGS.sub("", title, count=1)
    tags = re.findall(r"\[([^\]]*)\]", title.removesuffix(words))
    return _Wording(frozenset(tags), re.findall(r"\w+", words))
