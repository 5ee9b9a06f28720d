"""Measures a fixed-length point, and judges whether the figures can be trusted."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from govern_runner import metrics
from govern_runner.job import Figures, FixedLoad, GpuCounts, Measurement
from govern_runner.prompts import Prompts, Template
from govern_runner.server import Server
from govern_runner.stream import Sample

CLIENT_VERSION = f"govern {version('perf-govern')}"


async def measure(
    server: Server,
    name: str,
    prompts: Prompts,
    measurement: Measurement,
    load: FixedLoad,
    report: Callable[[str], None],
) -> Figures:
    template = await server.template(name) if load.chat_template else Template()

    async def phase(title: str, count: int, *, warmup: bool) -> tuple[list[Sample], float]:
        requests = prompts.requests(load, measurement.seed, template, warmup=warmup)
        if load.rate and not warmup:
            due = arrival_times(count, load.rate, measurement.seed)
            requests = (replace(request, due=time) for request, time in zip(requests, due, strict=True))
        report(f"{title}: 0/{count}")
        return await server.client.run(requests, measurement.conc, lambda n: report(f"{title}: {n}/{count}"))

    samples, _ = await phase("warming up", load.warmups, warmup=True)
    if spoiled := faults(samples):
        counts = {"planned_requests": load.requests, "completed_requests": 0}
        counts["failed_requests"] = sum(sample.error is not None for sample in samples)
        spoiled = [f"in the warm-up, {fault}" for fault in spoiled]
        return Figures(faults=tuple(spoiled), counts=counts, client_version=CLIENT_VERSION)

    before = await server.cache_hits()
    samples, seconds = await phase("measuring", load.requests, warmup=False)
    after = await server.cache_hits()

    completed = [sample for sample in samples if sample.error is None]
    counts = {
        "planned_requests": load.requests,
        "completed_requests": len(completed),
        "failed_requests": len(samples) - len(completed),
        "input_tokens": sum(sample.input_tokens for sample in completed),
        "output_tokens": sum(sample.output_tokens for sample in completed),
    }
    found = faults(samples)
    hits = sum(sample.cached_tokens for sample in completed)
    if before is not None and after is not None:
        counts["prefix_cache_hits"] = hits = max(hits, after - before)
    elif hits:
        counts["prefix_cache_hits"] = hits
    # The template's opening is the same in every prompt, here as upstream.
    if hits > len(samples) * (len(template.before) + server.dialect.chance_hits):
        found.append(f"{hits} prompt tokens came from the prefix cache, in a workload that must be cold")
    figures = summary(completed, seconds, measurement.topology)
    return Figures(faults=tuple(found), metrics=figures, counts=counts, client_version=CLIENT_VERSION)


def arrival_times(count: int, rate: float, seed: int) -> list[float]:
    """Poisson arrivals, scaled as `vllm bench serve` scales them: the last falls at count / rate seconds."""
    times = np.cumsum(np.random.default_rng(seed).exponential(size=count))
    return [float(time) for time in times * (count / rate / times[-1])]


def faults(samples: Sequence[Sample]) -> list[str]:
    found = []
    if errors := [sample.error for sample in samples if sample.error]:
        found.append(f"{len(errors)} of {len(samples)} requests failed: {errors[0]}")
    completed = [sample for sample in samples if sample.error is None]
    for kind, pairs in (
        ("input", [(sample.input_tokens, sample.planned_input) for sample in completed]),
        ("output", [(sample.output_tokens, sample.planned_output) for sample in completed]),
    ):
        if wrong := [(got, planned) for got, planned in pairs if got != planned]:
            got, planned = wrong[0]
            found.append(
                f"{len(wrong)} of {len(samples)} requests had other {kind} token counts than planned "
                f"({got} instead of {planned})"
            )
    return found


def summary(samples: Sequence[Sample], seconds: float, topology: GpuCounts) -> dict[str, float]:
    if not samples:
        return {}
    rates = metrics.throughput(
        sum(sample.input_tokens for sample in samples) / seconds,
        sum(sample.output_tokens for sample in samples) / seconds,
        topology,
    )
    return rates | metrics.latencies(
        ttft=[sample.arrivals[0] - sample.sent for sample in samples],
        e2el=[sample.arrivals[-1] - sample.sent for sample in samples],
        tpot=[
            (s.arrivals[-1] - s.arrivals[0]) / (s.output_tokens - 1) for s in samples if s.output_tokens > 1
        ],
        itl=np.concatenate([np.diff(sample.arrivals) for sample in samples]),
    )
