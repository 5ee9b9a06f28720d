"""Where a change is in effect. Ancestry stays true after a revert, and misses a copy, so both are traced.

The tracer reads every commit message once, oldest first, and notes for each earlier commit what reverts it
and what copies it (a reland or a cherry-pick). A message that is less than clear is noted too, as a doubt
or a hint, which only ever causes a warning. A commit is then in effect at each descendant where none of its
reverts is in effect, so a revert of a revert needs no special case.

Commits are keyed by their position in the history.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from govern.images.history import UpstreamCommit, UpstreamHistory, own_number
from govern.support.errors import GovernError

CarrierKind = Literal["ancestry", "reland", "cherry-pick"]

_LONGEST_SUBJECT = 300
# What may stand before the verb, as in `[Core] Revert ...` or `fix(api): revert ...`.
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
        for carrier in self.carriers:
            if build.position in carrier.in_effect:
                return carrier
        return None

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
        self._known_in_effect: dict[int, set[int]] = {}
        self._by_number: dict[int, list[UpstreamCommit]] = defaultdict(list)
        self._by_title: dict[str, list[UpstreamCommit]] = defaultdict(list)
        for commit in history.commits:
            # Read before it is indexed, so that a message can only name earlier commits.
            if commit.body or _MENTIONS.search(commit.subject.lower()):
                self._read_message(commit)
            self._by_title[_title(commit.subject)].append(commit)
            if commit.number:
                self._by_number[commit.number].append(commit)

    def effect(self, commit: UpstreamCommit) -> Effect:
        copies = self._with_copies(commit)
        carriers = []
        for copy, kind in copies.items():
            carriers.append(Carrier(copy, kind, self._history.descendants(copy), self._in_effect(copy)))
        reverts, relands = self._reverts_and_relands(copies)
        doubts = self._later_doubts(commit, relands).difference(reverts, relands, copies)
        hints: set[UpstreamCommit] = set()
        for mentioned in (commit, *reverts):
            hints.update(self._hints.get(mentioned.position, []))
        hints.difference_update(relands)
        return Effect(carriers, sorted(reverts), sorted(relands), sorted(doubts), sorted(hints))

    def _with_copies(self, commit: UpstreamCommit) -> dict[UpstreamCommit, CarrierKind]:
        """The commit itself, its copies, and their copies."""
        found: dict[UpstreamCommit, CarrierKind] = {commit: "ancestry"}
        for twin in self._by_number.get(commit.number or 0, []):
            # A backport keeps the subject, number included, even without `cherry-pick -x`.
            if not self._history.landing(twin) and _title(commit.subject) in twin.subject:
                found.setdefault(twin, "cherry-pick")
        waiting = list(found)
        while waiting:
            original = waiting.pop()
            for copy, kind in self._copies.get(original.position, []):
                if copy not in found:
                    found[copy] = kind
                    waiting.append(copy)
        return found

    def _reverts_and_relands(
        self, copies: dict[UpstreamCommit, CarrierKind]
    ) -> tuple[list[UpstreamCommit], list[UpstreamCommit]]:
        """Follow each chain of reverts. Its links take the change out and bring it back in turn."""
        reverts: list[UpstreamCommit] = []
        relands = [copy for copy, kind in copies.items() if kind == "reland"]
        waiting = [(copy, True) for copy in copies]
        while waiting:
            undone, brings_change = waiting.pop()
            for undoer in set(self._undoers(undone)).difference(reverts, relands):
                if brings_change:
                    reverts.append(undoer)
                else:
                    relands.append(undoer)
                waiting.append((undoer, not brings_change))
        return reverts, relands

    def _later_doubts(self, commit: UpstreamCommit, relands: list[UpstreamCommit]) -> set[UpstreamCommit]:
        """Later commits that may undo a part: the commit, a reland, or one of the commits that it merged."""
        parts = [commit, *relands]
        if len(commit.parents) > 1:
            parts += [inner for inner in self._history.commits if self._history.landing(inner) is commit]
        suspects: set[UpstreamCommit] = set()
        for part in parts:
            suspects.update(self._doubts.get(part.position, []))
            suspects.update(self._reverts.get(part.position, []))
        return {suspect for suspect in suspects if suspect.position > commit.position}

    def _undoers(self, commit: UpstreamCommit) -> list[UpstreamCommit]:
        undoers = list(self._reverts.get(commit.position, []))
        # Reverting a merge undoes every commit that it brought.
        merge = self._history.landing(commit)
        if merge and merge.position != commit.position:
            undoers += self._reverts.get(merge.position, [])
        return undoers

    def _in_effect(self, commit: UpstreamCommit) -> set[int]:
        """A commit is in effect where it is contained and none of its reverts is in effect."""
        if commit.position not in self._known_in_effect:
            positions = self._history.descendants(commit)
            for undoer in self._undoers(commit):
                positions -= self._in_effect(undoer)
            self._known_in_effect[commit.position] = positions
        return self._known_in_effect[commit.position]

    def _read_message(self, commit: UpstreamCommit) -> None:
        subject = commit.subject[:_LONGEST_SUBJECT]
        title = _title(subject)
        undo = _UNDO.match(title)
        redo = _REDO.match(title)
        own_words = re.sub(r'".*"', "", subject)
        is_partial = bool(_PARTLY.search(own_words))

        undone = self._undone_in_body(commit)
        if redo:
            # A reland undoes nothing but reverts.
            undone = [target for target in undone if _UNDO.match(target.subject[:_LONGEST_SUBJECT])]
        if is_partial or not (undo or redo):
            # A squashed branch repeats the trailers of its own commits, whatever became of them.
            _note(self._doubts, undone, commit)
        elif undone:
            _note(self._reverts, undone, commit)
        else:
            if undo:
                _note(self._reverts, self._named_in_subject(undo[1]), commit)
            if redo:
                for target in self._named_in_subject(redo[1]):
                    self._copies[target.position].append((commit, "reland"))

        mentioned = self._with_numbers(re.findall(r"#([0-9]{1,9})", title))
        if not redo and (undo or "revert" in subject.lower()):
            _note(self._doubts, mentioned, commit)
        if redo or re.search(r"re-?land|re-?apply", subject, re.I):
            _note(self._hints, mentioned, commit)

        for target in self._named_by_hash(r"cherry picked from commit ([0-9a-f]{7,40})", commit):
            self._copies[target.position].append((commit, "cherry-pick"))

    def _undone_in_body(self, commit: UpstreamCommit) -> list[UpstreamCommit]:
        named = self._named_by_hash(r"This reverts commit ([0-9a-f]{7,40})", commit)
        targets = [target for target in named if target.position < commit.position]
        # On a release branch, a revert names the original and undoes its backport.
        targets += self._with_numbers([str(target.number) for target in named if target.number])
        # GitHub's revert button writes this line.
        targets += self._with_numbers(re.findall(r"^Reverts [\w./-]*#([0-9]{1,9})", commit.body, re.M))
        undone = []
        for target in dict.fromkeys(targets):
            # A squashed reland can quote the revert that it undoes, trailer included.
            its_reverts = set(self._reverts.get(target.position, []))
            if its_reverts.isdisjoint(targets):
                undone.append(target)
        return undone

    def _named_in_subject(self, text: str) -> list[UpstreamCommit]:
        """The earlier commits that follow `Revert` or `Reland`: a quoted subject, a title, or numbers."""
        quoted = re.match(r'["“](.*)["”]', text)
        if quoted:
            subject = quoted[1]
        else:
            subject = text
            numbers = _NUMBERS.match(text)
            if numbers:
                return self._with_numbers(re.findall(r"#([0-9]+)", numbers[0]))

        same_title = self._by_title.get(_title(subject), [])
        same_number = self._by_number.get(own_number(subject) or 0, [])
        if same_number:
            if quoted or same_number[0] in same_title:
                return same_number
            # Unquoted, `Revert the workaround (#12)` may only cite #12.
            return []

        same_title = same_title or self._by_title.get(subject, [])
        # Titles repeat, and a number after the quote says which is meant.
        cited = [commit for commit in same_title if commit.number and f"#{commit.number})" in text]
        if cited:
            return cited[-1:]
        on_main_branch = [commit for commit in same_title if self._history.landing(commit)]
        return on_main_branch[-1:]

    def _with_numbers(self, numbers: list[str]) -> list[UpstreamCommit]:
        """Every earlier commit with one of these numbers: the merge, and its backports."""
        commits = []
        for number in numbers:
            commits += self._by_number.get(int(number), [])
        return commits

    def _named_by_hash(self, pattern: str, commit: UpstreamCommit) -> list[UpstreamCommit]:
        found = []
        for sha in re.findall(pattern, commit.body):
            try:
                target = self._history.commit(sha)
            except GovernError:
                continue  # The hash is ambiguous.
            if target:
                found.append(target)
        return found


def _note(
    notes: dict[int, list[UpstreamCommit]], targets: list[UpstreamCommit], commit: UpstreamCommit
) -> None:
    for target in targets:
        notes[target.position].append(commit)


def _title(subject: str) -> str:
    """The subject without its own number."""
    title, bracket, number = subject.rpartition(" (#")
    if bracket and number[:-1].isdecimal():
        return title
    return subject
