"""The build that `--latest` or `--to` chooses for a target, and what the move from each old pin brings."""

from collections import defaultdict
from dataclasses import replace

from govern.changelog.entries import Changelog
from govern.images.answer import Answer, AnswerStatus, Move, joined_moves
from govern.images.between import commits_between
from govern.images.builds import Build
from govern.images.families import is_floating
from govern.images.losses import loss_warnings
from govern.images.platforms import lacks_platform
from govern.images.series import Series
from govern.images.session import ImageSession
from govern.images.stopped import stop_of
from govern.images.waiting import Target, Waiting
from govern.model.reference import Reference
from govern.support import placeholders
from govern.support.words import count, some


class Bump:
    def __init__(
        self, session: ImageSession, series: Series, target: Target, changelog: Changelog | None
    ) -> None:
        self._session = session
        self._series = series
        self._target = target
        self._family = target.family
        self._changelog = changelog
        self._warnings = list(target.notes)

    def latest(self) -> Answer:
        series = self._series
        unplaced = [build.tag for build in series.unplaced]
        if unplaced and not series.builds:
            cause = series.unplaced[0].fault or series.history_fault
            return self._no("unknown", f"cannot order the builds of {self._family}: {cause}")
        if unplaced:
            self._warnings.append(f"the place of {some(unplaced)} is unknown, so a newer build may exist")
        stop = stop_of(self._session, self._family, series.upstream)
        if stop:
            self._warnings.append(stop.text)
        for build in reversed(self._candidates()):
            digest = series.repository.digest(build.tag)
            if digest is None:
                self._warnings.append(f"{build.tag} is listed, but its manifest is gone")
            elif not self._lacks_platform(build.tag, digest):
                reason = f"the newest build of {self._family}"
                return self._found(build.tag, digest, reason, is_newest=True)
        return self._no("not-built", f"no published build of {self._family} suits")

    def to(self, image: Reference) -> Answer:
        assert image.tag
        repository = self._series.repository
        digest = repository.digest(image.tag)
        if digest is None:
            return self._no("not-built", f"the registry has no {image.pinned(image.tag)}")
        if image.digest and not repository.holds(digest, image.digest):
            return self._no("not-built", f"the tag {image.tag} is at {digest}, not {image.digest}")
        digest = image.digest or digest
        if self._lacks_platform(image.tag, digest):
            return self._no("not-built", f"{image.tag} has no image for {self._family.platform}")
        if is_floating(image.tag):
            self._warnings.append(f"the tag {image.tag} can move to another build, so pin its digest")
        return self._found(image.tag, digest, "the build that was named", is_newest=False)

    def _candidates(self) -> list[Build]:
        """Pre-releases count where every pin is one, or where the family has nothing else."""
        series = self._series
        finals = [build for build in series.builds if not series.is_pre_release(build)]
        pinned = [self._pinned(config) for config in self._target.configs]
        on_pre_releases = pinned and all(build and series.is_pre_release(build) for build in pinned)
        if on_pre_releases or not finals:
            return series.builds
        return finals

    def _pinned(self, config: Waiting) -> Build | None:
        if config.last is None:
            return None
        return self._series.build_of(config.last)

    def _lacks_platform(self, tag: str, digest: str) -> bool:
        return lacks_platform(self._series.repository, tag, digest, self._family.platform, self._warnings)

    def _no(self, status: AnswerStatus, reason: str) -> Answer:
        return Answer(status, self._family, reason, [], [], self._warnings)

    def _found(self, tag: str, digest: str, reason: str, *, is_newest: bool) -> Answer:
        image = self._family.image.pinned(tag, digest, "tag-and-digest")
        build = replace(self._series.with_commit(image), digest=digest)
        staying = []
        keys_by_old: dict[Reference, list[str]] = defaultdict(list)
        for config in self._target.configs:
            if self._stays(config, build, is_newest=is_newest):
                staying.append(config.key)
            elif config.last:
                keys_by_old[config.last].append(config.key)
        moves = [self._move(old, keys, build) for old, keys in keys_by_old.items()]
        self._warn_of_losses(moves, build)
        if self._session.settings.pin_digest == "none" and any(old.digest for old in keys_by_old):
            self._warnings.append("the old pin has a digest, and the new one will not; set images.pin-digest")
        return Answer(
            status="found",
            family=self._family,
            reason=reason,
            contains=[],
            without=[],
            warnings=list(dict.fromkeys(self._warnings)),
            build=build,
            is_newest=is_newest,
            moves=joined_moves(moves),
            staying=tuple(staying),
        )

    def _stays(self, config: Waiting, new: Build, *, is_newest: bool) -> bool:
        """Whether it has this build already. `--latest` never takes a config back, either."""
        old = self._pinned(config)
        if old is None or config.last is None:
            return False
        has_real_image = not placeholders.in_value(config.text)
        if old.tag == new.tag:
            return has_real_image and (is_newest or config.last.digest in (None, new.digest))
        old_rank, new_rank = self._series.rank(old), self._series.rank(new)
        if not (old_rank and new_rank and old_rank > new_rank):
            return False
        self._warnings.append(f"{new.tag} is older than {old.tag}, the last image of {config.key}")
        return is_newest and has_real_image

    def _move(self, image: Reference, keys: list[str], new: Build) -> Move:
        history = self._series.history
        if history is None or new.commit is None:
            self._warn_of_unknown_commit(new)
            return Move(image, keys)
        old = self._series.with_commit(image)
        if old.commit is None:
            self._warn_of_unknown_commit(old)
            return Move(image, keys)
        dropped = commits_between(history, new.commit, old.commit)
        if dropped:
            names = some([str(commit) for commit in dropped])
            self._warnings.append(f"{new.tag} lacks {count(len(dropped), 'commit')} of {old.tag}: {names}")
        return Move(image, keys, old.commit, commits_between(history, old.commit, new.commit))

    def _warn_of_losses(self, moves: list[Move], new: Build) -> None:
        upstream = self._series.upstream
        if upstream and new.commit and self._changelog:
            pinned = {key: move.old_commit for move in moves for key in move.configs}
            self._warnings += loss_warnings(self._session, upstream, self._changelog, pinned, new.commit)

    def _warn_of_unknown_commit(self, build: Build) -> None:
        self._warnings.append(
            f"commit unknown for {build.tag}, so its changes are not compared: {build.fault}"
        )
