"""Against Debian's docker-registry: anonymous, basic and token auth, with skopeo as a second opinion."""

import base64
import json
import os
import subprocess
import time

import pytest

from govern.images.credentials import credentials_for
from govern.model.reference import parse
from govern.support.errors import GovernError
from tests.images.servers import digest_of, docker_registry, stub
from tests.support import needs

SECRET = "s3cret-pw"
BCRYPT = "$2b$04$DkCh6BxQeloAsgu74nFuDuHJfnPnk5PhDBgoXXDOJ2iSGqRCcF56C"
LOGIN = base64.b64encode(f"dev:{SECRET}".encode()).decode()


def run(*command, stdin=None):
    return subprocess.run(
        [needs(command[0]), *command[1:]], input=stdin, capture_output=True, check=True
    ).stdout


@pytest.fixture(scope="module")
def published(registry):
    return {
        "single": registry.push("auth/engine", "single", labels={"a": "1"}, env=["B=2=3"]),
        "multi": registry.push("auth/engine", "multi", platforms=["amd64", "arm64"]),
    }


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    key, cert = folder / "key.pem", folder / "cert.pem"
    names = ("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, *names)
    return key, cert


@pytest.fixture(scope="module")
def basic(registry, published, tmp_path_factory):
    folder = tmp_path_factory.mktemp("basic")
    (folder / "htpasswd").write_text(f"dev:{BCRYPT}\n")
    auth = {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}}
    with docker_registry(folder, registry.folder, auth) as running:
        yield running


@pytest.fixture(scope="module")
def bearer(registry, published, certificate, tmp_path_factory):
    """Anyone may pull public/*. The rest needs the login or the identity token."""
    key, cert = certificate
    chain = base64.b64encode(run("openssl", "x509", "-in", cert, "-outform", "DER")).decode()

    def encode(content):
        return base64.urlsafe_b64encode(content).rstrip(b"=")

    def issue(request):
        _, name, _ = (request.query | request.form).get("scope", "::").split(":")
        known = (
            request.headers["authorization"] == f"Basic {LOGIN}"
            or request.form.get("refresh_token") == SECRET
        )
        actions = ["pull"] if known or name.startswith("public/") else []
        now = int(time.time())
        claims = {"iss": "test", "aud": "reg", "exp": now + 300, "nbf": now - 60, "iat": now}
        claims["access"] = [{"type": "repository", "name": name, "actions": actions}]
        header = {"typ": "JWT", "alg": "RS256", "x5c": [chain]}
        signed = b".".join(encode(json.dumps(part).encode()) for part in (header, claims))
        token = signed + b"." + encode(run("openssl", "dgst", "-sha256", "-sign", key, stdin=signed))
        return 200, {}, {"access_token" if request.method == "POST" else "token": token.decode()}

    with stub(issue) as realm:
        auth = {"realm": f"http://{realm.host}/token", "service": "reg", "issuer": "test"}
        auth = {"token": auth | {"rootcertbundle": str(cert)}}
        with docker_registry(tmp_path_factory.mktemp("bearer"), registry.folder, auth) as running:
            running.realm = realm
            yield running


@pytest.fixture
def docker_config(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def write(config, **helpers):
        (tmp_path / "config.json").write_text(config if isinstance(config, str) else json.dumps(config))
        for name, script in helpers.items():
            (tmp_path / f"docker-credential-{name}").write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / f"docker-credential-{name}").chmod(0o755)

    return write


@pytest.mark.parametrize("kind", ["registry", "basic", "bearer"])
def test_digests_agree_with_skopeo(request, kind, published, session, docker_config):
    host = request.getfixturevalue(kind).host
    docker_config({"auths": {host: {"auth": LOGIN}}})
    repository = session.repository(parse(f"{host}/auth/engine"))
    assert sorted(repository.tags()) == ["multi", "single"]
    for tag, digest in published.items():
        flags = ("--raw", "--tls-verify=false", "--creds", f"dev:{SECRET}")
        raw = run("skopeo", "inspect", *flags, f"docker://{host}/auth/engine:{tag}")
        assert repository.digest(tag) == digest_of(raw) == digest
    assert repository.digest("absent") is None
    assert repository.metadata(published["single"]).values == {"a": "1", "B": "2=3"}


def test_an_anonymous_token_is_fetched_once_for_each_repository(registry, bearer, session):
    digests = [registry.push(f"public/{name}", name) for name in "ab"]
    bearer.realm.requests.clear()
    for name, digest in zip("ab", digests, strict=True):
        repository = session.repository(parse(f"{bearer.host}/public/{name}"))
        assert (repository.tags(), repository.digest(name)) == ([name], digest)
    scopes = [request.query["scope"] for request in bearer.realm.requests]
    assert scopes == ["repository:public/a:pull", "repository:public/b:pull"]


@pytest.mark.parametrize("kind", ["basic", "bearer"])
@pytest.mark.parametrize("login", [{}, {"username": "dev", "password": "wrong-pw"}])
def test_denial_names_the_remedy_and_no_secret(request, kind, login, session, docker_config):
    host = request.getfixturevalue(kind).host
    docker_config({"auths": {host: login}})
    with pytest.raises(GovernError) as denied:
        session.repository(parse(f"{host}/auth/engine")).tags()
    remedy = f"check the image's name, or run `docker login {host}`"
    assert str(denied.value) == f"{host} denied access to auth/engine; {remedy}"


@pytest.mark.parametrize("user", ["dev", "<token>"])
def test_a_hosts_helper_beats_the_default_store(bearer, published, session, docker_config, user):
    reply = json.dumps({"Username": user, "Secret": SECRET})
    docker_config(
        {"credsStore": "broken", "credHelpers": {bearer.host: "own"}},
        own=f"[ \"$1 $(cat)\" = 'get {bearer.host}' ] && echo '{reply}'",
        broken="exit 1",
    )
    assert session.repository(parse(f"{bearer.host}/auth/engine")).digest("multi") == published["multi"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"credsStore": "absent"}, "docker-credential-absent is not installed"),
        (f'{{"{SECRET}', "not a valid Docker"),
    ],
)
def test_a_broken_login_matters_only_for_a_private_image(
    registry, bearer, session, docker_config, config, cause
):
    docker_config(config)
    digest = registry.push("public/c", "c")
    assert session.repository(parse(f"{bearer.host}/public/c")).digest("c") == digest
    with pytest.raises(GovernError, match=cause) as denied:
        session.repository(parse(f"{bearer.host}/auth/engine")).tags()
    assert SECRET not in str(denied.value)


def test_docker_hubs_login_is_stored_under_another_name(docker_config):
    config = {"credsStore": "empty", "auths": {"https://index.docker.io/v1/": {"auth": LOGIN}}}
    docker_config(
        "\ufeff" + json.dumps(config), empty="echo credentials not found in native keychain; exit 1"
    )
    assert credentials_for("registry-1.docker.io", 5).secret == SECRET
    assert credentials_for("ghcr.io", 5) is None


def test_a_loopback_registry_may_use_tls(registry, published, certificate, session, tmp_path, monkeypatch):
    key, cert = certificate
    monkeypatch.setenv("SSL_CERT_FILE", str(cert))
    with docker_registry(
        tmp_path, registry.folder, tls={"key": str(key), "certificate": str(cert)}
    ) as secure:
        assert session.repository(parse(f"{secure.host}/auth/engine")).digest("multi") == published["multi"]


def test_a_missing_repository_is_named(registry, session):
    with pytest.raises(GovernError, match="no/such does not exist"):
        session.repository(parse(f"{registry.host}/no/such")).tags()
