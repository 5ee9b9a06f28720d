"""HTTP with limits: a deadline and a size for each reply, and a few retries that honour Retry-After."""

import ipaddress
import time
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from govern.support.errors import GovernError

ATTEMPTS = 4
LONGEST_WAIT = 30
LARGEST_REPLY = 32 * 2**20

ReplyShape = TypeVar("ReplyShape", bound=BaseModel)


class Unreachable(GovernError):
    """A server gave no usable answer, and may give one later."""


@dataclass(frozen=True)
class Reply:
    status: int
    url: httpx.URL
    """Where the reply came from, after any redirect."""
    headers: httpx.Headers
    body: bytes
    next_page: str | None

    def read(self, shape: type[ReplyShape]) -> ReplyShape:
        try:
            return shape.model_validate_json(self.body)
        except ValidationError:
            # The error would quote the body, which can hold a token.
            raise Unreachable(
                f"{host_of(self.url)} sent a reply that is not the JSON of its API",
                "check the host name, and any proxy in between",
            ) from None


def host_of(url: httpx.URL) -> str:
    return url.netloc.decode()


def is_loopback(url: httpx.URL) -> bool:
    try:
        return ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        return url.host == "localhost"


def same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.netloc) == (other.scheme, other.netloc)


class Web:
    def __init__(self, timeout: float, progress: Callable[[str], None]) -> None:
        self.timeout = timeout
        self._progress = progress
        self._down: dict[str, Unreachable] = {}
        # httpx drops the Authorization header when a redirect leaves the origin.
        self._client = httpx.Client(
            timeout=timeout,
            # Otherwise the certificates are loaded again for each proxy variable.
            verify=httpx.create_ssl_context(),
            follow_redirects=True,
            max_redirects=5,
            headers={"User-Agent": "govern"},
            mounts=dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]")),
        )

    def close(self) -> None:
        self._client.close()

    def forget(self) -> None:
        self._down.clear()

    def request(self, method: str, url: httpx.URL, **options: Any) -> Reply:
        """Any reply but a lasting 429 or 5xx, which raises as a failed connection does."""
        host = host_of(url)
        # An audit of a hundred pins must not wait a hundred times for one host.
        if host in self._down:
            raise self._down[host]
        try:
            return self._with_retries(method, url, options)
        except Unreachable as error:
            self._down[host] = error
            raise

    def _with_retries(self, method: str, url: httpx.URL, options: dict[str, Any]) -> Reply:
        host = host_of(url)
        for attempt in range(1, ATTEMPTS + 1):
            wait = 0.1 * 3 ** (attempt - 1)
            try:
                reply = self._once(method, url, options)
            except httpx.TimeoutException:
                raise Unreachable(
                    f"{host} did not answer within {self.timeout:g} s",
                    "try again, or raise images.timeout in govern.toml",
                ) from None
            except (httpx.NetworkError, httpx.RemoteProtocolError, httpx.ProxyError) as error:
                failure = _connection_failure(host, error)
            except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
                raise Unreachable(
                    f"the request to {host} failed ({type(error).__name__})", "check the host"
                ) from None
            else:
                if not _is_limited(reply) and reply.status not in (500, 502, 503, 504):
                    return reply
                wait = _retry_after(reply) or wait
                failure = _refusal(host, reply, wait)
            if attempt == ATTEMPTS or wait > LONGEST_WAIT:
                break
            if wait >= 1:
                self._progress(f"{failure.cause}; retrying in {wait:.0f} s")
            time.sleep(wait)
        raise failure

    def _once(self, method: str, url: httpx.URL, options: dict[str, Any]) -> Reply:
        deadline = time.monotonic() + self.timeout
        body = bytearray()
        with self._client.stream(method, url, **options) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > LARGEST_REPLY:
                    raise Unreachable(
                        f"{host_of(url)} sent more than {LARGEST_REPLY >> 20} MB", "check the host"
                    )
                # httpx times each read, so a reply that trickles would never time out.
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("too slow")
        next_page = None
        link = response.links.get("next", {}).get("url")
        if link:
            next_page = str(response.url.join(link))
        return Reply(response.status_code, response.url, response.headers, bytes(body), next_page)


def _connection_failure(host: str, error: httpx.TransportError) -> Unreachable:
    if isinstance(error, httpx.NetworkError):
        detail = str(error)
    else:
        detail = type(error).__name__
    return Unreachable(f"cannot reach {host} ({detail})", "check the host name and the network")


def _refusal(host: str, reply: Reply, wait: float) -> Unreachable:
    remedy = "try again later"
    if wait > LONGEST_WAIT:
        remedy = f"try again in {wait:.0f} s"
    if _is_limited(reply):
        return Unreachable(f"{host} limits the rate of requests (HTTP {reply.status})", remedy)
    return Unreachable(f"{host} is failing (HTTP {reply.status})", remedy)


def _is_limited(reply: Reply) -> bool:
    if reply.status == 403:
        # GitHub says so with 403 too.
        return reply.headers.get("x-ratelimit-remaining") == "0" or "retry-after" in reply.headers
    return reply.status == 429


def _retry_after(reply: Reply) -> float | None:
    value = reply.headers.get("retry-after", "").strip()
    reset = reply.headers.get("x-ratelimit-reset", "")
    if value.isdecimal():
        return float(value)
    date = parsedate_tz(value)
    if date:
        return max(0, mktime_tz(date) - time.time())
    if reset.isdecimal() and _is_limited(reply):
        return max(0, float(reset) - time.time())
    return None
