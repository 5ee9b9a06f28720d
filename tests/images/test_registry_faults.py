"""Against a stub: what docker-registry cannot show, such as paging, rate limits, hangs and redirects."""

import base64
import json
import time
from email.utils import formatdate

import pytest

from govern.images import web
from govern.model.reference import parse
from govern.support.errors import GovernError
from tests.images.servers import digest_of
from tests.support import free_port

TAGS = [f"t{n:02}" for n in range(25)]
LOGIN = base64.b64encode(b"dev:s3cret-pw").decode()


@pytest.fixture
def open_stub(serve, session, tmp_path, monkeypatch):
    def start(respond):
        server = serve(respond)
        (tmp_path / "config.json").write_text(json.dumps({"auths": {server.host: {"auth": LOGIN}}}))
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        return session.repository(parse(f"{server.host}/a/b")), server.requests

    return start


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(web.time, "sleep", taken.append)
    return taken


@pytest.mark.parametrize(("links", "count"), [(True, 3), (False, 4)])
def test_both_kinds_of_paging_give_every_tag(open_stub, links, count):
    def respond(request):
        rest = [tag for tag in TAGS if tag > request.query.get("last", "")]
        link = {"Link": f'</v2/a/b/tags/list?last={rest[9]}>; rel="next"'} if links and rest[10:] else {}
        return 200, link, {"tags": rest[:10] or None}

    repository, requests = open_stub(respond)
    assert (repository.tags(), len(requests)) == (TAGS, count)


@pytest.mark.parametrize("link", [{}, {"Link": '<list?page=1>; rel="next"'}])
def test_paging_stops_when_a_page_adds_nothing(open_stub, link):
    repository, requests = open_stub(lambda request: (200, link, {"tags": [*TAGS, "u/../x"]}))
    assert (repository.tags(), len(requests)) == (TAGS, 2)


def test_a_registry_may_refuse_last_but_not_lose_a_linked_page(open_stub):
    repository, _ = open_stub(lambda request: (400, {}, b"") if request.query else (200, {}, {"tags": TAGS}))
    assert repository.tags() == TAGS
    link = {"Link": '<list?page=2>; rel="next"'}
    repository, _ = open_stub(
        lambda request: (404, {}, b"") if request.query else (200, link, {"tags": TAGS})
    )
    with pytest.raises(GovernError, match="HTTP 404"):
        repository.tags()


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(open_stub, pauses, as_date):
    limit = 429, {"Retry-After": formatdate(time.time() + 8, usegmt=True) if as_date else "7"}, b""
    replies = iter([limit, (503, {}, b""), (200, {}, {"tags": ["b", "a"]})])
    repository, _ = open_stub(lambda request: next(replies))
    assert repository.tags() == ["b", "a"]
    assert pauses == [pytest.approx(7, abs=2 * as_date), pytest.approx(0.3)]


@pytest.mark.parametrize(("wait", "count", "remedy"), [("2", 4, "later"), ("21600", 1, "in 21600 s")])
def test_retries_are_bounded(open_stub, pauses, wait, count, remedy):
    repository, requests = open_stub(lambda request: (429, {"Retry-After": wait}, b""))
    with pytest.raises(GovernError, match=rf"limits the rate of requests \(HTTP 429\); try again {remedy}"):
        repository.tags()
    assert (len(requests), pauses) == (count, [2] * (count - 1))


@pytest.mark.parametrize("pause", [2, 0.05])
def test_a_hang_or_a_trickle_times_out(open_stub, session, pause):
    def drip():
        for _ in range(100):
            time.sleep(pause)
            yield b" "

    session.settings = session.settings.model_copy(update={"timeout": 0.3})
    repository, requests = open_stub(lambda request: (200, {}, drip()))
    with pytest.raises(GovernError, match=r"did not answer within 0\.3 s"):
        repository.tags()
    assert len(requests) == 1


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"<html>Sign in</html>", "not the JSON"),
        ({"tags": 3}, "not the JSON"),
        ([b" " * 2**20] * 33, "32 MB"),
    ],
)
def test_a_reply_that_is_no_tag_list_is_refused(open_stub, body, cause):
    repository, _ = open_stub(lambda request: (200, {}, body))
    with pytest.raises(GovernError, match=cause):
        repository.tags()


