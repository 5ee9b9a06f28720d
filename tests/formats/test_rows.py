"""What follows from a row of InferenceX's: its settings, its GPUs and memory, its variant and its curve."""

import pytest

from govern.formats.inferencex.runners import read_runner
from tests.governed import AGENTIC, DISAGG, FIXED, MASTER, RECIPE

CURVE = "golden_al_distribution/m_mtp.yaml"


def first_point(repo, config):
    return repo.points(config)[0]


def test_a_rows_field_wins_over_its_configs(governed):
    governed.replace(MASTER, "srt-recipe-dir: m\n", "srt-recipe-dir: m\n  router: {name: a, version: '1'}\n")
    governed.replace(MASTER, "{ tp: 4,", "{ router: {name: b, version: '2'}, tp: 4,")
    assert first_point(governed, AGENTIC).labels.stated["router"] == {"name": "b", "version": "2"}


def test_decodes_setting_wins_over_prefills(governed):
    governed.replace(MASTER, 'additional-settings: ["', 'additional-settings: ["LEVEL=prefill", "')
    governed.replace(MASTER, "decode: {", "decode: { additional-settings: [LEVEL=decode],")
    assert first_point(governed, DISAGG).launch.env == {"LEVEL": "decode"}


@pytest.mark.parametrize(("size", "gpus"), [("pp", 8), ("pcp-size", 8), ("dcp-size", 4), ("ep", 4)])
def test_only_pipeline_and_prefill_context_parallelism_add_gpus(governed, size, gpus):
    governed.replace(MASTER, "{ tp: 8, conc-start", f"{{ tp: 4, {size}: 2, conc-start")
    assert first_point(governed, FIXED).labels.gpus == gpus


@pytest.mark.parametrize(("node_gb", "offload_gb"), [(2000, 600), (4000, 900)])
def test_offload_gets_its_gpus_share_of_at_most_three_terabytes(governed, node_gb, offload_gb):
    governed.replace("configs/runners.yaml", "3095781", str(node_gb * 10**9 // 2**20))
    governed.replace(MASTER, "kv-offloading: none", "kv-offloading: dram")
    stated = first_point(governed, AGENTIC).labels.stated
    assert stated["total-cpu-dram-gb"] == pytest.approx(offload_gb, abs=1)


def test_a_label_has_only_the_sizes_that_its_clusters_agree_on():
    runners = {
        "labels": {"b200": ["a_0", "b_0"], "cluster:a": ["a_0"], "cluster:b": ["b_0"]},
        "clusters": {
            "a": {"gpus-per-node": 8, "available-cpu-dram-mib": 1000},
            "b": {"gpus-per-node": 8, "available-cpu-dram-mib": 2000},
        },
    }
    runner = read_runner(runners, "b200")
    assert (runner.gpus_per_node, runner.dram_mib) == (8, None)


def test_a_point_that_two_variants_fit_runs_neither(governed):
    governed.replace(RECIPE, "CONC: '16'", "CONC: '1'")
    (problem,) = first_point(governed, AGENTIC).problems
    assert problem.message.endswith("several variants fit: override_c16, zip_override_low[0]")


@pytest.mark.parametrize(("written", "simulated"), [(1, 1), (4, 4), (0.9, None), (4.1, None)])
def test_three_drafts_accept_from_one_to_four_tokens(governed, written, simulated):
    governed.replace(CURVE, "3: 2.9", f"3: {written}")
    assert first_point(governed, AGENTIC).launch.acceptance == simulated


def test_adaptive_verification_simulates_no_acceptance(governed):
    governed.replace(RECIPE, '"method": "mtp"', '"method": "mtp", "enable_adaptive_verification": true')
    point = first_point(governed, AGENTIC)
    assert (point.launch.acceptance, point.refusal) == (None, None)
