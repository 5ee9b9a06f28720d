"""From a pull request to its commit on the upstream's main branch: git first, GitHub for the rest."""

from govern.images.answer import Proof
from govern.images.catalog import Upstream
from govern.images.changes import UpstreamChange
from govern.images.github import PullRequest, github_project, pull_request
from govern.images.history import UpstreamHistory
from govern.images.session import ImageSession
from govern.images.web import Unreachable
from govern.support.errors import GovernError

_UNSURE = "it may be open, closed, merged elsewhere, or merged with no number (then give NAME@SHA)"


def find_merge(session: ImageSession, upstream: Upstream, change: UpstreamChange) -> Proof:
    history = session.history(upstream)
    if change.number is None:
        return _by_hash(history, upstream, change, change.sha or "")
    commit = history.pull_request(change.number)
    if commit:
        return Proof(change, "merged", commit)

    absent = f"no commit on {history.branch} gives #{change.number} as its own pull request"
    project = github_project(upstream)
    if project is None:
        return Proof(change, "not-found", remark=f"{absent}: {_UNSURE}")
    try:
        pull = pull_request(session.web, project, change.number)
    except GovernError as error:
        return Proof(change, "not-found", remark=f"{absent}, and {error.cause}: {_UNSURE}")
    if pull is None:
        remark = f"GitHub shows no pull request #{change.number} in {project}"
        return Proof(change, "not-found", remark=remark)
    return _by_pull_request(history, upstream, change, pull)


def _by_pull_request(
    history: UpstreamHistory, upstream: Upstream, change: UpstreamChange, pull: PullRequest
) -> Proof:
    if not pull.merged:
        if pull.state == "open":
            return Proof(change, "open", remark=f"{change} is still open")
        return Proof(change, "closed", remark=f"{change} was closed without being merged")
    if pull.merge_commit_sha:
        proof = _by_hash(history, upstream, change, pull.merge_commit_sha)
        if proof.commit:
            return proof
    if pull.base.ref != history.branch:
        remark = f"{change} was merged into {pull.base.ref}, not {history.branch}"
        return Proof(change, "merged-elsewhere", remark=remark)
    raise Unreachable(
        f"GitHub says that {change} is merged, but {upstream} does not have its commit yet", "try again"
    )


def _by_hash(history: UpstreamHistory, upstream: Upstream, change: UpstreamChange, sha: str) -> Proof:
    commit = history.commit(sha)
    if commit is None:
        return Proof(change, "not-found", remark=f"{change} is on no branch of {upstream}")
    if history.landing(commit) is None:
        remark = f"{change} is on another branch than {history.branch}"
        return Proof(change, "merged-elsewhere", remark=remark)
    return Proof(change, "merged", commit)
