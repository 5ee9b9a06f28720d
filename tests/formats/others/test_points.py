"""How each format's files become points, launches and loads."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from govern.changes.project import Project
from govern.engines import engine_named
from govern.formats.command_line import served_by
from tests.formats.others import samples
from tests.formats.others.samples import (
    CATALOGUE,
    OLDER_SUITE,
    PROFILES,
    RECIPE,
    SUITE,
    WORKLOAD,
    committed,
    counts,
    findings,
    ids,
    settings,
)


def points(repo):
    with Project(repo.path) as project:
        return {point.id: point for point in project.at().points()}


def test_a_recipes_points_are_those_of_its_throughput_variants(repo):
    found = points(committed(repo, samples.SRT_SLURM))
    assert [name.removeprefix("h100/chat/1k1k/") for name in found] == [
        "override_wide/c64",
        "override_wide/c128",
        "zip_override_narrow.0/c4",
        "zip_override_narrow.1/c8",
        "zip_override_narrow.1/c16",
    ]
    point = found["h100/chat/1k1k/zip_override_narrow.1/c8"]
    assert point.launch.roles["decode"].args["max-running-requests"] == 16
    assert (point.labels.gpus_of("prefill"), point.labels.gpus_of("decode")) == (8, 8)
    assert ids(repo, "h100") == ids(repo, "h1*/*/c*") == list(found)


def test_a_sweep_makes_a_variant_of_each_combination(repo):
    recipe = """\
