"""govern's load client beside `vllm bench serve`: on a real vLLM, and on a stub that is faster than both.

python benchmarks/load_client.py --vllm PATH [--rounds N] [agreement] [rate] [even] [overhead] [ceiling]
"""

import argparse
import asyncio
import contextlib
import json
import math
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean, median, stdev
from typing import Any, NamedTuple

import httpx
import orjson
import psutil
import uvloop
from ruamel.yaml import YAML

from govern.engines import engine_named
from govern.sweep.launches import serving
from govern_runner import commands, environment, gpus, locks
from govern_runner.process import Process


class Arrivals(NamedTuple):
    rate: float = math.inf
    burstiness: float = 1


VLLM = engine_named("vllm")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS_A_WRITE = 8
RATE = 0.5
"""Requests a second: about half of what two cores can serve at these lengths."""
ARRIVALS = {
    "agreement": Arrivals(),
    "rate": Arrivals(RATE),
    # Each client draws its own random gaps. Only with even gaps do both send the same load.
    "even": Arrivals(RATE, burstiness=math.inf),
}
GOVERN = Path(sys.executable).with_name("govern")
RECIPE = Path(__file__).parents[1] / "recipes/smol/vllm-cpu.yaml"
ROLE = YAML(typ="safe").load(RECIPE)["base"]["roles"]["agg"]


class Run(NamedTuple):
    tokens_per_second: float
    median_tpot_ms: float
    idle_seconds: float
    """The command's wall time, less its warm-up and its measurement."""
    peak_mb: float


def watch(command: Sequence[Any], folder: str, env: dict[str, str]) -> tuple[float, float]:
    """A command's wall time, and the most memory that it and its children held together."""
    began, peak = time.monotonic(), 0
    with Path(folder, "output").open("w+") as output:
        env = os.environ | environment.DEFAULT_ENV | env
        process = psutil.Popen(list(map(str, command)), cwd=folder, env=env, stdout=output, stderr=output)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                process.wait(0.25)
        output.seek(0)
        assert process.wait() == 0, output.read()
    return time.monotonic() - began, peak / 1e6


