"""Which family a question is about: that of an image, or the project's main one."""

from collections import Counter

from govern.images.catalog import Upstream
from govern.images.changes import without_credentials
from govern.images.families import Family, infer, is_floating
from govern.images.session import ImageSession
from govern.model.reference import Reference, parse
from govern.support.errors import GovernError


def typed_image(option: str, text: str) -> Reference:
    image = parse(text.strip())
    if image is None:
        raise GovernError(
            f"{option} {without_credentials(text)[:200]!r} is not an image reference",
            "write it as [REGISTRY/]REPOSITORY[:TAG], such as vllm/vllm-openai:nightly",
        )
    return image


def typed_build(option: str, text: str) -> Reference:
    image = typed_image(option, text)
    if not image.tag:
        raise GovernError(f"{option} {image} has no tag", "name one build, as REPOSITORY:TAG")
    return image


def family_like(session: ImageSession, upstream: Upstream, text: str) -> Family:
    """The family of `--like IMAGE`. A floating tag, or none, stands for the nightlies behind it."""
    image = typed_image("--like", text)
    other = foreign_upstream(session, upstream, image)
    if other:
        raise GovernError(
            f"{image.name} is built from {other}, not {upstream.name}",
            f"pass --like with an image of {upstream.name}",
        )
    if image.tag and not is_floating(image.tag):
        return _of_build(session, upstream, image)
    return session.catalog.nightly_for(image) or _published(session, upstream, image)


def main_family(session: ImageSession, upstream: Upstream, pinned: list[Reference]) -> Family:
    """The upstream's nightly family that most configs use, or else its first."""
    used = [session.catalog.family_to_follow(image) for image in pinned]
    declared = [family for family in session.catalog.families if family.upstream == upstream.name]
    choices = [family for family in used if family.upstream == upstream.name and family.names_commit]
    if not choices and not declared:
        choices = [family for family in used if family.upstream is None and family.is_nightly]
    if choices:
        counts = Counter(family.key for family in choices)
        return max(choices, key=lambda family: counts[family.key])
    if declared:
        return declared[0]
    raise GovernError(
        f"no image family is known for {upstream.name}",
        "pass --like IMAGE, or add one under [images.families] in govern.toml",
    )


def foreign_upstream(session: ImageSession, upstream: Upstream, image: Reference) -> str | None:
    """The other upstream that this image is known to be built from. A label for `--source` is no evidence."""
    if upstream.name not in session.catalog.upstreams:
        return None
    owner = session.catalog.upstream_of(image)
    if owner == upstream.name:
        return None
    return owner


def _of_build(session: ImageSession, upstream: Upstream, image: Reference) -> Family:
    return with_releases(upstream, session.catalog.family_of(image))


def with_releases(upstream: Upstream, family: Family) -> Family:
    # Another project's 0.8.1 is not this one's, so a version is a git tag only where we are told the source.
    if not family.is_nightly and (family.upstream == upstream.name or upstream.is_given):
        return family.of_releases()
    return family


def _published(session: ImageSession, upstream: Upstream, image: Reference) -> Family:
    """The family that a floating tag, or none, stands for, going by the tags that the registry lists."""
    tag_by_pattern = {infer(tag): tag for tag in sorted(session.tags(image))}
    families = [_of_build(session, upstream, image.pinned(tag)) for tag in tag_by_pattern.values()]
    nightlies = [family for family in families if family.is_nightly]
    stem = image.tag or "nightly"
    # `nightly` follows `nightly-<sha>`, not `nightly-rocm100-<sha>`.
    behind = [family for family in nightlies if _stem(family) == stem]
    if image.tag and not behind:
        return session.catalog.family_of(image)
    choices = behind or nightlies or families
    naming_commits = [family for family in choices if family.names_commit]
    if naming_commits:
        choices = naming_commits
    if len(choices) == 1:
        return choices[0]
    patterns = sorted(family.pattern for family in choices)
    listed = ", ".join(patterns[:6]) or "none"
    raise GovernError(
        f"cannot tell which family of {image} is meant (it has: {listed})",
        "pass --like with one build's tag",
    )


def _stem(family: Family) -> str:
    """The pattern without its varying end."""
    stem, *fields = family.pattern.replace("_{", "-{").split("-{")
    if all(field.endswith("}") for field in fields):
        return stem
    return family.pattern
