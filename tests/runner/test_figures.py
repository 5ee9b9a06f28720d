"""Lengths, metric definitions, and other clients' reports."""

import json
from array import array

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from govern_runner import fixed, prompts, reports
from govern_runner.job import FixedLoad, GpuCounts, RunnerError, ServerDialect
from govern_runner.stream import Sample
from tests.runner.bench import ONE_GPU, measurement

REPORT = {
    "num_prompts": 20,
    "completed": 20,
    "max_concurrency": 2,
    "total_input_tokens": 600,
    "total_output_tokens": 140,
    "output_throughput": 14.0,
    "total_token_throughput": 74.0,
    "median_tpot_ms": 20.0,
}


@given(st.integers(1, 9000), st.floats(0, 1), st.integers(0, 2**31))
def test_lengths_are_drawn_from_ratio_times_length_up_to_length(length, ratio, seed):
    drawn = prompts.lengths(np.random.default_rng(seed), length, ratio, 50)
    assert max(1, int(length * ratio)) <= min(drawn) <= max(drawn) <= length


def test_both_ends_of_the_length_range_are_drawn():
    assert set(prompts.lengths(np.random.default_rng(0), 10, 0.8, 200)) == {8, 9, 10}


@given(st.integers(0, 2**31))
def test_a_seed_gives_the_same_load_and_its_warm_up_another(seed):
    load = FixedLoad(isl=32, osl=8, requests=4, warmups=4)
    source = prompts.Prompts(ServerDialect(), "m", None)
    first, again, warmup = (
        {request.body for request in source.requests(load, seed, prompts.Template(), warmup=warmup)}
        for warmup in (False, False, True)
    )
    assert first == again
    assert len(first | warmup) == 8


def test_metrics_follow_inferencexs_definitions():
    samples = [
        Sample(100, 5, sent=0, arrivals=array("d", [1, 2, 3]), input_tokens=100, output_tokens=5),
        Sample(60, 1, sent=0, arrivals=array("d", [2]), input_tokens=60, output_tokens=1),
    ]
    metrics = fixed.summary(samples, 2.0, GpuCounts(gpus=8, input_gpus=2, output_gpus=6))
    expected = {
        "tput_per_gpu": 166 / 2 / 8,
        "input_tput_per_gpu": 160 / 2 / 2,
        "output_tput_per_gpu": 6 / 2 / 6,
        "median_ttft": 1.5,
        "median_e2el": 2.5,
        "median_tpot": 0.5,
        "median_itl": 1.0,
        "median_intvty": 2.0,
    }
    assert {name: metrics[name] for name in expected} == expected


def read(tmp_path, **changes):
    (tmp_path / "out.json").write_text(json.dumps(REPORT | changes))
    return reports.collect(
        tmp_path, "out", measurement(2, topology=GpuCounts(gpus=2, input_gpus=2, output_gpus=2))
    )


def test_a_scripts_report_is_put_in_seconds_and_divided_by_the_topologys_gpus(tmp_path):
    figures = read(tmp_path)
    assert figures.faults == ()
    assert figures.metrics == {
        "tput_per_gpu": 37.0,
        "input_tput_per_gpu": 30.0,
        "output_tput_per_gpu": 7.0,
        "median_tpot": 0.02,
        "median_intvty": 50.0,
    }


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"completed": 0}, "0 of 20 requests completed"),
        ({"completed": 19}, "19 of 20 requests completed"),
        ({"total_output_tokens": 20}, "requests averaged 1 output tokens, planned at 8"),
        ({"max_concurrency": 64}, "it ran at concurrency 64, not 2"),
        ({"median_tpot_ms": float("nan")}, "median_tpot is not a finite number"),
    ],
)
def test_a_scripts_report_is_judged_by_what_it_holds(tmp_path, changes, fault):
    assert read(tmp_path, **changes).faults == (fault,)


def test_a_truncated_report_is_a_failure(tmp_path):
    (tmp_path / "out.json").write_text('{"num_prompts": 2')
    with pytest.raises(RunnerError, match=r"out\.json is not a benchmark report"):
        reports.collect(tmp_path, "out", measurement())


TOKENS = {"input_sequence_length": 90, "output_sequence_length": 10, "inter_token_latency": 100}


def record(phase, start, error=None, **values):
    metadata = {
        "benchmark_phase": phase,
        "request_start_ns": start * 1e9,
        "request_end_ns": (start + 2) * 1e9,
    }
    metrics = {name: {"value": value} for name, value in values.items()}
    return json.dumps({"metadata": metadata, "metrics": metrics, "error": error})


def replay(tmp_path, records, summary):
    (tmp_path / "records").write_text("\n".join(records))
    if summary:
        (tmp_path / "profile_export_aiperf.json").write_text(json.dumps(summary))
    return reports.read_aiperf(tmp_path / "records", ONE_GPU)


def test_aiperfs_warm_up_is_left_out_and_its_errors_count(tmp_path):
    records = [
        record("warmup", 0, **TOKENS),
        record("profiling", 10, **TOKENS),
        record("profiling", 12, **TOKENS, osl_mismatch_diff_pct=-50),
        record("profiling", 13, error={"message": "refused"}),
    ]
    figures = replay(tmp_path, records, {"aiperf_version": "0.13.0"})
    assert (figures.metrics["tput_per_gpu"], figures.metrics["p90_intvty"]) == (50, 10)
    assert figures.faults == (
        "1 of 3 requests failed: refused",
        "1 of 3 requests had other output token counts than planned",
    )


@pytest.mark.parametrize(
    ("summary", "fault"),
    [
        (None, "aiperf wrote no summary, so it did not finish"),
        ({"was_cancelled": True}, "aiperf was cancelled"),
        ({"is_complete": False, "incomplete_reason": "stalled"}, "aiperf's run is incomplete: stalled"),
        (
            {"metadata": {"submission_valid": False, "submission_invalid_reasons": ["unsafe_override"]}},
            "the run breaks its scenario's rules: unsafe_override",
        ),
    ],
)
def test_sound_requests_do_not_save_a_replay_that_aiperf_disowns(tmp_path, summary, fault):
    assert replay(tmp_path, [record("profiling", 0, **TOKENS)], summary).faults == (fault,)
