"""The first build of a family in which the wanted changes are in effect and the unwanted ones are not."""

import time
from collections.abc import Iterator
from dataclasses import replace

from govern.images.answer import Answer, AnswerStatus, ImageQuestion, Proof
from govern.images.builds import MOST_BLANKS, Build
from govern.images.changes import UpstreamChange
from govern.images.effect import Effect
from govern.images.families import Family, is_floating
from govern.images.history import UpstreamCommit
from govern.images.merges import find_merge
from govern.images.session import ImageSession
from govern.images.web import Unreachable
from govern.support.errors import GovernError
from govern.support.words import count, duration

FIRST_PAUSE = 1.0
LONGEST_PAUSE = 300.0


def resolve(session: ImageSession, question: ImageQuestion, families: list[Family]) -> list[Answer]:
    # Tags first: a build published after the fetch would name a commit that the mirror lacks.
    for family in families:
        session.tags(family.image)
    contains = [find_merge(session, question.upstream, change) for change in question.contains]
    without = [find_merge(session, question.upstream, change) for change in question.without]
    if unmerged := [proof for proof in contains if proof.commit is None]:
        reason = "; ".join(proof.remark for proof in unmerged)
        may_come = all(proof.state != "closed" for proof in unmerged)
        return [
            Answer("not-merged", family, reason, contains, without, may_come=may_come) for family in families
        ]
    return [_Search(session, question, family, contains, without).answer() for family in families]


def wait_for(
    session: ImageSession, question: ImageQuestion, families: list[Family], seconds: float
) -> list[Answer]:
    """Ask less and less often, until each family has its build, never will, or time is up."""
    deadline = time.monotonic() + seconds
    answers = resolve(session, question, families)
    pause = FIRST_PAUSE
    while (missing := [a for a in answers if a.status != "found"]) and all(a.may_come for a in missing):
        left = deadline - time.monotonic()
        if left <= 0:
            gave_up = f"gave up waiting after {duration(seconds)}"
            return [replace(a, warnings=[*a.warnings, gave_up]) if a in missing else a for a in answers]
        pause = min(pause * 1.5, LONGEST_PAUSE, left)
        state = f"{missing[0].status}: {missing[0].reason}"
        session.progress(f"{state}; asking again in {duration(pause)}, {duration(left)} left")
        time.sleep(pause)
        session.forget()
        try:
            answers = resolve(session, question, families)
        except Unreachable as error:
            if time.monotonic() >= deadline:
                raise
            session.progress(error.cause)
    return answers


