"""Where a point runs: this host, a stand-in for its own, or a server that is already up."""

import signal

import pytest

from tests.runner.bench import alive, wait_for
from tests.sweep.lab import C1, C2, C4, MASTER

pytestmark = pytest.mark.slow


def test_a_point_for_other_hardware_is_skipped_with_the_reason(lab):
    lab.repo.replace(MASTER, "runner: cpu", "runner: cluster:h100-east")
    lab.bench.gpus("NVIDIA A10G")
    point = lab.points(C1, code=1)[C1]
    assert point["status"] == "skipped"
    assert point["reason"].startswith("needs 1 x h100, and this host has 1 x NVIDIA A10G")
    assert (lab.starts, lab.results) == ([], [])


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("runner: cpu", "runner: h100", "needs 1 x h100"),
        ("==0.31.0", "==0.30.0", "needs vllm==0.30.0"),
        ("pypi:vllm==0.31.0", "vllm/vllm-openai:v0.31.0", "stood in for the image"),
    ],
)
def test_a_substitute_is_recorded_as_one_and_never_satisfies_the_point(lab, old, new, reason):
    lab.repo.replace(MASTER, old, new)
    lab.bench.gpus("NVIDIA A10G")
    assert lab.statuses(C1, code=1) == {C1: "skipped"}
    point = lab.points(C1, "--substitute", code=1)[C1]
    assert point["status"] == "measured" and reason in point["reason"]
    assert [(result["origin"], result["validity"]) for result in lab.results] == [("substitute", "valid")]
    again = lab.points(C1, "--dry-run")[C1]
    assert again["status"] == "planned" and "run on a substitute" in again["reason"]


def test_independent_starts_run_side_by_side_on_their_own_gpus(lab):
    lab.repo.replace(MASTER, "runner: cpu", "runner: h100")
    lab.everywhere("tpot: 0.03")
    lab.bench.gpus("NVIDIA H100 80GB HBM3", "NVIDIA H100 80GB HBM3")
    assert set(lab.statuses("--all").values()) == {"measured"}
    starts, stops = lab.bench.events("start"), lab.bench.events("stop")
    assert sorted(start["env"]["CUDA_VISIBLE_DEVICES"] for start in starts) == ["0", "1"]
    assert max(start["at"] for start in starts) < min(stop["at"] for stop in stops)


def test_an_endpoints_result_is_unverified_and_counts_only_for_that_endpoint(lab):
    with lab.bench.server("example/tiny") as url:
        done = lab.run(C1, C2, "--endpoint", f"{url}/v1/")
        assert done.returncode == 0 and "Unverified" in done.stdout
        assert lab.statuses(C1, "--endpoint", url) == {C1: "reused"}
        # The server would answer a repeated workload from its prefix cache.
        assert lab.statuses(C1, "--endpoint", url, "--force") == {C1: "measured"}
    assert {(result["origin"], result["image"]) for result in lab.results} == {("endpoint", None)}
    assert len(lab.bench.events("start")) == 1
    point = lab.points(C1, "--dry-run")[C1]
    assert point["status"] == "planned" and "unverified (endpoint)" in point["reason"]


def test_an_endpoint_with_another_model_fails_the_point(lab):
    with lab.bench.server("example/other") as url:
        point = lab.points(C1, "--endpoint", url, code=1)[C1]
    assert point["status"] == "failed" and "example/other" in point["reason"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_sweep_leaves_no_engine_and_resumes(lab, how):
    lab.retune("max-num-seqs: 4, tpot: 0.05")
    with lab.start("--all") as sweep:
        wait_for(lambda: len(lab.bench.events("start")) == 2)
        sweep.send_signal(how)
        sweep.communicate()
    if how == signal.SIGKILL:
        wait_for(lambda: not alive(lab.bench.engine_pids()))
    else:
        assert sweep.returncode == 130 and not alive(lab.bench.engine_pids())
    assert [result["conc"] for result in lab.results] == [1, 2]
    assert lab.statuses("--all") == {C1: "reused", C2: "reused", C4: "measured"}


def test_what_was_measured_but_not_filed_is_filed_by_the_next_sweep(lab):
    with lab.start(C1) as sweep:
        wait_for(lambda: lab.bench.events("start"))
        sweep.send_signal(signal.SIGSTOP)
        wait_for(lambda: lab.bench.events("stop"))
        sweep.kill()
    assert lab.results == []
    assert lab.statuses(C1) == {C1: "reused"}
    assert (len(lab.results), len(lab.starts)) == (1, 1)


def test_two_sweeps_at_once_measure_each_point_once(lab):
    sweeps = [lab.start("--all"), lab.start("--all")]
    for sweep in sweeps:
        sweep.communicate()
    assert [sweep.returncode for sweep in sweeps] == [0, 0]
    assert (lab.starts, len(lab.results)) == ([2, 3], 3)
