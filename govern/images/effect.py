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

from govern.images.history import UpstreamCommit, UpstreamHistory
from govern.images.mentions import EarlierCommits, numbers_in, title_of

CarrierKind = Literal["ancestry", "reland", "cherry-pick"]

_LONGEST_SUBJECT = 300
# What may stand before the verb, as in `[Core] Revert ...` or `fix(api): revert ...`.
_AREA = r"(?:\[[^\]]*\]\s*|[\w-]+(?:\([^)]*\))?:\s+)*?"
_UNDO_VERB = r"(?:temporarily |temp |fully )?(?:revert(?:s|ed|ing)?|back ?out|roll ?back|undo)"
_UNDO = re.compile(rf"{_AREA}\[?{_UNDO_VERB}\b\]?:?\s*(.*)", re.I)
_REDO = re.compile(rf"{_AREA}\[?re-?(?:land|apply)\b\]?:?\s*(.*)", re.I)
_MENTIONS = re.compile(r"revert|back ?out|roll ?back|undo|re-?land|re-?apply")
_PARTLY = re.compile(r"partial|partly|\bparts? of\b", re.I)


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
        self._effects: dict[int, Effect] = {}
        self._earlier = EarlierCommits(history)
        for commit in history.commits:
            if commit.body or _MENTIONS.search(commit.subject.lower()):
                self._read_message(commit)
            self._earlier.add(commit)
        self._reverts_of_merges = self._undone_through_merges()

    def effect(self, commit: UpstreamCommit) -> Effect:
        if commit.position not in self._effects:
            self._effects[commit.position] = self._trace(commit)
        return self._effects[commit.position]

    def _trace(self, commit: UpstreamCommit) -> Effect:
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
        for twin in self._earlier.with_twins(commit):
            # A backport keeps the subject, number included, even without `cherry-pick -x`.
            if not self._history.landing(twin) and title_of(commit.subject) in twin.subject:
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
        return self._reverts.get(commit.position, []) + self._reverts_of_merges.get(commit.position, [])

    def _undone_through_merges(self) -> dict[int, list[UpstreamCommit]]:
        """Reverting a merge of the main branch goes back to one parent, and undoes what that one lacks."""
        history = self._history
        undoers: dict[int, list[UpstreamCommit]] = defaultdict(list)
        for position, reverts in self._reverts.items():
            merge = history.commits[position]
            if len(merge.parents) < 2 or history.landing(merge) is not merge:
                continue
            for revert in reverts:
                kept = history.ancestors(self._kept_parent(merge, revert))
                for undone in history.ancestors(merge) - kept - {position}:
                    undoers[undone].append(revert)
        return undoers

    def _kept_parent(self, merge: UpstreamCommit, revert: UpstreamCommit) -> UpstreamCommit:
        """The one that `git revert --mainline` chose and wrote into the message, or else the first."""
        for named in self._named_by_hash(r"changes made to ([0-9a-f]{7,40})", revert):
            if named.position in merge.parents:
                return named
        return self._history.commits[merge.parents[0]]

    def _in_effect(self, commit: UpstreamCommit) -> set[int]:
        """A commit is in effect where it is contained and none of its reverts is in effect."""
        if commit.position not in self._known_in_effect:
            positions = self._history.descendants(commit)
            for undoer in self._undoers(commit):
                positions -= self._in_effect(undoer)
            self._known_in_effect[commit.position] = positions
        return self._known_in_effect[commit.position]

    def _read_message(self, commit: UpstreamCommit) -> None:
        subject = commit.headline[:_LONGEST_SUBJECT]
        title = title_of(subject)
        undo = _UNDO.match(title)
        redo = _REDO.match(title)
        own_words = re.sub(r'".*"|"[^"]*$', "", subject)
        is_partial = bool(_PARTLY.search(own_words))

        undone = self._undone_in_body(commit)
        if redo:
            # A reland undoes nothing but reverts.
            undone = [target for target in undone if _UNDO.match(target.headline[:_LONGEST_SUBJECT])]
        if is_partial or not (undo or redo or title.lower().endswith(" revert")):
            # A squashed branch repeats the trailers of its own commits, whatever became of them.
            _note(self._doubts, undone, commit)
        elif undone:
            _note(self._reverts, undone, commit)
        else:
            if undo:
                self._note_named(undo[1], commit)
            if redo:
                for target in self._earlier.named(redo[1]):
                    self._copies[target.position].append((commit, "reland"))

        mentioned = self._earlier.numbered(numbers_in(title))
        if not redo and (undo or "revert" in subject.lower()):
            _note(self._doubts, mentioned, commit)
        if redo or re.search(r"re-?land|re-?apply", subject, re.I):
            _note(self._hints, mentioned, commit)

        for target in self._named_by_hash(r"cherry picked from commit ([0-9a-f]{7,40})", commit):
            self._copies[target.position].append((commit, "cherry-pick"))

    def _note_named(self, text: str, revert: UpstreamCommit) -> None:
        named = self._earlier.named(text)
        if not named:
            _note(self._doubts, self._earlier.resembling(text), revert)
        for target in named:
            # A merge that only brings in a revert is no second one.
            undoers = self._reverts[target.position]
            if not any(self._history.landing(undoer) is revert for undoer in undoers):
                undoers.append(revert)

    def _undone_in_body(self, commit: UpstreamCommit) -> list[UpstreamCommit]:
        named = self._named_by_hash(r"This reverts commit ([0-9a-f]{7,40})", commit)
        targets = [target for target in named if target.position < commit.position]
        # On a release branch, a revert names the original and undoes its backport.
        for target in named:
            targets += self._earlier.with_twins(target)
        # GitHub's revert button writes this line.
        targets += self._earlier.numbered(re.findall(r"^Reverts [\w./-]*#([0-9]{1,9})", commit.body, re.M))
        undone = []
        for target in dict.fromkeys(targets):
            # A squashed reland can quote the revert that it undoes, trailer included.
            its_reverts = set(self._reverts.get(target.position, []))
            if its_reverts.isdisjoint(targets):
                undone.append(target)
        return undone

    def _named_by_hash(self, pattern: str, commit: UpstreamCommit) -> list[UpstreamCommit]:
        found = []
        for sha in re.findall(pattern, commit.body):
            target = self._history.commit_if_unique(sha)
            if target:
                found.append(target)
        return found


def _note(
    notes: dict[int, list[UpstreamCommit]], targets: list[UpstreamCommit], commit: UpstreamCommit
) -> None:
    for target in targets:
        notes[target.position].append(commit)
