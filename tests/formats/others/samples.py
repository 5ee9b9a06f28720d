"""A small repository in each of the other formats."""

import json
from collections import Counter

from govern import api

RECIPE = "recipes/h100/chat.yaml"
WORKLOAD = "workloads/chat.yaml"
PROFILES = "lib/gpu_profiles.yaml"
CATALOGUE = ".github/benchmark/models.json"
SUITE = ".buildkite/performance-benchmarks/tests/serving-tests.json"
OLDER_SUITE = ".buildkite/nightly-benchmarks/tests/serving-tests-cpu.json"

SRT_SLURM = {
    RECIPE: """\
base:
  name: chat
  model: {path: chat, container: engine, precision: fp8}
  resources: {gpu_type: h100, gpus_per_node: 8, prefill_nodes: 1, decode_nodes: 1,
              prefill_workers: 2, decode_workers: 1}
  backend:
    sglang_config:
      prefill: {tensor-parallel-size: 4}
      decode:
        tensor-parallel-size: 8
        max-running-requests: 64
  benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [999]}
override_wide:
  benchmark: {concurrencies: 64x128}
zip_override_narrow:
  backend:
    sglang_config:
      decode:
        max-running-requests: [4, 16]
  benchmark:
    concurrencies: [[4], [8, 16]]
override_accuracy:
  benchmark: {type: gsm8k}
""",
}

PERF_EVAL = {
    PROFILES: "H200:\n  queue: big\n  env: {WARMUP: skip}\nMI300X:\n  image_repo: lab/rocm\n",
    WORKLOAD: """\
name: chat
gpu: H200
num_gpus: 2
vllm:
  model: example/tiny
  serve_args: >-
    -tp 2 --max-num-seqs=64
    --compilation-config {"mode":0}
    --speculative-config.method mtp --speculative-config.num_speculative_tokens 3
vllm_bench:
  configs:
    - name: short
      input_len: 32
      output_len: 8
      num_prompts: [4, 6]
      max_concurrency: [1, 2]
      args: {num_warmups: 1}
""",
    "workloads/evals.yaml": "gpu: H200\nvllm: {model: example/tiny}\nlm_eval: {tasks: [{name: gsm8k}]}\n",
}

ATOM = {
    CATALOGUE: """\
{
  "default_scenarios": [{"isl": 1024, "osl": 1024, "concurrency": [4, 256, 512]}],
  "models": [
    {
      "display": "Chat", "path": "example/tiny", "prefix": "chat", "runner": "atom-mi355-8gpu.cached",
      "env_vars": "A=1\\nB=1",
      "config": {"tp": 4, "extra_args": "--quant '{\\"bits\\": 8}'"},
      "variants": [
        {"label": "", "suffix": ""},
        {
          "label": "MTP", "suffix": "-mtp", "conc_min": 256, "conc_max": 512, "env_vars": "B=2",
          "extra_args": "--method mtp --num-speculative-tokens 3",
          "bench_args": "--use-chat-template"
        }
      ]
    }
  ]
}
"""
}

_SERVER = {"model": "example/tiny", "max_num_seqs": 64, "enforce_eager": ""}
_CLIENT = {"model": "example/tiny", "random-input-len": 32, "random_output_len": 8, "num_prompts": 4}
_TODAYS_SUITE = {
    "defaults": {"qps_list": ["inf"], "server_parameters": _SERVER, "client_parameters": _CLIENT},
    "tests": [
        {"test_name": "serving_plain"},
        {
            "test_name": "serving_paced",
            "qps_list": [50, "inf"],
            "max_concurrency_list": [1, 2],
            "server_parameters": {"max-num-seqs": 8},
        },
    ],
}
_OLDER_TEST = {
    "test_name": "serving_plain",
    "qps_list": [50, "inf"],
    "server_parameters": _SERVER,
    "client_parameters": _CLIENT,
}
# Real suites are indented with tabs here and there, which YAML would refuse.
VLLM = {SUITE: json.dumps(_TODAYS_SUITE, indent="\t")}
OLDER_VLLM = {OLDER_SUITE: json.dumps([_OLDER_TEST], indent="\t")}

FORMATS = {
    "srt-slurm": SRT_SLURM,
    "perf-eval": PERF_EVAL,
    "atom": ATOM,
    "vllm": VLLM,
    "older vllm": OLDER_VLLM,
}


def committed(repo, files):
    for name, text in files.items():
        repo.write(name, text)
    repo.commit("Base")
    return repo


def ids(repo, *args):
    return [point["id"] for point in repo.json("points", *args)["points"]]


def counts(repo):
    return dict(Counter(event.type.removeprefix("point-") for event in api.events(repo.path)))


def findings(repo):
    return [(finding.rule, finding.line) for finding in api.check(repo.path)]


def settings(repo, point, *args):
    return {setting["name"]: setting for setting in repo.json("show", point, *args)["settings"]}
