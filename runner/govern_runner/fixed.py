"""Measures a point of random or ShareGPT prompts, and judges whether the figures can be trusted.

Each repetition is a warm-up and then the measured requests. The engine's count of prefix-cache hits is read
around the latter. The first fault ends the run, and otherwise each figure is the median of the repetitions.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from statistics import median

import numpy as np

from govern_runner import arrivals, bursts, conversations, metrics
from govern_runner.client import LoadRequest, SentLoad
from govern_runner.gpus import Gpu
from govern_runner.job import Figures, FixedLoad, GpuCounts, Measurement
from govern_runner.prompts import Prompts, Template
from govern_runner.remarks import shortfall
from govern_runner.server import Server
from govern_runner.strain import StrainWatch
from govern_runner.stream import Sample

CLIENT_VERSION = f"govern {version('perf-govern')}"


class FixedRun:
    def __init__(
        self,
        server: Server,
        prompts: Prompts,
        measurement: Measurement,
        load: FixedLoad,
        report: Callable[[str], None],
    ) -> None:
        self._server = server
        self._prompts = prompts
        self._measurement = measurement
        self._load = load
        self._report = report
        self._template = Template()
        self._choice: conversations.ChosenPrompts | None = None

    async def measure(self, workspace: Path, devices: Sequence[Gpu]) -> Figures:
        await self._prepare(workspace)
        strain = StrainWatch(devices)
        rounds = []
        for repetition in range(self._load.repetitions):
            # Other tokens each time, or the prefix cache would serve every round but the first.
            figures = await self._round(self._measurement.seed + (repetition << 32), strain)
            if figures.faults:
                return figures
            rounds.append(figures)
        figures = _combined(rounds)
        return figures.model_copy(
            update={
                "strain": strain.figures(),
                "remarks": (*figures.remarks, *strain.remarks(figures.metrics["median_ttft"])),
                "prompt_file_digest": self._choice and self._choice.file_digest,
            }
        )

    async def _prepare(self, workspace: Path) -> None:
        load, prompts = self._load, self._prompts
        if load.prompt_file:
            self._report(f"reading {Path(load.prompt_file).name}")
            path = workspace / load.prompt_file
            self._choice = conversations.choose(
                path, prompts.tokenizer, load.requests, load.osl, load.seed or 0
            )
        if load.chat_endpoint or (load.chat_template and load.prompt_file):
            self._template = Template(by_server=True)
        elif load.chat_template:
            self._template = await self._server.template(prompts)

    async def _round(self, seed: int, strain: StrainWatch) -> Figures:
        load = self._load
        warmup = await self._send("warming up", self._warmups(seed), load.warmups)
        spoiled = faults(warmup.samples)
        if spoiled:
            counts = {"planned_requests": load.requests, "completed_requests": 0}
            counts["failed_requests"] = sum(sample.error is not None for sample in warmup.samples)
            spoiled = [f"in the warm-up, {fault}" for fault in spoiled]
            return Figures(faults=tuple(spoiled), counts=counts, client_version=CLIENT_VERSION)

        requests = self._requests(seed)
        before = await self._server.cache_hits()
        with strain.watching():
            sent = await self._send("measuring", requests, load.requests)
        after = await self._server.cache_hits()
        hits = sum(sample.cached_tokens for sample in sent.samples) or None
        if before is not None and after is not None:
            hits = max(hits or 0, after - before)
        return self._judge(sent, hits)

    def _warmups(self, seed: int) -> Iterator[LoadRequest]:
        load = self._load
        if self._choice:
            # Random tokens of a real prompt's size, which leave none of the real ones in the prefix cache.
            first = self._choice.prompts[0]
            load = load.model_copy(update={"isl": first.tokens, "osl": first.answer_limit})
        return self._prompts.requests(load, seed, self._template, warmup=True)

    def _requests(self, seed: int) -> Iterator[LoadRequest]:
        load = self._load
        if self._choice:
            requests = self._prompts.of_conversations(load, self._choice.prompts, self._template)
        else:
            requests = self._prompts.requests(load, seed, self._template, warmup=False)
        if load.rate is None:
            return requests
        if load.seed is not None:
            seed = load.seed
        due = arrivals.due_times(load.requests, load.rate, load.burstiness, seed)
        return (replace(request, due=time) for request, time in zip(requests, due, strict=True))

    async def _send(self, title: str, requests: Iterator[LoadRequest], count: int) -> SentLoad:
        def progress(done: int) -> None:
            self._report(f"{title}: {done}/{count}")

        progress(0)
        return await self._server.client.run(requests, self._measurement.conc or count, progress)

    def _judge(self, sent: SentLoad, hits: int | None) -> Figures:
        load = self._load
        completed = [sample for sample in sent.samples if sample.error is None]
        counts = {
            "planned_requests": load.requests,
            "completed_requests": len(completed),
            "failed_requests": len(sent.samples) - len(completed),
            "input_tokens": sum(sample.input_tokens for sample in completed),
            "output_tokens": sum(sample.output_tokens for sample in completed),
        }
        found = faults(sent.samples)
        figures = summary(completed, sent.seconds, self._measurement.topology)
        remarks = []
        if hits is not None:
            counts["prefix_cache_hits"] = hits
            unexpected = hits - self._expected_hits(sent.samples)
            if unexpected > 0 and not load.prompt_file:
                found.append(
                    f"{hits} prompt tokens came from the prefix cache, in a workload that must be cold"
                )
            # Real prompts do share openings, but not most of their text.
            elif unexpected * 2 > counts["input_tokens"] > 0:
                remarks.append(f"{hits / counts['input_tokens']:.0%} of its prompt tokens were in the cache")
        burst = bursts.held_back(completed)
        if burst:
            remarks.append(burst)
            figures = {name: value for name, value in figures.items() if not name.endswith(bursts.UNREAL)}
        achieved = None
        if load.rate and not found:
            achieved = arrivals.achieved_rate(completed, sent.began)
            too_slow = shortfall(achieved, load.rate)
            if too_slow:
                remarks.append(too_slow)
        return Figures(
            faults=tuple(found),
            remarks=tuple(remarks),
            metrics=figures,
            counts=counts,
            achieved_rate=achieved,
            client_version=CLIENT_VERSION,
        )

    def _expected_hits(self, samples: Sequence[Sample]) -> int:
        """The template's opening is the same in every prompt, here as upstream."""
        hits = len(samples) * (len(self._template.before) + self._server.dialect.chance_hits)
        if self._template.by_server:
            hits += sum(max(0, sample.input_tokens - sample.planned_input) for sample in samples)
        return hits


