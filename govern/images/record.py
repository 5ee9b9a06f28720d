"""The sentence that keeps a pin's digest and proof in the changelog. The hook imports this."""

import re
from typing import TYPE_CHECKING

from govern.changelog.entries import Changelog
from govern.model.reference import DIGEST, Reference, parse

if TYPE_CHECKING:
    from govern.images.answer import Answer, Proof

_RECORD = re.compile(rf"Pin (\S+) \(({DIGEST})\)(?:, built from |: the )")
_PROOF = re.compile(r"(\S+) \(merged as ([0-9a-f]+)")
_NEWEST = "the newest build of its family"
_CHOSEN = "the build that was chosen"
# People write an image's digest in prose too, in one of these two ways.
_STATED = re.compile(rf"(?<![^\s(`'\"])([\w\[][^\s@`'\"(]{{0,400}})(?:@|`? \((?:digest:? )?`?)({DIGEST})")


def record(answer: "Answer") -> str:
    build, previous = answer.build, answer.previous
    assert build
    text = f"Pin {answer.image} ({build.digest})"
    if build.commit:
        text += f", built from {build.commit.sha}"
    if answer.is_newest:
        return f"{text}: {_NEWEST}."
    if not answer.contains:
        return f"{text}: {_CHOSEN}."
    if answer.is_first:
        rank = "first"
    else:
        rank = "oldest still published"
    rank += " build"
    if answer.passed_platforms:
        rank += f" for {answer.family.platform}"
    included = " and ".join(map(_proof, answer.contains))
    text += f": the {rank} with {included}"
    excluded = [_proof(proof) for proof in answer.without if proof.commit]
    if excluded:
        text += f" and without {' or '.join(excluded)}"
    if previous and previous.commit and not answer.passed_platforms:
        text += f". The build before it, from {previous.commit.sha[:12]}, {answer.shortfall}"
    return f"{text}."


def read_record(text: str) -> Reference | None:
    """The image, with its tag and digest, where a description is such a sentence."""
    found = _RECORD.match(text)
    if found is None:
        return None
    return parse(f"{found[1]}@{found[2]}")


def is_unedited_record(text: str) -> bool:
    """Whether it is `record`'s sentence with nothing added. A record with more words is the author's."""
    proof = r"\S+ \(merged as \w+(?:, here only as the [^()]+ \w+)?\)"
    proofs = rf"the (?:first|oldest still published) build(?: for \w+)? with {proof}"
    proofs += rf"(?: (?:and|and without|or) {proof})*"
    before = r"\. The build before it, from \w+, (?:lacks it|does not suit)"
    pin = rf"Pin \S+ \((?:{DIGEST})\)(?:, built from \w+)?"
    return re.fullmatch(rf"{pin}: (?:{proofs}(?:{before})?|{_NEWEST}|{_CHOSEN})\.", text) is not None


def recorded_changes(text: str) -> list[tuple[str, str, bool]]:
    """Each change that a record names: its name, its commit, and whether the build was to have it."""
    included, _, excluded = text.partition(" and without ")
    changes = [(name, sha, True) for name, sha in _PROOF.findall(included)]
    return changes + [(name, sha, False) for name, sha in _PROOF.findall(excluded)]


def recorded_pins(changelog: Changelog) -> list[Reference]:
    """Every image that a description gives with both tag and digest, oldest first."""
    descriptions: list[str] = []
    for entry in changelog.entries:
        # Looking at the bytes first spares most entries a parse.
        if b"sha256:" in entry.text:
            descriptions += entry.description
    images = []
    for description in descriptions:
        for name, digest in _STATED.findall(description):
            image = parse(f"{name}@{digest}")
            if image and image.tag:
                images.append(image)
    return images


def with_tag(image: Reference, recorded: list[Reference]) -> Reference:
    """A pin by digest alone, with the tag that was last recorded for it."""
    if image.tag:
        return image
    for old in reversed(recorded):
        if old.name == image.name and old.digest == image.digest:
            return image._replace(tag=old.tag, enroot_digest=False)
    return image


def _proof(proof: "Proof") -> str:
    assert proof.commit
    how = f"merged as {proof.commit.sha[:12]}"
    if proof.via:
        how += f", here only as the {proof.evidence} {proof.via.sha[:12]}"
    return f"{proof.change} ({how})"
