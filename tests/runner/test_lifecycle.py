"""Starting, trusting and stopping an engine."""

import os
import socket
import sys
from pathlib import Path

import pytest

from govern_runner import locks
from govern_runner.commands import HostCommand
from govern_runner.process import Process
from tests.runner.bench import alive, measurement, serve, wait_for


@pytest.mark.slow
def test_a_crash_with_code_zero_fails_every_point_at_once_with_the_first_error(bench):
    outcomes = bench.run(serve(fault="crash"), measurement(1), measurement(2), timeout=3600)
    reason = "the engine exited with code 0: torch.OutOfMemoryError: CUDA out of memory"
    assert [(outcome.status, outcome.figures.faults) for outcome in outcomes] == [("failed", (reason,))] * 2
    assert len(bench.events("start")) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("never-ready", "the engine was not ready after 3 s"),
        ("hang", "the engine stalled: no token for 1 s"),
        ("stall", "the engine stalled: no token for 1 s"),
        ("other-model", "the server has other/model, not example/tiny"),
        ("other-version", "needs vllm==0.31.0, and this host has 9.9.9"),
    ],
)
def test_an_engine_that_cannot_be_trusted_is_stopped(bench, fault, reason):
    (outcome,) = bench.run(serve(fault=fault), timeout=3 if fault == "never-ready" else 30, stall_timeout=1)
    assert outcome.status == "failed"
    assert outcome.figures.faults[0].startswith(reason)
    assert alive(bench.engine_pids()) == []


@pytest.mark.slow
def test_an_engine_that_dies_under_one_point_is_started_again_for_the_rest(bench):
    launch = serve(fault="die", ttft=0.2, **{"fault-at": 4})
    outcomes = bench.run(launch, measurement(1, requests=1), measurement(4), measurement(2, requests=2))
    assert [outcome.status for outcome in outcomes] == ["valid", "failed", "valid"]
    assert "illegal memory access" in outcomes[1].figures.faults[0]
    assert len(bench.events("start")) == 2


@pytest.mark.slow
def test_children_that_ignore_sigterm_do_not_outlive_their_dead_parent(bench):
    bench.run(serve(fault="crash", **{"stubborn-child": True}))
    (start,) = bench.events("start")
    assert start["group"] != os.getpgid(0)
    assert (len(start["children"]), alive(start["children"])) == (2, [])


def test_secrets_reach_the_engine_and_nothing_that_is_kept(bench):
    (outcome,) = bench.run(serve(**{"api-key": "sk-engine-key"}), env={"HF_TOKEN": "hf_hub_token"})
    assert Path(outcome.provenance.log).read_text() == "token is ***\n"
    assert outcome.status == "valid"
    assert bench.events("start")[0]["env"]["HF_TOKEN"] == "hf_hub_token"
    assert "sk-engine-key" not in outcome.model_dump_json()


def test_the_engine_runs_without_telemetry_a_hooks_git_variables_or_a_gpu_it_was_not_given(bench):
    bench.run(serve(), env={"GIT_INDEX_FILE": "index.lock", "VLLM_NO_USAGE_STATS": "0"})
    env = bench.events("start")[0]["env"]
    assert (env["VLLM_NO_USAGE_STATS"], env["CUDA_VISIBLE_DEVICES"]) == ("1", "")
    assert "GIT_INDEX_FILE" not in env


def test_a_port_that_is_claimed_or_in_use_is_not_chosen(monkeypatch):
    with locks.free_port() as claimed, socket.create_server(("127.0.0.1", 0)) as leftover:
        with locks.free_port() as free:
            pass
        monkeypatch.setattr(locks, "_PORTS", [claimed, leftover.getsockname()[1], free])
        with locks.free_port() as chosen:
            assert chosen == free


def test_a_leftover_server_on_the_engines_port_is_told_from_the_engine(tmp_path):
    listen = "import socket, time; s = socket.create_server(('127.0.0.1', 0))\n"
    listen += "print(s.getsockname()[1]); time.sleep(60)"
    log = tmp_path / "log"
    with (
        socket.create_server(("127.0.0.1", 0)) as leftover,
        Process(HostCommand([sys.executable, "-c", listen]), tmp_path, log) as process,
    ):
        assert process.stranger_on(int(wait_for(log.read_text))) is None
        assert process.stranger_on(leftover.getsockname()[1]) == os.getpid()
