"""One small point on each real engine, container runtime and load generator."""

import io
import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.images.servers import docker_registry
from tests.runner.bench import PIN, engine_start, measurement
from tests.support import needs

pytestmark = pytest.mark.engine

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RECIPES = Path(__file__).parents[2] / "recipes/smol"
FIXED = "fixed-seq-len:\n    - isl: 32\n      osl: 8"
MASTER = """\
smol:
  image: {image}
  model: {model}
  model-prefix: smol
  runner: cpu
  precision: fp32
  framework: {engine}
  multinode: false
  srt-recipe-dir: smol
  scenarios:
    {scenario}
      search-space:
      - {{ tp: 1, conc-list: [2], srt-recipe: serve.yaml{row} }}
"""


def configure(repo, engine, image, scenario=FIXED, row="", settings=""):
    repo.write("govern.toml", f'[layout]\nmasters = ["configs/*-master.yaml"]\n{settings}')
    master = MASTER.format(image=image, model=MODEL, engine=engine, scenario=scenario, row=row)
    repo.write("configs/smol-master.yaml", master)
    repo.write("recipes/smol/serve.yaml", (RECIPES / f"{engine}-cpu.yaml").read_bytes())


def measure(repo, programs, *args, env=None):
    """The result of the repository's one point."""
    repo.commit()
    path = os.pathsep.join([*(str(program.parent) for program in programs), os.environ["PATH"]])
    (point,) = repo.json("resweep", "--all", *args, env={"PATH": path, **(env or {})}, timeout=1800)["points"]
    assert point["status"] == "measured", point["reason"]
    return json.loads(repo.read(point["results"][0]))


def assert_requests_of_the_planned_lengths(result, count):
    counts = result["counts"]
    assert (counts["completed_requests"], counts["failed_requests"]) == (count, 0)
    assert count * 25 <= counts["input_tokens"] <= count * 32
    assert count * 6 <= counts["output_tokens"] <= count * 8
    assert result["metrics"]["median_e2el"] > result["metrics"]["median_ttft"] > 0


def test_transformers_serve_gives_exactly_the_planned_tokens(repo):
    configure(repo, "transformers", "pypi:transformers==5.27.1")
    result = measure(repo, [needs("transformers")])
    assert_requests_of_the_planned_lengths(result, 6)
    assert result["engine_version"] == "5.27.1"


def test_vllm_runs_in_an_image_that_apptainer_pulls_by_digest_inside_a_slurm_job(repo, cluster, tmp_path):
    vllm, apptainer = needs("vllm"), needs("apptainer")
    # An image with vLLM in it would take gigabytes, so this one borrows the host's files through mounts.
    ask = [vllm.with_name("python"), "-c", "import sys; print(sys.prefix, sys.base_prefix, sep='\\n')"]
    borrowed = {"/usr", "/etc/ssl", *subprocess.check_output(ask, text=True).splitlines()}
    mounts = [f"{folder}:{folder}:ro" for folder in sorted(borrowed)]
    settings = f'[sweep]\ncontainer = "apptainer"\nmounts = {json.dumps(mounts)}\n'
    # Root in a sandbox may lack capabilities that apptainer would ask for.
    settings += 'container-args = ["--no-https", "--no-privs"]\n'
    with docker_registry(tmp_path) as registry:
        digest = registry.push("smol/vllm", "v1", env=[f"PATH={vllm.parent}:/usr/bin"], layer=_skeleton())
        configure(repo, "vllm", f"{registry.host}/smol/vllm:v1@{digest}", settings=settings)
        repo.replace("recipes/smol/serve.yaml", "  schema: 2\n", "  schema: 2\n  setup_script: where.sh\n")
        repo.write("recipes/setup/where.sh", "test -e /in-the-image\n")
        repo.replace("recipes/smol/serve.yaml", "      env:\n", "      env:\n        HF_HUB_OFFLINE: '1'\n")
        _download(vllm)
        env = cluster.env | {"APPTAINER_CACHEDIR": str(tmp_path / "apptainer")}
        result = measure(repo, [apptainer], "--executor", "slurm", env=env)
    assert_requests_of_the_planned_lengths(result, 20)
    assert (result["engine_version"], result["image_digest"]) == ("0.31.0", digest)
    assert f"docker://{registry.host}/smol/vllm@{digest}" in result["command"]


def test_aiperf_replays_the_repositorys_traces_against_vllm(repo):
    settings = f'mounts = ["/workspace"]\n[sweep.agentic]\naiperf = "{needs("aiperf")}"\n'
    scenario = "agentic-coding:\n    - duration: 10"
    configure(repo, "vllm", "pypi:vllm==0.31.0", scenario, ", kv-offloading: none", settings)
    traces = "  benchmark: {env: {TRACE_FILE: /workspace/traces.jsonl}}\n  roles:\n"
    repo.replace("recipes/smol/serve.yaml", "  roles:\n", traces)
    turns = [{"session_id": f"s{n // 2}", "input_length": 24, "output_length": 6} for n in range(40)]
    repo.write("traces.jsonl", "".join(json.dumps(turn) + "\n" for turn in turns))
    result = measure(repo, [needs("vllm")])
    counts = result["counts"]
    assert counts["output_tokens"] == 6 * counts["completed_requests"] > 0
    assert result["client_version"].startswith("aiperf 0.")
    assert result["metrics"]["p90_intvty"] == 1 / result["metrics"]["p90_tpot"]


def test_vllms_own_counter_gives_away_a_repeated_load_but_not_its_chat_template(bench):
    role = YAML(typ="safe").load(RECIPES / "vllm-cpu.yaml")["base"]["roles"]["agg"]
    args = role["args"] | {"no-enable-prefix-caching": False, "block-size": 32}
    launch = engine_start(model=MODEL, args=args, env=role["env"], pin=PIN)
    load = {"isl": 48, "osl": 2, "requests": 2, "warmups": 1, "range_ratio": 1}
    first, chat = measurement(1, **load), measurement(1, seed=2, chat_template=True, **load)
    bench.env = {"PATH": f"{needs('vllm').parent}{os.pathsep}{os.environ['PATH']}"}
    cold, repeated, templated = bench.run(
        launch, first, first.model_copy(update={"id": "again"}), chat, timeout=1800
    )
    assert (cold.status, cold.figures.counts["prefix_cache_hits"]) == ("valid", 0)
    assert repeated.figures.faults == (
        "64 prompt tokens came from the prefix cache, in a workload that must be cold",
    )
    assert (templated.status, templated.figures.counts["input_tokens"]) == ("valid", 2 * 48)


def _download(vllm):
    """The container has no way to this host's package cache or its certificates."""
    files = ["--include", "*.json", "--include", "*.txt", "--include", "model.safetensors"]
    command = [vllm.with_name("hf"), "download", MODEL, *files]
    subprocess.run(command, check=True, capture_output=True)


def _skeleton():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("in-the-image"))
        for name in ("bin", "lib", "lib64"):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, f"usr/{name}"
            archive.addfile(link)
    return buffer.getvalue()