class _Search:
    def __init__(
        self,
        session: ImageSession,
        question: ImageQuestion,
        family: Family,
        contains: list[Proof],
        without: list[Proof],
    ) -> None:
        self.family, self.contains, self.without = family, contains, without
        self.history = session.history(question.upstream)
        self.repository = session.repository(family.image)
        tracer = session.tracer(question.upstream)
        self.wanted = {proof.change: tracer.effect(proof.commit) for proof in contains if proof.commit}
        self.unwanted = {proof.change: tracer.effect(proof.commit) for proof in without if proof.commit}
        self.warnings = [
            f"--without {p.change} excludes nothing: {p.remark}" for p in without if not p.commit
        ]
        self.latest = max(effect.commit for effect in self.wanted.values())
        self.reader = session.reader(question.upstream, family)
        builds = self.reader.from_tags(session.tags(family.image))
        if not builds:
            raise GovernError(
                f"no tag of {family.image} fits {family.pattern}", "pass --like with a tag that is published"
            )
        builds = self.reader.read_around(builds, self.latest, self.suits)
        self.unplaced = [build for build in builds if not build.commit]
        # The sort is stable, so builds of one commit stay in the order of their dates.
        self.placed = [(build.commit, build) for build in builds if build.commit]
        self.placed.sort(key=lambda pair: self.history.order(pair[0]))

    def has_wanted(self, commit: UpstreamCommit) -> bool:
        return all(effect.carrier_in(commit) for effect in self.wanted.values())

    def suits(self, commit: UpstreamCommit) -> bool:
        return self.has_wanted(commit) and not any(e.carrier_in(commit) for e in self.unwanted.values())

    def answer(self) -> Answer:
        suitable = [(commit, build) for commit, build in self.placed if self.suits(commit)]
        for commit, build in sorted(suitable, key=lambda pair: self._weakness(pair[0])):
            if digest := build.digest or self.repository.digest(build.tag):
                if build is not suitable[0][1] and self._weakness(suitable[0][0]) > self._weakness(commit):
                    how = "as a cherry-pick" if self._weakness(suitable[0][0])[0] else "off the main branch"
                    self.warnings.append(f"the earlier {suitable[0][1].tag} has it too, but only {how}")
                return self._found(commit, replace(build, digest=digest))
            self.warnings.append(f"{build.tag} is listed, but its manifest is gone")
        return self._not_found()

    def _weakness(self, commit: UpstreamCommit) -> tuple[bool, bool]:
        """Releases are cut from branches and live on backports, so among them only the order counts."""
        if not self.family.is_nightly:
            return False, False
        carriers = [effect.carrier_in(commit) for effect in self.wanted.values()]
        is_copy = any(carrier and carrier.evidence == "cherry-pick" for carrier in carriers)
        return is_copy, self.history.landing(commit) is None

    def _found(self, commit: UpstreamCommit, build: Build) -> Answer:
        before = [pair for pair in self.placed if self.history.order(pair[0]) < self.history.order(commit)]
        lacking = [i for i, (other, _) in enumerate(before) if not self.suits(other)]
        previous = before[lacking[-1]][1] if lacking else None
        # A publisher's clean-up can miss old tags, so one past its limit says nothing about those between.
        is_unbroken = bool(lacking) and len(self.placed) - lacking[-1] <= (
            self.family.keep or len(self.placed)
        )
        rivals = [b for b in self._undecided() if not (b.date and build.date and b.date > build.date)]
        self._warn_of_unknown(rivals)
        if self.family.is_nightly and self.history.landing(commit) is None:
            self.warnings.append(f"{build.tag} was built from a commit that is not on {self.history.branch}")
        if is_floating(build.tag):
            self.warnings.append(f"the tag {build.tag} can move to another build, so pin its digest")
        for change, effect in self.wanted.items():
            self.warnings += self._caveats(change, effect, commit)
        is_first = is_unbroken and not rivals and not any("is gone" in text for text in self.warnings)
        rank = "the first build" if is_first else "the oldest still published build"
        reason = f"{rank} of {self.family} with {self._names()}"
        contains, without = self._proofs(commit)
        return Answer(
            "found", self.family, reason, contains, without, self.warnings, build, previous, is_first
        )

    def _caveats(self, change: UpstreamChange, effect: Effect, commit: UpstreamCommit) -> Iterator[str]:
        carrier = effect.carrier_in(commit)
        if carrier and carrier.evidence != "ancestry":
            yield (
                f"weaker evidence: the build has {change} only as the {carrier.evidence} {carrier.commit}, "
                "which may differ from the original"
            )
        if not effect.carrier_in(self.history.tip):
            yield f"{change} was later reverted on {self.history.branch} by {effect.reverts[-1]}"
        elif effect.reverts and effect.relands:
            yield f"{change} was reverted by {effect.reverts[0]} and relanded by {effect.relands[-1]}"
        for doubt in effect.doubts:
            if commit.position in self.history.descendants(doubt):
                yield f"the build also has {doubt}, which may revert part of {change}"

    def _not_found(self) -> Answer:
        undecided = self._undecided()
        self._warn_of_unknown(undecided)
        newest = self.placed[-1][1] if self.placed else None
        status, reason = self._why_not(undecided)
        tip = self.history.tip
        for change, effect in self.wanted.items():
            if not effect.carrier_in(tip):
                self.warnings += [f"{hint} may reland {change}; ask for it instead" for hint in effect.hints]
                if status != "reverted":
                    self.warnings.append(
                        f"{change} was reverted on {self.history.branch} by {effect.reverts[-1]}"
                    )
            elif status == "reverted" and effect.relands:
                self.warnings.append(
                    f"{change} was relanded by {effect.relands[-1]}, which is in no build yet"
                )
        contains, without = self._proofs(None)
        may_come = bool(self.placed) and self.has_wanted(tip)
        return Answer(
            status, self.family, reason, contains, without, self.warnings, None, newest, may_come=may_come
        )

    def _why_not(self, undecided: list[Build]) -> tuple[AnswerStatus, str]:
        if undecided:
            builds = count(len(undecided), "build")
            return "unknown", f"commit unknown for {builds} of {self.family} that may have {self._names()}"
        commits = [commit for commit, _ in self.placed]
        if having := [commit for commit in commits if self.has_wanted(commit) and not self.suits(commit)]:
            names = [str(name) for name, e in self.unwanted.items() if any(map(e.carrier_in, having))]
            return (
                "not-built",
                f"every build with {self._names(exclusions=False)} also has {' or '.join(names)}",
            )
        holding = [commit for commit in commits if all(e.was_in(commit) for e in self.wanted.values())]
        for change, effect in self.wanted.items():
            if holding and not effect.carrier_in(holding[-1]):
                return (
                    "reverted",
                    f"{change} was reverted by {effect.reverts[-1]}, and no build has it in effect",
                )
        return "not-built", f"no build of {self.family} has {self._names()} yet"

    def _undecided(self) -> list[Build]:
        """The builds of unknown commit that might suit. A date can rule a build out, but never in."""
        if not self.placed:
            return self.unplaced
        dates = [build.date for commit, build in self.placed if not self.has_wanted(commit)]
        undecided = []
        for i, build in enumerate(self.unplaced):
            if (
                not build.date
                and build.fault
                and not build.digest
                and i < MOST_BLANKS
                and not self._any_suits()
            ):
                build = self.reader.from_labels(build)
            is_passed = not any(dates) or build.date <= max(dates)
            if not (build.predates(self.latest) and is_passed):
                undecided.append(build)
        return undecided

    def _any_suits(self) -> bool:
        return any(self.suits(commit) for commit, _ in self.placed)

    def _warn_of_unknown(self, builds: list[Build]) -> None:
        for build in builds[:3]:
            self.warnings.append(
                f"commit unknown for {build.tag}: {build.fault or 'its labels were not read'}"
            )
        if builds[3:]:
            self.warnings.append(f"commit unknown for {count(len(builds) - 3, 'build')} more")

    def _proofs(self, commit: UpstreamCommit | None) -> tuple[list[Proof], list[Proof]]:
        def traced(proof: Proof, effect: Effect | None) -> Proof:
            if effect is None:
                return proof
            proof = replace(proof, reverts=tuple(effect.reverts), relands=tuple(effect.relands))
            if carrier := commit and effect.carrier_in(commit):
                via = None if carrier.evidence == "ancestry" else carrier.commit
                return replace(proof, evidence=carrier.evidence, via=via)
            return proof

        return (
            [traced(proof, self.wanted.get(proof.change)) for proof in self.contains],
            [traced(proof, self.unwanted.get(proof.change)) for proof in self.without],
        )

    def _names(self, *, exclusions: bool = True) -> str:
        names = " and ".join(map(str, self.wanted))
        return (
            f"{names} but not {' or '.join(map(str, self.unwanted))}"
            if exclusions and self.unwanted
            else names
        )
