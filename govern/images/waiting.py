"""Which configs wait for an image, and from which family.

A config waits if the command names it, or if its image is a placeholder. Its family is the one that the
placeholder spells, or else that of its last real image, or else that of its neighbours. Configs of one
family and platform form a target, and each target gets one answer.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from govern.changelog.entries import Changelog
from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.images.answer import Answer
from govern.images.catalog import Upstream
from govern.images.families import Family, infer, is_floating
from govern.images.family_choice import family_like, foreign_upstream, main_family, with_releases
from govern.images.history import UpstreamCommit
from govern.images.losses import loss_warnings
from govern.images.pins import last_real_image, master_pin, pullable, recipe_pins
from govern.images.platforms import platform_of
from govern.images.record import recorded_pins, with_tag
from govern.images.session import ImageSession
from govern.model.launch import gpu_family
from govern.model.reference import Reference
from govern.support import placeholders
from govern.support.errors import GovernError
from govern.yaml.document import dig


@dataclass(frozen=True)
class Waiting:
    key: str
    text: str
    """Its image as it is written."""
    last: Reference | None
    """The real image that it has, or last had, with its tag where that is known."""


@dataclass
class Target:
    family: Family
    configs: list[Waiting] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_targets(
    session: ImageSession, upstream: Upstream, project: Project, names: tuple[str, ...], like: Family | None
) -> list[Target]:
    """The named configs, or else those with a placeholder, by family. With neither, one family alone."""
    snapshot = project.at()
    if names or snapshot.masters:
        snapshot.require_masters()
    left_out: dict[str, str] = {}
    if names:
        configs = waiting_configs(project, snapshot, snapshot_keys(snapshot, names))
    else:
        configs = waiting_configs(project, snapshot, with_placeholder(snapshot))
        left_out = _unconcerned(session, upstream, snapshot, configs, like)

    targets: list[Target] = []
    for config in configs:
        if config.key in left_out:
            continue
        if like:
            family, note = like, ""
        else:
            family, note = _family(session, upstream, snapshot, config)
        add_to_target(targets, session, snapshot, config, family, note)

    if not targets:
        family = like or main_family(session, upstream, _images_of(snapshot, snapshot.pieces))
        targets = [Target(family)]
    for key, reason in left_out.items():
        targets[0].notes.append(f"{key} is left as it is: {reason}")
    return targets


def add_to_target(
    targets: list[Target],
    session: ImageSession,
    snapshot: Snapshot,
    config: Waiting,
    family: Family,
    note: str,
) -> None:
    """Put a config with the others of its family and platform."""
    platform = platform_of(_field(snapshot, config.key, "runner"), session.settings)
    for target in targets:
        if target.family.key == family.key and target.family.platform == platform:
            break
    else:
        target = Target(replace(family, platform=platform))
        targets.append(target)
    target.configs.append(config)
    if note:
        target.notes.append(note)


def snapshot_keys(snapshot: Snapshot, names: tuple[str, ...]) -> list[str]:
    """The configs that keys, patterns or point ids name."""
    return list(dict.fromkeys(point.config for point in snapshot.select(names)))


def with_notes(
    session: ImageSession, upstream: Upstream, target: Target, answer: Answer, changelog: Changelog | None
) -> Answer:
    """The answer with the target's notes, and warnings of what it would take from a config."""
    warnings = [*answer.warnings, *target.notes]
    build = answer.build
    if not (build and build.commit and changelog):
        return replace(answer, warnings=warnings)
    order = session.history(upstream).order
    reader = session.reader(upstream, target.family)
    pinned: dict[str, UpstreamCommit | None] = {config.key: None for config in target.configs}
    for config in target.configs:
        last = config.last
        if not last or not last.tag or last.name != target.family.image.name:
            continue
        for old in reader.from_tags([last.tag]):
            pinned[config.key] = old.commit
            if old.commit and order(old.commit) > order(build.commit):
                warnings.append(f"{build.tag} is older than {old.tag}, the last image of {config.key}")
    warnings += loss_warnings(session, upstream, changelog, pinned, build.commit)
    return replace(answer, warnings=warnings)


def with_placeholder(snapshot: Snapshot) -> list[str]:
    return [key for key in snapshot.pieces if placeholders.in_value(master_pin(snapshot, key).text)]


def _images_of(snapshot: Snapshot, keys: Iterable[str]) -> list[Reference]:
    images = []
    for key in keys:
        image = pullable(master_pin(snapshot, key).text)
        if image:
            images.append(image)
    return images


def waiting_configs(project: Project, snapshot: Snapshot, keys: list[str]) -> list[Waiting]:
    if not keys:
        return []
    at = cache(project.at)

    def back_in_time(path: str) -> Iterator[Snapshot]:
        yield snapshot
        if project.repository.find_commit("HEAD"):
            yield at("HEAD")
            commits = project.repository.text("rev-list", "--first-parent", "HEAD", "--", f":(literal){path}")
            yield from map(at, commits.split())

    recorded = recorded_pins(snapshot.changelog)
    configs = []
    for key in keys:
        pin = master_pin(snapshot, key)
        last = last_real_image(back_in_time(pin.path), key) or _image_in_recipes(snapshot, key)
        if last:
            last = with_tag(last, recorded)
        configs.append(Waiting(key, pin.text, last))
    return configs


