"""The rule on prose that the change has outgrown."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from govern.changelog.entries import Entry
from govern.check.review import Review
from govern.check.rules import rule
from govern.git.repository import TooLarge
from govern.images.pins import master_pin
from govern.model.faults import Fault
from govern.support import placeholders

_ENGINE = r"vllm|sglang|trt-?llm|tensorrt-llm|atom"
_IMAGE = re.compile(r"(?<![\w./:#-])([a-z0-9][\w.-]*(?:[/#][\w.-]+)+):(\w[\w.-]*\w)", re.ASCII)
_HASHED = re.compile(r"\b(?:sha256:|nightly-(?:\w+-)*?)[0-9a-f]{7,}\b", re.ASCII)
_VERSION = re.compile(
    rf"(?:\b(?P<engine>{_ENGINE}|image|container|tag)|\bfrom|\bto|->|→)\s+v?(?P<version>\d+\.\d+\.\d+)(?![+\d])",
    re.IGNORECASE,
)
_ABOUT_IMAGES = re.compile(
    rf"\b(?:image|container|tag)s?\b|\b(?:{_ENGINE}) (?:from|to|version)\b", re.IGNORECASE
)
_SUBJECT = re.compile(r"\b(?:image|tag|nightly|digest|container|pin)s?\b|镜像", re.IGNORECASE)
_PENDING = re.compile(
    r"\b(?:will|to|yet to|must|should) be "
    r"(?:filled|pinned|updated|set|added|replaced|determined|decided|chosen|bumped)\b"
    r"|\b(?:is|are|still|remains?|tag|image|digest) (?:pending|unpinned|tbd|a placeholder)\b|\(pending\b"
    r"|\bnot yet (?:been )?(?:pinned|known|available|published|built)\b"
    r"|\b(?:fill|filled|pin|pinned)\b[^.;]{0,30}\b(?:later|once)\b"
    r"|\b(?:awaiting|pending|waiting (?:for|on)) (?:a|an|the)\b[^.;]{0,30}\b(?:image|tag|nightly)\b"
    r"|待定|待补|稍后",
    re.IGNORECASE,
)
_HINT = "bring the description up to date"


@rule("changelog-stale", "warning")
def changelog_stale(review: Review) -> Iterator[Fault]:
    """New prose names a tag, digest or version that neither side has, or calls pending what is pinned.

    Prose is often written before the last edit. Each image, digest and nightly tag in it is looked for in the
    entry's configs, recipes and scripts, in base and in head. A bare version is judged only where it is given
    as the engine's or the image's, and those images have versions in their tags.

    ```yaml
    description: ["The image tag will be filled in later."]    # warns, once the image is pinned
    description: ["Bump to vllm/vllm-openai:v0.20.1."]         # warns, if the master says v0.20.2
    ```
    """
    for entry in review.new_entries:
        facts = _Facts(review, entry)
        if not facts.images:
            continue
        for number, text in enumerate(entry.description):
            for message in dict.fromkeys(_stale(text[:10_000], facts)):
                yield Fault(entry.changelog.path, entry.line_of(("description", number)), message, _HINT)
        yield from _left_behind(review, entry, facts)


class _Facts:
    """What an entry's configs say on both sides."""

    def __init__(self, review: Review, entry: Entry) -> None:
        self._sides = (review.change.base, review.change.head)
        self._keys = [key for side in self._sides for key in side.pieces if entry.names(key)]
        head = review.change.head
        self.images = {}
        for key in filter(head.pieces.__contains__, self._keys):
            image = master_pin(head, key).text
            if image:
                self.images[key] = image.replace("#", "/")

    def have(self, text: str) -> bool:
        """A hash may be cut short, but v0.5.1 is not v0.5.10."""
        ending = "" if re.search(r"[0-9a-f]{7}$", text) else r"(?!\d)"
        pattern = re.compile(rf"(?<!\d){re.escape(text.replace('#', '/'))}{ending}")
        return bool(pattern.search(self._entries) or pattern.search(self._inputs))

    @cached_property
    def _entries(self) -> str:
        entries = [
            side.pieces[key].entry(side.cache)
            for side in self._sides
            for key in self._keys
            if key in side.pieces
        ]
        return json.dumps(entries).replace("#", "/")

    @cached_property
    def _inputs(self) -> str:
        texts = []
        for side in self._sides:
            paths = set()
            for point in (point for key in self._keys for point in side.points_of(key)):
                paths |= {
                    *point.origins.documents,
                    *point.shared,
                    *(file.path for file in point.launch.files),
                }
            for path in paths:
                with suppress(TooLarge):
                    texts.append(side.tree.read(path))
        return b"\n".join(texts).decode(errors="replace").replace("#", "/")


def _stale(text: str, facts: _Facts) -> Iterator[str]:
    images = facts.images.values()
    digests = [f"(sha256:{image.rpartition(':')[2]})" for image in images]
    # Where only the digest is pinned, the tag that stands before it in the prose is a record.
    named = [
        f"{name}:{tag}" for name, tag in _images_in(text) if all(f"{tag} {d}" not in text for d in digests)
    ]
    rest = _IMAGE.sub(" ", text)
    # The digest of a tag that is pinned without one is a record, which no file could confirm.
    recorded = any("@" not in image and image.rpartition(":")[2] in text for image in images)
    named += [name for name in _HASHED.findall(rest) if not (recorded and name.startswith("sha256:"))]
    if all(re.search(r":.*\d+\.\d+\.\d+", image) for image in images):
        about_images = _ABOUT_IMAGES.search(text)
        named += [found["version"] for found in _VERSION.finditer(rest) if found["engine"] or about_images]
    for name in named:
        if not facts.have(name):
            yield f"the description names {name}, which neither side of the change has"
    if not any(map(placeholders.in_value, images)):
        for sentence in re.split(r"(?<=[.!?。])\s+", text):
            if _SUBJECT.search(sentence) and (pending := _PENDING.search(sentence)):
                yield f'the description says "{pending[0]}", but the image is pinned: {next(iter(images))}'


def _images_in(text: str) -> list[tuple[str, str]]:
    """`path/file.yaml:selector` and `file.py:120` have the same shape as an image."""
    return [
        (name.replace("#", "/").removeprefix("docker.io/"), tag)
        for name, tag in _IMAGE.findall(text)
        if not re.search(r"\.[a-z]{1,5}$", name) and "..." not in tag
    ]


def _left_behind(review: Review, entry: Entry, facts: _Facts) -> Iterator[Fault]:
    """A bump that is true of one key, and was never made to another."""
    named = _images_in(" ".join(entry.description)[:10_000])
    affected = {event.config for event in review.change.point_events}
    for key in entry.keys:
        if key in facts.images and key not in affected and affected & facts.images.keys():
            image = facts.images[key]
            tags = [f"{name}:{tag}" for name, tag in named if image.startswith(f"{name}:")]
            bumped = [tag for tag in tags if any(other.startswith(tag) for other in facts.images.values())]
            if bumped and not any(image.startswith(tag) for tag in bumped):
                message = f"the description names {bumped[0]}, but {key} is unchanged on {image}"
                yield Fault(entry.changelog.path, entry.line_of(("description",)), message, _HINT, key)
