"""Time `govern report` over 2,000 changed points and 20,000 committed results, in each format.

Run `python benchmarks/report.py` where govern is installed. It exits 1 past 5 s or 500 MB. A busy machine
stretches wall time, so CPU time, git's included, is taken where it is less.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from govern.changes.project import Project
from govern.model.points import SCHEME
from govern.results.records import Result
from govern.results.store import Store

CONFIGS, CONCURRENCIES, RUNS_A_SIDE = 200, [2**power for power in range(10)], 5
MOST_SECONDS, MOST_MEGABYTES = 5, 500
GOVERN = Path(sys.executable).with_name("govern")


def git(top: Path, *args: str) -> None:
    identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0")
    subprocess.run(["git", *identity, *args], cwd=top, check=True, capture_output=True)


def write_configs(top: Path, image: str) -> None:
    """Each config has its own curve, and a recipe with as many settings as a real one."""
    row = f"{{tp: 8, conc-list: {CONCURRENCIES}, srt-recipe: serve.yaml}}"
    entries = []
    for number in range(CONFIGS):
        entries.append(
            f"m{number}-fp8-h200-vllm:\n  image: {image}\n  model: org/m{number}\n  model-prefix: m{number}\n"
            "  runner: h200\n  precision: fp8\n  framework: vllm\n  multinode: false\n"
            f"  srt-recipe-dir: m{number}\n  scenarios:\n    fixed-seq-len:\n"
            f"    - isl: 8192\n      osl: 1024\n      search-space:\n      - {row}\n"
        )
        args = {"tensor-parallel-size": 8} | {f"engine-setting-{index}": number for index in range(20)}
        env = {f"ENGINE_VARIABLE_{index}": "1" for index in range(10)}
        role = {"nodes": 1, "workers": 1, "gpus": 8, "args": args, "env": env}
        recipe = top / "recipes" / f"m{number}" / "serve.yaml"
        recipe.parent.mkdir(parents=True, exist_ok=True)
        recipe.write_text(json.dumps({"schema": 2, "engine": "vllm", "roles": {"agg": role}}, indent=1))
    (top / "configs").mkdir(exist_ok=True)
    (top / "configs" / "main-master.yaml").write_text("\n".join(entries))


def figures(conc: int, rng: random.Random) -> dict[str, float]:
    interactivity = 200 / (1 + conc / 32) * rng.gauss(1, 0.01)
    medians = {
        "intvty": interactivity,
        "ttft": rng.gauss(0.2, 0.004) * conc**0.5,
        "e2el": 1024 / interactivity,
    }
    medians |= dict.fromkeys(("tpot", "itl"), 1 / interactivity)
    statistics = ("mean", "median", "std", "p90", "p99")
    latencies = {f"{statistic}_{stem}": value for stem, value in medians.items() for statistic in statistics}
    return {"tput_per_gpu": conc * interactivity * 9 / 8} | latencies


def measure(top: Path, rng: random.Random) -> None:
    with Project(top, use_cache=False) as project:
        points = project.at().points()
    for point in points:
        facts = {"point": point.id, "config": point.config, "conc": point.conc, "image": point.image}
        facts |= {"fingerprint": point.fingerprint, "fingerprint_scheme": SCHEME, "inputs": point.inputs}
        facts |= {"origin": "measured", "validity": "valid", "hardware": "NVIDIA H200"}
        runs = (Result(**facts, metrics=figures(point.conc, rng)) for _ in range(RUNS_A_SIDE))
        Store(top / "perf-results").add(*runs)


def build(top: Path) -> None:
    rng = random.Random(0)
    git(top, "init", "-b", "main")
    (top / "govern.toml").write_text('preset = "none"\n')
    for version in (1, 2):
        write_configs(top, f"vllm/vllm-openai:v{version}")
        measure(top, rng)
        git(top, "add", "-A")
        git(top, "commit", "-m", f"Measure version {version}")
        git(top, "switch", "-C", "change")


def run(top: Path, *args: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([GOVERN, *args], cwd=top, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"govern {' '.join(args)} exited {process.returncode}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        top, output = Path(scratch, "repo"), Path(scratch, "report")
        top.mkdir()
        build(top)
        print(f"{'format':20} {'wall s':>7} {'CPU s':>7} {'MB':>5}")
        within = True
        for number, name in enumerate(("text", "text", "markdown", "csv", "html", "json")):
            wall, cpu, megabytes = run(top, "report", "--format", name, "-o", str(output))
            print(f"{name + ('' if number else ', empty cache'):20} {wall:7.2f} {cpu:7.2f} {megabytes:5.0f}")
            within &= min(wall, cpu) < MOST_SECONDS and megabytes < MOST_MEGABYTES
        points = json.loads(output.read_text())["points"]
    results = sum(len(side["ids"]) for point in points for side in point["results"].values())
    print(f"{len(points):,} points and {results:,} results")
    return int(not within)


if __name__ == "__main__":
    sys.exit(main())
