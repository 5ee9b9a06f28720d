"""Which of two places wins where both state a value, and that no stated value is dropped."""

import json

import pytest
import yaml

from govern import api
from govern.changes.project import Project
from govern.formats.bench_serve import read_load
from tests.formats.others import samples
from tests.formats.others.samples import CATALOGUE, RECIPE, SUITE, WORKLOAD, committed, counts, findings


def points(repo):
    with Project(repo.path) as project:
        return project.at().points()


def atom_point(repo, model, variant):
    usual = {"path": "lab/M", "prefix": "m", "runner": "mi355", "scenarios": [scenario(8)]}
    catalogue = {"models": [usual | model | {"variants": [variant]}]}
    (point,) = points(committed(repo, {CATALOGUE: json.dumps(catalogue)}))
    return point


def scenario(isl, **more):
    return {"isl": isl, "osl": 8, "concurrency": [4], **more}


def test_an_atom_variants_scenarios_replace_its_models(repo):
    assert atom_point(repo, {}, {"scenarios": [scenario(16)]}).load.isl == 16


def test_an_atom_variant_may_name_another_checkpoint(repo):
    assert atom_point(repo, {}, {"path": "lab/M-FP4"}).launch.model == "lab/M-FP4"


def test_an_atom_variants_flag_wins_over_its_models(repo):
    point = atom_point(repo, {"config": {"extra_args": "--level 1"}}, {"extra_args": "--level 3"})
    assert point.launch.roles["agg"].args["level"] == 3


def test_an_atom_scenario_may_state_its_range_of_lengths(repo):
    point = atom_point(repo, {"scenarios": [scenario(8, random_range_ratio=0.5)]}, {})
    assert point.load.range_ratio == 0.5


@pytest.fixture
def workloads(repo):
    return committed(repo, samples.PERF_EVAL)


def test_a_workloads_repetitions_reach_each_load(workloads):
    workloads.replace(WORKLOAD, "output_len: 8", "output_len: 8\n      repetitions: 3")
    assert [point.load.repetitions for point in points(workloads)] == [3, 3]


def test_one_number_of_prompts_serves_every_concurrency(workloads):
    workloads.replace(WORKLOAD, "[4, 6]", "5")
    assert [point.load.request_count for point in points(workloads)] == [5, 5]


def test_a_bench_config_may_not_pass_a_flag_that_the_runner_sets(workloads):
    workloads.replace(WORKLOAD, "num_warmups: 1", "num_prompts: 9")
    assert findings(workloads) == [("schema", 17)]


def test_a_workloads_variable_wins_over_its_profiles(workloads):
    workloads.replace(WORKLOAD, "vllm:\n", "vllm:\n  env: {WARMUP: full}\n")
    assert points(workloads)[0].launch.roles["agg"].env == {"WARMUP": "full"}


def test_a_workload_may_use_every_gpu_that_it_reserves(workloads):
    assert workloads.json("check", "--all")["findings"] == []


def suite(server, client):
    test = {
        "test_name": "serving_one",
        "qps_list": [1],
        "max_concurrency_list": [2],
        "server_parameters": {"model": "lab/M", **server},
        "client_parameters": {"model": "lab/M", **client},
    }
    return {SUITE: json.dumps([test])}


def test_a_serving_tests_client_parameters_win_over_its_lists(repo):
    (point,) = points(committed(repo, suite({}, {"request_rate": 7, "max_concurrency": 9})))
    assert (point.load.rate, point.conc) == (7, 9)


def test_json_in_a_server_parameter_stays_one_word(repo):
    (point,) = points(committed(repo, suite({"compilation_config": '{"mode": 0}'}, {})))
    assert point.launch.roles["agg"].args == {"compilation-config": {"mode": 0}}


def test_an_edit_of_a_serving_tests_prompts_changes_its_point(repo):
    client = {"dataset_name": "sharegpt", "dataset_path": "prompts.json"}
    committed(repo, suite({}, client) | {"benchmarks/prompts.json": "[]"})
    repo.write("benchmarks/prompts.json", "[{}]")
    assert counts(repo) == {"changed": 1}


def test_the_clients_general_lengths_win_over_those_of_its_data_set():
    load = read_load("", {"input-len": 10, "random-input-len": 20, "output-len": 30, "random-output-len": 40})
    assert (load.isl, load.osl) == (10, 30)


def recipe(resources=None, benchmark=None, **parts):
    written = {
        "model": {"path": "hf:lab/M", "container": "lab/engine:1"},
        "resources": {"gpu_type": "h100", "gpus_per_node": 8, **(resources or {})},
        "benchmark": {"type": "sa-bench", "isl": 8, "osl": 8, "concurrencies": [4], **(benchmark or {})},
    }
    return {RECIPE: yaml.safe_dump(written | parts)}


def test_decode_workers_without_nodes_are_as_large_as_the_prefill_workers_beside_them(repo):
    sharing = {"prefill_nodes": 1, "decode_nodes": 0, "prefill_workers": 1, "decode_workers": 1}
    (point,) = points(committed(repo, recipe(sharing | {"gpus_per_prefill": 2})))
    assert point.labels.gpus_of("decode") == 2


def test_workers_may_not_need_more_gpus_than_the_nodes_have(repo):
    committed(repo, recipe({"agg_workers": 2, "gpus_per_agg": 4}))
    repo.replace(RECIPE, "agg_workers: 2", "agg_workers: 3")
    (finding,) = api.check(repo.path)
    assert finding.rule == "recipe-mismatch"
    assert "need 12 GPUs, and the nodes have 8" in finding.message


def test_a_recipes_variable_wins_over_its_roles(repo):
    files = recipe(roles={"agg": {"env": {"A": "role", "B": "role"}}}, environment={"A": "recipe"})
    (point,) = points(committed(repo, files))
    assert point.launch.roles["agg"].env == {"A": "recipe", "B": "role"}


def test_a_clients_option_wins_over_its_variable(repo):
    files = recipe(benchmark={"random_range_ratio": 0.5, "env": {"RANDOM_RANGE_RATIO": "0.9"}})
    (point,) = points(committed(repo, files))
    assert point.load.range_ratio == 0.5


def test_an_edit_of_a_recipes_setup_script_changes_its_point(repo):
    committed(repo, recipe(setup_script="prepare.sh") | {"configs/prepare.sh": "export LEVEL=1\n"})
    repo.replace("configs/prepare.sh", "LEVEL=1", "LEVEL=2")
    assert counts(repo) == {"changed": 1}
