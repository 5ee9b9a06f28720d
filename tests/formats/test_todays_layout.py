"""InferenceX's layout with `gpus-per-worker`, and that its rules reach no other."""

import json

import pytest
import yaml

from govern.changes.project import Project
from tests.governed import LINK, Governed

ROOT = "inferencex-e2e"
MASTER = f"{ROOT}/configs/lab-master.yaml"
RUNNERS = f"{ROOT}/configs/runners.yaml"
SINGLE = f"{ROOT}/benchmarks/single_node/srt-slurm-recipes/m/one.yaml"
MULTI = f"{ROOT}/benchmarks/multi_node/srt-slurm-recipes/m/two.yaml"
GOLDEN = f"{ROOT}/infx/golden_al_distribution"
COMMON = """\
  model: lab/M
  model-prefix: m
  runner: cluster:mi355x-a
  precision: fp4
  srt-recipe-dir: m
"""
FILES = {
    MASTER: f"""\
one:
  image: vllm/vllm-openai-rocm:v1
{COMMON}  framework: vllm
  multinode: false
  scenarios:
    agentic-coding:
    - search-space:
      - {{ gpus-per-worker: 4, tp: 4, spec-decoding: mtp, kv-offloading: none, conc-list: [1, 2, 4, 8, 16],
          srt-recipe: "one.yaml:override_tp*" }}

two:
  image: lab/dynamo:v1
{COMMON}  framework: dynamo-sglang
  multinode: true
  disagg: true
  kv-p2p-transfer: nixl
  router: {{ name: vllm-router, version: "0.1.14" }}
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - conc-list: [8, 16, 32, 64, 128]
        srt-recipe: two.yaml
        prefill: {{ num-worker: 3, gpus-per-worker: 4, tp: 4, ep: 1, dp-attn: false }}
        decode: {{ num-worker: 1, gpus-per-worker: 16, tp: 16, ep: 1, dp-attn: false }}
""",
    SINGLE: """\
base:
  engine: vllm
  roles:
    agg:
      gpus: 8
      args:
        speculative-config: '{"method": "mtp", "num_speculative_tokens": 3}'
      env:
        NCCL_DEBUG: WARN
override_tp4:
  roles: {agg: {args: {tensor-parallel-size: 4}}}
override_tp8:
  roles: {agg: {args: {tensor-parallel-size: 8}}}
""",
    MULTI: """\
schema: 2
engine: sglang
setup_script: vllm-router.sh
frontend: {type: vllm-router}
environment:
  NCCL_IB_HCA: '@fabric.rdma-devices'
  ROCM_QUICK_REDUCE_QUANTIZATION: NONE
roles:
  prefill:
    workers: 9
    args: {tp-size: 4}
    srun_options: {mem: '0'}
  decode:
    args: {tp-size: 16}
benchmark:
  type: custom
""",
    f"{ROOT}/benchmarks/multi_node/srt-slurm-recipes/configs/vllm-router.sh": "echo router\n",
    RUNNERS: """\
labels:
  cluster:mi355x-a: [mi355x-a_0]
  cluster:mi355x-b: [mi355x-b_0]
  mi355x: [mi355x-a_0, mi355x-b_0]
clusters:
  mi355x-a:
    gpus-per-node: 8
    available-cpu-dram-mib: 3079397
    env: {SITE: a}
    slurm: {srt-slurm: {fabric: {rdma-devices: [rdma0, rdma1], rdma-tc: 104}}}
  mi355x-b:
    gpus-per-node: 8
    available-cpu-dram-mib: 2000000
    slurm: {srt-slurm: {fabric: {rdma-tc: 96}}}
""",
    f"{GOLDEN}/identities.yaml": """\
plain: {select: {model_prefixes: [m], method: mtp}}
block: {select: {model_prefixes: [m], method: mtp, verify: block}}
""",
    f"{GOLDEN}/plain.yaml": "source_run: 1\nM: {thinking_on: {3: 2.5}}\n",
    f"{GOLDEN}/block.yaml": "M: {thinking_on: {3: 2.9}}\n",
    f"{ROOT}/perf-changelog.yaml": f"- config-keys: [one]\n  description: [Add M.]\n  pr-link: {LINK}1\n",
}


@pytest.fixture
def today(tmp_path):
    repo = Governed(tmp_path)
    repo.git("init", "-q", "-b", "main")
    for name, text in FILES.items():
        repo.write(name, text)
    repo.commit("Base")
    return repo


