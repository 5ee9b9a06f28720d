"""The load that is stated is the load that the engine gets."""

import asyncio
import json
import random
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from govern_runner import arrivals, conversations, gpus
from govern_runner.job import RunnerError
from govern_runner.prompts import load_tokenizer
from govern_runner.strain import StrainWatch
from tests.runner.bench import conversation, measurement, serve


def bodies(bench):
    return [event["body"] for event in bench.events("request")]


@given(st.integers(1, 300), st.floats(0.01, 1000), st.none() | st.floats(1e-6, 100), st.integers(0, 2**31))
def test_requests_are_due_in_order_and_the_last_at_count_over_rate(count, rate, burstiness, seed):
    times = arrivals.due_times(count, rate, burstiness, seed)
    assert len(times) == count
    assert times == sorted(times)
    assert times[-1] == pytest.approx(count / rate)


@pytest.mark.parametrize(("burstiness", "variation"), [(1, 1), (0.25, 2), (4, 0.5), (None, 0)])
def test_burstiness_is_the_shape_of_the_gaps(burstiness, variation):
    gaps = np.diff(arrivals.due_times(20_000, 5, burstiness, 0))
    assert gaps.mean() == pytest.approx(0.2, rel=0.01)
    assert gaps.std() / gaps.mean() == pytest.approx(variation, abs=0.05)


@pytest.mark.slow
def test_requests_reach_the_engine_when_they_are_due_however_many_are_in_flight(bench):
    load = measurement(0, seed=7, requests=16, warmups=0, rate=8)
    (outcome,) = bench.run(serve(ttft=1, tpot=0.005), load)
    received = np.sort([event["at"] for event in bench.events("request")])
    due = np.array(arrivals.due_times(16, 8, 1, 7))
    offsets = received - due
    assert np.percentile(np.abs(offsets - np.median(offsets)), 75) < 0.04
    assert max(event["flying"] for event in bench.events("request")) > 4
    assert outcome.figures.achieved_rate == pytest.approx(8, rel=0.1)
    assert not any("rate" in remark for remark in outcome.figures.remarks)


@pytest.mark.slow
def test_a_run_that_falls_short_of_its_rate_is_valid_and_says_so(bench):
    (outcome,) = bench.run(serve(ttft=0.2, tpot=0.005), measurement(1, requests=5, warmups=0, rate=50))
    assert outcome.status == "valid"
    assert outcome.figures.achieved_rate < 6.3
    assert "fell short of its request rate" in outcome.figures.remarks[0]


@pytest.mark.slow
def test_lengths_may_range_above_the_stated_ones_and_a_stated_seed_fixes_them(bench):
    load = {"requests": 30, "warmups": 0, "range_ratio": 0.5, "range_top": 1.5}
    first, second = (measurement(1, seed=seed, **load) for seed in (1, 2))
    seeded = [
        one.model_copy(update={"load": one.load.model_copy(update={"seed": 5})}) for one in (first, second)
    ]
    assert [outcome.status for outcome in bench.run(serve(), *seeded)] == ["valid", "valid"]
    sizes = [len(body["prompt"]) for body in bodies(bench)]
    assert sizes[:30] == sizes[30:]
    assert 16 <= min(sizes) < 24 and 40 < max(sizes) <= 48


@pytest.mark.slow
def test_repetitions_send_new_prompts_and_give_one_result(bench):
    (outcome,) = bench.run(serve(), measurement(2, requests=4, warmups=1, repetitions=3))
    assert outcome.status == "valid"
    assert outcome.figures.counts["completed_requests"] == 12
    assert len({tuple(body["prompt"]) for body in bodies(bench)}) == 15


@pytest.mark.slow
def test_the_chat_endpoint_gets_a_message_and_its_opening_chunk_is_no_token(bench):
    bench.tokenizer()
    load = measurement(2, warmups=0, range_ratio=1, chat_endpoint=True, sampling={"temperature": 0.7})
    (outcome,) = bench.run(serve(ttft=0.1, tpot=0.005), load)
    assert outcome.status == "valid"
    assert outcome.figures.metrics["median_ttft"] > 0.1
    assert outcome.figures.counts["input_tokens"] == 6 * (32 + 5)
    assert {event["path"] for event in bench.events("request")} == {"/v1/chat/completions"}
    assert {body["temperature"] for body in bodies(bench)} == {0.7}


