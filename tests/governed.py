"""A small governed repository in InferenceX's August layout, and a way to judge edits to it in process."""

from govern.changes.project import Project
from govern.check.review import Review
from govern.check.run import run_rules
from tests.support import Repo

MASTER = "configs/nvidia-master.yaml"
CHANGELOG = "perf-changelog.yaml"
RECIPE = "benchmarks/single_node/srt-slurm-recipes/m/agentic.yaml"
DISAGG_RECIPE = "benchmarks/multi_node/srt-slurm-recipes/m/1p2d.yaml"
SCRIPT = "benchmarks/single_node/fixed_seq_len/m_fp8_b200.sh"
FIXED, AGENTIC, DISAGG = "m-fp8-b200-sglang", "m-fp4-b200-vllm-agentic", "m-fp4-gb200-dynamo-vllm"
LINK = "https://github.com/example/bench/pull/"

FILES = {
    MASTER: f"""\
{FIXED}:
  image: lmsysorg/sglang:v0.5.1
  model: lab/M
  model-prefix: m
  runner: b200
  precision: fp8
  framework: sglang
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - {{ tp: 8, conc-start: 4, conc-end: 64 }}

{AGENTIC}:
  image: vllm/vllm-openai:v0.20.1
  model: lab/M
  model-prefix: m
  runner: cluster:b200-lab
  precision: fp4
  framework: vllm
  multinode: false
  srt-recipe-dir: m
  scenarios:
    agentic-coding:
    - dram-utilization: 0.6
      search-space:
      - {{ tp: 4, spec-decoding: mtp, kv-offloading: none, conc-list: [1, 2, 4, 8, 16],
          srt-recipe: agentic.yaml }}

{DISAGG}:
  image: nvcr.io#nvidia/runtime:1.0.1
  model: lab/M
  model-prefix: m
  runner: gb200
  precision: fp4
  framework: dynamo-vllm
  multinode: true
  disagg: true
  kv-p2p-transfer: nixl
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - conc-list: [8, 16, 32, 64, 128]
        prefill:
          num-worker: 1
          tp: 4
          ep: 1
          dp-attn: false
          additional-settings: ["CONFIG_FILE=recipes/m/1p2d.yaml"]
        decode: {{ num-worker: 2, tp: 8, ep: 1, dp-attn: false }}
""",
    RECIPE: """\
base:
  schema: 2
  engine: vllm
  roles:
    agg:
      gpus: 4
      args:
        tensor-parallel-size: 4
        max-num-seqs: 4
        speculative-config: '{"method": "mtp", "num_speculative_tokens": 3}'
        compilation-config: '{"cudagraph_capture_sizes": [4, 8, 16, 32]}'
      env:
        NCCL_DEBUG: WARN

zip_override_low:
  benchmark:
    env:
      CONC: ['1', '2', '4', '8']

override_c16:
  roles:
    agg:
      args:
        max-num-seqs: 8
  benchmark:
    env:
      CONC: '16'
""",
    DISAGG_RECIPE: """\
name: disagg
model:
  container: nvcr.io/nvidia/runtime:1.0.1
resources:
  prefill_workers: 1
  decode_workers: 2
backend:
  type: vllm
  vllm_config:
    prefill:
      tensor-parallel-size: 4
    decode:
      tensor-parallel-size: 8
      max-model-len: 9472
benchmark:
  isl: 8192
  concurrencies: 8x16x32x64x128
""",
    SCRIPT: '#!/bin/bash\nsource "$(dirname "$0")/../../benchmark_lib.sh"\nserve --tp "$TP" --mem 0.8\n',
    "benchmarks/benchmark_lib.sh": 'serve() { python3 -m sglang.launch_server "$@"; }\n',
    "runners/launch_b200-lab.sh": "srun bash run.sh\n",
    "runners/launch_gb200-lab.sh": "srtctl apply\n",
    "configs/runners.yaml": """\
labels:
  b200: [b200-lab_00]
  gb200: [gb200-lab_00]
  cluster:b200-lab: [b200-lab_00]
hardware:
  cluster:b200-lab: { gpus-per-node: 8, available-cpu-dram-mib: 3095781 }
""",
    "golden_al_distribution/m_mtp.yaml": "M:\n  thinking_on: {1: 1.8, 3: 2.9, 5: 3.4}\n",
    CHANGELOG: f'- config-keys:\n    - "m-*"\n  description:\n    - "Add M."\n  pr-link: {LINK}1\n',
}


class Governed(Repo):
    @classmethod
    def create(cls, path):
        repo = super().create(path)
        for name, text in FILES.items():
            repo.write(name, text)
        repo.commit("Base")
        return repo

    def entry(self, *keys, text="Retune.", link="XXX", extra=""):
        listed = "".join(f'    - "{key}"\n' for key in keys)
        self.append(
            CHANGELOG, f'\n- config-keys:\n{listed}  description:\n    - "{text}"\n  pr-link: {link}\n{extra}'
        )

    def findings(self, **options):
        with Project(self.path) as project:
            return run_rules(Review(project.change(), **options))

    def verdicts(self, **options):
        """Every finding as `error[rule]`, so that an extra one fails a test."""
        return sorted(f"{finding.severity}[{finding.rule}]" for finding in self.findings(**options))

    def events(self):
        with Project(self.path) as project:
            return [event.to_json() for event in project.change().events]

    def points(self, *names):
        with Project(self.path) as project:
            return project.at().select(names or ["*"])
