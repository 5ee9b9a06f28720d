"""GitHub's replies, from a stub."""

import pytest

from govern.images.catalog import Upstream
from govern.images.changes import parse_change
from govern.images.merges import find_merge
from govern.support.errors import GovernError

URL = "https://github.com/team/engine"


@pytest.fixture
def github(engine, serve, session, monkeypatch):
    """Ask about #2 of a project that git fetches from a folder, and the API from a stub."""
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{engine.path}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", URL)

    def ask(status, body, headers=None, **upstream):
        server = serve(lambda request: (status, headers or {}, body))
        monkeypatch.setenv("GITHUB_API_URL", f"http://{server.host}")
        proof = find_merge(session, Upstream("engine", URL, **upstream), parse_change("engine#2"))
        return proof, server.requests

    return ask


def pull(state, merged=False, sha=None, base="main"):
    return {"state": state, "merged": merged, "merge_commit_sha": sha, "base": {"ref": base}}


@pytest.mark.parametrize(
    ("status", "body", "state", "remark"),
    [
        (200, pull("open"), "open", "still open"),
        (200, pull("closed"), "closed", "closed without being merged"),
        (200, pull("closed", True, "b" * 40, "release"), "merged-elsewhere", "merged into release, not main"),
        (404, {}, "not-found", "shows no pull request #2 in team/engine"),
        (401, {}, "not-found", "HTTP 401: it may be open, closed"),
        (200, b"<html>", "not-found", "not the JSON"),
    ],
)
def test_github_says_why_there_is_no_commit(github, status, body, state, remark):
    proof, _ = github(status, body)
    assert (proof.state, proof.commit) == (state, None)
    assert remark in proof.remark


def test_a_merge_with_no_number_is_found_and_a_test_merge_is_not(github, engine):
    sha = engine.land("Rebased, with no number")
    assert github(200, pull("closed", True, sha))[0].commit.sha == sha
    assert github(200, pull("open", False, sha))[0].commit is None


def test_a_merge_that_the_mirror_lacks_is_not_read_as_no(github):
    with pytest.raises(GovernError, match="does not have its commit yet"):
        github(200, pull("closed", True, "b" * 40))


def test_the_token_is_sent_with_the_api_version_and_never_shown(github, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "s3cret")
    proof, (request,) = github(403, {}, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "9999999999"})
    assert request.path == "/repos/team/engine/pulls/2"
    assert request.headers["authorization"] == "Bearer s3cret"
    assert request.headers["x-github-api-version"] == "2022-11-28"
    assert "limits the rate" in proof.remark
    assert "s3cret" not in proof.remark


def test_github_is_not_asked_with_a_source_or_when_git_knows(github, engine):
    assert github(200, pull("open"), is_given=True)[1] == []
    sha = engine.land("Fix (#2)")
    proof, requests = github(200, pull("open"))
    assert (proof.commit.sha, requests) == (sha, [])