def ours(url: str, conc: int, isl: int, osl: int, arrivals: Arrivals, points: int = 1) -> Run:
    row = {"tp": 1, "conc-list": [conc], "srt-recipe": "fixed.yaml"}
    blocks = [{"isl": isl + number, "osl": osl, "search-space": [row]} for number in range(points)]
    config = {"image": "pypi:vllm==0", "model": MODEL, "model-prefix": "smol", "runner": "cpu"}
    config |= {"precision": "fp32", "framework": "vllm", "srt-recipe-dir": "smol"}
    client = {"env": {"RANDOM_RANGE_RATIO": "1"}, "req_rate": str(arrivals.rate)}
    client["burstiness"] = str(arrivals.burstiness)
    files = {
        "govern.toml": '[layout]\nmasters = ["master.yaml"]\n',
        "master.yaml": json.dumps(
            {"smol": config | {"multinode": False, "scenarios": {"fixed-seq-len": blocks}}}
        ),
        "recipes/smol/fixed.yaml": json.dumps(
            {"engine": "vllm", "roles": {"agg": ROLE}, "benchmark": client}
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        subprocess.run(["git", "init", "-q", folder], check=True)
        seconds, peak = watch([GOVERN, "resweep", "--all", "--endpoint", url], folder, {})
        results = [json.loads(path.read_bytes()) for path in Path(folder).glob("perf-results/*/*.json")]
    assert len(results) == points
    metrics, busy = results[0]["metrics"], sum(result["run_seconds"] for result in results)
    return Run(metrics["output_tput_per_gpu"], metrics["median_tpot"] * 1000, seconds - busy, peak)


def theirs(url: str, conc: int, isl: int, osl: int, arrivals: Arrivals) -> Run:
    flags = {"backend": "openai", "base-url": url, "model": MODEL, "dataset-name": "random"}
    load = {"random-input-len": isl, "random-output-len": osl, "random-range-ratio": 0, "temperature": 0}
    load |= {
        "max-concurrency": conc,
        "num-prompts": 10 * conc,
        "num-warmups": 2 * conc,
        "request-rate": str(arrivals.rate),
        "burstiness": str(arrivals.burstiness),
    }
    load |= dict.fromkeys(("ignore-eos", "disable-tqdm", "save-result"), True)
    words = VLLM.flag_words(VLLM.role("client", flags | load))
    command = ["vllm", "bench", "serve", *words, "--result-filename", "report.json"]
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak = watch(command, folder, ROLE["env"])
        report = json.loads(Path(folder, "report.json").read_bytes())
    assert report["total_output_tokens"] == 10 * conc * osl, f"{report['failed']} of its requests failed"
    # Its warm-up is not timed, and is a fifth as long as its measurement.
    return Run(
        report["output_throughput"], report["median_tpot_ms"], seconds - 1.2 * report["duration"], peak
    )


def side_by_side(
    rounds: int, url: str, conc: int, isl: int, osl: int, arrivals: Arrivals
) -> tuple[list[Run], list[Run]]:
    """The runs of each client. They take turns at going first, so that drift favours neither."""
    print(f"concurrency {conc}, {isl} tokens in, {osl} out, {arrivals}")
    runs: dict[Any, list[Run]] = {ours: [], theirs: []}
    for number in range(rounds):
        for client in (theirs, ours) if number % 2 else (ours, theirs):
            runs[client].append(run := client(url, conc, isl, osl, arrivals))
            show(client.__name__, run)
    for client, each in runs.items():
        show(f"{client.__name__}, median", medians(each))
    return runs[ours], runs[theirs]


def medians(runs: Sequence[Run]) -> Run:
    return Run(*map(median, zip(*runs, strict=True)))


def difference(field: str, first: Sequence[Run], second: Sequence[Run]) -> str:
    """The mean difference within a round, with its standard error: one run varies by more than the target."""
    scale = mean(getattr(run, field) for run in second)
    gaps = [(getattr(a, field) - getattr(b, field)) / scale for a, b in zip(first, second, strict=True)]
    return f"{mean(gaps):+.1%} ± {stdev(gaps) / len(gaps) ** 0.5:.1%}"


def show(name: str, run: Run) -> None:
    print("  {:15}{:10.1f} tokens/s  TPOT {:7.2f} ms  {:5.1f} s idle  {:5.0f} MB".format(name, *run))


@contextlib.contextmanager
def real_vllm() -> Iterator[str]:
    launch = serving(VLLM.role("agg", ROLE["args"] | {"max-num-seqs": 4}, ROLE["env"]), MODEL)
    with tempfile.TemporaryDirectory() as scratch, locks.free_port() as port:
        folder, url = Path(scratch), f"http://127.0.0.1:{port}"
        command = commands.build(launch, commands.LaunchSite("benchmark", str(port), [], folder))
        with Process(command, folder, folder / "log") as engine:
            while not answers(url):
                assert engine.code is None, engine.describe_exit()
            yield url


def answers(url: str) -> bool:
    time.sleep(0.5)
    with contextlib.suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False


def chunk(event: Any) -> bytes:
    line = b"data: %s\n\n" % (event if isinstance(event, bytes) else orjson.dumps(event))
    return b"%x\r\n%s\r\n" % (len(line), line)


async def stub_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Streams vLLM's events, each its own HTTP chunk. With one write for each, it would be the limit."""
    head = {"id": "cmpl-0123456789abcdef", "object": "text_completion", "created": 0, "model": MODEL}
    choice = {"index": 0, "text": " word", "logprobs": None, "finish_reason": None, "stop_reason": None}
    token = chunk(head | {"choices": [choice], "usage": None})
    with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError), contextlib.closing(writer):
        while request := await reader.readuntil(b"\r\n\r\n"):
            length = re.search(rb"(?i)content-length: (\d+)", request)
            body = await reader.readexactly(int(length[1]) if length else 0)
            if not request.startswith(b"POST /v1/completions"):
                status = b"200 OK" if request.startswith((b"GET /v1/models", b"GET /health")) else b"404 No"
                models = orjson.dumps({"data": [{"id": MODEL}]})
                writer.write(b"HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s" % (status, len(models), models))
                continue
            asked = orjson.loads(body)
            writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for left in range(asked["max_tokens"], 0, -TOKENS_A_WRITE):
                writer.write(token * min(left, TOKENS_A_WRITE))
                await asyncio.sleep(0)
            usage = {"prompt_tokens": len(asked["prompt"]), "completion_tokens": asked["max_tokens"]}
            writer.write(chunk(head | {"choices": [], "usage": usage}) + chunk(b"[DONE]") + b"0\r\n\r\n")


async def serve_stub(port: int) -> None:
    await (await asyncio.start_server(stub_connection, "127.0.0.1", port, backlog=1024)).serve_forever()


@contextlib.contextmanager
def stub() -> Iterator[str]:
    with locks.free_port() as port:
        server = multiprocessing.get_context("fork").Process(target=lambda: uvloop.run(serve_stub(port)))
        server.start()
        try:
            while not answers(url := f"http://127.0.0.1:{port}"):
                assert server.is_alive()
            yield url
        finally:
            server.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*ARRIVALS, "overhead", "ceiling"])
    parser.add_argument("--vllm", type=Path, required=True, help="the `vllm` program of a CPU build")
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("a standard error needs --rounds of 2 or more")
    os.environ["PATH"] = f"{args.vllm.absolute().parent}{os.pathsep}{os.environ['PATH']}"
    print(f"{os.cpu_count()} cores of {gpus.describe([])}, load average {os.getloadavg()[0]:.1f}")
    if {*ARRIVALS, "overhead"} & set(args.parts):
        with real_vllm() as url:
            for part, arrivals in ARRIVALS.items():
                if part in args.parts:
                    runs = side_by_side(args.rounds, url, conc=4, isl=16, osl=16, arrivals=arrivals)
                    speed, tpot = difference("tokens_per_second", *runs), difference("median_tpot_ms", *runs)
                    print(f"{part}: throughput {speed}, median TPOT {tpot} (target: 5%)")
            if "overhead" in args.parts:
                one, nine = (ours(url, 1, 8, 2, Arrivals(), points=points).idle_seconds for points in (1, 9))
                print(f"overhead: {one:.2f} s for a sweep of 1 point, {nine:.2f} s for 9", end=", ")
                print(f"{(nine - one) / 8:.2f} s for each further point (target: 1 s)")
    if "ceiling" in args.parts:
        with stub() as url:
            a, b = map(
                medians, side_by_side(args.rounds, url, conc=256, isl=128, osl=512, arrivals=Arrivals())
            )
        ratio = a.tokens_per_second / b.tokens_per_second
        print(f"ceiling: {ratio:.2f} times the tokens (target: 1.5), in {a.peak_mb:.0f} MB (target: 500)")


if __name__ == "__main__":
    main()
