"""The load client: streamed completions, at a limited concurrency and at any stated rate."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter

import aiohttp

from govern_runner.job import RunnerError
from govern_runner.logs import brief
from govern_runner.stream import EventStream, Sample

_TICK_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Request:
    body: bytes
    input_tokens: int
    output_tokens: int
    due: float = 0.0
    """The seconds from the start of the run before which it is not sent."""


class Client:
    def __init__(self, session: aiohttp.ClientSession, url: str, *, sends_done: bool, stall: float) -> None:
        self._session = session
        self._url = url
        self._sends_done = sends_done
        self._stall = stall
        self._last_chunk = 0.0
        self._in_flight = 0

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
                wait = began + request.due - perf_counter()
                if wait > 0:
                    await asyncio.sleep(wait)
                sample = await self._send(request)
                samples.append(sample)
                failed = failed or sample.error is not None
            return perf_counter()

        self._last_chunk = began = perf_counter()
        lanes = [asyncio.create_task(lane()) for _ in range(conc)]
        try:
            while (await asyncio.wait(lanes, timeout=_TICK_SECONDS))[1]:
                progress(len(samples))
                if not self._in_flight:
                    self._last_chunk = perf_counter()  # At a low rate, the engine may have nothing to do.
                # Judged over all streams: under load, one request may rightly queue for a long time.
                if perf_counter() - self._last_chunk > self._stall:
                    raise RunnerError(f"the engine stalled: no token for {self._stall:g} s")
            return samples, max(task.result() for task in lanes) - began
        finally:
            for task in lanes:
                task.cancel()

    async def _send(self, request: Request) -> Sample:
        sample = Sample(request.input_tokens, request.output_tokens)
        self._in_flight += 1
        try:
            async with self._session.post(self._url, data=request.body, allow_redirects=False) as response:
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
            if fault := stream.feed(data, perf_counter()):
                return fault
            if arrivals and arrivals[-1] > self._last_chunk:
                self._last_chunk = arrivals[-1]
        return stream.end(perf_counter(), sends_done=self._sends_done)
