"""Which configs wait for an image, and from which family."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.images.answer import Answer
from govern.images.catalog import Upstream
from govern.images.families import Family, is_floating
from govern.images.pins import ENGINE_KEYS, last_real_image, master_pin, pullable, recipe_pins
from govern.images.record import recorded_pins, with_tag
from govern.images.reference import Reference, parse
from govern.images.session import ImageSession
from govern.images.targets import family_like, foreign_upstream, main_family
from govern.model.rows import gpu_family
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
    keys = snapshot_keys(snapshot, names) if names else _with_placeholder(snapshot)
    configs = _waiting(project, snapshot, keys)
    notes: list[str] = []
    if not names:
        configs, notes = _concerned(session, upstream, snapshot, configs, like)
    targets: dict[tuple[str, str], Target] = {}
    for config in configs:
        family, note = (like, "") if like else _family(session, upstream, snapshot, config)
        target = targets.setdefault(family.key, Target(family))
        target.configs.append(config)
        target.notes += [note] if note else []
    found = list(targets.values()) or [Target(like or main_family(session, upstream, _pinned(snapshot)))]
    found[0].notes += notes
    return found


def snapshot_keys(snapshot: Snapshot, names: tuple[str, ...]) -> list[str]:
    """The configs that keys, patterns or point ids name."""
    return list(dict.fromkeys(point.config for point in snapshot.select(names)))


def with_notes(session: ImageSession, upstream: Upstream, target: Target, answer: Answer) -> Answer:
    """The answer with the target's notes, and a warning for each config that it would take back in time."""
    warnings = [*answer.warnings, *target.notes]
    if answer.build and answer.build.commit:
        order = session.history(upstream).order
        reader = session.reader(upstream, target.family)
        for config in target.configs:
            if config.last and config.last.tag and config.last.name == target.family.image.name:
                warnings += [
                    f"{answer.build.tag} is older than {old.tag}, the last image of {config.key}"
                    for old in reader.from_tags([config.last.tag])
                    if old.commit and order(old.commit) > order(answer.build.commit)
                ]
    return replace(answer, warnings=warnings)


def _with_placeholder(snapshot: Snapshot) -> list[str]:
    return [key for key in snapshot.pieces if placeholders.in_value(master_pin(snapshot, key).text)]


def _pinned(snapshot: Snapshot) -> list[Reference]:
    return [image for key in snapshot.pieces if (image := pullable(master_pin(snapshot, key).text))]


def _waiting(project: Project, snapshot: Snapshot, keys: list[str]) -> list[Waiting]:
    at = cache(project.at)

    def back_in_time(path: str) -> Iterator[Snapshot]:
        yield snapshot
        if project.repository.find_commit("HEAD"):
            yield at("HEAD")
            commits = project.repository.text("rev-list", "--first-parent", "HEAD", "--", f":(literal){path}")
            yield from map(at, commits.split())

    found = []
    recorded = recorded_pins(snapshot.changelog) if keys else []
    for key in keys:
        pin = master_pin(snapshot, key)
        repeated = (pullable(other.text) for keys, other in recipe_pins(snapshot, key) if keys in ENGINE_KEYS)
        last = last_real_image(back_in_time(pin.path), key) or next(filter(None, repeated), None)
        found.append(Waiting(key, pin.text, last and with_tag(last, recorded)))
    return found


def _concerned(
    session: ImageSession, upstream: Upstream, snapshot: Snapshot, configs: list[Waiting], like: Family | None
) -> tuple[list[Waiting], list[str]]:
    """Leave out the placeholders of other engines and, where they differ, of other stacks than --like's."""
    reasons = {}
    engines = session.catalog.upstreams.keys()
    for config in configs:
        image = _named_repository(config.text) or config.last
        words = _field(snapshot, config.key, "framework").split("-")
        if image and (owner := foreign_upstream(session, upstream, image)):
            reasons[config.key] = f"its image is built from {owner}"
        elif not image and upstream.name in engines and upstream.name not in words and engines & words:
            reasons[config.key] = f"its framework is not {upstream.name}"
    own = {c.key: _named_repository(c.text) or c.last for c in configs if c.key not in reasons}
    if like and len({image and image.name for image in own.values()}) > 1:
        reasons |= {
            key: f"it was not on {like.image}"
            for key, image in own.items()
            if not image or image.path != like.image.path
        }
    notes = [f"{key} is left as it is: {reason}" for key, reason in reasons.items()]
    return [config for config in configs if config.key not in reasons], notes


def _family(
    session: ImageSession, upstream: Upstream, snapshot: Snapshot, config: Waiting
) -> tuple[Family, str]:
    """A config's family, with a note where it is not simply that of its last image."""
    catalog, image = session.catalog, config.last
    if named := _named_repository(config.text):
        stem = config.text.rpartition(":")[2].partition(placeholders.in_value(config.text) or "")[0]
        spelled = [family for family in catalog.families_in(named) if family.pattern.startswith(stem + "{")]
        if stem and spelled:
            return spelled[0].spelled(named), ""
        image = image if image and image.name == named.name else named
    if image is None:
        return _of_neighbours(session, upstream, snapshot, config.key)
    if not image.tag and len(catalog.families_in(image)) > 1 and image.digest:
        raise GovernError(
            f"the digest of {config.key} does not tell which family of {image.name} it is on",
            "pass --like with one build's tag",
        )
    own = family_like(session, upstream, str(image))
    family = catalog.nightly_for(image) or own
    is_move = image.tag and (family.key != own.key or (is_floating(image.tag) and family.is_nightly))
    return family, f"{config.key} was on {image}, and the answer is from {family}" if is_move else ""


def _of_neighbours(
    session: ImageSession, upstream: Upstream, snapshot: Snapshot, key: str
) -> tuple[Family, str]:
    """A new config takes the family that all others with its framework and GPU agree on."""

    def stack(name: str) -> tuple[str, str]:
        return _field(snapshot, name, "framework"), gpu_family(_field(snapshot, name, "runner"))

    catalog, (framework, gpu) = session.catalog, stack(key)
    images = (
        pullable(master_pin(snapshot, name).text) for name in snapshot.pieces if stack(name) == stack(key)
    )
    used = (catalog.nightly_for(image) or catalog.family_of(image) for image in images if image)
    families = {family.key: family for family in used if family.is_nightly}
    if len(families) != 1:
        raise GovernError(
            f"{key} never had a real image, so its family is unknown",
            "pass --like with an image of the family that it needs",
        )
    (family,) = families.values()
    note = f"{key} never had a real image, so it follows the other {framework} configs on {gpu}"
    return family, note


def _named_repository(text: str) -> Reference | None:
    """The repository of a placeholder such as `vllm/vllm-openai:nightly-TBD`."""
    name = text.rpartition(":")[0]
    return parse(name) if placeholders.in_value(text) and pullable(name) else None


def _field(snapshot: Snapshot, key: str, name: str) -> str:
    return str(dig(snapshot.pieces[key].entry(snapshot.cache), name))
