"""A point's labels must be what it launches, and the launch must fit its nodes and its load."""

import json

import pytest

from tests.formats.others.samples import RECIPE, SRT_SLURM, committed
from tests.governed import FIXED, MASTER, Governed
from tests.support import Repo

RUNNERS = "labels: {cluster:gb200-a: [gb200-a_0]}\nhardware: {cluster:gb200-a: {gpus-per-node: 4}}\n"
OFFLOADED = {"kv-offloading": "dram", "kv-offload-backend": {"name": "native"}}
SIZES = {
    "vllm": {"tensor-parallel-size": 4},
    "sglang": {"tp-size": 4},
    "trtllm": {"tensor_parallel_size": 4, "moe_expert_parallel_size": 1},
    "atom": {},
    "tokenspeed": {"attn-tp-size": 4, "ep-size": 1},
    "tilert": {},
}
OFFLOADS = {
    "vllm": {"kv-offloading-size": 100},
    "sglang": {"enable-hierarchical-cache": True},
    "trtllm": {"kv_cache_config": {"host_cache_size": 10**11}},
    "atom": {"kv-transfer-config": {"kv_connector": "lmcache_offload"}},
    "tokenspeed": {"kvstore-ratio": 2},
}
ERROR, WARNING = ["error[recipe-mismatch]"], ["warning[recipe-mismatch]"]


def verdicts(findings):
    return [f"{finding['severity']}[{finding['rule']}]" for finding in findings]


@pytest.fixture
def audit(tmp_path):
    """The findings of `check --all` on one worker of 4 GPUs, with these things changed."""
    repo = Repo.create(tmp_path / "lab")

    def run(engine="vllm", args=(), *, role=(), recipe=(), worker=(), row=(), agentic=False):
        sizes = {"num-worker": 1, "tp": 4, "ep": 1, "dp-attn": False, **dict(worker)}
        line = {
            "conc-list": [8],
            "srt-recipe": "a.yaml",
            "prefill": sizes,
            "decode": sizes | {"num-worker": 0},
        }
        scenarios = {"fixed-seq-len": [{"isl": 8192, "osl": 1024, "search-space": [line | dict(row)]}]}
        if agentic:
            line |= {"kv-offloading": "none", **dict(row)}
            scenarios = {"agentic-coding": [{"dram-utilization": 0.5, "search-space": [line]}]}
        config = {"image": "lab/engine:1", "model": "lab/Chat", "model-prefix": "chat", "precision": "fp4"}
        config |= {"runner": "cluster:gb200-a", "framework": engine, "multinode": True, "disagg": False}
        config |= {"srt-recipe-dir": "chat", "scenarios": scenarios}
        agg = {"nodes": 1, "workers": 1, "gpus": 4, "args": SIZES[engine] | dict(args), **dict(role)}
        agg = {name: value for name, value in agg.items() if value is not None}
        body = {"schema": 2, "engine": engine, "roles": {"agg": agg}, **dict(recipe)}
        repo.write("govern.toml", 'format = 1\n[layout]\nmasters = ["configs/*-master.yaml"]\n')
        repo.write("configs/runners.yaml", RUNNERS)
        repo.write("configs/lab-master.yaml", f"chat: {json.dumps(config)}\n")
        repo.write("recipes/chat/a.yaml", json.dumps(body))
        repo.commit()
        return repo.json("check", "--all")["findings"]

    return run


@pytest.mark.parametrize("name", ["dp-ranks-not-counted", "served-name-differs", "tp-exceeds-node"])
def test_a_corpus_case_fails_until_it_is_corrected(corpus, tmp_path, name):
    repo, case = Repo.create(tmp_path / "case"), corpus / "cases" / name
    repo.copy(case / "base")
    repo.commit()
    repo.copy(case / "head")
    assert verdicts(repo.json("check")["findings"]) == ERROR
    repo.copy(case / "control")
    assert verdicts(repo.json("check")["findings"]) == []


@pytest.mark.parametrize(
    ("worker", "gpus", "expected"),
    [({}, None, ERROR), ({"num-worker": 2}, 8, []), ({"gpus-per-worker": 8}, 8, [])],
)
def test_data_parallel_ranks_are_counted_somewhere(audit, worker, gpus, expected):
    role = {"nodes": 2, "gpus": gpus}
    findings = audit(args={"data-parallel-size": 2}, role=role, worker=worker | {"dp-attn": True})
    assert verdicts(findings) == expected


@pytest.mark.parametrize("engine", OFFLOADS)
def test_offload_is_labelled_exactly_when_it_runs(audit, engine):
    assert verdicts(audit(engine, OFFLOADS[engine], agentic=True)) == ERROR
    assert verdicts(audit(engine, OFFLOADS[engine], agentic=True, row=OFFLOADED)) == []
    off = {"tokenspeed": {"disable-kvstore": True}}.get(engine, {})
    assert verdicts(audit(engine, off, agentic=True, row=OFFLOADED)) == ERROR


def test_a_store_that_may_be_host_memory_warns(audit):
    args = {"kv-transfer-config": {"kv_connector": "MooncakeStoreConnector"}}
    assert verdicts(audit(args=args, agentic=True)) == WARNING


def test_a_connector_that_the_deployment_adds_may_be_the_offload(audit):
    recipe = {"engine": {"type": "vllm", "connector": "kvbm"}}
    assert verdicts(audit(recipe=recipe, agentic=True, row=OFFLOADED)) == WARNING


