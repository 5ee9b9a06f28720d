"""One repository of an OCI registry: its tags, their digests, and what a build says about itself."""

import hashlib
import re
from dataclasses import dataclass
from typing import Annotated
from urllib.request import parse_http_list, parse_keqv_list

import httpx
from pydantic import BaseModel, Field

from govern.images.credentials import Credentials, credentials_for
from govern.images.reference import DIGEST, DOCKER_HUB, TAG, Reference
from govern.images.web import Reply, Unreachable, Web, host_of, is_loopback, same_origin
from govern.support.errors import GovernError

MOST_PAGES = 1000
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
    created: str | None = None
    config: _Runtime | None = None


@dataclass(frozen=True)
class Metadata:
    values: dict[str, str]
    """Labels and environment variables."""
    created: str = ""


class RegistryRepository:
    def __init__(self, image: Reference, web: Web, host: str | None = None) -> None:
        host = host or ("registry-1.docker.io" if image.registry == DOCKER_HUB else image.registry)
        self.image = image
        self._web = web
        try:
            url = httpx.URL(f"https://{host}/v2/{image.repository}/")
            self._base = url.copy_with(scheme="http") if is_loopback(url) else url
        except (httpx.InvalidURL, UnicodeError):
            raise GovernError(f"{host} is not a valid registry host", "check its spelling") from None
        self._authorization: str | None = None
        self._login_fault: GovernError | None = None
        self._metadata: dict[str, Metadata] = {}

    def tags(self) -> list[str]:
        # With no `n` each registry picks a page size that it accepts.
        reply = self._request("GET", self._base.join("tags/list"))
        if reply.status == 404:
            raise NoSuchRepository(f"{self.image.name} does not exist", "check the image's name")
        sends_links = bool(reply.next_page)
        found: dict[str, None] = {}
        for _ in range(MOST_PAGES):
            page = reply.read(_Tags).tags or []
            repeats = bool(page) and found.keys() >= set(page)
            found.update(dict.fromkeys(page))
            if reply.next_page and not repeats:
                reply = self._request("GET", httpx.URL(reply.next_page), allowed=(200,))
                continue
            # Link is optional, so a page in lexical order may have been cut short without one.
            if (
                page
                and not repeats
                and not sends_links
                and page in (sorted(page), sorted(page, key=str.lower))
            ):
                after = self._base.join("tags/list").copy_merge_params(
                    {"n": min(len(page), 1000), "last": page[-1]}
                )
                reply = self._request("GET", after, allowed=(200, 400, 405, 413))
                if reply.status == 200:
                    continue
            return [tag for tag in found if re.fullmatch(TAG, tag)]
        raise Unreachable(
            f"{self.image.name} lists more than {MOST_PAGES} pages of tags", "check the registry"
        )

    def digest(self, version: str) -> str | None:
        """What a tag or digest resolves to: for several platforms, the index's digest. None if gone."""
        url = self._base.join(f"manifests/{version}")
        # Docker Hub counts a GET of a manifest as a pull, and a HEAD not.
        reply = self._request("HEAD", url, _MANIFESTS)
        if reply.status == 404:
            return None
        if re.fullmatch(DIGEST, stated := reply.headers.get("docker-content-digest", "")):
            return str(stated)
        reply = self._request("GET", url, _MANIFESTS)
        if reply.status == 404:
            return None
        reply.read(_Manifest)
        return f"sha256:{hashlib.sha256(reply.body).hexdigest()}"

    def holds(self, index: str, digest: str) -> bool:
        """Whether a digest is this index, or the image of one of its platforms."""
        return digest == index or any(entry.digest == digest for entry in self._manifest(index).manifests)

    def metadata(self, digest: str) -> Metadata:
        if digest not in self._metadata:
            self._metadata[digest] = self._read_metadata(digest)
        return self._metadata[digest]

    def _read_metadata(self, digest: str) -> Metadata:
        manifest = self._manifest(digest)
        # Attestations sit in the index too, as the platform unknown/unknown.
        if images := [entry for entry in manifest.manifests if entry.platform.os != "unknown"]:
            manifest = self._manifest(
                min(images, key=lambda entry: entry.platform.architecture != "amd64").digest
            )
        if manifest.config is None:
            return Metadata({})
        reply = self._request("GET", self._base.join(f"blobs/{manifest.config.digest}"))
        blob = _ImageConfig() if reply.status == 404 else reply.read(_ImageConfig)
        runtime = blob.config or _Runtime.model_validate({})
        variables = {name: value for name, _, value in (line.partition("=") for line in runtime.env or [])}
        return Metadata(variables | (runtime.labels or {}), blob.created or "")

    def _manifest(self, digest: str) -> _Manifest:
        reply = self._request("GET", self._base.join(f"manifests/{digest}"), _MANIFESTS)
        return _Manifest() if reply.status == 404 else reply.read(_Manifest)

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
        scheme, _, rest = challenge.strip().partition(" ")
        login = self._login()
        if scheme.lower() == "bearer":
            pairs = [pair for pair in parse_http_list(rest) if pair.partition("=")[2]]
            return self._token({key.lower(): value for key, value in parse_keqv_list(pairs).items()}, login)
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
        try:
            realm = httpx.URL(challenge.get("realm", ""))
            is_safe = realm.scheme == "https" or (is_loopback(realm) and is_loopback(self._base))
        except (httpx.InvalidURL, UnicodeError):
            is_safe = False
        if not is_safe:
            raise GovernError(f"{host_of(self._base)} names no HTTPS token service", "check the registry")
        query = {"scope": challenge.get("scope", f"repository:{self.image.repository}:pull")}
        if "service" in challenge:
            query["service"] = challenge["service"]
        if login and login.is_identity_token:
            form = {
                **query,
                "grant_type": "refresh_token",
                "refresh_token": login.secret,
                "client_id": "govern",
            }
            # A redirect would repeat the form, secret included.
            reply = self._web.request("POST", realm, data=form, follow_redirects=False)
        else:
            headers = {"Authorization": login.basic} if login else None
            reply = self._web.request("GET", realm.copy_merge_params(query), headers=headers)
        token = reply.read(_Token) if reply.status == 200 else _Token()
        if not (token.token or token.access_token):
            raise self._denied()
        return f"Bearer {token.token or token.access_token}"

    def _denied(self) -> GovernError:
        host = host_of(self._base)
        cause = f"{host} denied access to {self.image.repository}"
        if self._login_fault:
            return GovernError(f"{cause}, and {self._login_fault.cause}", self._login_fault.remedy)
        return GovernError(cause, f"check the image's name, or run `docker login {host}`")
