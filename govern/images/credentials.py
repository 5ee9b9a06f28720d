"""Registry credentials, from where `docker login` leaves them: config.json and its helpers."""

import base64
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from govern.support.errors import GovernError

_HUB_SERVER = "https://index.docker.io/v1/"
_HUB_HOSTS = ("docker.io", "index.docker.io", "registry-1.docker.io")
_IDENTITY_TOKEN = "<token>"


@dataclass(frozen=True)
class Credentials:
    user: str
    secret: str = field(repr=False)

    @property
    def is_identity_token(self) -> bool:
        return self.user == _IDENTITY_TOKEN

    @property
    def basic(self) -> str:
        return "Basic " + base64.b64encode(f"{self.user}:{self.secret}".encode()).decode()


class _Login(BaseModel):
    auth: str = ""
    username: str = ""
    password: str = ""
    identitytoken: str = ""


class _DockerConfig(BaseModel):
    auths: dict[str, _Login] | None = None
    store: str | None = Field(None, alias="credsStore")
    helpers: dict[str, str] | None = Field(None, alias="credHelpers")


class _HelperReply(BaseModel):
    user: str = Field(alias="Username")
    secret: str = Field(alias="Secret")


def credentials_for(host: str, timeout: float) -> Credentials | None:
    folder = os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker"
    path = Path(folder) / "config.json"
    if not path.is_file():
        return None
    server = host
    aliases: tuple[str, ...] = (host,)
    if host in _HUB_HOSTS:
        server = _HUB_SERVER
        aliases = _HUB_HOSTS
    try:
        text = path.read_text("utf-8-sig").strip()
        config = _DockerConfig.model_validate_json(text or "{}")
        stored = _stored_login(config, aliases)
    except ValueError:
        # The error would quote the file, secrets included.
        raise GovernError(
            f"{path} is not a valid Docker config", "repair it, or run `docker login` again"
        ) from None
    helper = _helper_name(config, aliases)
    if helper:
        return _ask(helper, server, timeout) or stored
    return stored


def _stored_login(config: _DockerConfig, hosts: tuple[str, ...]) -> Credentials | None:
    for server, login in (config.auths or {}).items():
        if _host(server) not in hosts:
            continue
        credentials = _decode(login)
        if credentials:
            return credentials
    return None


def _helper_name(config: _DockerConfig, hosts: tuple[str, ...]) -> str | None:
    for server, name in (config.helpers or {}).items():
        if _host(server) in hosts:
            return name
    return config.store


def _host(server: str) -> str:
    return re.sub(r"^https?://", "", server).partition("/")[0].lower()


def _decode(login: _Login) -> Credentials | None:
    if login.identitytoken:
        return Credentials(_IDENTITY_TOKEN, login.identitytoken)
    if login.auth:
        user, _, secret = base64.b64decode(login.auth).decode().partition(":")
        return Credentials(user, secret)
    if login.username:
        return Credentials(login.username, login.password)
    return None


def _ask(helper: str, server: str, timeout: float) -> Credentials | None:
    program = f"docker-credential-{helper}"
    remedy = "repair it, or take it out of Docker's config.json"
    try:
        done = subprocess.run([program, "get"], input=server.encode(), capture_output=True, timeout=timeout)
        if done.returncode and b"credentials not found" in done.stdout + done.stderr:
            return None
        reply = _HelperReply.model_validate_json(done.stdout)
    except FileNotFoundError:
        raise GovernError(f"{program} is not installed", remedy) from None
    except (OSError, subprocess.TimeoutExpired, ValidationError):
        raise GovernError(f"{program} gave no credentials", remedy) from None
    if not reply.secret:
        return None
    return Credentials(reply.user, reply.secret)
