"""One repository of an OCI registry: its tags, their digests, and what a build says about itself.

A request first goes out with the last authorization, or none. On a 401 the registry's challenge says how to
get one, from a token service or as a plain login, and the request is sent once more.
"""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated
from urllib.request import parse_http_list, parse_keqv_list

import httpx
from pydantic import BaseModel, Field

from govern.images.credentials import Credentials, credentials_for
from govern.images.web import Reply, Unreachable, Web, host_of, is_loopback, same_origin
from govern.model.reference import DIGEST, DOCKER_HUB, TAG, Reference
from govern.support.errors import GovernError

MOST_PAGES = 1000
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
# Without the two list types, a registry answers with one platform's digest, or with 404.
_MANIFESTS = {
    "Accept": "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json"
}


class NoSuchRepository(GovernError):
    pass


class _Tags(BaseModel):
    tags: list[str] | None


class _Token(BaseModel):
    token: Annotated[str, Field(pattern=r"^[!-~]*$")] = ""
    access_token: Annotated[str, Field(pattern=r"^[!-~]*$")] = ""


class _Platform(BaseModel):
    os: str = ""
    architecture: str = ""


class _Descriptor(BaseModel):
    digest: str = Field(pattern=f"^({DIGEST})$")
    platform: _Platform = _Platform()


class _Manifest(BaseModel):
    manifests: list[_Descriptor] = []
    config: _Descriptor | None = None


class _Runtime(BaseModel):
    labels: dict[str, str] | None = Field(None, alias="Labels")
    env: list[str] | None = Field(None, alias="Env")


class _ImageConfig(BaseModel):
    architecture: str | None = None
    created: str | None = None
    config: _Runtime | None = None


@dataclass(frozen=True)
class Metadata:
    values: dict[str, str]
    """Labels and environment variables."""
    created: str = ""
    architecture: str = ""


