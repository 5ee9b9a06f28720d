import json

import pytest

from tests.governed import AGENTIC, DISAGG, FIXED, MASTER, RECIPE
from tests.report import lab as made_up


@pytest.fixture
def measured(tmp_path):
    """A repository whose results are written by the test. Its six points share one engine start."""
    return made_up.Lab.create(tmp_path / "measured").start()


def plan(repo, *args):
    document = repo.json("resweep", "--dry-run", *args)
    assert sum(point["gpu_hours"] or 0 for point in document["points"]) == pytest.approx(
        document["gpu_hours"]
    )
    return document | {"by_conc": {point["conc"]: point for point in document["points"]}}


def test_stated_durations_are_priced_and_the_rest_is_counted_as_unknown(governed):
    document = plan(governed, "--all")
    found = {(point["config"], point["gpus"], point["gpu_hours"]) for point in document["points"]}
    assert found == {(FIXED, 8, None), (AGENTIC, 4, 4), (DISAGG, 20, None)}
    assert (document["gpu_hours"], document["unpriced"]) == (20, 10)
    assert document["runners"] == {"cluster:b200-lab": 20}
    assert plan(governed, AGENTIC, "--repeat", "3")["gpu_hours"] == 60


def test_a_point_that_cannot_run_yet_is_priced_too(governed):
    governed.replace(RECIPE, "max-num-seqs: 8", "max-num-seqs: TBD")
    assert plan(governed, "--affected")["gpu_hours"] == 4


def test_points_that_share_an_engine_start_pay_for_it_once(measured):
    measured.measure(run_seconds=600, startup_seconds=1800)
    assert plan(measured, "--all")["gpu_hours"] == 0
    assert plan(measured, "--all", "--force")["gpu_hours"] == pytest.approx(1.5)
    measured.retune(4)
    (point,) = plan(measured, "--affected")["points"]
    assert (point["gpu_hours"], point["priced_from"]) == (pytest.approx(2400 / 3600), "own")
    assert plan(measured, "--affected", "--ab")["gpu_hours"] == pytest.approx(6 * 2400 / 3600)


def test_a_point_without_results_is_priced_from_its_neighbours(measured):
    measured.measure(2, run_seconds=100)
    measured.measure(8, run_seconds=400)
    measured.measure(16, run_seconds=9999, validity="invalid")
    by_conc = plan(measured, "--all")["by_conc"]
    times = {conc: by_conc[conc]["expected_seconds"] for conc in (1, 4, 16)}
    assert times == pytest.approx({1: 50, 4: 200, 16: 800})
    assert by_conc[4]["priced_from"] == "similar"


def test_another_config_prices_only_its_own_model_and_hardware(measured):
    measured.measure(4, run_seconds=360, hardware="NVIDIA H100 80GB HBM3")
    measured.append(made_up.MASTER, made_up.entry("twin", (4,), precision="bf16"))
    measured.append(made_up.MASTER, made_up.entry("elsewhere", (4,), runner="h200"))
    measured.append(made_up.MASTER, made_up.entry("other", (4,), model="org/other"))
    found = {point["config"]: point["gpu_hours"] for point in plan(measured, "--affected")["points"]}
    assert found == {"twin": pytest.approx(0.1), "elsewhere": None, "other": None}


def test_an_imported_result_tells_the_time_by_its_throughput(measured):
    assert measured.import_rows([made_up.upstream_row(4, tput_per_gpu=1000)]).returncode == 0
    measured.retune(4)
    (point,) = plan(measured, "--affected")["points"]
    assert point["expected_seconds"] == pytest.approx(48 * 2048 * 0.9 / 1000)


def test_diff_sets_the_cost_beside_that_of_whole_configs_and_of_the_matrix(governed):
    governed.replace(RECIPE, "max-num-seqs: 8", "max-num-seqs: 9")
    governed.entry(AGENTIC)
    governed.entry(FIXED)
    cost = governed.json("diff")["cost"]
    found = {name: (part["points"], part["gpu_hours"], part["unpriced"]) for name, part in cost.items()}
    assert found == {"affected": (1, 4, 0), "whole": (10, 20, 5), "matrix": (10, 20, 5)}
    text = governed.govern("diff").stdout
    assert "cost: at least 4 GPU-hours for 1 point (from stated durations)" in text
    assert "configs whole: at least 20 GPU-hours for 10 points, 5 of them unpriced" in text
    assert "| The affected points | 1 | 4+ |" in governed.govern("diff", "--format", "markdown").stdout
    assert "the sweep matrix runs more" in text
    assert "the sweep matrix runs more" in governed.govern("resweep", "--affected", "--dry-run").stdout


def test_diff_does_not_repeat_the_cost_where_whole_configs_changed(governed):
    governed.replace(MASTER, "v0.20.1", "v0.20.2")
    text = governed.govern("diff").stdout
    assert "cost: at least 20 GPU-hours for 5 points" in text
    assert "configs whole" not in text


def test_log_stat_gives_the_gpu_hours_asked_for_and_needed(governed):
    governed.replace(RECIPE, "max-num-seqs: 8", "max-num-seqs: 9")
    governed.entry(AGENTIC)
    governed.entry(FIXED)
    governed.commit()
    hours = governed.json("log", "--stat", "--since", "HEAD~1")["gpu_hours"]
    assert hours == {"asked": 20, "needed": 4, "unchanged": 16, "unknown": 0, "priced": 5, "unpriced": 5}
    assert "asked for 20 GPU-hours" in governed.govern("log", "--stat", "--since", "HEAD~1").stdout


@pytest.mark.slow
def test_a_dry_run_of_every_real_point_fits_a_screen(history):
    lines = history.govern("resweep", "--all", "--dry-run").stdout.splitlines()
    assert len(lines) <= 32
    assert not any("$ " in line for line in lines)
    assert lines[-1].startswith("2,077 points")


def test_trim_conc_keeps_each_deployments_lowest_concurrency(governed):
    governed.replace(MASTER, "conc-end: 64 }", "conc-end: 64 }\n      - { tp: 4, conc-list: [32, 2] }")
    done = governed.govern("resweep", "--all", "--format", "matrix", "--trim-conc")
    matrix = json.loads(done.stdout)
    assert [(job["tp"], job["conc"]) for job in matrix["single_node"]["1k1k"]] == [(8, 4), (4, 2)]
    assert [job["conc"] for job in matrix["single_node"]["agentic"]] == [1]
    assert [job["conc"] for job in matrix["multi_node"]["8k1k"]] == [[8]]