def test_a_fixed_length_client_may_look_up_the_served_name(audit):
    assert (
        verdicts(audit(args={"served-model-name": "chat"}, recipe={"benchmark": {"type": "custom"}}))
        == WARNING
    )


def test_an_engine_that_serves_its_folders_name_has_no_hub_id(audit):
    assert verdicts(audit("trtllm", recipe={"model": {"path": "chat"}}, agentic=True)) == WARNING


def test_a_client_may_be_told_another_served_name(audit):
    client = {"benchmark": {"type": "custom", "env": {"SERVED_MODEL_NAME": "chat"}}}
    assert audit(args={"served-model-name": "chat"}, recipe=client, agentic=True) == []
    assert verdicts(audit(args={"served-model-name": "lab/Chat"}, recipe=client, agentic=True)) == ERROR


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ({"path": "hf:lab/Other"}, ERROR),
        ({"precision": "fp8"}, ERROR),
        ({"path": "c", "precision": "nvfp4"}, []),
    ],
)
def test_a_recipe_names_the_masters_model(audit, model, expected):
    assert verdicts(audit(recipe={"model": model})) == expected


@pytest.mark.parametrize(
    ("tp", "changes", "words"),
    [
        (8, {"role": {"gpus": 8}}, "the workers need 8 GPUs, and have 1 node of 4"),
        (8, {"role": {"gpus": None}}, "take 8 GPUs, and a worker has 4"),
        (4, {"worker": {"gpus-per-worker": 2}, "role": {"gpus": 2}}, "take 4 GPUs, and a worker has 2"),
        (4, {"recipe": {"resources": {"gpus_per_node": 8}}}, "asks for 8 GPUs a node"),
    ],
)
def test_workers_fit_their_gpus_and_nodes(audit, tp, changes, words):
    findings = audit(args={"tensor-parallel-size": tp}, **{"worker": {"tp": tp}, **changes})
    assert verdicts(findings) == ERROR
    assert words in findings[0]["message"]


@pytest.mark.parametrize(("gpus", "words"), [(4, "the workers need 8 GPUs"), (None, "a worker has 2")])
def test_every_worker_needs_gpus_of_its_own(audit, gpus, words):
    [finding] = audit(role={"workers": 2, "gpus": gpus}, worker={"num-worker": 2})
    assert words in finding["message"]


def test_the_labels_must_fit_a_worker_whose_engine_states_no_sizes(audit):
    [finding] = audit("tilert", role={"gpus": 2}, worker={"gpus-per-worker": 2})
    assert "tp and pp take 4 GPUs, and a worker has 2" in finding["message"]


@pytest.mark.parametrize(
    ("engine", "args"),
    [
        ("vllm", {"max-model-len": "9k"}),
        ("sglang", {"context-length": 9000}),
        ("trtllm", {"max_seq_len": 9000}),
        ("atom", {"max-model-len": 9000}),
        ("tokenspeed", {"max-model-len": 9000}),
        ("tilert", {"max-seq-len": 9000}),
    ],
)
def test_a_request_fits_the_context_in_each_spelling(audit, engine, args):
    findings = audit(engine, args)
    assert verdicts(findings) == ERROR
    assert "allows 9000 tokens, and isl + osl is 9216" in findings[0]["message"]


def test_a_request_may_fill_the_context(audit):
    assert audit("sglang", {"context-length": 9216}, recipe={"benchmark": {"use_chat_template": False}}) == []


def test_srt_slurms_own_client_makes_room_for_the_template(audit):
    client = {"benchmark": {"type": "sa-bench", "use_chat_template": True}}
    assert audit("sglang", {"context-length": 9217}, recipe=client) == []


def test_a_chat_template_needs_room_too(audit):
    client = {"benchmark": {"use_chat_template": True}}
    assert verdicts(audit("sglang", {"context-length": 9217}, recipe=client)) == WARNING


def test_a_dropped_false_names_the_flag_that_turns_it_off(audit):
    [finding] = audit(args={"enable-prefix-caching": False, "enforce-eager": False})
    assert (finding["severity"], finding["hint"]) == ("warning", "write `no-enable-prefix-caching: true`")
    assert audit(args={"enable-prefix-caching": False, "no-enable-prefix-caching": True}) == []


def test_a_dropped_false_warns_in_srt_slurms_own_layout(repo):
    committed(repo, SRT_SLURM)
    repo.replace(RECIPE, "max-running-requests: 64", "enable-radix-cache: false")
    hints = [finding["hint"] for finding in repo.json("check")["findings"] if finding["rule"] == "schema"]
    assert hints == ["write `disable-radix-cache: true`"]


def test_the_preset_warns_of_retired_lengths_and_image_files(tmp_path):
    repo = Governed.create(tmp_path / "bench")
    repo.replace(MASTER, "conc-end: 64", "conc-end: 128")
    repo.replace(MASTER, "lmsysorg/sglang:v0.5.1", "/scratch/sglang.sqsh")
    repo.entry(FIXED)
    findings = repo.json("check")["findings"]
    assert verdicts(findings) == ["warning[image-source]", "warning[retired-scenario]"]
    assert "is a file" in findings[0]["message"]
    assert findings[1]["details"] == ["1 point (c128)"]