def besides_the_entry(repo, **options):
    findings = repo.findings(**options)
    return [f"{one.severity}[{one.rule}]" for one in findings if one.rule != "changelog-missing"]


def handed_recipe(repo):
    with Project(repo.path) as project:
        snapshot = project.at()
        return snapshot.reader.cluster_recipe(snapshot.select(["two"])[0], [8])


def test_a_sound_tree_has_no_findings(today):
    assert today.verdicts(audit=True) == []


def test_the_row_overwrites_workers_and_gpus_and_the_cluster_gives_the_rest(today):
    recipe = handed_recipe(today)
    sizes = {name: (role["workers"], role["gpus"], role["nodes"]) for name, role in recipe["roles"].items()}
    assert sizes == {"prefill": (3, 4, 2), "decode": (1, 16, 2)}
    assert [role["srun_options"]["mem"] for role in recipe["roles"].values()] == ["1539698M", "3079397M"]
    assert recipe["benchmark"]["env"]["INFERENCEX_DECODE_MEMORY_MIB"] == str(2 * 3079397)
    assert recipe["environment"]["NCCL_IB_HCA"] == "rdma0,rdma1"
    assert recipe["environment"]["ROUTER_VERSION"] == "0.1.14"


def test_what_binding_overwrites_is_no_change(today):
    today.replace(MULTI, "workers: 9", "workers: 2\n    gpus: 1")
    today.replace(MULTI, "mem: '0'", "mem: 1G")
    today.replace(SINGLE, "      gpus: 8\n", "")
    assert today.events() == []


@pytest.mark.parametrize(
    ("addition", "nodes"),
    [
        ("", 4),
        ("resources: {spread_workers: true}\n", 5),
        ("services: [{name: a, nodes: 2}, {name: b, nodes: 1, enabled: false}]\n", 6),
        ("  placement: {node: dedicated}\ninfra: {etcd_nats_dedicated_node: true}\n", 5),
        (
            "  placement: {node: dedicated}\n  colocate_with_frontend: false\n"
            "infra: {etcd_nats_dedicated_node: true}\n",
            6,
        ),
    ],
)
def test_the_matrix_counts_nodes(today, addition, nodes):
    today.append(MULTI, addition)
    (job,) = json.loads(today.govern("resweep", "two", "--format", "matrix").stdout)["multi_node"]["8k1k"]
    assert (job["node-count"], job["power"], job["require-power"]) == (nodes, False, False)


def test_colocated_roles_share_their_nodes(today):
    today.replace(MASTER, "gpus-per-worker: 16, tp: 16", "gpus-per-worker: 4, tp: 4")
    today.replace(MULTI, "args: {tp-size: 16}", "args: {tp-size: 4}\n    nodes: colocate")
    assert [role["nodes"] for role in handed_recipe(today)["roles"].values()] == [2, "colocate"]


def test_a_job_has_its_gpus_and_no_dram_budget(today):
    job = json.loads(today.govern("resweep", "one", "--format", "matrix").stdout)["single_node"]["agentic"][0]
    assert job["gpus-per-worker"] == 4 and "total-cpu-dram-gb" not in job


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("[rdma0, rdma1]", "[rdma0]", {("two", "recipe.environment.NCCL_IB_HCA")}),
        (
            "3079397",
            "3000000",
            {("one", "agg.memory-mib"), ("two", "prefill.memory-mib"), ("two", "decode.memory-mib")},
        ),
        ("rdma-tc: 104", "rdma-tc: 105", set()),
        ("2000000", "1000000", set()),
    ],
)
def test_the_runner_list_changes_the_points_that_use_the_value(today, old, new, changed):
    today.replace(RUNNERS, old, new)
    assert {(event["config"], one["path"]) for event in today.events() for one in event["changes"]} == changed


def test_a_clusters_variables_are_a_shared_input_of_its_points(today):
    today.replace(RUNNERS, "SITE: a", "SITE: b")
    (finding,) = today.findings()
    assert (finding.rule, finding.details) == ("shared-input", (f"{RUNNERS}: 10 points",))
    assert len(today.json("resweep", "--affected", "--include-shared", "--dry-run")["points"]) == 10


