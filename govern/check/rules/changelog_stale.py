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
from govern.model.reference import same_image
from govern.support import placeholders

_ENGINE = r"vllm|sglang|trt-?llm|tensorrt-llm|atom"
_IMAGE = re.compile(r"(?<![\w./:#-])([a-z0-9][\w.-]*(?:[/#][\w.-]+)+):(\w[\w.-]*\w)", re.ASCII)
_HASHED = re.compile(r"\b(?:sha256:|nightly-(?:\w+-)*?)[0-9a-f]{7,}\b", re.ASCII)
_VERSION = re.compile(
    rf"(?:\b(?P<engine>{_ENGINE}|image|container|tag)|\bfrom|\bto|->|→)\s+v?(?P<version>\d+\.\d+\.\d+)(?![+\d])",
    re.IGNORECASE,
)
_ABOUT_IMAGES = rf"(?i)\b(?:image|container|tag)s?\b|\b(?:{_ENGINE}) (?:from|to|version)\b"
_SUBJECT = r"(?i)\b(?:image|tag|nightly|digest|container|pin)s?\b|镜像"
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
    """A new description names a build that neither side has, or calls a pinned image pending.

    Authors often write the description before their last edit. govern takes each image, digest and nightly
    tag from the description, and looks for it in the entry's configs, recipes and scripts, in both base and
    head.

    A description may also say that it moves "from" an image that another config has.

    govern judges a bare version number only if the description gives it as the version of the engine or the
    image, and the configs' images have versions in their tags.

    ```yaml
    description: ["The image tag will be filled in later."]    # warns, once the image is pinned
    description: ["Bump to vllm/vllm-openai:v0.20.1."]         # warns, if the master says v0.20.2
    ```
    """
    for entry in review.new_entries:
        evidence = _Evidence(review, entry)
        if not evidence.images:
            continue
        for number, text in enumerate(entry.description):
            for message in dict.fromkeys(_stale(text[:10_000], evidence)):
                yield Fault(entry.changelog.path, entry.line_of(("description", number)), message, _HINT)
        yield from _left_behind(review, entry, evidence)


class _Evidence:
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

    def has(self, text: str) -> bool:
        """A hash may be cut short, but v0.5.1 is not v0.5.10."""
        ending = r"(?!\d)"
        if re.search(r"[0-9a-f]{7}$", text):
            ending = ""
        pattern = re.compile(rf"(?<!\d){re.escape(text.replace('#', '/'))}{ending}")
        return bool(pattern.search(self._entries) or pattern.search(self._inputs))

    def is_image_in_base(self, name: str) -> bool:
        """Whether any config had this image, whether or not the entry names it."""
        base = self._sides[0]
        tag = name.rpartition(":")[2].encode()
        keys = [key for key, piece in base.pieces.items() if tag in piece.text]
        return any(same_image(master_pin(base, key).text, name) for key in keys)

    @cached_property
    def _entries(self) -> str:
        entries = []
        for side in self._sides:
            entries += [side.pieces[key].entry(side.cache) for key in self._keys if key in side.pieces]
        return json.dumps(entries).replace("#", "/")

    @cached_property
    def _inputs(self) -> str:
        texts = []
        for side in self._sides:
            paths: set[str] = set()
            for key in self._keys:
                for point in side.points_of(key):
                    # A default image is written in no file.
                    texts.append(str(point.image).encode())
                    paths.update(point.origins.documents, point.shared)
                    paths.update(file.path for file in point.launch.files)
            for path in paths:
                with suppress(TooLarge):
                    texts.append(side.tree.read(path))
        return b"\n".join(texts).decode(errors="replace").replace("#", "/")


def _stale(text: str, evidence: _Evidence) -> Iterator[str]:
    images = list(evidence.images.values())
    for name in _builds_named(text, images):
        if not (evidence.has(name) or _is_starting_point(text, name, evidence)):
            yield f"the description names {name}, which neither side of the change has"
    if any(map(placeholders.in_value, images)):
        return
    for sentence in re.split(r"(?<=[.!?。])\s+", text):
        pending = _PENDING.search(sentence)
        if pending and re.search(_SUBJECT, sentence):
            yield f'the description says "{pending[0]}", but the image is pinned: {images[0]}'


def _is_starting_point(text: str, name: str, evidence: _Evidence) -> bool:
    """A new config may say from which image of a sibling it moves."""
    moves_from = re.search(rf"\bfrom\b(?:(?!\bto\b)[^.;]){{0,60}}{re.escape(name)}", text)
    return bool(moves_from) and evidence.is_image_in_base(name)


def _builds_named(text: str, images: list[str]) -> list[str]:
    """The images, digests, nightly tags and versions in the prose that some file should have."""
    named = []
    digests = [f"(sha256:{image.rpartition(':')[2]})" for image in images]
    for name, tag in _images_in(text):
        # Where only the digest is pinned, the tag that stands before it in the prose is a record.
        if all(f"{tag} {digest}" not in text for digest in digests):
            named.append(f"{name}:{tag}")
    rest = _IMAGE.sub(" ", text)
    # The digest of a tag that is pinned without one is a record, which no file could confirm.
    recorded = any("@" not in image and image.rpartition(":")[2] in text for image in images)
    named += [name for name in _HASHED.findall(rest) if not (recorded and name.startswith("sha256:"))]
    if all(re.search(r":.*\d+\.\d+\.\d+", image) for image in images):
        for found in _VERSION.finditer(rest):
            if found["engine"] or re.search(_ABOUT_IMAGES, text):
                named.append(found["version"])
    return named


def _images_in(text: str) -> list[tuple[str, str]]:
    """`path/file.yaml:selector` and `file.py:120` have the same shape as an image."""
    return [
        (name.replace("#", "/").removeprefix("docker.io/"), tag)
        for name, tag in _IMAGE.findall(text)
        if not re.search(r"\.[a-z]{1,5}$", name) and "..." not in tag
    ]


def _left_behind(review: Review, entry: Entry, evidence: _Evidence) -> Iterator[Fault]:
    """A bump that is true of one key, and was never made to another."""
    named = _images_in(" ".join(entry.description)[:10_000])
    affected = {event.config for event in review.change.point_events}
    if affected.isdisjoint(evidence.images):
        return
    for key in entry.keys:
        if key in affected or key not in evidence.images:
            continue
        image = evidence.images[key]
        tags = [f"{name}:{tag}" for name, tag in named if image.startswith(f"{name}:")]
        bumped = [tag for tag in tags if any(other.startswith(tag) for other in evidence.images.values())]
        if bumped and not any(image.startswith(tag) for tag in bumped):
            message = f"the description names {bumped[0]}, but {key} is unchanged on {image}"
            yield Fault(entry.changelog.path, entry.line_of(("description",)), message, _HINT, key)
