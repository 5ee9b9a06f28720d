"""The first build of a family in which the wanted changes are in effect and the unwanted ones are not.

Each change is traced to its commit, and each of the family's tags to the commit that it was built from. A
build whose commit is known is *placed*, and placed builds are ordered by how much of the main branch they
hold. The answer is the earliest that suits and is still published. A build that is not placed is never the
answer, but if it might suit, it takes away the claim to be first, or turns "not built" into "unknown".
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from govern.images.answer import Answer, AnswerStatus, ImageQuestion, Proof
from govern.images.builds import MOST_BLANKS, Build
from govern.images.changes import UpstreamChange
from govern.images.effect import Carrier, Effect
from govern.images.families import Family, is_floating
from govern.images.history import UpstreamCommit
from govern.images.platforms import lacks_platform
from govern.images.session import ImageSession
from govern.images.stopped import stop_of
from govern.support.errors import GovernError
from govern.support.words import count

_MOST_NAMED_UNKNOWN = 3


class _PlacedBuild(NamedTuple):
    commit: UpstreamCommit
    build: Build


class _Weakness(NamedTuple):
    """Why a later build may be the better answer. The least sorts first."""

    has_only_cherry_pick: bool = False
    is_off_main_branch: bool = False


class BuildSearch:
    def __init__(
        self,
        session: ImageSession,
        question: ImageQuestion,
        family: Family,
        contains: list[Proof],
        without: list[Proof],
    ) -> None:
        self.family = family
        self.contains = contains
        self.without = without
        self.history = session.history(question.upstream)
        self.repository = session.repository(family.image)
        self.reader = session.reader(question.upstream, family)
        tracer = session.tracer(question.upstream)
        self.wanted = {proof.change: tracer.effect(proof.commit) for proof in contains if proof.commit}
        self.unwanted = {proof.change: tracer.effect(proof.commit) for proof in without if proof.commit}
        self.last_merge = max(effect.commit for effect in self.wanted.values())
        self.warnings = []
        for proof in without:
            if not proof.commit:
                self.warnings.append(f"--without {proof.change} excludes nothing: {proof.remark}")

        builds = self.reader.from_tags(session.tags(family.image))
        if not builds:
            cause = f"no tag of {family.image} fits {family.pattern}"
            stop = stop_of(session, family, question.upstream)
            if stop:
                cause += f": {stop.text}"
            raise GovernError(cause, "pass --like with a tag that is published")
        self.other_platforms: set[str] = set()
        """The tags that would suit, but have no image for the family's platform."""
        builds = self.reader.read_around(builds, self.last_merge, self._ends_reading)
        self.unplaced = [build for build in builds if not build.commit]
        self.placed = [_PlacedBuild(build.commit, build) for build in builds if build.commit]
        # The sort is stable, so builds of one commit stay in the order of their dates.
        self.placed.sort(key=lambda placed: self.history.order(placed.commit))

    def answer(self) -> Answer:
        suitable = [placed for placed in self.placed if self._suits(placed.commit)]
        passed_over = False
        for commit, build in sorted(suitable, key=lambda placed: self._weakness(placed.commit)):
            digest = build.digest or self.repository.digest(build.tag)
            if digest and self._lacks_platform(build.tag, digest):
                continue
            if digest:
                self._warn_of_weaker(suitable[0], commit)
                return self._found(commit, replace(build, digest=digest), passed_over=passed_over)
            self.warnings.append(f"{build.tag} is listed, but its manifest is gone")
            passed_over = True
        return self._not_found()

    def _lacks_platform(self, tag: str, digest: str) -> bool:
        if tag in self.other_platforms:
            return True
        if lacks_platform(self.repository, tag, digest, self.family.platform, self.warnings):
            self.other_platforms.add(tag)
        return tag in self.other_platforms

    def _ends_reading(self, build: Build) -> bool:
        assert build.commit and build.digest
        return self._suits(build.commit) and not self._lacks_platform(build.tag, build.digest)

    def _has_wanted(self, commit: UpstreamCommit) -> bool:
        return all(effect.carrier_in(commit) for effect in self.wanted.values())

    def _had_wanted(self, commit: UpstreamCommit) -> bool:
        return all(effect.was_in(commit) for effect in self.wanted.values())

    def _suits(self, commit: UpstreamCommit) -> bool:
        if not self._has_wanted(commit):
            return False
        return not any(effect.carrier_in(commit) for effect in self.unwanted.values())

    def _weakness(self, commit: UpstreamCommit) -> _Weakness:
        """Releases are cut from branches and live on backports, so among them only the order counts."""
        if not self.family.is_nightly:
            return _Weakness()
        carriers = [effect.carrier_in(commit) for effect in self.wanted.values()]
        has_only_cherry_pick = any(carrier and carrier.evidence == "cherry-pick" for carrier in carriers)
        return _Weakness(has_only_cherry_pick, self.history.landing(commit) is None)

    def _warn_of_weaker(self, earliest: _PlacedBuild, chosen: UpstreamCommit) -> None:
        weakness = self._weakness(earliest.commit)
        if weakness <= self._weakness(chosen):
            return
        if weakness.has_only_cherry_pick:
            how = "as a cherry-pick"
        else:
            how = "off the main branch"
        self.warnings.append(f"the earlier {earliest.build.tag} has it too, but only {how}")

    def _found(self, commit: UpstreamCommit, build: Build, *, passed_over: bool) -> Answer:
        """With `passed_over`, a better build would have suited, but is gone."""
        previous, is_unbroken = self._last_unsuitable_before(commit)
        rivals = [other for other in self._undecided() if not other.is_dated_after(build)]
        self._warn_of_unknown(rivals)
        if self.family.is_nightly and self.history.landing(commit) is None:
            self.warnings.append(f"{build.tag} was built from a commit that is not on {self.history.branch}")
        if is_floating(build.tag):
            self.warnings.append(f"the tag {build.tag} can move to another build, so pin its digest")
        for change, effect in self.wanted.items():
            self.warnings += self._caveats(change, effect, commit)

        is_first = is_unbroken and not rivals and not passed_over
        if is_first:
            rank = "the first build"
        else:
            rank = "the oldest still published build"
        if self.other_platforms:
            rank += f" for {self.family.platform}"
        return Answer(
            status="found",
            family=self.family,
            reason=f"{rank} of {self.family} with {self._criteria()}",
            contains=_traced(self.contains, self.wanted, commit),
            without=_traced(self.without, self.unwanted, commit),
            warnings=self.warnings,
            build=build,
            previous=previous,
            is_first=is_first,
            passed_platforms=bool(self.other_platforms),
        )

    def _last_unsuitable_before(self, commit: UpstreamCommit) -> tuple[Build | None, bool]:
        """That build, and whether every build since is still published."""
        order = self.history.order
        for builds_since, placed in enumerate(reversed(self.placed)):
            if order(placed.commit) < order(commit) and not self._suits(placed.commit):
                # A publisher's clean-up can miss old tags, so one past its limit says nothing of the rest.
                kept = self.family.keep or len(self.placed)
                return placed.build, builds_since < kept
        return None, False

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
        status, reason = self._why_not(undecided)
        for change, effect in self.wanted.items():
            self.warnings += self._outlook(change, effect, status)
        newest = None
        if self.placed and self.placed[-1].build.tag not in self.other_platforms:
            newest = self.placed[-1].build
        return Answer(
            status=status,
            family=self.family,
            reason=reason,
            contains=_traced(self.contains, self.wanted, None),
            without=_traced(self.without, self.unwanted, None),
            warnings=self.warnings,
            previous=newest,
            may_come=bool(self.placed) and self._has_wanted(self.history.tip),
        )

    def _outlook(self, change: UpstreamChange, effect: Effect, status: AnswerStatus) -> Iterator[str]:
        """What the tip of the main branch says of builds to come."""
        if not effect.carrier_in(self.history.tip):
            for hint in effect.hints:
                yield f"{hint} may reland {change}; ask for it instead"
            if status != "reverted":
                yield f"{change} was reverted on {self.history.branch} by {effect.reverts[-1]}"
        elif status == "reverted" and effect.relands:
            yield f"{change} was relanded by {effect.relands[-1]}, which is in no build yet"

    def _why_not(self, undecided: list[Build]) -> tuple[AnswerStatus, str]:
        if undecided:
            builds = count(len(undecided), "build")
            return "unknown", f"commit unknown for {builds} of {self.family} that may have {self._criteria()}"

        if self.other_platforms:
            wanted = f"an image for {self.family.platform} with {self._criteria()}"
            return "not-built", f"no build of {self.family} has {wanted} yet"

        commits = [placed.commit for placed in self.placed]
        with_wanted = [commit for commit in commits if self._has_wanted(commit)]
        spoilers = []
        for change, effect in self.unwanted.items():
            if any(effect.carrier_in(commit) for commit in with_wanted):
                spoilers.append(str(change))
        if spoilers:
            return "not-built", f"every build with {self._wanted_names()} also has {' or '.join(spoilers)}"

        containing = [commit for commit in commits if self._had_wanted(commit)]
        for change, effect in self.wanted.items():
            if containing and not effect.carrier_in(containing[-1]):
                revert = effect.reverts[-1]
                return "reverted", f"{change} was reverted by {revert}, and no build has it in effect"
        return "not-built", f"no build of {self.family} has {self._criteria()} yet"

    def _undecided(self) -> list[Build]:
        """The builds of unknown commit that might suit. A date can rule a build out, but never in."""
        if not self.placed or not self.unplaced:
            return self.unplaced
        dates_without = [build.date for commit, build in self.placed if not self._has_wanted(commit)]
        last_date_without = max(dates_without, default="")
        any_suits = any(self._suits(placed.commit) for placed in self.placed)
        undecided = []
        for index, build in enumerate(self.unplaced):
            # Its tag names no known commit and no date, but the image itself may give a date.
            may_learn_date = build.fault and not build.date and not build.digest
            if may_learn_date and index < MOST_BLANKS and not any_suits:
                build = self.reader.from_labels(build)
            is_overtaken = not last_date_without or build.date <= last_date_without
            if not (build.predates(self.last_merge) and is_overtaken):
                undecided.append(build)
        return undecided

    def _warn_of_unknown(self, builds: list[Build]) -> None:
        for build in builds[:_MOST_NAMED_UNKNOWN]:
            fault = build.fault or "its labels were not read"
            self.warnings.append(f"commit unknown for {build.tag}: {fault}")
        unnamed = len(builds) - _MOST_NAMED_UNKNOWN
        if unnamed > 0:
            self.warnings.append(f"commit unknown for {count(unnamed, 'build')} more")

    def _wanted_names(self) -> str:
        return " and ".join(map(str, self.wanted))

    def _criteria(self) -> str:
        if not self.unwanted:
            return self._wanted_names()
        unwanted_names = " or ".join(map(str, self.unwanted))
        return f"{self._wanted_names()} but not {unwanted_names}"


def _traced(
    proofs: list[Proof], effects: dict[UpstreamChange, Effect], build: UpstreamCommit | None
) -> list[Proof]:
    """The proofs, with each change's reverts and relands, and how the build comes to have it."""
    traced = []
    for proof in proofs:
        effect = effects.get(proof.change)
        if effect:
            proof = replace(proof, reverts=tuple(effect.reverts), relands=tuple(effect.relands))
        if effect and build:
            proof = _with_carrier(proof, effect.carrier_in(build))
        traced.append(proof)
    return traced


def _with_carrier(proof: Proof, carrier: Carrier | None) -> Proof:
    if carrier is None:
        return proof
    if carrier.evidence == "ancestry":
        return replace(proof, evidence=carrier.evidence)
    return replace(proof, evidence=carrier.evidence, via=carrier.commit)
