"""`resolve-image` from start to end: choose the families, ask about each, and pin what was found."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from govern.changes.change import Change
from govern.changes.project import Project, read_settings_file
from govern.images.answer import Answer, AnswerStatus, ImageQuestion
from govern.images.catalog import Upstream, locate
from govern.images.changes import UpstreamChange, parse_change
from govern.images.resolve import resolve, wait_for
from govern.images.session import ImageSession
from govern.images.settings import ImageSettings
from govern.images.targets import family_like, main_family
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
    def worst(self) -> Answer:
        return max(self.answers, key=lambda answer: _SEVERITY[answer.status])


def look_up(lookup: ImageLookup, progress: Callable[[str], None]) -> LookupResult:
    wanted = _distinct_changes(lookup.contains)
    unwanted = _distinct_changes(lookup.without)
    with ExitStack() as stack:
        project = _project_if_any(lookup)
        if project:
            stack.enter_context(project)
        session = stack.enter_context(_session(lookup, project, progress))
        source = None
        if lookup.source:
            source = locate(lookup.source, lookup.directory)
        upstream = session.catalog.upstream([*wanted, *unwanted], source)
        targets = _targets(lookup, session, upstream, project)
        if project and lookup.writer:
            lookup.writer.check(project.change(lookup.base), targets)
        answers = _ask(lookup, session, ImageQuestion(upstream, wanted, unwanted), targets)

    result = _joined(targets, answers)
    if lookup.writer and result.worst.status == "found":
        # Hours may have passed, so the files are read again.
        with lookup.open_project() as project:
            change = project.change(lookup.base)
            result.written = lookup.writer.write(
                change, result.targets, result.answers, session.settings.pin_digest
            )
    return result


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
        warnings = dict.fromkeys([*result.answers[position].warnings, *answer.warnings])
        result.answers[position] = replace(result.answers[position], warnings=list(warnings))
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
        answers = resolve(session, question, families)
    elif lookup.deadline is None:
        answers = wait_for(session, question, families, DEFAULT_DEADLINE)
    else:
        answers = wait_for(session, question, families, lookup.deadline)
    return [
        with_notes(session, question.upstream, target, answer)
        for target, answer in zip(targets, answers, strict=True)
    ]
