"""`resolve-image` from start to end: choose the families, ask about each, and pin what was found."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from govern.changelog.entries import Changelog
from govern.changes.change import Change
from govern.changes.project import Project, read_settings_file
from govern.images.answer import Answer, AnswerStatus, ImageQuestion, joined_moves
from govern.images.bump import Bump
from govern.images.bump_targets import bump_targets, family_of_image
from govern.images.catalog import Upstream, locate
from govern.images.changes import UpstreamChange, parse_change
from govern.images.families import Family
from govern.images.family_choice import family_like, main_family, typed_build, typed_image
from govern.images.resolve import resolve, wait_for
from govern.images.series import Series
from govern.images.session import ImageSession
from govern.images.settings import ImageSettings
from govern.images.waiting import Target, find_targets, with_notes
from govern.model.reference import DigestStyle
from govern.settings.load import settings_for
from govern.support.cache import Cache
from govern.support.errors import GovernError

DEFAULT_DEADLINE = 36 * 3600

_SEVERITY: dict[AnswerStatus, int] = {
    "found": 0,
    "not-merged": 1,
    "not-built": 1,
    "reverted": 1,
    "unknown": 2,
}


class PinWriter(NamedTuple):
    """How pins reach the user's files. The caller supplies it, since every edit belongs to `authoring`."""

    check: Callable[[Change, list[Target]], None]
    write: Callable[[Change, list[Target], list[Answer], DigestStyle], list[str]]


@dataclass(frozen=True)
class ImageLookup:
    """What the user asks for, as it was typed."""

    directory: Path
    contains: tuple[str, ...]
    without: tuple[str, ...] = ()
    to: str | None = None
    """With neither this nor a change to look for, the newest build is wanted."""
    like: str | None = None
    names: tuple[str, ...] = ()
    source: str | None = None
    wait: bool = False
    deadline: float | None = None
    """In seconds."""
    writer: PinWriter | None = None
    """Without one, nothing is pinned."""
    base: str | None = None
    settings_file: Path | None = None
    use_cache: bool = True

    def open_project(self) -> Project:
        return Project(self.directory, config=self.settings_file, use_cache=self.use_cache)


@dataclass
class LookupResult:
    targets: list[Target]
    answers: list[Answer]
    """One for each target."""
    written: list[str] | None = None
    """The paths that pinning changed. None if it was not tried."""

    @property
    def has_config_to_pin(self) -> bool:
        staying = sum(len(answer.staying) for answer in self.answers)
        return sum(len(target.configs) for target in self.targets) > staying

    @property
    def worst(self) -> Answer:
        return max(self.answers, key=lambda answer: _SEVERITY[answer.status])


def look_up(lookup: ImageLookup, progress: Callable[[str], None]) -> LookupResult:
    with ExitStack() as stack:
        project = _project_if_any(lookup)
        if project:
            stack.enter_context(project)
        session = stack.enter_context(_session(lookup, project, progress))
        source = None
        if lookup.source:
            source = locate(lookup.source, lookup.directory)
        if lookup.contains:
            result = _search(lookup, session, project, source)
        else:
            result = _bump(lookup, session, project, source)

    if lookup.writer and result.worst.status == "found":
        result.written = _write(lookup, lookup.writer, result, session.settings.pin_digest)
    return result


def _search(
    lookup: ImageLookup, session: ImageSession, project: Project | None, source: str | None
) -> LookupResult:
    wanted = _distinct_changes(lookup.contains)
    unwanted = _distinct_changes(lookup.without)
    upstream = session.catalog.upstream([*wanted, *unwanted], source)
    targets = _targets(lookup, session, upstream, project)
    if project and lookup.writer:
        lookup.writer.check(project.change(lookup.base), targets)
    changelog = _changelog(project, targets)
    answers = _ask(lookup, session, ImageQuestion(upstream, wanted, unwanted), targets)
    noted = []
    for target, answer in zip(targets, answers, strict=True):
        noted.append(with_notes(session, upstream, target, answer, changelog))
    return _joined(targets, noted)


