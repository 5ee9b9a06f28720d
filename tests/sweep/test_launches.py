"""Points that a script or srt-slurm starts, and how recipes become launches."""

import json
import shlex

import pytest
import yaml

from govern.changes.project import Project
from govern.engines import engine_named
from govern.sweep.launches import engine_command
from tests.sweep.lab import C1, C4, MASTER, RECIPE

SCRIPTED = """
[[layout.scripts]]
multinode = false
paths = ["scripts/{model-prefix}.sh"]
"""
# Writes what InferenceX's client would, with the throughput that the test asks for.
REPORT = """\
report() {
  printf '{"num_prompts": 10, "completed": 10, "total_input_tokens": 300, "total_output_tokens": 70,
    "max_concurrency": %s, "output_throughput": %s, "total_token_throughput": 1000,
    "median_tpot_ms": 20}' "$1" "$2"
}
"""
AGENTIC = ("fixed-seq-len:\n    - isl: 32\n      osl: 8", "agentic-coding:\n    - duration: 60")
WORKER = "{ num-worker: 1, tp: 4, ep: 1, dp-attn: false, additional-settings: [%s] }"
DISAGGREGATED = f"prefill: {WORKER % 'PREFILL_NODES=1'}, decode: {WORKER % 'DECODE_NODES=1'}"


def script(lab, rate):
    text = f'env > "$SEEN.$CONC"\nreport "$CONC" {rate} > "$GITHUB_WORKSPACE/$RESULT_FILENAME.json"\n'
    lab.repo.write("scripts/tiny.sh", REPORT + text)


@pytest.fixture
def scripted(lab):
    lab.repo.append("govern.toml", SCRIPTED)
    lab.repo.replace(MASTER, ", srt-recipe: serve.yaml", "")
    lab.bench.env["SEEN"] = str(lab.bench.path / "seen")
    script(lab, 100)
    lab.settle()
    return lab


def seen(lab, suffix):
    return dict(
        line.partition("=")[::2] for line in (lab.bench.path / f"seen.{suffix}").read_text().splitlines()
    )


@pytest.mark.slow
def test_a_script_runs_in_a_copy_with_the_workflows_variables(scripted):
    scripted.run(C4, "--dry-run")
    assert not list(scripted.bench.path.glob("seen*"))
    assert scripted.statuses(C4) == {C4: "measured"}
    expected = "MODEL=example/tiny TP=1 EP_SIZE=1 DP_ATTENTION=false CONC=4 ISL=32 OSL=8 MAX_MODEL_LEN=296"
    expected += " RANDOM_RANGE_RATIO=0.8 SPEC_DECODING=none EXP_NAME=tiny_32_8 RUN_EVAL=false"
    expected += " IS_AGENTIC=0 GPU_COUNT=1"
    assert dict(word.split("=") for word in expected.split()).items() <= seen(scripted, 4).items()
    assert scripted.results[0]["metrics"]["output_tput_per_gpu"] == 100
    assert scripted.repo.git("status", "--porcelain") == "?? perf-results/"


@pytest.mark.slow
def test_each_side_runs_its_own_version_of_the_script(scripted):
    script(scripted, 200)
    scripted.repo.git("add", "-A")
    script(scripted, 999)
    scripted.run(C1, "--staged", "--ab", "--repeat", "1")
    rates = {
        result["pairing"]["side"]: result["metrics"]["output_tput_per_gpu"] for result in scripted.results
    }
    assert rates == {"base": 100, "head": 200}


def test_a_missing_script_is_the_reason_for_a_skip(scripted):
    (scripted.repo.path / "scripts/tiny.sh").unlink()
    assert "scripts/tiny.sh does not exist" in scripted.points(C1, code=1)[C1]["reason"]


@pytest.fixture
def cluster(lab):
    """A multi-node config, and Slurm's commands as a cluster with an empty queue would answer them."""
    lab.repo.replace(MASTER, "multinode: false", "multinode: true\n  disagg: true")
    lab.repo.replace(MASTER, "pypi:vllm==0.31.0", "nvcr.io#example/vllm:1")
    lab.repo.replace(MASTER, "tp: 1", DISAGGREGATED)
    lab.bench.env["SEEN"] = str(lab.bench.path / "seen")
    for program in ("sbatch", "squeue", "scancel"):
        lab.bench.program(program, "true")
    return lab


