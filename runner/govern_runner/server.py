"""A running server: whether it is the right one, whether it works, and what it says about itself."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import orjson

from govern_runner.client import Client, LoadRequest
from govern_runner.job import RunnerError, ServerDialect
from govern_runner.prompts import Prompts, Template
from govern_runner.stream import Sample

_HITS = re.compile(
    r"^(?:vllm:(?:gpu_|external_)?prefix_cache_hits(?:_total)?|sglang:cached_tokens_total)"
    r"(?:\{.*\})? +([\d.e+]+)",
    re.MULTILINE,
)
_PROBES = 4


class Server:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        url: str,
        dialect: ServerDialect,
        api_key: str | None,
        stall: float,
    ) -> None:
        self.url = url
        self.dialect = dialect
        self.api_key = api_key
        self.stall = stall
        self.client = Client(session, url, sends_done=dialect.sends_done, stall=stall)
        self._session = session

    async def wait_until_healthy(self) -> None:
        while (await self._ask("/health"))[0] not in (200, 404):
            await asyncio.sleep(0.1)

    async def model_name(self, wanted: Sequence[str]) -> tuple[str, str | None]:
        """The name to ask for, and a complaint if it is not one of those wanted."""
        status, body = await self._ask("/v1/models")
        if status is None:
            raise RunnerError(f"{self.url} does not answer: {body}")
        try:
            served = [str(model["id"]) for model in _json(body)["data"]]
            first = served[0]
        except (IndexError, KeyError, TypeError):
            fault = f"{self.url}/v1/models lists no model (HTTP {status})"
            if status in (401, 403):
                fault += "; put its key in GOVERN_API_KEY"
            raise RunnerError(fault) from None
        for name in wanted:
            if name in served:
                return name, None
        return first, f"the server has {', '.join(served[:3])}, not {wanted[0]}"

    async def complete(self, probe: LoadRequest) -> Sample:
        """Require one real completion: an engine can be dead behind a healthy HTTP server."""
        for attempt in range(_PROBES):
            await asyncio.sleep(0.2 * attempt)
            (sample,) = (await self.client.run(iter([probe]), 1)).samples
            if sample.error is None:
                return sample
        raise RunnerError(f"the engine gives no completion: {sample.error}")

    async def version(self) -> str | None:
        for path in ("/version", "/server_info", "/get_server_info"):
            status, body = await self._ask(path)
            version = _json(body).get("version")
            if status == 200 and isinstance(version, str):
                return version
        return None

    async def cache_hits(self) -> int | None:
        """Prompt tokens served from the prefix cache so far, if the engine counts them."""
        _, body = await self._ask("/metrics")
        counters = _HITS.findall(body)
        if not counters:
            return None
        return round(sum(map(float, counters)))

    async def template(self, prompts: Prompts) -> Template:
        """Ask the engine itself, which knows templates that are code."""
        if not self.dialect.tokenizes:
            probe = await self.complete(prompts.probe(Template(by_server=True)))
            return Template(by_server=True, added=probe.input_tokens - probe.planned_input)
        # Two messages differ only inside the template.
        first, second = [await self._tokenize(prompts.served_name, text) for text in ("a", "b")]
        before = _shared_start(first, second)
        after = _shared_start(first[::-1], second[::-1])[::-1]
        return Template(before, after)

    async def _tokenize(self, name: str, text: str) -> Any:
        chat = {"model": name, "messages": [{"role": "user", "content": text}], "add_generation_prompt": True}
        status, body = await self._ask("/tokenize", chat)
        tokens = _json(body).get("tokens")
        if status != 200 or not isinstance(tokens, list):
            raise RunnerError(f"the point needs the chat template, and /tokenize gave none (HTTP {status})")
        return tokens

    async def _ask(self, path: str, body: Any = None) -> tuple[int | None, str]:
        try:
            async with self._session.request(
                "GET" if body is None else "POST",
                self.url + path,
                json=body,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=min(30, self.stall)),
            ) as response:
                return response.status, await response.text(errors="replace")
        except (aiohttp.ClientError, OSError) as error:
            return None, str(error) or type(error).__name__


@asynccontextmanager
async def connect(
    url: str, dialect: ServerDialect, api_key: str | None, stall: float
) -> AsyncIterator[Server]:
    headers = {"Content-Type": "application/json"}
    if api_key:
        headers["Authorization"] = f"Bearer {api_key}"
    # Idle connections are dropped before uvicorn's five seconds, or a request could meet one that is closing.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
    unlimited = aiohttp.ClientTimeout(total=None)
    async with aiohttp.ClientSession(connector=connector, headers=headers, timeout=unlimited) as session:
        yield Server(session, url, dialect, api_key, stall)


def _shared_start(first: list[int], second: list[int]) -> tuple[int, ...]:
    shared = []
    for token, other in zip(first, second, strict=False):
        if token != other:
            break
        shared.append(token)
    return tuple(shared)


def _json(body: str) -> dict[str, Any]:
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        return {}
    if not isinstance(document, dict):
        return {}
    return document
