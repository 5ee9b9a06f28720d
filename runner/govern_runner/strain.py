"""Watch the client and the GPUs during a load, to tell when a figure is theirs and not the engine's."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from govern_runner import gpus

_TICK_SECONDS = 0.05
_FEWEST_TICKS = 20
_GPU_POLL_SECONDS = 2
_BUSY_SHARE = 0.9
_LEAST_LAG_SECONDS = 0.01
_LAG_SHARE_OF_TTFT = 0.1
_THROTTLED_SHARE = 0.1


class StrainWatch:
    """It adds up over every stretch that it watches."""

    def __init__(self, devices: Sequence[gpus.Gpu] = ()) -> None:
        self._devices = devices
        self._seconds = 0.0
        self._cpu_seconds = 0.0
        self._lags: list[float] = []
        self._slowdowns: list[set[str]] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        tasks = [asyncio.create_task(self._watch_loop())]
        if self._devices:
            tasks.append(asyncio.create_task(self._watch_gpus()))
        # The client is one thread, so that thread's share of a core is what can run out.
        began, cpu_before = time.perf_counter(), time.thread_time()
        try:
            yield
        finally:
            self._seconds += time.perf_counter() - began
            self._cpu_seconds += time.thread_time() - cpu_before
            for task in tasks:
                task.cancel()

    def figures(self) -> dict[str, float]:
        figures = {"client_cpu": self._cpu_seconds / self._seconds}
        if self._lags:
            figures["client_lag"] = float(np.percentile(self._lags, 90))
        if self._slowdowns:
            figures["gpu_throttled"] = sum(map(bool, self._slowdowns)) / len(self._slowdowns)
        return figures

    def remarks(self, median_ttft: float) -> list[str]:
        figures = self.figures()
        remarks = []
        # In a shorter run, the opening of its connections would be all that is judged.
        if self._seconds >= _FEWEST_TICKS * _TICK_SECONDS:
            lag = figures.get("client_lag", 0)
            if figures["client_cpu"] > _BUSY_SHARE:
                remarks.append(f"the client limited it, using {figures['client_cpu']:.0%} of a core")
            elif lag > max(_LEAST_LAG_SECONDS, _LAG_SHARE_OF_TTFT * median_ttft):
                remarks.append(f"the client limited it, with its event loop {lag * 1000:.0f} ms late")
        throttled = figures.get("gpu_throttled", 0)
        if throttled > _THROTTLED_SHARE:
            causes = ", ".join(sorted(set().union(*self._slowdowns)))
            remarks.append(f"a GPU was throttled for {throttled:.0%} of the run: {causes}")
        return remarks

    async def _watch_loop(self) -> None:
        while True:
            due = time.perf_counter() + _TICK_SECONDS
            await asyncio.sleep(_TICK_SECONDS)
            self._lags.append(max(0, time.perf_counter() - due))

    async def _watch_gpus(self) -> None:
        while True:
            causes = await asyncio.to_thread(gpus.slowdowns, self._devices)
            if causes is None:
                return
            self._slowdowns.append(causes)
            await asyncio.sleep(_GPU_POLL_SECONDS)