def _image_in_recipes(snapshot: Snapshot, key: str) -> Reference | None:
    for use, pin in recipe_pins(snapshot, key):
        image = pullable(pin.text)
        if image and use != "other":
            return image
    return None


def _unconcerned(
    session: ImageSession, upstream: Upstream, snapshot: Snapshot, configs: list[Waiting], like: Family | None
) -> dict[str, str]:
    """The placeholders of other engines and, where they differ, of other stacks than --like's, with why."""
    reasons = {}
    remaining: dict[str, Reference | None] = {}
    for config in configs:
        image = named_repository(config.text) or config.last
        reason = _why_of_another_engine(session, upstream, snapshot, config.key, image)
        if reason:
            reasons[config.key] = reason
        else:
            remaining[config.key] = image
    repositories = {image and image.name for image in remaining.values()}
    if like and len(repositories) > 1:
        for key, image in remaining.items():
            if not image or image.path != like.image.path:
                reasons[key] = f"it was not on {like.image}"
    return reasons


def _why_of_another_engine(
    session: ImageSession, upstream: Upstream, snapshot: Snapshot, key: str, image: Reference | None
) -> str | None:
    if image:
        owner = foreign_upstream(session, upstream, image)
        if owner:
            return f"its image is built from {owner}"
        return None
    engines = set(session.catalog.upstreams)
    named_engines = engines.intersection(_field(snapshot, key, "framework").split("-"))
    if upstream.name in engines and named_engines and upstream.name not in named_engines:
        return f"its framework is not {upstream.name}"
    return None


def _family(
    session: ImageSession, upstream: Upstream, snapshot: Snapshot, config: Waiting
) -> tuple[Family, str]:
    """A config's family, with a note where it is not simply that of its last image."""
    catalog = session.catalog
    image = config.last
    named = named_repository(config.text)
    if named:
        spelled = spelled_family(session, named, config)
        if spelled:
            return with_releases(upstream, spelled), ""
        if image is None or image.name != named.name:
            image = named
    if image is None:
        return neighbours_family(session, snapshot, config.key)
    if image.digest and not image.tag and len(catalog.families_in(image)) > 1:
        raise GovernError(
            f"the digest of {config.key} does not tell which family of {image.name} it is on",
            "pass --like with one build's tag",
        )
    own = family_like(session, upstream, str(image))
    family = catalog.nightly_for(image) or own
    if not image.tag:
        return family, ""
    leaves_floating_tag = is_floating(image.tag) and family.is_nightly
    if family.key != own.key or leaves_floating_tag:
        return family, f"{config.key} was on {image}, and the answer is from {family}"
    return family, ""


def spelled_family(session: ImageSession, repository: Reference, config: Waiting) -> Family | None:
    """The family whose tags start as the placeholder's does: `nightly-TBD` spells `nightly-{commit}`."""
    placeholder_tag = config.text.rpartition(":")[2]
    stem = placeholder_tag.partition(placeholders.in_value(config.text) or "")[0]
    if not stem:
        return None
    for family in session.catalog.families_in(repository):
        if family.pattern.startswith(stem + "{"):
            return family.spelled(repository)
    last = config.last
    if last and last.name == repository.name and infer(last.tag or "").startswith(stem + "{"):
        return None
    tags = [tag for tag in session.tags(repository) if infer(tag).startswith(stem + "{")]
    if tags:
        # `x-TBD` means `x-{commit}` before `x-{commit}-debug`.
        plainest = min(tags, key=lambda tag: len(infer(tag)))
        return session.catalog.family_of(repository.pinned(plainest))
    if "nightly" in stem and not (last and (last.tag or "").startswith(stem)):
        raise GovernError(
            f"the placeholder of {config.key} spells {stem}..., and no build of {repository} is named so",
            "correct it, or pass --like with one build's tag",
        )
    return None


def neighbours_family(session: ImageSession, snapshot: Snapshot, key: str) -> tuple[Family, str]:
    """A new config takes the family that all others with its framework and GPU agree on."""
    stack = _framework_and_gpu(snapshot, key)
    neighbours = [other for other in snapshot.pieces if _framework_and_gpu(snapshot, other) == stack]
    families = {}
    for image in _images_of(snapshot, neighbours):
        family = session.catalog.family_to_follow(image)
        if family.is_nightly:
            families[family.key] = family
    if len(families) != 1:
        raise GovernError(
            f"{key} never had a real image, so its family is unknown",
            "pass --like with an image of the family that it needs",
        )
    (family,) = families.values()
    framework, gpu = stack
    return family, f"{key} never had a real image, so it follows the other {framework} configs on {gpu}"


def _framework_and_gpu(snapshot: Snapshot, key: str) -> tuple[str, str]:
    return _field(snapshot, key, "framework"), gpu_family(_field(snapshot, key, "runner"))


def named_repository(text: str) -> Reference | None:
    """The repository of a placeholder such as `vllm/vllm-openai:nightly-TBD`."""
    if not placeholders.in_value(text):
        return None
    return pullable(text.rpartition(":")[0])


def _field(snapshot: Snapshot, key: str, name: str) -> str:
    return str(dig(snapshot.pieces[key].entry(snapshot.cache), name))