@pytest.mark.slow
def test_a_multinode_recipe_goes_to_srtctl_once_bound_and_with_the_planned_concurrencies(cluster):
    recipe = {
        "model": {"path": "tiny-alias", "container": "dynamo-vllm"},
        "setup_script": "router.sh",
        "environment": {"NCCL_IB_HCA": "@fabric.hca"},
        "benchmark": {"type": "sa-bench", "concurrencies": "1x2x4"},
    }
    cluster.repo.write(RECIPE, json.dumps(recipe))
    cluster.repo.write("recipes/setup/router.sh", "echo router\n")
    cluster.bench.program(
        "srtctl",
        REPORT
        + 'cp "$3" "$SEEN.yaml"; cp "$INFMAX_WORKSPACE/recipes/setup/router.sh" "$SEEN.sh"; mkdir "$5"\n'
        + 'for c in $CONC_LIST; do report $c $((c * 100)) > "$5/results_concurrency_${c}_gpus_8.json"; done\n'
        + """echo '{"slurm_job_id": 7}'""",
    )
    chosen = ("*/*/*/c2", "*/*/*/c4", "--executor", "slurm")
    assert all("[sweep.fabric]" in point["reason"] for point in cluster.points(*chosen, code=1).values())
    cluster.repo.append("govern.toml", '[sweep.fabric]\nhca = "mlx5_0"\n')
    assert list(cluster.statuses(*chosen).values()) == ["measured", "measured"]

    handed = yaml.safe_load((cluster.bench.path / "seen.yaml").read_text())
    assert (handed["model"]["path"], handed["model"]["container"]) == (
        "tiny-alias",
        "nvcr.io#example/vllm:1",
    )
    assert handed["benchmark"]["concurrencies"] == [2, 4]
    assert handed["environment"] == {"NCCL_IB_HCA": "mlx5_0"}
    assert handed["extra_mount"] == ["$INFMAX_WORKSPACE/recipes/setup/router.sh:/configs/router.sh"]
    assert (cluster.bench.path / "seen.sh").read_text() == "echo router\n"
    # Output is divided by the 4 GPUs that decode, and the total by all 8.
    rates = [(r["metrics"]["output_tput_per_gpu"], r["metrics"]["tput_per_gpu"]) for r in cluster.results]
    assert rates == [(50, 125), (100, 125)]


@pytest.mark.slow
def test_a_row_without_a_recipe_in_the_repository_runs_through_its_launcher(cluster):
    cluster.repo.replace(MASTER, ", srt-recipe: serve.yaml", "")
    cluster.repo.replace(MASTER, "PREFILL_NODES=1", "PREFILL_NODES=1, CONFIG_FILE=recipes/elsewhere.yaml")
    cluster.repo.append("govern.toml", 'launcher = "runners/{launcher}.sh"\n')
    loop = (
        'for c in $CONC_LIST; do report $c $((c * 100)) > "${RESULT_FILENAME}_conc${c}_gpus_8.json"; done\n'
    )
    cluster.repo.write("runners/cpu.sh", f'{REPORT}echo ran >> "$SEEN.count"; env > "$SEEN.env"\n{loop}')
    assert set(cluster.statuses("--all", code=1).values()) == {"skipped"}
    assert set(cluster.statuses("--all", "--executor", "slurm").values()) == {"measured"}
    assert (cluster.bench.path / "seen.count").read_text() == "ran\n"
    expected = {
        "CONC_LIST": "1 2 4",
        "PREFILL_TP": "4",
        "DECODE_NODES": "1",
        "CONFIG_FILE": "recipes/elsewhere.yaml",
    }
    assert expected.items() <= seen(cluster, "env").items()
    assert [result["metrics"]["output_tput_per_gpu"] for result in cluster.results] == [25, 50, 100]


def test_sbatch_gets_the_settings_and_its_refusal_is_the_reason(lab):
    lab.repo.replace(MASTER, "runner: cpu", "runner: cluster:h100-east")
    settings = (
        '[sweep]\nexecutor = "slurm"\n[sweep.slurm]\npartition = "all"\npartitions = { h100 = "hopper" }\n'
    )
    lab.repo.append("govern.toml", settings + 'args = ["--gres=gpu:h100:{gpus}"]\n')
    lab.bench.program("sbatch", 'echo "no: $3 $4 $5 $6" >&2; exit 1')
    for program in ("squeue", "scancel"):
        lab.bench.program(program, "true")
    point = lab.points(C1, code=1)[C1]
    assert point["status"] == "failed" and "--partition=hopper --gres=gpu:h100:1" in point["reason"]


DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("runtime", "image", "spelled"),
    [
        ("docker", "nvcr.io#nvidia/vllm:1", "nvcr.io/nvidia/vllm:1"),
        ("docker", f"vllm/vllm:1@{DIGEST}", f"vllm/vllm:1@{DIGEST}"),
        ("apptainer", f"vllm/vllm:1@{DIGEST}", f"docker://vllm/vllm@{DIGEST}"),
        ("apptainer", "/images/vllm.sif", "/images/vllm.sif"),
        ("pyxis", "nvcr.io/nvidia/vllm:1", "--container-image=nvcr.io#nvidia/vllm:1"),
        ("pyxis", f"vllm/vllm:1@{DIGEST}", f"--container-image=vllm/vllm:{DIGEST}"),
    ],
)
def test_an_image_is_spelled_as_its_runtime_reads_it(lab, runtime, image, spelled):
    lab.repo.replace(MASTER, "pypi:vllm==0.31.0", image)
    lab.repo.append("govern.toml", f'[sweep]\ncontainer = "{runtime}"\n')
    assert spelled in lab.points(C1, "--dry-run")[C1]["command"]


def test_a_router_in_front_of_the_engine_is_not_silently_left_out(lab):
    lab.repo.replace(RECIPE, "  engine: vllm\n", "  engine: vllm\n  frontend: {type: dynamo}\n")
    point = lab.points(C1, code=1)[C1]
    assert point["reason"] == "its recipe puts dynamo in front of the engine, which needs --executor slurm"


def test_agentic_points_never_share_an_engine_and_its_prefix_cache(lab):
    lab.repo.replace(MASTER, *AGENTIC)
    plan = lab.repo.json("resweep", "--all", "--dry-run", env=lab.bench.env)
    assert (plan["engine_starts"], plan["expected_seconds"]) == (3, 180)


def test_the_engines_own_command_is_given_without_a_container(lab):
    lab.repo.replace(MASTER, "pypi:vllm==0.31.0", "vllm/vllm:1")
    with Project(lab.repo.path) as project:
        (point,) = project.at().select([C4])
    expected = "vllm serve example/tiny --host 127.0.0.1 --port PORT --max-num-seqs 3"
    assert shlex.join(engine_command(point)) == f"{expected} --served-model-name example/tiny"


@pytest.mark.parametrize(
    ("engine", "part", "name", "value"),
    [
        ("sglang", "env", "SGLANG_SIMULATE_ACC_LEN", "3.69"),
        ("trtllm", "env", "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS", "2.69"),
        ("tilert", "env", "TILERT_SIMULATE_ACC_LEN", "3.69"),
        ("atom", "args", "spec-decode-acceptance-length", 3.69),
        ("tokenspeed", "args", "synthetic-acceptance-length", 3.69),
    ],
)
def test_acceptance_is_set_and_read_in_each_engines_spelling(engine, part, name, value):
    engine = engine_named(engine)
    role = engine.with_acceptance(engine.role("decode", {"seed": 1}, {"A": "1"}), 3.69)
    assert getattr(role, part)[name] == value
    assert engine.stated_acceptance(role) == (("roles", "decode", part, name), pytest.approx(3.69))


@pytest.mark.slow
def test_traces_are_replayed_from_the_repository_and_count_as_an_input(lab):
    lab.repo.replace(MASTER, *AGENTIC)
    lab.repo.replace(RECIPE, "CONC: '4'", "CONC: '4', TRACE_FILE: traces/day.jsonl, AIPERF_HTTP_TIMEOUT: 9")
    assert "traces/day.jsonl is not the path" in lab.points("*/*/*/c4", code=1).popitem()[1]["reason"]
    lab.repo.write("traces/day.jsonl", '{"input_length": 8}\n')
    lab.settle()
    lab.repo.write("traces/day.jsonl", '{"input_length": 9}\n')
    replay = 'until [ $1 = --input-file ]; do shift; done; echo "OSError: $(cat "$2") $AIPERF_HTTP_TIMEOUT"'
    lab.bench.program("aiperf", replay)
    (point,) = lab.points("--affected", code=1).values()
    assert point["conc"] == 4 and '{"input_length": 9} 9' in point["reason"]


@pytest.mark.slow
def test_ab_compares_two_versions_of_a_shared_input(scripted):
    scripted.repo.replace("govern.toml", "[layout]\n", '[layout]\nshared = ["scripts/lib.sh"]\n')
    script(scripted, '"$(bash scripts/lib.sh)"')
    scripted.repo.write("scripts/lib.sh", "echo 100\n")
    scripted.settle()
    scripted.repo.write("scripts/lib.sh", "echo 200\n")
    arguments = (C1, "--include-shared", "--ab", "--repeat", "2")
    assert "2/2" in scripted.run(*arguments).stdout
    assert [result["metrics"]["output_tput_per_gpu"] for result in scripted.results] == [100, 200, 200, 100]
    assert scripted.statuses(*arguments) == {C1: "reused"}