def _combined(rounds: Sequence[Figures]) -> Figures:
    """The median of each figure that every round has, and the sum of each count."""
    first = rounds[0]
    medians = {}
    for name in first.metrics:
        if all(name in figures.metrics for figures in rounds):
            medians[name] = median(figures.metrics[name] for figures in rounds)
    counts: Counter[str] = Counter()
    remarks: list[str] = []
    for figures in rounds:
        counts.update(figures.counts)
        remarks += figures.remarks
    combined = {"metrics": medians, "counts": dict(counts), "remarks": tuple(dict.fromkeys(remarks))}
    rates = [figures.achieved_rate for figures in rounds if figures.achieved_rate]
    if rates:
        return first.model_copy(update=combined | {"achieved_rate": median(rates)})
    return first.model_copy(update=combined)


def faults(samples: Sequence[Sample]) -> list[str]:
    found = []
    errors = [sample.error for sample in samples if sample.error]
    if errors:
        found.append(f"{len(errors)} of {len(samples)} requests failed: {errors[0]}")
    wrong: dict[str, list[str]] = {"input": [], "output": []}
    for sample in samples:
        if sample.error:
            continue
        if not sample.has_planned_input:
            wrong["input"].append(f"{sample.input_tokens} instead of {sample.planned_input}")
        if not sample.has_planned_output:
            wrong["output"].append(f"{sample.output_tokens} instead of {sample.planned_output}")
    for kind, cases in wrong.items():
        if cases:
            share = f"{len(cases)} of {len(samples)} requests"
            found.append(f"{share} had other {kind} token counts than planned ({cases[0]})")
    return found


def summary(samples: Sequence[Sample], seconds: float, topology: GpuCounts) -> dict[str, float]:
    if not samples:
        return {}
    rates = metrics.throughput(
        sum(sample.input_tokens for sample in samples) / seconds,
        sum(sample.output_tokens for sample in samples) / seconds,
        topology,
    )
    ttft, e2el, tpot = [], [], []
    for sample in samples:
        first, last = sample.arrivals[0], sample.arrivals[-1]
        ttft.append(first - sample.sent)
        e2el.append(last - sample.sent)
        if sample.output_tokens > 1:
            tpot.append((last - first) / (sample.output_tokens - 1))
    itl = np.concatenate([np.diff(sample.arrivals) for sample in samples])
    return rates | metrics.latencies(ttft=ttft, e2el=e2el, tpot=tpot, itl=itl)