def test_a_label_that_reaches_two_clusters_counts_the_fabric_of_both(today):
    today.write(MASTER, "mi355x".join(today.read(MASTER).rsplit("cluster:mi355x-a", 1)))
    assert besides_the_entry(today) == ["error[recipe-unresolved]"]
    today.replace(MULTI, "rdma-devices", "rdma-tc")
    today.commit()
    today.replace(RUNNERS, "rdma-tc: 96", "rdma-tc: 97")
    assert [event["config"] for event in today.events()] == ["two"] * 5


@pytest.mark.parametrize(
    ("path", "old", "new", "verdict"),
    [
        (MASTER, "{ gpus-per-worker: 4, tp: 4, spec", "{ tp: 4, spec", "error[schema]"),
        (MASTER, "gpus-per-worker: 16", "gpus-per-worker: 20", "error[schema]"),
        (MASTER, "srt-recipe: two.yaml", "srt-recipe: two.yaml\n        gpus-per-worker: 4", "error[schema]"),
        (MASTER, "    - search-space:", "    - dram-utilization: 0.5\n      search-space:", "error[schema]"),
        (MASTER, "name: vllm-router", "name: other", "error[recipe-unresolved]"),
        (
            MASTER,
            "srt-recipe: two.yaml",
            "srt-recipe: two.yaml\n        spec-decoding: mtp",
            "error[recipe-mismatch]",
        ),
        (MULTI, "  decode:", "  agg:", "error[recipe-mismatch]"),
        (MULTI, "rdma-devices'", "rdma-devices,mlx5_9'", "error[recipe-unresolved]"),
        (MULTI, "rdma-devices", "socket-ifname", "error[recipe-unresolved]"),
        (MULTI, "NONE", "NONE\n  SETUP_PIP_PACKAGES: vllm-router>=0.1", "error[recipe-unresolved]"),
        (MULTI, "type: custom", "type: custom\n  env: {CONC: 8}", "error[schema]"),
        (MULTI, "type: custom", "type: custom\n  env: {DECODE_GPUS_PER_WORKER: 16}", "warning[schema]"),
        (SINGLE, "override_tp8:", "override_tp8:\n  benchmark: {env: {TP: 8}}", "error[schema]"),
        (SINGLE, "override_tp8:", "override_tp8:\n  benchmark: {env: {CONC: 8}}", None),
        (SINGLE, "NCCL_DEBUG", "KV_OFFLOAD_BACKEND_VERSION", "error[schema]"),
        (SINGLE, "NCCL_DEBUG: WARN", "AITER_QUICK_REDUCE_QUANTIZATION: INT4", "warning[forbidden-setting]"),
        (MULTI, "NONE", "'0'", "warning[forbidden-setting]"),
        (f"{GOLDEN}/identities.yaml", ", verify: block", "", "error[golden-acceptance]"),
    ],
)
def test_each_rule_of_the_layout(today, path, old, new, verdict):
    today.replace(SINGLE, "      gpus: 8\n", "")
    today.commit()
    today.replace(path, old, new)
    assert set(besides_the_entry(today)) == {verdict} - {None}


def test_integer_all_reduce_on_a_new_model_fails_on_any_change_and_no_waiver_excuses_it(today):
    today.replace(MASTER, "model-prefix: m", "model-prefix: kimik3.1", count=2)
    today.replace(MULTI, "  ROCM_QUICK_REDUCE_QUANTIZATION: NONE\n", "")
    today.commit()
    today.replace(MASTER, "lab/dynamo:v1", "lab/dynamo:v2")
    today.write(
        f"{ROOT}/docs/waiver/7.md", "---\nrules: [forbidden-setting]\nconfigs: [two]\nreason: Old.\n---\n"
    )
    assert besides_the_entry(today) == ["error[forbidden-setting]"]


def test_a_curve_that_names_the_verifier_beats_one_that_does_not(today):
    today.replace(SINGLE, '"method": "mtp"', '"method": "mtp", "rejection_sample_method": "block"')
    assert {"path": "golden-acceptance", "old": 2.5, "new": 2.9} in today.events()[0]["changes"]


@pytest.mark.parametrize(
    "settings", ["", f'[layout]\nroot = "{ROOT}"\nmasters = ["configs/*-master.yaml"]\n']
)
def test_these_rules_reach_neither_older_trees_nor_other_teams(today, settings):
    recipes = 'recipes = "benchmarks/single_node/srt-slurm-recipes"\n'
    today.write(MASTER, today.read(MASTER).partition("\ntwo:")[0])
    today.replace(SINGLE, "      gpus: 8\n", "")
    if settings:
        today.write("govern.toml", settings + recipes)
    else:
        today.replace(MASTER, "gpus-per-worker: 4, ", "")
    today.commit()
    today.replace(
        SINGLE, "NCCL_DEBUG: WARN", "{ROUTER_VERSION: '@fabric.x', QUICK_REDUCE_QUANTIZATION: INT4}"
    )
    assert besides_the_entry(today) == []
    today.commit()
    today.replace(RUNNERS, "3079397", "3000000")
    assert today.events() == []


