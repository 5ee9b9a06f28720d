"""Image references, in Docker's spelling and in enroot's. The hook imports this: standard library only."""

import ipaddress
import re
from typing import Literal, NamedTuple

DigestStyle = Literal["none", "tag-and-digest", "enroot"]

DOCKER_HUB = "docker.io"
TAG = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}"
DIGEST = r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}"
PYPI = r"pypi:([\w.-]+)(?:\[[\w,.-]+\])?==(\S+)"

_FILES = (".sqsh", ".sif")
_HUB_ALIASES = ("", "index.docker.io", "registry-1.docker.io", "registry.hub.docker.com")
_MAX_LENGTH = 1024
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_HOST = rf"(?P<name>{_LABEL}(?:\.{_LABEL})*|\[[0-9A-Fa-f]*:[0-9A-Fa-f:]*\])(?::(?P<port>[0-9]{{1,5}}))?"
_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REST = (
    rf"(?P<path>{_COMPONENT}(?:/{_COMPONENT})*)"
    rf"(?::(?P<enroot_digest>{DIGEST})|(?::(?P<tag>{TAG}))?(?:@(?P<digest>{DIGEST}))?)"
)


class Reference(NamedTuple):
    """An image reference. `str()` gives it back as it was written."""

    prefix: str
    """What stands before the path, as written: ``, `nvcr.io/`, `nvcr.io#` or `docker://nvcr.io#`."""
    path: str
    tag: str | None = None
    digest: str | None = None
    enroot_digest: bool = False
    """Whether the digest stands where the tag would, `path:sha256:...`, as enroot 3 needs."""

    @property
    def registry(self) -> str:
        host = self.prefix.removeprefix("docker://")[:-1].lower()
        if host in _HUB_ALIASES:
            return DOCKER_HUB
        return host

    @property
    def repository(self) -> str:
        """The path as the registry's API knows it."""
        if self.registry == DOCKER_HUB and "/" not in self.path:
            return f"library/{self.path}"
        return self.path

    @property
    def name(self) -> str:
        """Registry and repository, the same for every spelling: `docker.io/vllm/vllm-openai`."""
        return f"{self.registry}/{self.repository}"

    @property
    def canonical(self) -> str:
        """The whole reference, the same for every spelling."""
        if _looks_like_host(self.registry):
            prefix = f"{self.registry}/"
        else:
            prefix = f"{self.registry}#"
        return str(Reference(prefix, self.repository, self.tag, self.digest))

    def pinned(self, tag: str, digest: str | None = None, style: DigestStyle = "none") -> "Reference":
        """Another build of this repository, in this reference's spelling."""
        if style == "none" or digest is None:
            return Reference(self.prefix, self.path, tag)
        if style == "enroot":
            return Reference(self.prefix, self.path, None, digest, enroot_digest=True)
        return Reference(self.prefix, self.path, tag, digest)

    def __str__(self) -> str:
        text = self.prefix + self.path
        if self.tag:
            text += f":{self.tag}"
        if self.digest and self.enroot_digest:
            text += f":{self.digest}"
        elif self.digest:
            text += f"@{self.digest}"
        return text


def parse(text: str) -> Reference | None:
    """The reference that `text` spells, or None for anything else: `TBD`, a .sqsh file, `pypi:vllm==1.0`."""
    if len(text) > _MAX_LENGTH or text.startswith("pypi:") or text.endswith(_FILES):
        return None
    host, rest = _split_host(text.removeprefix("docker://"))
    if host is not None and not _is_valid_host(host):
        return None
    found = re.fullmatch(_REST, rest)
    if not found:
        return None
    prefix = text.removesuffix(rest)
    digest = found["digest"] or found["enroot_digest"]
    return Reference(prefix, found["path"], found["tag"], digest, bool(found["enroot_digest"]))


def is_image_file(text: str) -> bool:
    return text.endswith(_FILES) or text.startswith("/")


def is_image(text: str) -> bool:
    """Whether a config can have this as its `image`."""
    return bool(is_image_file(text) or parse(text) or re.fullmatch(PYPI, text))


def same_image(one: str, other: str) -> bool:
    """Whether two values spell the same reference, as `nvcr.io#a/b:1` and `nvcr.io/a/b:1` do."""
    left, right = parse(one), parse(other)
    if left and right:
        return left.canonical == right.canonical
    return one == other


def _split_host(text: str) -> tuple[str | None, str]:
    """The registry's host, if one is written, and what follows it."""
    if "#" in text:
        host, _, rest = text.partition("#")
        return host, rest
    host, slash, rest = text.partition("/")
    if slash and _looks_like_host(host):
        return host, rest
    return None, text


def _looks_like_host(text: str) -> bool:
    """Docker's rule: before a slash, only a dot, a port, a capital or `localhost` makes a host."""
    return text == "localhost" or re.search(r"[.:A-Z]", text) is not None


def _is_valid_host(host: str) -> bool:
    found = re.fullmatch(_HOST, host)
    if not found or not 0 < int(found["port"] or 443) < 65536:
        return False
    if re.fullmatch(r"\[.*\]|[0-9]+(?:\.[0-9]+){3}", found["name"]):
        try:
            ipaddress.ip_address(found["name"].strip("[]"))
        except ValueError:
            return False
    return True
