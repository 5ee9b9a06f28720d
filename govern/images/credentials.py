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
    path = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "config.json"
    if not path.is_file():
        return None
    try:
        config = _DockerConfig.model_validate_json(path.read_text("utf-8-sig").strip() or "{}")
        names = _HUB_HOSTS if host in _HUB_HOSTS else (host,)
        helpers = [name for server, name in (config.helpers or {}).items() if _host(server) in names]
        logins = [login for server, login in (config.auths or {}).items() if _host(server) in names]
        stored = next(filter(None, map(_decode, logins)), None)
    except ValueError:
        # The error would quote the file, secrets included.
        raise GovernError(
            f"{path} is not a valid Docker config", "repair it, or run `docker login` again"
        ) from None
    if helper := (helpers[0] if helpers else config.store):
        return _ask(helper, _HUB_SERVER if host in _HUB_HOSTS else host, timeout) or stored
    return stored


def _host(server: str) -> str:
    return re.sub(r"^https?://", "", server).partition("/")[0].lower()


def _decode(login: _Login) -> Credentials | None:
    if login.identitytoken:
        return Credentials(_IDENTITY_TOKEN, login.identitytoken)
    if login.auth:
        user, _, secret = base64.b64decode(login.auth).decode().partition(":")
        return Credentials(user, secret)
    return Credentials(login.username, login.password) if login.username else None


def _ask(helper: str, server: str, timeout: float) -> Credentials | None:
    program = f"docker-credential-{helper}"
    try:
        done = subprocess.run([program, "get"], input=server.encode(), capture_output=True, timeout=timeout)
        if done.returncode and b"credentials not found" in done.stdout + done.stderr:
            return None
        reply = _HelperReply.model_validate_json(done.stdout)
    except (OSError, subprocess.TimeoutExpired, ValidationError) as error:
        cause = "is not installed" if isinstance(error, FileNotFoundError) else "gave no credentials"
        raise GovernError(f"{program} {cause}", "repair it, or take it out of Docker's config.json") from None
    return Credentials(reply.user, reply.secret) if reply.secret else None
