"""A recipe's load, from the file to the engine and on to the report."""

import json
import sys

import pytest
import yaml

from govern.formats.bench_serve import read_load
from govern.model.load import NO_LIMIT
from tests.runner.bench import FAKE_ENGINE, conversation
from tests.sweep.lab import C1, MASTER, RECIPE


def state(lab, **benchmark):
    recipe = {"engine": "vllm", "roles": {"agg": {"args": {"tpot": 0.01}}}, "benchmark": benchmark}
    lab.repo.write(RECIPE, json.dumps(recipe))


@pytest.mark.slow
def test_a_shortfall_is_stored_and_said_by_the_sweep_and_the_report(lab):
    state(lab, req_rate=500, burstiness="inf", num_prompts_mult=4, num_warmup_mult=0)
    done = lab.run(C1)
    assert "fell short of its request rate" in done.stdout + done.stderr
    (result,) = lab.results
    assert result["counts"]["completed_requests"] == len(lab.bench.events("request")) == 4
    assert result["achieved_rate"] < 50
    assert 0 < result["strain"]["client_cpu"] <= 1
    assert "fell short of its request rate" in lab.repo.govern("report").stdout


@pytest.mark.slow
def test_each_point_sends_a_files_prompts_to_a_new_engine_and_an_edit_of_the_file_changes_it(lab):
    lab.bench.tokenizer()
    lab.repo.replace(MASTER, "[1, 2, 4]", "[1, 2]")
    state(lab, dataset_name="sharegpt", dataset_path="data/chats.json", num_prompts_mult=1, num_warmup_mult=0)
    lab.repo.write("data/chats.json", json.dumps([conversation(10, 12), conversation(11, 12)]))
    assert set(lab.statuses("--all").values()) == {"measured"}
    assert len(lab.bench.events("start")) == 2
    assert {event["body"]["max_tokens"] for event in lab.bench.events("request")} == {12}
    assert lab.results[0]["prompt_file_digest"].startswith("sha256:")
    lab.settle()
    lab.repo.write("data/chats.json", json.dumps([conversation(10, 13)]))
    assert list(lab.statuses("--affected", "--dry-run").values()) == ["planned", "planned"]


@pytest.mark.parametrize(
    ("benchmark", "words"),
    [
        ({"custom_tokenizer": "a.B"}, "benchmark.custom_tokenizer"),
        ({"burstiness": 0}, "burstiness is 0"),
        ({"dataset_name": "custom", "dataset_path": "a.jsonl"}, "dataset_name is custom"),
        ({"dataset_name": "sharegpt", "dataset_path": "absent.json"}, "its prompts come from absent.json"),
    ],
)
def test_what_cannot_be_honoured_stops_the_point_by_name(lab, benchmark, words):
    state(lab, **benchmark)
    assert words in lab.points(C1, code=1)[C1]["reason"]
    assert not lab.bench.events("start")


def test_vllms_flags_give_its_defaults_and_its_range():
    load = read_load("x", {"random_range_ratio": 0.25, "request-rate": "inf", "save-result": ""})
    assert (load.conc, load.isl, load.osl, load.rate) == (NO_LIMIT, 1024, 128, None)
    assert (load.request_count, load.warmup_count) == (1000, 0)
    assert (load.range_ratio, load.range_top, load.ignore_eos, load.unsupported) == (0.75, 1.25, True, ())


@pytest.mark.parametrize(
    "flags",
    [{"ramp-up-strategy": "linear"}, {"backend": "tgi"}, {"dataset-name": "sonnet"}, {"num-prompts": "many"}],
)
def test_a_flag_that_cannot_be_honoured_is_named_and_still_counts(flags):
    load = read_load("x", flags)
    (reason,) = load.unsupported
    assert f"--{next(iter(flags))}" in reason
    assert load.settings != read_load("x", {}).settings


def use_engine(lab, engine, args, **recipe):
    lab.repo.replace(MASTER, "framework: vllm", f"framework: {engine}")
    lab.repo.replace(MASTER, "pypi:vllm==0.31.0", "example/engine:1")
    client = {"use_chat_template": True, "random_range_ratio": 1, "num_prompts_mult": 1, "num_warmup_mult": 0}
    recipe |= {"engine": engine, "roles": {"agg": {"args": args}}, "benchmark": client}
    lab.repo.write(RECIPE, yaml.safe_dump(recipe))
    lab.bench.tokenizer()


@pytest.mark.slow
def test_tensorrt_llm_is_started_with_its_settings_in_a_file(lab, tmp_path):
    args = {
        "tensor_parallel_size": 1,
        "moe_expert_parallel_size": 1,
        "kv_cache_config": {"enable_block_reuse": False, "mode": "on", "x": 1e-5},
    }
    use_engine(lab, "trtllm", args, frontend={"type": "trtllm_serve"})
    copy = tmp_path / "config.yaml"
    lab.bench.program(
        "mpirun", f'cp "${{@: -1}}" {copy}; shift 4; exec {sys.executable} -S {FAKE_ENGINE} "$@"'
    )
    assert lab.statuses(C1, "--substitute", code=1) == {C1: "measured"}
    argv = lab.bench.events("start")[0]["argv"]
    assert argv[:5] == ["trtllm-serve", "example/tiny", "--host", "127.0.0.1", "--port"]
    assert argv[6:-1] == ["--tp_size", "1", "--ep_size", "1", "--extra_llm_api_options"]
    assert yaml.safe_load(copy.read_text()) == args
    # It has no /tokenize, so the server adds the template, and that counts towards the length.
    assert lab.results[0]["counts"]["input_tokens"] == 32


@pytest.mark.slow
def test_atom_is_started_with_its_flags_as_written_and_gets_text(lab):
    use_engine(lab, "atom", {"kv_cache_dtype": "fp8", "max-model-len": 64})
    lab.repo.replace(RECIPE, "use_chat_template: true", "use_chat_template: false")
    lab.bench.program("python3", f'shift 3; exec {sys.executable} -S {FAKE_ENGINE} serve "$@"')
    assert lab.statuses(C1, "--substitute", code=1) == {C1: "measured"}
    command = " ".join(lab.results[0]["command"])
    assert (
        "python3 -m atom.entrypoints.openai_server --model example/tiny --host 127.0.0.1 --server-port"
        in command
    )
    assert command.endswith("--kv_cache_dtype fp8 --max-model-len 64 --tensor-parallel-size 1")
    (request,) = lab.bench.events("request")
    assert isinstance(request["body"]["prompt"], str) and request["body"]["ignore_eos"]
