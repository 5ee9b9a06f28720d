"""Importing what load generators write. The files in clients/ are real, from runs of SmolLM2 on a CPU."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from govern.results.client_runs import client_run
from tests.report.lab import RECIPE, Lab, entry

CLIENTS = Path(__file__).with_name("clients")
VLLM = json.loads((CLIENTS / "vllm-0.31.0.json").read_text())
AIPERF = json.loads((CLIENTS / "aiperf-0.13.0.json").read_text())
MODEL = VLLM["model_id"]
SUITE = ".buildkite/performance-benchmarks/tests/serving-tests.json"


def config(key="m", lengths=(32, 8), recipe="serve.yaml"):
    row = {"tp": 2, "conc-list": [1, 2], "srt-recipe": recipe}
    scenarios = {"fixed-seq-len": [{"isl": lengths[0], "osl": lengths[1], "search-space": [row]}]}
    written = json.loads(entry(model=MODEL).partition(": ")[2]) | {"scenarios": scenarios}
    return f"{key}: {json.dumps(written)}\n"


def recipe(**args):
    role = {"args": {"tensor-parallel-size": 2, **args}}
    client = {"req_rate": "0.5", "num_prompts_mult": 3}
    return json.dumps({"engine": "vllm", "roles": {"agg": role}, "benchmark": client})


@pytest.fixture
def lab(repo):
    lab = Lab(repo.path).start(config() + config("long", (64, 8)))
    lab.write(RECIPE, recipe())
    lab.commit()
    return lab


def imported(lab, files, *args, code=0):
    """Import a folder of these files, and give each row's outcome."""
    folder = lab.path.parent / "out"
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    done = lab.govern("results", "import", folder, "--rev", "HEAD", "--format", "json", *args)
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)["rows"]


