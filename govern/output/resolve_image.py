"""What `govern resolve-image` says, as text and as JSON."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import click

from govern.images.answer import Answer, Move, Proof
from govern.images.history import UpstreamCommit
from govern.images.lookup import LookupResult
from govern.images.mentions import title_of
from govern.images.waiting import Target
from govern.support.words import count, one_line, some

_MOST_COMMITS = 30
_NAMED_BY = {
    "tag": "named by the tag",
    "git-tag": "the release's git tag",
    "label": "named by the image's label",
}


def lookup_json(result: LookupResult) -> dict[str, Any]:
    answers = []
    for target, answer in zip(result.targets, result.answers, strict=True):
        answers.append({**answer_json(answer), "configs": _config_keys(target)})
    return {**answer_json(result.worst), "answers": answers, "written": result.written or []}


def answer_json(answer: Answer) -> dict[str, Any]:
    document: dict[str, Any] = {
        "status": answer.status,
        "image": None,
        "tag": None,
        "digest": None,
        "commit": None,
        "warnings": answer.warnings,
        "reason": answer.reason,
        "family": str(answer.family),
        "commit_from": None,
        "first": None,
        "previous": None,
        "contains": [_proof_json(proof) for proof in answer.contains],
        "without": [_proof_json(proof) for proof in answer.without],
        "commits": _commits_json(_all_commits(answer)),
        "moves": [_move_json(move) for move in answer.moves],
        "staying": list(answer.staying),
    }
    if answer.build:
        document["image"] = str(answer.image)
        document["tag"] = answer.build.tag
        document["digest"] = answer.build.digest
        document["commit"] = _sha(answer.build.commit)
        document["commit_from"] = answer.build.named_by
    if answer.build and answer.contains:
        document["first"] = answer.is_first
    if answer.previous:
        document["previous"] = {"tag": answer.previous.tag, "commit": _sha(answer.previous.commit)}
    return document


def commit_json(commit: UpstreamCommit) -> dict[str, Any]:
    return {"commit": commit.sha, "pr": commit.number, "subject": commit.subject}


def commit_line(commit: UpstreamCommit) -> str:
    title = title_of(commit.headline)[:100]
    if commit.number:
        return one_line(f"{commit.sha[:10]} #{commit.number} {title}")
    return one_line(f"{commit.sha[:10]} {title}")


def _commits_json(commits: list[UpstreamCommit] | None) -> list[dict[str, Any]] | None:
    if commits is None:
        return None
    return [commit_json(commit) for commit in commits]


def _move_json(move: Move) -> dict[str, Any]:
    return {"from": str(move.old), "configs": move.configs, "commits": _commits_json(move.commits)}


def _all_commits(answer: Answer) -> list[UpstreamCommit] | None:
    """What any of the configs gains. None where that is known for none."""
    known = [move.commits for move in answer.moves if move.commits is not None]
    if not known:
        return None
    return sorted(set().union(*known))


def _proof_json(proof: Proof) -> dict[str, Any]:
    subject = None
    if proof.commit:
        subject = proof.commit.subject
    return {
        "ref": str(proof.change),
        "state": proof.state,
        "merge_commit": _sha(proof.commit),
        "subject": subject,
        "evidence": proof.evidence,
        "via": _sha(proof.via),
        "reverted_by": [commit.sha for commit in proof.reverts],
        "relanded_by": [commit.sha for commit in proof.relands],
    }


def _sha(commit: UpstreamCommit | None) -> str | None:
    if commit is None:
        return None
    return commit.sha


def lookup_lines(result: LookupResult, *, write: bool) -> list[str]:
    lines: list[str] = []
    for target, answer in zip(result.targets, result.answers, strict=True):
        if lines:
            lines.append("")
        lines += _answer_lines(answer, _config_keys(target))
    if result.written:
        lines += [f"wrote {path}" for path in result.written]
        lines.append("hint: govern check")
    elif result.written is not None:
        lines.append("no file was changed: the image is already pinned")
    elif write:
        lines.append("no file was changed")
    elif result.worst.status == "found" and result.has_config_to_pin:
        lines.append("hint: add --write to pin it")
    return lines


def _answer_lines(answer: Answer, configs: list[str]) -> Iterator[str]:
    """The verdict, then its proof."""
    if answer.build:
        yield one_line(f"found: {answer.image}")
        yield one_line(f"  {answer.reason}")
    else:
        yield one_line(f"{answer.status}: {answer.reason}")
    for name, text in _facts(answer, configs):
        yield one_line(f"  {name:<9} {text}")
    commits = _all_commits(answer) or []
    for commit in commits[-_MOST_COMMITS:]:
        yield f"    {commit_line(commit)}"
    if len(commits) > _MOST_COMMITS:
        yield f"    and {len(commits) - _MOST_COMMITS:,} earlier; --format json lists them all"
    for warning in answer.warnings:
        yield f"{click.style('warning', 'yellow')}: {one_line(warning)}"


def _facts(answer: Answer, configs: list[str]) -> Iterator[tuple[str, str | None]]:
    build, previous = answer.build, answer.previous
    if configs:
        yield "for", ", ".join(configs)
    if build:
        yield "digest", build.digest
    if build and build.commit and build.named_by:
        yield "commit", f"{_dated(build.commit)}, {_NAMED_BY[build.named_by]}"
    for name, proofs in (("contains", answer.contains), ("without", answer.without)):
        for proof in proofs:
            if proof.commit:
                yield name, _proof_text(proof, proof.commit)
    if previous and previous.commit:
        text = f"{previous.tag} at {_dated(previous.commit)} {answer.shortfall}"
        if build:
            yield "previous", text
        else:
            yield "newest", text
    elif build and answer.contains:
        yield "previous", "none is still published, so a deleted build may have been the first"
    if answer.staying:
        yield "current", some(answer.staying)
    for move in answer.moves:
        text = f"{move.old.tag or move.old.digest}, for {some(move.configs, 1)}"
        if move.commits is not None:
            text += f": gains {count(len(move.commits), 'commit')}"
        yield "from", text


def _proof_text(proof: Proof, merge: UpstreamCommit) -> str:
    text = f"{proof.change}, merged as {_dated(merge)}"
    if proof.via:
        text += f", as the {proof.evidence} {proof.via}"
    return f"{text}: {merge.subject[:100]}"


def _dated(commit: UpstreamCommit) -> str:
    when = datetime.fromtimestamp(commit.time, UTC)
    return f"{commit.sha[:12]} ({when:%Y-%m-%d %H:%M} UTC)"


def _config_keys(target: Target) -> list[str]:
    return [config.key for config in target.configs]
