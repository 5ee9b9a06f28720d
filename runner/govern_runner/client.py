"""The load client: streamed completions, at a limited concurrency and at any stated rate."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import NamedTuple

import aiohttp

from govern_runner.job import RunnerError
from govern_runner.logs import brief
from govern_runner.stream import EventStream, Sample

COMPLETIONS = "/v1/completions"
CHAT = "/v1/chat/completions"
_TICK_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class LoadRequest:
    body: bytes
    input_tokens: int
    output_tokens: int
    due: float = 0.0
    """The seconds from the start of the run before which it is not sent."""
    path: str = COMPLETIONS
    may_grow: bool = False
    may_stop: bool = False


class SentLoad(NamedTuple):
    samples: list[Sample]
    began: float
    seconds: float


class Client:
    def __init__(self, session: aiohttp.ClientSession, url: str, *, sends_done: bool, stall: float) -> None:
        self._session = session
        self._url = url
        self._sends_done = sends_done
        self._stall = stall
        self._last_chunk = 0.0
        self._in_flight = 0

    async def run(
        self, requests: Iterator[LoadRequest], conc: int, progress: Callable[[int], None] = lambda _: None
    ) -> SentLoad:
        """Send each request when it is due and fewer than `conc` are in flight."""
        samples: list[Sample] = []
        self._last_chunk = began = perf_counter()
        sending = asyncio.create_task(self._send_all(requests, conc, began, samples))
        try:
            while True:
                await asyncio.wait([sending], timeout=_TICK_SECONDS)
                if sending.done():
                    return SentLoad(samples, began, sending.result() - began)
                progress(len(samples))
                if not self._in_flight:
                    self._last_chunk = perf_counter()  # At a low rate, the engine may have nothing to do.
                # Judged over all streams: under load, one request may rightly queue for a long time.
                if perf_counter() - self._last_chunk > self._stall:
                    raise RunnerError(f"the engine stalled: no token for {self._stall:g} s")
        finally:
            sending.cancel()

    async def _send_all(
        self, requests: Iterator[LoadRequest], conc: int, began: float, samples: list[Sample]
    ) -> float:
        """Returns the time at which the last answer ended."""
        places = asyncio.Semaphore(conc)
        failed = False

        async def send(request: LoadRequest) -> None:
            nonlocal failed
            sample = await self._send(request)
            samples.append(sample)
            failed = failed or sample.error is not None
            places.release()

        async with asyncio.TaskGroup() as group:
            for request in requests:
                wait = began + request.due - perf_counter()
                if wait > 0:
                    await asyncio.sleep(wait)
                await places.acquire()
                # One failure already spoils the point, so no more time is spent on it.
                if failed:
                    break
                group.create_task(send(request))
        return perf_counter()

    async def _send(self, request: LoadRequest) -> Sample:
        sample = Sample(request.input_tokens, request.output_tokens, request.may_grow, request.may_stop)
        url = self._url + request.path
        self._in_flight += 1
        try:
            async with self._session.post(url, data=request.body, allow_redirects=False) as response:
                if response.status == 200:
                    sample.error = await self._read(response.content, sample)
                else:
                    sample.error = f"HTTP {response.status}: {brief(await response.content.read(2000))}"
        except aiohttp.ClientPayloadError:
            sample.error = "the stream was cut short"
        except (aiohttp.ClientError, OSError) as error:
            sample.error = brief(str(error) or type(error).__name__)
        finally:
            self._in_flight -= 1
        return sample

    async def _read(self, content: aiohttp.StreamReader, sample: Sample) -> str | None:
        stream, arrivals = EventStream(sample), sample.arrivals
        while data := await content.readany():
            fault = stream.feed(data, perf_counter())
            if fault:
                return fault
            if arrivals and arrivals[-1] > self._last_chunk:
                self._last_chunk = arrivals[-1]
        return stream.end(perf_counter(), sends_done=self._sends_done)
