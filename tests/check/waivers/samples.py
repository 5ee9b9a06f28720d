WHAT = "## What is patched\n\nThe scheduler's queue, in `vllm/v1/core/sched/scheduler.py`.\n\n"
WHY = "## Why the image cannot run this\n\nThe queue stalls above 64 requests.\n\n"
UPSTREAM = "## Upstream\n\nhttps://github.com/vllm-project/vllm/pull/45406\n\n"
REMOVAL = "## Removal plan\n\nWith the next release.\n"
COMPLETE = f"# Waiver\n\n{WHAT}{WHY}{UPSTREAM}{REMOVAL}"

SED = "sed -i 's/a/b/' /usr/local/lib/python3.12/dist-packages/vllm/envs.py\n"
MASTER = "configs/nvidia-master.yaml"
FOLDER = "benchmarks/single_node/fixed_seq_len"
LIBRARY = "benchmarks/benchmark_lib.sh"
HELPER = 'bash "$(dirname "$0")/helper.sh"\n'


def script(name):
    return f"{FOLDER}/{name}_fp8_h200.sh"


def config(key, prefix=None, tp=4):
    return f"""{key}-fp8-h200-vllm:
  image: vllm/vllm-openai:v0.20.1
  model: org/model
  model-prefix: {prefix or key}
  runner: h200
  precision: fp8
  framework: vllm
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - {{ tp: {tp}, conc-start: 4, conc-end: 64 }}
"""


def excuse(rules, configs="a-fp8-h200-vllm", more=""):
    return f"---\nrules: [{rules}]\nconfigs: ['{configs}']\nreason: Only logging.\n{more}---\n"


class Bench:
    def __init__(self, repo):
        self.repo = repo
        repo.write(MASTER, config("a") + config("b"))
        repo.write("configs/runners.yaml", "h200:\n- h200-cw_0\n")
        repo.write("runners/launch_h200-cw.sh", "srun run\n")
        repo.write("perf-changelog.yaml", "")
        repo.write(LIBRARY, "wait_for_server() { sleep 1; }\n")
        for name in "ab":
            repo.write(script(name), 'source "$(dirname "$0")/../../benchmark_lib.sh"\nvllm serve "$MODEL"\n')
        repo.commit()

    def waive(self, text=COMPLETE, name="12"):
        self.repo.write(f"docs/waiver/{name}.md", text)

    def findings(self, *args):
        return self.repo.json("check", *args)["findings"]

    def verdict(self, *args):
        """The findings of the waiver rules, each as its rule and the first letter of its config."""
        found = [finding for finding in self.findings(*args) if finding["rule"].startswith("waiver-")]
        return [f"{finding['rule']} {(finding['config'] or '')[:1]}".strip() for finding in found]