def _bump(
    lookup: ImageLookup, session: ImageSession, project: Project | None, source: str | None
) -> LookupResult:
    named = None
    family = None
    if lookup.to is not None:
        named = typed_build("--to", lookup.to)
        family = session.catalog.family_of(named)
    elif lookup.like is not None:
        family = _family_to_bump(session, lookup.like, source)
    if project:
        targets = bump_targets(session, project, lookup.names, family)
    elif family:
        targets = [Target(family)]
    else:
        raise GovernError("outside a repository, --latest has no family", "pass --like IMAGE")
    if source and len({target.family.upstream for target in targets} - {None}) > 1:
        raise GovernError(
            "these configs have several upstreams, and --source is one", "narrow them with --for"
        )
    if project and lookup.writer:
        lookup.writer.check(project.change(lookup.base), targets)

    for target in targets:
        session.tags(target.family.image)  # Before any fetch, so that the mirror has each build's commit.
    changelog = _changelog(project, targets)
    answers = []
    for target in targets:
        series = Series(session, target.family, session.catalog.upstream_for(target.family, source))
        bump = Bump(session, series, target, changelog)
        if named:
            answers.append(bump.to(named))
        else:
            answers.append(bump.latest())
    return _joined(targets, answers)


def _family_to_bump(session: ImageSession, like: str, source: str | None) -> Family:
    image = typed_image("--like", like)
    family = family_of_image(session, image)
    if family:
        return family
    upstream = session.catalog.upstream_for(session.catalog.family_of(image), source)
    return family_like(session, upstream or Upstream("upstream", ""), like)


def _changelog(project: Project | None, targets: list[Target]) -> Changelog | None:
    if project and any(target.configs for target in targets):
        return project.at().changelog
    return None


def _write(lookup: ImageLookup, writer: PinWriter, result: LookupResult, style: DigestStyle) -> list[str]:
    targets = []
    answers = []
    for target, answer in zip(result.targets, result.answers, strict=True):
        moving = [config for config in target.configs if config.key not in answer.staying]
        if moving:
            targets.append(replace(target, configs=moving))
            answers.append(answer)
    if not targets:
        return []
    # Hours may have passed, so the files are read again.
    with lookup.open_project() as project:
        return writer.write(project.change(lookup.base), targets, answers, style)


def _joined(targets: list[Target], answers: list[Answer]) -> LookupResult:
    """The platforms of one family share an answer where theirs are the same."""
    result = LookupResult([], [])
    positions: dict[object, int] = {}
    for target, answer in zip(targets, answers, strict=True):
        position = positions.setdefault((target.family.key, answer.reason, answer.image), len(positions))
        if position == len(result.targets):
            result.targets.append(target)
            result.answers.append(answer)
            continue
        result.targets[position].configs += target.configs
        first = result.answers[position]
        result.answers[position] = replace(
            first,
            warnings=list(dict.fromkeys([*first.warnings, *answer.warnings])),
            moves=joined_moves([*first.moves, *answer.moves]),
            staying=first.staying + answer.staying,
        )
    return result


def _distinct_changes(texts: tuple[str, ...]) -> tuple[UpstreamChange, ...]:
    changes = [parse_change(text) for text in texts]
    return tuple(dict.fromkeys(changes))


def _project_if_any(lookup: ImageLookup) -> Project | None:
    """A question alone needs no repository."""
    try:
        return lookup.open_project()
    except GovernError:
        if lookup.writer or lookup.names:
            raise
        return None


def _session(lookup: ImageLookup, project: Project | None, progress: Callable[[str], None]) -> ImageSession:
    if project:
        top = project.repository.top
        cache = project.cache
    else:
        top = lookup.directory
        cache = Cache(None)
    written = read_settings_file(cache, lookup.settings_file, top)
    settings = settings_for(None, written).table("images", ImageSettings)
    return ImageSession(settings, top, progress, use_cache=lookup.use_cache)


def _targets(
    lookup: ImageLookup, session: ImageSession, upstream: Upstream, project: Project | None
) -> list[Target]:
    family = None
    if lookup.like is not None:
        family = family_like(session, upstream, lookup.like)
    needs_configs = lookup.writer or lookup.names or not family
    if project and needs_configs:
        return find_targets(session, upstream, project, lookup.names, family)
    return [Target(family or main_family(session, upstream, []))]


def _ask(
    lookup: ImageLookup, session: ImageSession, question: ImageQuestion, targets: list[Target]
) -> list[Answer]:
    families = [target.family for target in targets]
    if not lookup.wait:
        return resolve(session, question, families)
    if lookup.deadline is None:
        return wait_for(session, question, families, DEFAULT_DEADLINE)
    return wait_for(session, question, families, lookup.deadline)
