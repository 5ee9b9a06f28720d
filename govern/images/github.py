"""What git cannot tell about a pull request: open, closed, or merged with no number in its subject."""

import os
import re

import httpx
from pydantic import BaseModel, Field

from govern.images.catalog import Upstream, hosted_at
from govern.images.web import Web, is_loopback
from govern.support.errors import GovernError

# The next version drops `merge_commit_sha`.
API_VERSION = "2022-11-28"


class BaseBranch(BaseModel):
    ref: str = Field(pattern=r"^[^\x00-\x20]+$")


class PullRequest(BaseModel):
    state: str
    merged: bool = False
    merge_commit_sha: str | None = Field(None, pattern=r"^[0-9a-f]{40}$")
    """Until the pull request is merged, this is a throwaway test merge."""
    base: BaseBranch


def github_project(upstream: Upstream) -> str | None:
    """`owner/repo`, where the upstream lives on the GitHub that the environment names."""
    if upstream.is_given:
        return None
    server_url = os.environ.get("GITHUB_SERVER_URL") or "https://github.com"
    server = hosted_at(f"{server_url}/-")
    home = hosted_at(upstream.url)
    if home is None or server is None or home.host != server.host:
        return None
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", home.project):
        return None
    return home.project


def pull_request(web: Web, project: str, number: int) -> PullRequest | None:
    # The host comes from the environment alone: a repository's settings must not decide who gets the token.
    api = (os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
    try:
        url = httpx.URL(f"{api}/repos/{project}/pulls/{number}")
    except httpx.InvalidURL:
        raise GovernError("GITHUB_API_URL is not a URL", "correct or unset it") from None
    headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": API_VERSION}
    token = (os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN") or "").strip()
    if token and (url.scheme == "https" or is_loopback(url)):
        headers["Authorization"] = f"Bearer {token}"
    reply = web.request("GET", url, headers=headers)
    if reply.status == 404:
        return None
    if reply.status in (401, 403):
        raise GovernError(f"GitHub answered HTTP {reply.status}", "check GH_TOKEN or GITHUB_TOKEN")
    if reply.status != 200:
        raise GovernError(f"GitHub answered HTTP {reply.status}")
    return reply.read(PullRequest)
