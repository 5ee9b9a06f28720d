"""Where a change is in effect. Ancestry stays true after a revert, and misses a copy, so both are traced."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from govern.images.history import UpstreamCommit, UpstreamHistory, own_number
from govern.support.errors import GovernError

CarrierKind = Literal["ancestry", "reland", "cherry-pick"]

_AREA = r"(?:\[[^\]]*\]\s*|[\w-]+(?:\([^)]*\))?:\s+)*?"
_UNDO = re.compile(rf"{_AREA}\[?(?:revert(?:s|ed|ing)?|back ?out|roll ?back|undo)\b\]?:?\s*(.*)", re.I)
_REDO = re.compile(rf"{_AREA}\[?re-?(?:land|apply)\b\]?:?\s*(.*)", re.I)
_MENTIONS = re.compile(r"revert|back ?out|roll ?back|undo|re-?land|re-?apply")
_PARTLY = re.compile(r"partial|partly|\bparts? of\b", re.I)
_NUMBERS = re.compile(r"(?:(?:of|PRs?|pull requests?|and|[,&(])?\s*#[0-9]{1,9}\)?\s*)+", re.I)


@dataclass(frozen=True)
class Carrier:
    """A commit that brings the change in: the change itself, or a copy."""

    commit: UpstreamCommit
    evidence: CarrierKind
    contained: set[int]
    in_effect: set[int]


@dataclass(frozen=True)
class Effect:
    carriers: list[Carrier]
    """The change itself comes first."""
    reverts: list[UpstreamCommit]
    relands: list[UpstreamCommit]
    doubts: list[UpstreamCommit]
    """Commits that may have undone some of it."""
    hints: list[UpstreamCommit]
    """Commits that may have brought it back."""

    @property
    def commit(self) -> UpstreamCommit:
        return self.carriers[0].commit

    def carrier_in(self, build: UpstreamCommit) -> Carrier | None:
        return next((carrier for carrier in self.carriers if build.position in carrier.in_effect), None)

    def was_in(self, build: UpstreamCommit) -> bool:
        return any(build.position in carrier.contained for carrier in self.carriers)


class EffectTracer:
    """Reads what each commit's message says that it undoes or copies."""

    def __init__(self, history: UpstreamHistory) -> None:
        self._history = history
        self._reverts: dict[int, list[UpstreamCommit]] = defaultdict(list)
        self._doubts: dict[int, list[UpstreamCommit]] = defaultdict(list)
        self._copies: dict[int, list[tuple[UpstreamCommit, CarrierKind]]] = defaultdict(list)
        self._hints: dict[int, list[UpstreamCommit]] = defaultdict(list)
        self._alive: dict[int, set[int]] = {}
        self._numbered: dict[int, list[UpstreamCommit]] = defaultdict(list)
        self._titled: dict[str, list[UpstreamCommit]] = defaultdict(list)
        for commit in history.commits:
            if commit.body or _MENTIONS.search(commit.subject.lower()):
                self._read(commit)
            self._titled[_title(commit.subject)].append(commit)
            if commit.number:
                self._numbered[commit.number].append(commit)

    def effect(self, commit: UpstreamCommit) -> Effect:
        history = self._history
        sources: dict[UpstreamCommit, CarrierKind] = {commit: "ancestry"}
        for twin in self._numbered.get(commit.number or 0, []):
            # A backport keeps the subject, number included, even without `cherry-pick -x`.
            if not history.landing(twin) and _title(commit.subject) in twin.subject:
                sources.setdefault(twin, "cherry-pick")
        waiting = list(sources)
        while waiting:
            for copy, evidence in self._copies.get(waiting.pop().position, []):
                if copy not in sources:
                    sources[copy] = evidence
                    waiting.append(copy)
        reverts: list[UpstreamCommit] = []
        relands = [copy for copy, evidence in sources.items() if evidence == "reland"]
        turns = [(source, reverts) for source in sources]
        while turns:
            undone, into = turns.pop()
            for revert in set(self._undoers(undone)) - {*reverts, *relands}:
                into.append(revert)
                turns.append((revert, relands if into is reverts else reverts))
        parts = [commit, *relands]
        if len(commit.parents) > 1:
            parts += [inner for inner in history.commits if history.landing(inner) is commit]
        later = {
            other
            for part in parts
            for other in self._doubts.get(part.position, []) + self._reverts.get(part.position, [])
            if other.position > commit.position
        }
        hints = {hint for told in (commit, *reverts) for hint in self._hints.get(told.position, [])}
        return Effect(
            [Carrier(c, how, history.descendants(c), self._in_effect(c)) for c, how in sources.items()],
            sorted(reverts),
            sorted(relands),
            sorted(later - {*reverts, *relands, *sources}),
            sorted(hints - {*relands}),
        )

    def _undoers(self, commit: UpstreamCommit) -> list[UpstreamCommit]:
        """Reverting a merge undoes every commit that it brought."""
        positions = {commit.position, (self._history.landing(commit) or commit).position}
        return [revert for position in positions for revert in self._reverts.get(position, [])]

    def _in_effect(self, commit: UpstreamCommit) -> set[int]:
        """A commit is in effect where it is contained and none of its reverts is in effect."""
        if commit.position not in self._alive:
            undone = map(self._in_effect, self._undoers(commit))
            self._alive[commit.position] = self._history.descendants(commit).difference(*undone)
        return self._alive[commit.position]

    def _read(self, commit: UpstreamCommit) -> None:
        subject = commit.subject[:300]
        undo, redo = _UNDO.match(_title(subject)), _REDO.match(_title(subject))
        partly = bool(_PARTLY.search(re.sub(r'".*"', "", subject)))
        named = self._hashes(r"This reverts commit ([0-9a-f]{7,40})", commit)
        undone = [target for target in named if target.position < commit.position]
        # On a release branch, a revert names the original and undoes its backport.
        undone += self._pulls([str(target.number) for target in named if target.number])
        # GitHub's revert button writes this line.
        undone += self._pulls(re.findall(r"^Reverts [\w./-]*#([0-9]{1,9})", commit.body, re.M))
        # A squashed reland can quote the revert that it undoes, trailer included.
        undone = [
            t for t in dict.fromkeys(undone) if set(self._reverts.get(t.position, [])).isdisjoint(undone)
        ]
        if redo:
            undone = [target for target in undone if _UNDO.match(target.subject[:300])]
        mentioned = self._pulls(re.findall(r"#([0-9]{1,9})", _title(subject)))
        if (undo or redo) and not partly:
            for target in (undone or self._named(undo[1])) if undo else undone:
                self._reverts[target.position].append(commit)
        else:
            # A squashed branch repeats the trailers of its own commits, whatever became of them.
            for target in undone:
                self._doubts[target.position].append(commit)
        if redo:
            for target in [] if undone or partly else self._named(redo[1]):
                self._copies[target.position].append((commit, "reland"))
        elif undo or "revert" in subject.lower():
            for target in mentioned:
                self._doubts[target.position].append(commit)
        if redo or re.search(r"re-?land|re-?apply", subject, re.I):
            for target in mentioned:
                self._hints[target.position].append(commit)
        for target in self._hashes(r"cherry picked from commit ([0-9a-f]{7,40})", commit):
            self._copies[target.position].append((commit, "cherry-pick"))

    def _named(self, text: str) -> list[UpstreamCommit]:
        """The earlier commits that follow `Revert` or `Reland`: a quoted subject, a title, or numbers."""
        quoted = re.match(r'["“](.*)["”]', text)
        if not quoted and (numbers := _NUMBERS.match(text)):
            return self._pulls(re.findall(r"#([0-9]+)", numbers[0]))
        subject = quoted[1] if quoted else text
        titled = self._titled.get(_title(subject), [])
        if (number := own_number(subject)) and (pulls := self._pulls([str(number)])):
            # Unquoted, `Revert the workaround (#12)` may only cite #12.
            return pulls if quoted or pulls[0] in titled else []
        titled = titled or self._titled.get(subject, [])
        # Titles repeat, and a number after the quote says which is meant.
        cited = [commit for commit in titled if commit.number and f"#{commit.number})" in text]
        return (cited or [commit for commit in titled if self._history.landing(commit)])[-1:]

    def _pulls(self, numbers: list[str]) -> list[UpstreamCommit]:
        """Every earlier commit with one of these numbers: the merge, and its backports."""
        return [commit for number in numbers for commit in self._numbered.get(int(number), [])]

    def _hashes(self, pattern: str, commit: UpstreamCommit) -> list[UpstreamCommit]:
        found = []
        for sha in re.findall(pattern, commit.body):
            try:
                target = self._history.commit(sha)
            except GovernError:
                continue
            if target:
                found.append(target)
        return found


def _title(subject: str) -> str:
    """The subject without its own number."""
    title, bracket, number = subject.rpartition(" (#")
    return title if bracket and number[:-1].isdecimal() else subject