def test_answers_of_a_file_may_end_early_unless_told_to_go_on(bench, tmp_path):
    bench.tokenizer()
    path = tmp_path / "chats.json"
    path.write_text(json.dumps([conversation(10, 9)]))
    load = {"isl": None, "osl": None, "requests": 1, "warmups": 1, "prompt_file": str(path)}
    runs = [measurement(1, seed=1, ignore_eos=False, **load), measurement(1, seed=2, **load)]
    outcomes = bench.run(serve(**{"answer-tokens": 5}), *runs)
    assert [outcome.status for outcome in outcomes] == ["valid", "valid"]
    assert [outcome.figures.counts["output_tokens"] for outcome in outcomes] == [5, 9]
    assert outcomes[1].figures.remarks == ("100% of its prompt tokens were in the cache",)


@pytest.fixture
def choose(bench, tmp_path):
    tokenizer = load_tokenizer(str(bench.tokenizer()), None)

    def chosen(content, count, limit=None):
        path = tmp_path / "chats.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        prompts = conversations.choose(path, tokenizer, count, limit, 0).prompts
        return [(prompt.tokens, prompt.answer_limit) for prompt in prompts]

    return chosen


def test_conversations_are_shuffled_and_sifted_as_vllms_client_does_it(choose):
    fitting = [(4, 4), (1024, 1024), (10, 20), (11, 21), (12, 22)]
    sizes = [*fitting, (3, 9), (1025, 9), (9, 3), (1000, 1049)]
    entries = [{"conversations": [{"value": "alone"}]}, {}, *(conversation(*size) for size in sizes)]
    random.Random(0).shuffle(sizes)
    expected = [size for size in sizes if size in fitting]
    assert choose(entries, 3) == expected[:3]
    assert choose(b"\xef\xbb\xbf" + json.dumps(entries).encode(), 5) == expected
    assert set(choose(entries, 40)) == set(fitting)
    assert (9, 2) in choose(entries, 7, limit=2)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"version https://git-lfs", "chats.json:1: not JSON"),
        ({"conversations": []}, "must be a JSON array"),
        ([{"conversations": [{"content": "a"}, {"content": "b"}]}], "entry 1 of chats.json has no text"),
        ([conversation(9, 9) | {"image": "a.png"}], "sends only text"),
        ([conversation(2, 9)], "has no conversation with a prompt of 4 to 1024 tokens"),
    ],
)
def test_a_file_of_another_shape_is_refused_with_the_cause(choose, content, words):
    with pytest.raises(RunnerError, match=words):
        choose(content, 1)


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "is_real"), [("held-back", False), ("bundled", True), ("", True)])
def test_tokens_that_were_held_back_give_no_latency_between_tokens(bench, fault, is_real):
    load = measurement(2, osl=40, requests=4, warmups=0, range_ratio=1)
    (outcome,) = bench.run(serve(fault=fault, tpot=0.01, ttft=0.1), load)
    assert outcome.status == "valid"
    assert {"tput_per_gpu", "median_e2el"} <= outcome.figures.metrics.keys()
    for name in ("median_tpot", "p99_itl", "median_intvty"):
        assert (name in outcome.figures.metrics) == is_real
    assert any("unreal" in remark for remark in outcome.figures.remarks) != is_real


def watched(work, devices=()):
    strain = StrainWatch(devices)

    async def watch():
        with strain.watching():
            await work()

    asyncio.run(watch())
    return strain


def test_a_client_whose_loop_runs_late_is_said_to_limit_the_run():
    async def blocked():
        for _ in range(8):
            time.sleep(0.15)
            await asyncio.sleep(0.001)

    strain = watched(blocked)
    assert strain.figures()["client_lag"] > 0.09
    assert strain.figures()["client_cpu"] < 0.5
    assert "event loop" in strain.remarks(median_ttft=0.1)[0]
    assert strain.remarks(median_ttft=60) == []


def test_a_client_that_fills_its_core_is_said_to_limit_the_run(monkeypatch):
    monkeypatch.setattr(time, "thread_time", time.perf_counter)
    strain = watched(lambda: asyncio.sleep(1.05))
    assert strain.remarks(median_ttft=60) == ["the client limited it, using 100% of a core"]


@pytest.mark.parametrize(
    ("mask", "share", "remarks"),
    [
        ("0x0000000000000044", 1, ["a GPU was throttled for 100% of the run: heat"]),
        ("0x0000000000000004", 0, []),
        ("[N/A]", None, []),
    ],
)
def test_heat_marks_a_run_and_the_usual_power_cap_does_not(monkeypatch, mask, share, remarks):
    monkeypatch.setattr(gpus, "_ask", lambda *_: f"GPU-00, 0x0000000000000040\nGPU-11, {mask}\n")
    strain = watched(lambda: asyncio.sleep(0.3), [gpus.Gpu("nvidia", "1", "GPU-11")])
    assert strain.figures().get("gpu_throttled") == share
    assert strain.remarks(median_ttft=60) == remarks