def test_settings_that_name_the_earlier_preset_still_read_todays_tree(today):
    before = today.json("points")
    today.write("govern.toml", 'preset = "inferencex-d"\n')
    assert today.json("points") == before


VIDEO_SPEC = {"model": {"id": "lab/M"}, "sets": {"v1": {"steps": 49}, "v2": {"steps": 8}}}


@pytest.fixture
def video(today):
    row = "{ gpus: 2, conc-list: [1], srt-recipe: video/agg-ring.yaml }"
    scenarios = (
        f"  scenarios:\n    video-generation:\n    - {{ spec: clip.yaml, set: v1, search-space: [{row}] }}\n"
    )
    image = f"lmsysorg/sglang:v1@sha256:{'a' * 64}"
    today.append(
        MASTER, f"\nclip:\n  image: {image}\n{COMMON}  framework: sglang\n  multinode: false\n{scenarios}"
    )
    today.write(f"{ROOT}/configs/srt-recipes/video.yaml", "services: [{name: server, nodes: 1}]\n")
    service = f"services: [{{name: server, env: {{VIDEO_RUNTIME_REVISION: {'b' * 40}}}}}]\n"
    today.write(SINGLE.replace("one.yaml", "video/agg-ring.yaml"), service)
    today.write("video-generation/specs/clip.yaml", yaml.safe_dump(VIDEO_SPEC))
    today.commit()
    return today


def test_only_the_chosen_set_of_a_video_spec_counts(video):
    assert video.verdicts(audit=True) == []
    video.replace("video-generation/specs/clip.yaml", "steps: 8", "steps: 9")
    assert video.events() == []
    video.replace("video-generation/specs/clip.yaml", "steps: 49", "steps: 30")
    assert video.verdicts() == ["error[changelog-missing]"]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (MASTER, "set: v1", "set: v3"),
        (MASTER, f"@sha256:{'a' * 64}", ""),
        ("video-generation/specs/clip.yaml", "lab/M", "lab/Other"),
        (SINGLE.replace("one.yaml", "video/agg-ring.yaml"), "b" * 40, "main"),
    ],
)
def test_a_video_row_must_fit_its_spec_and_its_recipe(video, path, old, new):
    video.replace(path, old, new)
    assert besides_the_entry(video) == ["error[schema]"]


@pytest.mark.parametrize(
    ("case", "errors"),
    [
        ("atom-without-gpus", []),
        ("tilert-dspark", []),
        ("atom-edit-unseen", ["changelog-missing"]),
        ("video-spec-at-repo-root", ["changelog-missing"]),
        ("gpus-per-worker-missing", ["changelog-missing", "schema"]),
        ("fabric-typo", ["recipe-unresolved"]),
        ("recipe-sets-bound-variables", ["schema"]),
    ],
)
def test_the_corpus_cases(corpus, repo, case, errors):
    repo.copy(corpus / "cases" / case / "base")
    repo.commit()
    assert repo.json("check", "--all")["findings"] == []
    if errors:
        repo.copy(corpus / "cases" / case / "head")
    assert sorted(finding["rule"] for finding in repo.json("check")["findings"]) == errors


@pytest.mark.parametrize(
    ("line", "severity"),
    [
        ("pip install /wheels/tokenspeed-0.2.dev1-py3-none-any.whl", "warning"),
        ("pip install /wheels/sglang-0.2.dev1-py3-none-any.whl", "error"),
        ("echo /opt/extra > /usr/lib/python3/site-packages/extra.pth", "warning"),
        ("echo 'import extra' > /usr/lib/python3/site-packages/extra.pth", "error"),
    ],
)
def test_an_allowed_nightly_wheel_and_a_folder_added_to_the_path_only_warn(today, line, severity):
    today.append(f"{ROOT}/benchmarks/multi_node/srt-slurm-recipes/configs/vllm-router.sh", f"{line}\n")
    assert besides_the_entry(today) == [f"{severity}[waiver-missing]"]