class RegistryRepository:
    def __init__(self, image: Reference, web: Web, host: str | None = None) -> None:
        self.image = image
        self._web = web
        self._base = _api_url(image, host)
        self._authorization: str | None = None
        self._login_fault: GovernError | None = None
        self._metadata: dict[str, Metadata] = {}
        self._manifests: dict[str, _Manifest] = {}

    def tags(self) -> list[str]:
        # With no `n` each registry picks a page size that it accepts.
        first = self._request("GET", self._base.join("tags/list"))
        if first.status == 404:
            raise NoSuchRepository(f"{self.image.name} does not exist", "check the image's name")
        found: dict[str, None] = {}
        reply = first
        for _ in range(MOST_PAGES):
            page = reply.read(_Tags).tags or []
            is_repeat = bool(page) and found.keys() >= set(page)
            found.update(dict.fromkeys(page))
            if is_repeat:
                following = None
            elif reply.next_page:
                following = self._request("GET", httpx.URL(reply.next_page), allowed=(200,))
            elif first.next_page:
                following = None  # This registry sends links, so a page without one is the last.
            else:
                following = self._unlinked_page_after(page)
            if following is None:
                return [tag for tag in found if re.fullmatch(TAG, tag)]
            reply = following
        raise Unreachable(
            f"{self.image.name} lists more than {MOST_PAGES} pages of tags", "check the registry"
        )

    def _unlinked_page_after(self, page: list[str]) -> Reply | None:
        """Link is optional, so a page in lexical order may have been cut short without one."""
        is_sorted = page == sorted(page) or page == sorted(page, key=str.lower)
        if not page or not is_sorted:
            return None
        url = self._base.join("tags/list").copy_merge_params({"n": min(len(page), 1000), "last": page[-1]})
        reply = self._request("GET", url, allowed=(200, 400, 405, 413))
        if reply.status != 200:
            return None
        return reply

    def digest(self, version: str) -> str | None:
        """What a tag or digest resolves to: for several platforms, the index's digest. None if gone."""
        url = self._base.join(f"manifests/{version}")
        # Docker Hub counts a GET of a manifest as a pull, and a HEAD not.
        reply = self._request("HEAD", url, _MANIFESTS)
        if reply.status == 404:
            return None
        stated: str = reply.headers.get("docker-content-digest", "")
        if re.fullmatch(DIGEST, stated):
            return stated
        reply = self._request("GET", url, _MANIFESTS)
        if reply.status == 404:
            return None
        reply.read(_Manifest)  # This refuses a body that is no manifest, such as a proxy's page.
        return f"sha256:{hashlib.sha256(reply.body).hexdigest()}"

    def holds(self, index: str, digest: str) -> bool:
        """Whether a digest is this index, or the image of one of its platforms."""
        return digest == index or any(entry.digest == digest for entry in self._manifest(index).manifests)

    def architectures(self, digest: str) -> set[str]:
        """The processors that a build has an image for. Empty where it does not say."""
        entries = self._manifest(digest).manifests
        if entries:
            stated = {entry.platform.architecture for entry in entries}
        else:
            stated = {self.metadata(digest).architecture}
        if "" in stated:
            return set()
        return {_ARCHITECTURES.get(name, name) for name in stated} - {"unknown"}

    def metadata(self, digest: str) -> Metadata:
        if digest not in self._metadata:
            self._metadata[digest] = self._read_metadata(digest)
        return self._metadata[digest]

    def _read_metadata(self, digest: str) -> Metadata:
        manifest = self._manifest(digest)
        # Attestations sit in the index too, as the platform unknown/unknown.
        images = [entry for entry in manifest.manifests if entry.platform.os != "unknown"]
        if images:
            amd64 = [entry for entry in images if entry.platform.architecture == "amd64"]
            chosen = (amd64 or images)[0]
            manifest = self._manifest(chosen.digest)
        if manifest.config is None:
            return Metadata({})
        reply = self._request("GET", self._base.join(f"blobs/{manifest.config.digest}"))
        if reply.status == 404:
            return Metadata({})
        blob = reply.read(_ImageConfig)
        values = {}
        if blob.config:
            for assignment in blob.config.env or []:
                name, _, value = assignment.partition("=")
                values[name] = value
            values.update(blob.config.labels or {})
        return Metadata(values, blob.created or "", blob.architecture or "")

    def _manifest(self, digest: str) -> _Manifest:
        if digest in self._manifests:
            return self._manifests[digest]
        reply = self._request("GET", self._base.join(f"manifests/{digest}"), _MANIFESTS)
        if reply.status == 404:
            return _Manifest()
        self._manifests[digest] = reply.read(_Manifest)
        return self._manifests[digest]

    def _request(
        self,
        method: str,
        url: httpx.URL,
        headers: dict[str, str] | None = None,
        allowed: tuple[int, ...] = (200, 404),
    ) -> Reply:
        reply = self._send(method, url, headers)
        if reply.status == 400 and 400 not in allowed and url.scheme == self._base.scheme == "http":
            # That is how a TLS server on loopback answers plain HTTP.
            self._base, url = self._base.copy_with(scheme="https"), url.copy_with(scheme="https")
            reply = self._send(method, url, headers)
        # A host that we were sent on to must not be able to ask for the registry's credentials.
        if reply.status == 401 and same_origin(reply.url, self._base):
            self._authorization = self._authorize(reply.headers.get("www-authenticate", ""))
            reply = self._send(method, url, headers)
        if reply.status in (401, 403):
            raise self._denied()
        if reply.status not in allowed:
            raise Unreachable(
                f"{host_of(reply.url)} answered HTTP {reply.status}", "check that it is a registry"
            )
        return reply

    def _send(self, method: str, url: httpx.URL, headers: dict[str, str] | None) -> Reply:
        if self._authorization and same_origin(url, self._base):
            headers = {**(headers or {}), "Authorization": self._authorization}
        return self._web.request(method, url, headers=headers)

    def _authorize(self, challenge: str) -> str:
        scheme, _, parameters = challenge.strip().partition(" ")
        login = self._login()
        if scheme.lower() == "bearer":
            return self._token(_challenge_parameters(parameters), login)
        if scheme.lower() == "basic" and login:
            return login.basic
        raise self._denied()

    def _login(self) -> Credentials | None:
        try:
            return credentials_for(host_of(self._base), self._web.timeout)
        except GovernError as fault:
            # A public image needs no login, so a broken one matters only once access is denied.
            self._login_fault = fault
            return None

    def _token(self, challenge: dict[str, str], login: Credentials | None) -> str:
        service = self._token_service(challenge.get("realm", ""))
        query = {"scope": challenge.get("scope", f"repository:{self.image.repository}:pull")}
        if "service" in challenge:
            query["service"] = challenge["service"]
        if login is None:
            reply = self._web.request("GET", service.copy_merge_params(query))
        elif login.is_identity_token:
            form = {
                **query,
                "grant_type": "refresh_token",
                "refresh_token": login.secret,
                "client_id": "govern",
            }
            # A redirect would repeat the form, secret included.
            reply = self._web.request("POST", service, data=form, follow_redirects=False)
        else:
            headers = {"Authorization": login.basic}
            reply = self._web.request("GET", service.copy_merge_params(query), headers=headers)
        if reply.status != 200:
            raise self._denied()
        granted = reply.read(_Token)
        token = granted.token or granted.access_token
        if not token:
            raise self._denied()
        return f"Bearer {token}"

    def _token_service(self, realm: str) -> httpx.URL:
        """The realm as a URL, if a login can safely be sent there."""
        with suppress(httpx.InvalidURL, UnicodeError):
            url = httpx.URL(realm)
            if url.scheme == "https" or (is_loopback(url) and is_loopback(self._base)):
                return url
        raise GovernError(f"{host_of(self._base)} names no HTTPS token service", "check the registry")

    def _denied(self) -> GovernError:
        host = host_of(self._base)
        cause = f"{host} denied access to {self.image.repository}"
        if self._login_fault:
            return GovernError(f"{cause}, and {self._login_fault.cause}", self._login_fault.remedy)
        return GovernError(cause, f"check the image's name, or run `docker login {host}`")


def _api_url(image: Reference, mirror_host: str | None) -> httpx.URL:
    if mirror_host:
        host = mirror_host
    elif image.registry == DOCKER_HUB:
        host = "registry-1.docker.io"
    else:
        host = image.registry
    try:
        url = httpx.URL(f"https://{host}/v2/{image.repository}/")
        if is_loopback(url):
            return url.copy_with(scheme="http")
    except (httpx.InvalidURL, UnicodeError):
        raise GovernError(f"{host} is not a valid registry host", "check its spelling") from None
    return url


def _challenge_parameters(text: str) -> dict[str, str]:
    # `parse_keqv_list` fails on a parameter with no value.
    pairs = [pair for pair in parse_http_list(text) if pair.partition("=")[2]]
    return {key.lower(): value for key, value in parse_keqv_list(pairs).items()}