def test_a_closed_port_is_named(session, pauses):
    host = f"127.0.0.1:{free_port()}"
    with pytest.raises(GovernError, match=f"cannot reach {host}"):
        session.repository(parse(f"{host}/a/b")).tags()


@pytest.mark.parametrize("text", ["xn--g.s/2", "docker://xN--A#2"])
def test_a_host_that_is_broken_punycode_is_refused_before_any_request(session, text):
    """Found by fuzzing: Docker's grammar takes these, and the HTTP client does not."""
    with pytest.raises(GovernError, match="not a valid registry host"):
        session.repository(parse(text))


def test_without_a_digest_header_the_manifest_is_hashed(open_stub):
    manifest = b'{ "schemaVersion": 2,  "manifests": [] }\n'
    repository, requests = open_stub(lambda request: (200, {}, manifest))
    assert repository.digest("t") == digest_of(manifest)
    assert [request.method for request in requests] == ["HEAD", "GET"]


@pytest.mark.parametrize("how", ["redirect", "link"])
def test_credentials_stay_with_their_host(open_stub, serve, how):
    other = serve(
        lambda request: (401, {"WWW-Authenticate": f'Bearer realm="http://{other.host}/token"'}, b"")
    )

    def respond(request):
        if request.headers["authorization"] != f"Basic {LOGIN}":
            return 401, {"WWW-Authenticate": 'Basic realm="test"'}, b""
        if how == "redirect":
            return 307, {"Location": f"http://{other.host}/list"}, b""
        return 200, {"Link": f'<http://{other.host}/list>; rel="next"'}, {"tags": TAGS}

    repository, _ = open_stub(respond)
    with pytest.raises(GovernError, match="denied access"):
        repository.tags()
    assert [(request.path, request.headers["authorization"]) for request in other.requests] == [
        ("/list", None)
    ]


def test_an_expired_token_is_renewed_and_service_is_optional(open_stub, serve):
    realm = serve(lambda request: (200, {}, {"token": f"n{len(realm.requests)}"}))
    accepted = ["Bearer n1"]

    def respond(request):
        if request.headers["authorization"] not in accepted:
            return 401, {"WWW-Authenticate": f'Bearer realm="http://{realm.host}/auth?v=1",scope="a,b"'}, b""
        accepted[:] = ["Bearer n2"]
        return 200, {}, {"tags": ["b", "a"]}

    repository, _ = open_stub(respond)
    assert repository.tags() == repository.tags() == ["b", "a"]
    assert [request.query for request in realm.requests] == [{"v": "1", "scope": "a,b"}] * 2


@pytest.mark.parametrize("challenge", ["Bearer", 'Bearer realm=""', "Bearer realm=", 'Bearer realm="/token"'])
def test_a_challenge_with_no_usable_realm_is_refused(open_stub, challenge):
    repository, _ = open_stub(lambda request: (401, {"WWW-Authenticate": challenge}, b""))
    with pytest.raises(GovernError, match="names no HTTPS token service"):
        repository.tags()


def test_tags_that_name_their_commit_cost_no_request_each(engine, serve):
    tags = [f"nightly-{engine.land(f'Change (#{n})')}" for n in range(1, 9)]
    server = serve(
        lambda request: (200, {"Docker-Content-Digest": digest_of(b"")}, {"tags": sorted(tags)[::-1]})
    )
    engine.image = f"{server.host}/a/b"
    assert engine.ask(5)["tag"] == tags[4]
    sent = [(request.method, request.path) for request in server.requests]
    assert sent == [("GET", "/v2/a/b/tags/list"), ("HEAD", f"/v2/a/b/manifests/{tags[4]}")]


def test_a_family_with_no_labels_is_not_read_to_the_end(engine, serve):
    engine.land("Fix (#2)")
    tags = [f"nightly_2099{month:02}{day:02}" for month in range(12, 0, -1) for day in range(1, 29)]
    server = serve(lambda request: (200, {"Docker-Content-Digest": digest_of(b"")}, {"tags": tags}))
    engine.image = f"{server.host}/a/b"
    assert engine.ask(2, like=tags[0])["status"] == "unknown"
    assert len(server.requests) < 10
