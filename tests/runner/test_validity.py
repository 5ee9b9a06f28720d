"""What the client sends, what it reports, and which runs it refuses to trust."""

import json

import pytest

from govern_runner.job import GpuCounts, LaunchScript
from tests.runner.bench import measurement, serve
from tests.runner.test_figures import REPORT

pytestmark = pytest.mark.slow


def test_counts_and_metrics_match_what_the_server_saw(bench):
    topology = GpuCounts(gpus=8, input_gpus=8, output_gpus=8)
    point = measurement(4, topology=topology, warmups=8)
    (outcome,) = bench.run(serve(ttft=0.2, tpot=0.03), point)

    requests = bench.events("request")
    warmup, measured = requests[:8], requests[8:]
    inputs = sum(len(request["body"]["prompt"]) for request in measured)
    outputs = sum(request["body"]["max_tokens"] for request in measured)
    assert outcome.status == "valid"
    assert outcome.figures.counts == {
        "planned_requests": 12,
        "completed_requests": 12,
        "failed_requests": 0,
        "input_tokens": inputs,
        "output_tokens": outputs,
        "prefix_cache_hits": 0,
    }
    assert [max(request["flying"] for request in phase) for phase in (warmup, measured)] == [4, 4]
    assert all(request["body"]["ignore_eos"] for request in requests)
    metrics = outcome.figures.metrics
    assert 0.2 <= metrics["median_ttft"] < 0.35
    assert 0.025 <= metrics["median_tpot"] < 0.05
    assert metrics["p90_intvty"] == 1 / metrics["p90_tpot"]
    # Four lanes are busy nearly throughout, each with three requests.
    seconds = (inputs + outputs) / (metrics["tput_per_gpu"] * 8)
    assert seconds == pytest.approx(3 * metrics["mean_e2el"], rel=0.2)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("refuse-half", "requests failed: HTTP 503"),
        ("error-event", "an error event in the stream: EngineCore died"),
        ("cut-short", "the stream was cut short"),
        ("garbage", "a malformed event"),
        ("no-usage", "reported no usage"),
        ("endless", "the stream ran past its"),
        ("one-token", "other output token counts than planned (1 instead of"),
        ("retokenized", "other input token counts than planned"),
        ("cache-hits", "came from the prefix cache"),
    ],
)
def test_a_spoiled_load_is_invalid(bench, fault, reason):
    (outcome,) = bench.run(serve(fault=fault))
    assert outcome.status == "invalid"
    assert reason in outcome.figures.faults[0]


def test_a_failure_after_a_clean_warm_up_is_invalid_too(bench):
    (outcome,) = bench.run(serve(fault="error-event", **{"fault-at": 2, "ttft": 0.2}), measurement(warmups=1))
    assert outcome.status == "invalid"
    assert outcome.figures.counts["failed_requests"] >= 1
    assert not outcome.figures.faults[0].startswith("in the warm-up")


@pytest.mark.parametrize("style", ["bundled", "odd-framing"])
def test_tokens_are_counted_from_usage_however_the_stream_is_cut_up(bench, style):
    (outcome,) = bench.run(serve(fault=style), measurement(range_ratio=1))
    assert (outcome.status, outcome.figures.counts["output_tokens"]) == ("valid", 6 * 8)


def test_an_engine_that_is_dead_afterwards_fails_the_point(bench):
    (outcome,) = bench.run(serve(fault="dead-after"))
    assert outcome.status == "failed"
    assert outcome.figures.faults[0].startswith("after the load, the engine gives no completion: HTTP 503")
    assert outcome.figures.counts["completed_requests"] == 6


def test_no_prompt_is_sent_twice_to_one_engine(bench):
    outcomes = bench.run(serve(), measurement(1), measurement(2), measurement(2, seed=7))
    prompts = [tuple(request["body"]["prompt"]) for request in bench.events("request")]
    assert [outcome.status for outcome in outcomes] == ["valid"] * 3
    assert len(set(prompts)) == len(prompts) == 4 + 8 + 8


def test_the_chat_template_wraps_each_prompt_within_its_length(bench):
    (outcome,) = bench.run(serve(), measurement(chat_template=True, range_ratio=1))
    prompts = [request["body"]["prompt"] for request in bench.events("request")]
    assert outcome.status == "valid"
    assert {(*prompt[:3], *prompt[-2:], len(prompt)) for prompt in prompts} == {(1, 2, 3, 4, 5, 32)}


def test_a_report_that_was_in_the_repository_is_not_taken_for_the_scripts(bench):
    launch = LaunchScript(path="run.sh", env={"RESULT_FILENAME": "out"})
    (outcome,) = bench.run(launch, files={"run.sh": "echo skipped", "out_old.json": json.dumps(REPORT)})
    assert outcome.status == "failed"
    assert outcome.figures.faults == ("run.sh exited with code 0: skipped; it left no out.json",)
