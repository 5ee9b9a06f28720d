"""The load client: a closed loop of streamed completions."""

import asyncio
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import aiohttp
import orjson

from govern_runner.job import RunnerError

_TICK_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Request:
    body: bytes
    input_tokens: int
    output_tokens: int


@dataclass(slots=True)
class Sample:
    """One request as it went."""

    planned_input: int
    planned_output: int
    sent: float = field(default_factory=perf_counter)
    arrivals: "array[float]" = field(default_factory=lambda: array("d"))
    """When each chunk came. A chunk is not a token: only `usage` counts those."""
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    error: str | None = None


class Client:
    def __init__(self, session: aiohttp.ClientSession, url: str, *, sends_done: bool, stall: float) -> None:
        self._session = session
        self._url = url
        self._sends_done = sends_done
        self._stall = stall
        self._last_chunk = 0.0

    async def run(
        self, requests: Iterator[Request], conc: int, progress: Callable[[int], None] = lambda _: None
    ) -> tuple[list[Sample], float]:
        """Keep `conc` requests in flight. Returns the samples and the seconds that they took."""
        samples: list[Sample] = []
        failed = False

        async def lane() -> float:
            nonlocal failed
            # One failure already spoils the point, so no more time is spent on it.
            while not failed and (request := next(requests, None)):
                samples.append(sample := await self._send(request))
                failed = failed or sample.error is not None
            return perf_counter()

        self._last_chunk = began = perf_counter()
        lanes = [asyncio.create_task(lane()) for _ in range(conc)]
        try:
            while (await asyncio.wait(lanes, timeout=_TICK_SECONDS))[1]:
                progress(len(samples))
                # Judged over all streams: under load, one request may rightly queue for a long time.
                if perf_counter() - self._last_chunk > self._stall:
                    raise RunnerError(f"the engine stalled: no token for {self._stall:g} s")
            return samples, max(task.result() for task in lanes) - began
        finally:
            for task in lanes:
                task.cancel()

    async def _send(self, request: Request) -> Sample:
        sample = Sample(request.input_tokens, request.output_tokens)
        try:
            async with self._session.post(self._url, data=request.body, allow_redirects=False) as response:
                if response.status == 200:
                    sample.error = await self._read(response.content, sample)
                else:
                    sample.error = f"HTTP {response.status}: {_brief(await response.content.read(2000))}"
        except aiohttp.ClientPayloadError:
            sample.error = "the stream was cut short"
        except (aiohttp.ClientError, OSError) as error:
            sample.error = _brief(str(error) or type(error).__name__)
        return sample

    async def _read(self, stream: aiohttp.StreamReader, sample: Sample) -> str | None:
        """Fill in the sample, and say what was wrong with the stream."""
        arrivals, loads = sample.arrivals, orjson.loads
        # Without a limit, a server that never stops would look alive for ever.
        most_chunks = 4 * sample.planned_output + 64
        usage: Any = None
        done = False
        rest = b""
        while True:
            data = await stream.readany()
            now = perf_counter()
            *lines, rest = (rest + (data or b"\n")).split(b"\n")
            for line in lines:
                if not line.startswith(b"data:"):
                    continue
                try:
                    event = loads(line[5:])
                    if event.get("error") or event.get("object") == "error":
                        return f"an error event in the stream: {_brief(_message(event))}"
                except (orjson.JSONDecodeError, AttributeError):
                    if line[5:].strip() != b"[DONE]":
                        return f"a malformed event in the stream: {_brief(line)}"
                    done = True
                    continue
                if event.get("choices"):
                    arrivals.append(now)
                    self._last_chunk = now
                usage = event.get("usage") or usage
            if len(arrivals) > most_chunks:
                return f"the stream ran past its {sample.planned_output} tokens"
            if not data:
                break
        if not done and (self._sends_done or not usage):
            return "the stream was cut short"
        return _count(usage, sample) if arrivals else "the stream held no token"


def _count(usage: Any, sample: Sample) -> str | None:
    try:
        sample.input_tokens = int(usage["prompt_tokens"])
        sample.output_tokens = int(usage["completion_tokens"])
        sample.cached_tokens = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
    except (AttributeError, KeyError, TypeError, ValueError):
        return "the stream reported no usage, so its tokens cannot be counted"
    return None


def _message(event: dict[str, Any]) -> str:
    error = event.get("error") or event
    return str(error.get("message", error) if isinstance(error, dict) else error)


def _brief(text: str | bytes) -> str:
    return " ".join((text.decode(errors="replace") if isinstance(text, bytes) else text).split())[:300]
