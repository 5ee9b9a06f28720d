"""Which configs `--latest` and `--to` move, and within which family.

A config keeps its own family, so a release stays on releases. `--to` and `--like` name a family: a config
that is given by its key then moves there, and one that only a pattern matches moves if it is on that family.
"""

from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.images.families import Family, is_floating
from govern.images.session import ImageSession
from govern.images.waiting import (
    Target,
    Waiting,
    add_to_target,
    named_repository,
    neighbours_family,
    snapshot_keys,
    spelled_family,
    waiting_configs,
    with_placeholder,
)
from govern.model.reference import Reference
from govern.support import placeholders
from govern.support.errors import GovernError
from govern.support.words import some


def bump_targets(
    session: ImageSession, project: Project, names: tuple[str, ...], given: Family | None
) -> list[Target]:
    """The named configs, or else those with a placeholder, or else all."""
    snapshot = project.at()
    if names or snapshot.masters or not given:
        snapshot.require_masters()
    if names:
        keys = snapshot_keys(snapshot, names)
    else:
        keys = with_placeholder(snapshot) or list(snapshot.pieces)
    by_key = {name.partition("/")[0] for name in names}

    targets: list[Target] = []
    left_out = []
    for config in waiting_configs(project, snapshot, keys):
        is_named = config.key in by_key
        if given:
            family, note = _given_family(session, config, given, is_named=is_named)
        else:
            family, note = _own_family(session, snapshot, config, is_named=is_named)
        if family:
            add_to_target(targets, session, snapshot, config, family, note)
        else:
            left_out.append(config.key)

    if given:
        if not targets:
            targets.append(Target(given))
            if left_out:
                targets[0].notes.append(f"no config is on {given}")
        reason = f"not on {given}"
    else:
        reason = "not on a tag with a commit, a date or a version"
    if not targets:
        raise GovernError(f"nothing to bump: {some(left_out)}: {reason}", "pass --like with a build's tag")
    if left_out and (names or not given):
        targets[0].notes.append(f"left as it is, since it is {reason}: {some(left_out)}")
    return targets


def family_of_image(session: ImageSession, image: Reference) -> Family | None:
    """The series that a build is in. A floating tag is in none."""
    family = session.catalog.family_of(image)
    if not image.tag or family.is_one_tag:
        return None
    return family


def _own_family(
    session: ImageSession, snapshot: Snapshot, config: Waiting, *, is_named: bool
) -> tuple[Family | None, str]:
    family = _present_family(session, config)
    if family:
        return family, ""
    is_placeholder = bool(placeholders.in_value(config.text))
    image = named_repository(config.text) or config.last
    if image is None and is_placeholder:
        return neighbours_family(session, snapshot, config.key)
    if image is None or not (is_named or is_placeholder):
        return None, ""
    # `latest` is a release, and a digest alone may be anything.
    is_nightly = image.tag and image.tag != "latest" and is_floating(image.tag)
    if is_nightly or (is_placeholder and not image.tag and not image.digest):
        family = session.catalog.nightly_for(image)
    return family, f"{config.key} was on {image}, and the answer is from {family}"


def _given_family(
    session: ImageSession, config: Waiting, given: Family, *, is_named: bool
) -> tuple[Family | None, str]:
    own = _present_family(session, config)
    if own and own.key == given.key:
        return given, ""
    image = named_repository(config.text) or config.last
    is_placeholder = bool(placeholders.in_value(config.text))
    fills_placeholder = is_placeholder and (image is None or image.name == given.image.name)
    if not (is_named or fills_placeholder):
        return None, ""
    if image is None:
        return given, ""
    owner = session.catalog.upstream_of(image)
    if owner and given.upstream and owner != given.upstream:
        raise GovernError(
            f"{config.key} runs an image of {owner}, but {given.image} is built from {given.upstream}",
            "to change a config's engine, edit its master",
        )
    return given, f"{config.key} was on {image}, and the answer is from {given}"


def _present_family(session: ImageSession, config: Waiting) -> Family | None:
    """The family that its placeholder spells, or else that of its image."""
    image = config.last
    repository = named_repository(config.text)
    if repository:
        spelled = spelled_family(session, repository, config)
        if spelled:
            return spelled
        if image and image.name != repository.name:
            return None
    if image is None:
        return None
    return family_of_image(session, image)
