"""An answer in words, for the terminal."""

from datetime import UTC, datetime

from govern.images.answer import Answer, Proof
from govern.images.history import UpstreamCommit

_NAMED_BY = {
    "tag": "named by the tag",
    "git-tag": "the release's git tag",
    "label": "named by the image's label",
}


def answer_lines(answer: Answer, configs: list[str]) -> list[str]:
    """The verdict, then its proof."""
    build, previous = answer.build, answer.previous
    rows: list[tuple[str, str | None]] = [("for", ", ".join(configs))] if configs else []
    if build and build.commit and build.named_by:
        rows += [("digest", build.digest), ("commit", f"{_dated(build.commit)}, {_NAMED_BY[build.named_by]}")]
    rows += [("contains", _proof(proof)) for proof in answer.contains if proof.commit]
    rows += [("without", _proof(proof)) for proof in answer.without if proof.commit]
    if previous and previous.commit:
        text = f"{previous.tag} at {_dated(previous.commit)} {answer.shortfall}"
        rows.append(("previous" if build else "newest", text))
    elif build:
        rows.append(("previous", "none is still published, so a deleted build may have been the first"))
    head = (
        [f"found: {answer.image}", f"  {answer.reason}"] if build else [f"{answer.status}: {answer.reason}"]
    )
    return head + [f"  {name:<9} {text}" for name, text in rows]


def _proof(proof: Proof) -> str:
    assert proof.commit
    copy = f", as the {proof.evidence} {proof.via}" if proof.via else ""
    return f"{proof.change}, merged as {_dated(proof.commit)}{copy}: {proof.commit.subject:.100}"


def _dated(commit: UpstreamCommit) -> str:
    return f"{commit.sha[:12]} ({datetime.fromtimestamp(commit.time, UTC):%Y-%m-%d %H:%M} UTC)"
