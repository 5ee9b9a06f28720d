"""MI355X multi-node configs share one folder of helpers, and each is changed only by what it runs."""

import pytest

UTILS = "benchmarks/multi_node/amd_utils"
FILES = {
    "submit.sh": 'sbatch "$(dirname "$0")/job.slurm"\n',
    "job.slurm": 'if [ "$FRAMEWORK" = sglang-disagg ]; then bash "$(dirname "$0")/server_sglang.sh"; fi\n',
    "server_sglang.sh": 'serve "$(dirname "$0")/models.yaml"\n',
    "models.yaml": "one: {seqs: 1}\none-AgentX: {seqs: 2}\ntwo: {seqs: 3}\nother: {seqs: 4}\n",
}
CONFIG = """{0}-fp8-mi355x-sglang-disagg:
  image: lmsysorg/sglang:v1
  model: org/{0}
  model-prefix: {0}
  runner: mi355x
  precision: fp8
  framework: sglang-disagg
  multinode: true
  disagg: true
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - conc-list: [8]
        prefill: {{num-worker: 1, tp: 8, ep: 1, dp-attn: false}}
        decode: {{num-worker: 1, tp: 8, ep: 1, dp-attn: false}}
"""


@pytest.mark.parametrize(
    ("name", "old", "new", "changed", "warning"),
    [
        ("server_sglang.sh", "serve", "serve --fast", ["one", "two"], None),
        ("server_sglang.sh", "serve", "[ $MODEL_PREFIX = two ] && tune\nserve", ["two"], None),
        ("server_sglang.sh", "serve", "[ $IS_AGENTIC = 1 ] && tune\nserve", [], None),
        ("server_sglang.sh", "serve", "[ $DRAFTS -gt 0 ] && tune\nserve", ["two"], None),
        ("models.yaml", "seqs: 1", "seqs: 9", ["one"], None),
        ("models.yaml", "seqs: 2", "seqs: 9", [], None),
        ("models.yaml", "seqs: 4", "seqs: 9", [], None),
        ("submit.sh", "sbatch", "sbatch --exclude=n1", [], "reaching up to 2 points"),
    ],
)
def test_an_edit_changes_only_the_configs_that_it_concerns(repo, name, old, new, changed, warning):
    repo.write("configs/amd-master.yaml", "".join(map(CONFIG.format, ["one", "two", "apart"])))
    repo.write("configs/runners.yaml", "mi355x:\n- mi355x-amds_0\n")
    for model in ("one", "two", "apart"):
        text = "serve\n" if model == "apart" else f'bash "$GITHUB_WORKSPACE/{UTILS}/submit.sh"\n'
        drafts = 3 if model == "two" else 0
        repo.write(
            f"benchmarks/multi_node/{model}_fp8_mi355x_sglang-disagg.sh", f"export DRAFTS={drafts}\n{text}"
        )
    for file, text in FILES.items():
        repo.write(f"{UTILS}/{file}", text)
    repo.commit()
    repo.replace(f"{UTILS}/{name}", old, new)
    findings = repo.json("check")["findings"]
    assert [found["config"][:3] for found in findings if found["severity"] == "error"] == changed
    warnings = [found["message"] for found in findings if found["rule"] == "shared-input"]
    assert warnings == ([f"1 shared input changed, {warning}"] if warning else [])