model: {path: "hf:a/b", container: "c/d:1"}
resources: {gpu_type: h100}
sweep: {batch: [8, 16], users: [1]}
backend: {sglang_config: {aggregated: {max-running-requests: "{batch}"}}}
benchmark: {type: sa-bench, isl: 8, osl: 8, concurrencies: "{users}"}
"""
    found = points(committed(repo, {"recipes/a.yml": recipe}))
    batches = {name: point.launch.roles["agg"].args["max-running-requests"] for name, point in found.items()}
    assert batches == {"a.yml/8_8/batch=8,users=1/c1": 8, "a.yml/8_8/batch=16,users=1/c1": 16}


def test_a_workload_is_split_at_spaces_and_sits_on_its_profile(repo):
    found = points(committed(repo, samples.PERF_EVAL))
    assert list(found) == ["chat/32_8/short/c1", "chat/32_8/short/c2"]
    point = found["chat/32_8/short/c2"]
    assert point.launch.roles["agg"].args == {
        "tensor-parallel-size": 2,
        "max-num-seqs": 64,
        "compilation-config": {"mode": 0},
        "speculative-config": {"method": "mtp", "num_speculative_tokens": 3},
    }
    assert (point.image, point.labels.gpus) == ("vllm/vllm-openai:nightly", 2)
    assert (point.load.request_count, point.load.warmup_count, point.load.range_ratio) == (6, 1, 1)
    variable = settings(repo, point.id)["roles.agg.env.WARMUP"]
    assert (variable["value"], variable["path"], variable["line"]) == ("skip", PROFILES, 3)


def test_a_catalogues_variants_keep_the_concurrencies_in_their_band(repo):
    found = points(committed(repo, samples.ATOM))
    assert list(found) == ["chat/1k1k/c4", "chat/1k1k/c256", "chat-mtp/1k1k/c256", "chat-mtp/1k1k/c512"]
    point = found["chat-mtp/1k1k/c512"]
    role = point.launch.roles["agg"]
    assert (role.args["kv_cache_dtype"], role.args["quant"]) == ("fp8", {"bits": 8})
    assert role.env == {"A": "1", "B": "2"}
    assert (point.launch.hardware.family, point.labels.gpus, point.load.chat_template) == ("mi355x", 4, True)
    lines = {name: setting["line"] for name, setting in settings(repo, point.id).items()}
    assert (lines["load.isl"], lines["roles.agg.env.A"], lines["roles.agg.args.method"]) == (2, 6, 12)


def test_the_two_layouts_of_serving_tests_differ_in_their_concurrency(repo):
    found = points(committed(repo, samples.VLLM | samples.OLDER_VLLM))
    assert [name.replace("/serving_", " ") for name in found] == [
        "serving-tests plain/32_8/qpsinf/c4",
        "serving-tests paced/32_8/qps50/c1",
        "serving-tests paced/32_8/qps50/c2",
        "serving-tests paced/32_8/qpsinf/c1",
        "serving-tests paced/32_8/qpsinf/c2",
        "serving-tests-cpu plain/32_8/qps50/c0",
        "serving-tests-cpu plain/32_8/qpsinf/c0",
    ]
    point = found["serving-tests/serving_paced/32_8/qps50/c1"]
    assert point.launch.roles["agg"].args == {"max-num-seqs": 8, "enforce-eager": True}
    assert (point.load.rate, point.load.request_count) == (50, 4)


EVERYTHING = {RECIPE: "srt-slurm", WORKLOAD: "perf-eval", PROFILES: "perf-eval", CATALOGUE: "atom"}
EVERYTHING |= {SUITE: "vllm", OLDER_SUITE: "older vllm"}


def edited(repo, path, old, new):
    committed(repo, samples.FORMATS[EVERYTHING[path]])
    repo.replace(path, old, new)
    return repo


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        (RECIPE, "name: chat", "name: talk\n  slurm: {time_limit: '1:00'}", {}),
        (RECIPE, "name: chat", "dynamo: {version: 2}", {"changed": 5}),
        (RECIPE, "override_wide", "override_broad", {"added": 2, "removed": 2}),
        (RECIPE, "64x128", "64x128x64", {"added": 1}),
        (PROFILES, "queue: big", "queue: small", {}),
        (PROFILES, "skip", "full", {"changed": 2}),
        (WORKLOAD, "name: short", "name: short-conc-2", {"added": 1, "removed": 1}),
        (WORKLOAD, "num_warmups: 1", "num_warmups: 1, logprobs: 5", {"changed": 2}),
        (CATALOGUE, '"conc_max": 512', '"conc_max": 600', {}),
        (CATALOGUE, "[4, ", "[8, ", {"added": 1, "removed": 1}),
        (OLDER_SUITE, "50", "60", {"added": 1, "removed": 1}),
    ],
)
def test_what_counts_as_an_event(repo, path, old, new, expected):
    assert counts(edited(repo, path, old, new)) == expected


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        (RECIPE, "64x128", "64xmany", ("schema", 14)),
        (RECIPE, "64x128", "64x64", ("duplicate-point", 14)),
        (RECIPE, "[4, 16]", "[4, 16, 32]", ("schema", 1)),
        (RECIPE, "parallel-size: 8", "parallel-size: 16", ("recipe-mismatch", 4)),
        (WORKLOAD, "gpu: H200", "gpu: H201", ("schema", 2)),
        (WORKLOAD, "num_gpus: 2", "num_gpus: 1", ("recipe-mismatch", 3)),
        (WORKLOAD, '"mode":0', '"mode": 0', ("schema", 6)),
        (WORKLOAD, "[4, 6]", "[4]", ("schema", 15)),
        (WORKLOAD, "args: {", "arg: {", ("schema", 17)),
        (CATALOGUE, '"-mtp"', '""', ("duplicate-key", 10)),
        (CATALOGUE, '"tp": 4', '"tp": 0', ("schema", 7)),
        (CATALOGUE, "example/tiny", "TBD", ("placeholder", 5)),
        (OLDER_SUITE, "example/tiny", "example/other", ("recipe-mismatch", 14)),
        (OLDER_SUITE, '"num_prompts"', '"num_prompts": 1, "num_prompts"', ("duplicate-key", 17)),
    ],
)
def test_a_mistake_is_found_at_its_line(repo, path, old, new, expected):
    assert set(findings(edited(repo, path, old, new))) == {expected}


@pytest.mark.parametrize(
    ("path", "old", "new", "named"),
    [
        (WORKLOAD, "num_warmups: 1", "logprobs: 5", "logprobs"),
        (WORKLOAD, "-tp 2", "-zz 2", "-zz"),
        (CATALOGUE, "--use-chat-template", "--best-of 2", "--best-of"),
        (RECIPE, "sa-bench", "sglang-bench", "sglang-bench"),
    ],
)
def test_what_cannot_be_honoured_is_named(repo, path, old, new, named):
    point = list(points(edited(repo, path, old, new)).values())[-1]
    assert named in " ".join([*point.load.unsupported, point.refusal or ""])


names = st.sampled_from(["dtype", "max-num-seqs", "block_size", "seed", "compilation-config"])
flag_values = st.just(True) | st.integers(-5, 5) | names | st.dictionaries(names, st.integers(), max_size=2)


@given(st.dictionaries(names, flag_values, max_size=6))
def test_an_engines_own_words_are_read_back_as_its_flags(flags):
    engine = engine_named("vllm")
    role = engine.role("agg", flags)
    assert served_by(engine, engine.flag_words(role), {}) == (role, None)


@pytest.mark.parametrize(
    ("right", "wrong", "line"),
    [("serve_args:", "serve_arg:", 6), ("vllm_bench:", "vllm_bnch:", 10), ("configs:", "config:", 11)],
)
def test_a_misspelt_field_of_a_workload_is_an_error(repo, right, wrong, line):
    committed(repo, samples.PERF_EVAL).replace(WORKLOAD, right, wrong)
    assert findings(repo) == [("schema", line)]