def test_a_real_file_of_vllms_client_gives_its_figures_for_each_gpu_in_seconds(lab):
    assert lab.govern("results", "import", CLIENTS / "vllm-0.31.0.json", "--rev", "HEAD").returncode == 0
    (run,) = lab.stored()
    assert (run.point, run.client_version, run.remarks) == ("m/32_8/tp2/c2", "vllm bench serve", ())
    expected = {
        "tput_per_gpu": (192 + 48) / 13.8905 / 2,
        "output_tput_per_gpu": 48 / 13.8905 / 2,
        "input_tput_per_gpu": 192 / 13.8905 / 2,
        "median_ttft": 0.58508,
        "median_intvty": 1 / 0.168914,
        "p99_e2el": 2.09659,
    }
    assert {name: run.metrics[name] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_a_model_that_cannot_be_confirmed_gets_a_remark(lab):
    (row,) = imported(lab, {"run.json": VLLM | {"model_id": "/models/another"}})
    (run,) = lab.stored()
    assert run.remarks == (f"its model is called /models/another, which govern cannot confirm to be {MODEL}",)
    assert row["status"] == "imported"


def test_a_real_folder_of_aiperf_gives_one_result_once(lab):
    files = {"profile_export_aiperf.json": AIPERF, "inputs.json": {}, "server_metrics_export.json": {"a": 1}}
    assert [row["status"] for row in imported(lab, files)] == ["imported"]
    assert [row["status"] for row in imported(lab, files)] == ["present"]
    (run,) = lab.stored()
    expected = {
        "tput_per_gpu": 13.7806 / 2,
        "output_tput_per_gpu": 2.75612 / 2,
        "median_ttft": 0.359414,
        "median_tpot": 0.154782,
        "median_itl": 0.138183,
        "p90_e2el": 1.554328,
    }
    assert {name: run.metrics[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    assert (run.point, run.client_version) == ("m/32_8/tp2/c2", "aiperf 0.13.0")
    assert "fell short of its request rate" in run.remarks[0]


def test_sglangs_lines_are_runs_and_its_concurrency_is_no_limit(lab):
    line = {"total_output_tokens_retokenized": 47, "max_concurrency": 2, "concurrency": 1.0, "completed": 6}
    line |= {"request_rate": 0.5, "dataset_name": "random", "random_input_len": 64, "random_output_len": 8}
    line |= {"input_throughput": 30, "output_throughput": 4, "median_e2e_latency_ms": 1500}
    lines = f"{json.dumps(line)}\n{json.dumps(line | {'request_rate': float('inf')})}\n"
    first, second = imported(lab, {"sglang.jsonl": lines}, code=1)
    assert first["points"] == ["long/64_8/tp2/c2"]
    assert second["reason"].endswith("has request rate 0.5, not inf")
    assert lab.stored()[0].metrics == {
        "tput_per_gpu": 17,
        "input_tput_per_gpu": 15,
        "output_tput_per_gpu": 2,
        "median_e2el": 1.5,
    }


def test_sa_benchs_folder_gives_the_lengths_and_a_failed_request_spoils_the_run(lab):
    written = {name: value for name, value in VLLM.items() if name != "endpoint_type"}
    written |= {"backend": "dynamo", "model_id": "/model", "completed": 5}
    imported(lab, {"sa-bench_isl_64_osl_8/results_concurrency_2_gpus_8.json": written})
    (run,) = lab.stored()
    assert (run.point, run.client_version) == ("long/64_8/tp2/c2", "sa-bench")
    assert (run.validity, run.reasons) == ("invalid", ("5 of 6 requests completed",))


def test_a_file_that_does_not_identify_its_point_says_what_to_pass(lab):
    lab.write("configs/twin-master.yaml", config("twin", recipe="other.yaml"))
    lab.write("recipes/m/other.yaml", recipe(seed=1))
    lab.commit()
    files = {"a.json": VLLM, "b.json": VLLM | {"model_id": "org/other"}, "c.json": json.dumps(VLLM)[:50]}
    ambiguous, other, damaged = imported(lab, files, code=1)
    assert ambiguous["reason"].endswith("pass one, as in --only m/32_8/tp2/c2")
    assert other["reason"].endswith(f"has model {MODEL}, not org/other")
    assert (damaged["status"], "not JSON" in damaged["reason"]) == ("unusable", True)
    assert imported(lab, {}, "--only", "twin", code=1)[0]["points"] == ["twin/32_8/tp2/c2"]


def test_repetitions_are_left_for_the_file_of_their_medians(lab):
    files = {"bench-a-conc-2.json": VLLM, "bench-a-conc-2-run-1.json": VLLM | {"duration": 14}}
    assert [Path(row["file"]).name for row in imported(lab, files)] == ["bench-a-conc-2.json"]


def test_a_suites_file_names_its_test_and_the_user_names_what_it_ran_on(repo):
    client = {"model": MODEL, "random_input_len": 32, "random_output_len": 8, "max_concurrency": 2}
    tests = [
        {
            "test_name": name,
            "qps_list": [0.5],
            "server_parameters": {"model": MODEL, "seed": number},
            "client_parameters": client,
        }
        for number, name in enumerate(("serving_a", "serving_b"))
    ]
    lab = Lab(repo.path)
    lab.write(SUITE, json.dumps(tests))
    lab.commit()
    files = {"serving_b_qps_0.5_concurrency_2.json": VLLM}
    assert "pass --image and --hardware" in imported(lab, files, code=1)[0]["reason"]
    (row,) = imported(lab, files, "--image", "vllm/vllm-openai:v1", "--hardware", "h100")
    assert "/serving_b/" in row["points"][0]
    assert row["reason"] == "it sent 6 prompts, where 1000 are stated"


@given(st.data())
def test_any_value_in_any_field_is_read_or_left_out(data):
    written = data.draw(st.sampled_from([VLLM, AIPERF]))
    odd = st.sampled_from(
        [None, True, -1, 1e308, "x", [], [1], {}, {"avg": "x"}, {"avg": 1e308}, {"phases": 1}]
    )
    changes = data.draw(st.dictionaries(st.sampled_from(sorted(written)), odd, max_size=4))
    run = client_run(written | changes, Path("out/a.json"))
    assert all(isinstance(seconds, float) for seconds in run.latencies.values())
    assert run.completed or run.faults
