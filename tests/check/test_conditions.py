"""The conditions under which a rule fires or holds back, one at a time."""

import pytest

from tests.governed import AGENTIC, CHANGELOG, DISAGG, DISAGG_RECIPE, FIXED, MASTER, RECIPE, SCRIPT

SERVE = "sglang serve --tp-size $TP"
BLOCK = "    - dram-utilization: 0.6\n      search-space:"
DRAM = "kv-offloading: dram, kv-offload-backend: { name: native }"
APPEND_ONLY = "  append-only: true\n"


def messages(governed):
    return " ".join(finding.message for finding in governed.findings())


def with_settings(governed, text):
    governed.write("govern.toml", f'format = 1\npreset = "inferencex-b"\n{text}\n')
    governed.commit()


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ([(f"{FIXED}:", "'m-*':")], "cannot hold *"),
        ([("  kv-p2p-transfer: nixl\n", "  # kv-p2p-transfer: nixl\n")], "disagg needs kv-p2p-transfer"),
        ([("srt-recipe-dir: m", "srt-recipe-dir: m/../m")], "must be a relative path"),
        ([("        decode: {", "        kv-p2p-transfer: nixl\n        decode: {")], "on both the config"),
        ([("kv-offloading: none", "kv-offloading: dram")], "needs kv-offload-backend"),
        ([("kv-offloading: none", DRAM), (BLOCK, "    - search-space:")], "needs dram-utilization"),
        ([("        decode: {", "        srt-recipe: m/1p2d.yaml\n        decode: {")], "names two recipes"),
    ],
)
def test_fields_that_contradict_each_other_are_named(governed, edits, words):
    for old, new in edits:
        governed.replace(MASTER, old, new)
    assert words in messages(governed)


def test_two_digests_of_one_tag_are_two_images(governed):
    governed.replace(MASTER, "runtime:1.0.1", f"runtime:1.0.1@sha256:{'a' * 64}")
    governed.replace(DISAGG_RECIPE, "runtime:1.0.1", f"runtime:1.0.1@sha256:{'b' * 64}")
    governed.entry(DISAGG)
    assert governed.verdicts() == ["error[recipe-mismatch]"]


def test_an_image_that_the_recipe_only_records_warns(governed):
    governed.append(DISAGG_RECIPE, "identity: {container: {image: 'nvcr.io/nvidia/runtime:0.9'}}\n")
    governed.entry(DISAGG)
    assert governed.verdicts() == ["warning[recipe-mismatch]"]


def test_a_flag_in_two_spellings_warns(governed):
    governed.replace(RECIPE, "max-num-seqs: 4", "max-num-seqs: 4\n        max_num_seqs: 4")
    assert "max-num-seqs and max_num_seqs are one flag" in messages(governed)


def test_a_prefill_worker_needs_no_room_for_the_output(governed):
    governed.replace(DISAGG_RECIPE, "parallel-size: 4", "parallel-size: 4\n      max-model-len: 8200")
    governed.entry(DISAGG)
    assert governed.verdicts() == []


def test_a_fault_that_spreads_to_an_old_point_is_an_error(governed):
    governed.write(SCRIPT, f"{SERVE} --context-length $((CONC <= 4 ? 100 : 9999))\n")
    governed.commit()
    governed.replace(SCRIPT, "<= 4", "<= 8")
    governed.entry(FIXED)
    [finding] = governed.findings()
    assert (finding.severity, finding.details) == ("error", ("1 point (c8)",))
    assert "the script allows 100 tokens" in finding.message


def test_a_script_may_leave_a_size_for_the_engine_to_derive(governed):
    governed.replace(MASTER, "{ tp: 8, conc", "{ tp: 8, ep: 8, conc")
    governed.write(SCRIPT, f"{SERVE} --moe-a2a-backend deepep\n")
    governed.entry(FIXED)
    assert governed.verdicts() == []


def test_a_ban_for_one_scenario_spares_a_helper_that_may_serve_others(governed):
    governed.write(SCRIPT.replace("m_fp8_b200", "helper"), "export SGLANG_SIMULATE_ACC_LEN=2.9\n")
    governed.append(SCRIPT, 'bash "$(dirname "$0")/helper.sh"\n')
    governed.entry(FIXED)
    assert governed.verdicts() == []


@pytest.mark.parametrize(
    ("condition", "expected"),
    [('gpus = ["b*"]', ["error[forbidden-setting]"]), ('gpus = ["h*"]', []), ('except-models = ["m"]', [])],
)
def test_a_ban_holds_only_where_it_says(governed, condition, expected):
    with_settings(governed, f'[[policy.forbidden]]\nnames = ["FAST"]\n{condition}')
    governed.replace(RECIPE, "NCCL_DEBUG: WARN", "FAST: '1'")
    governed.entry(AGENTIC)
    assert governed.verdicts() == expected


@pytest.mark.parametrize(("model", "expected"), [("m", ["warning[retired-scenario]"]), ("other", [])])
def test_a_model_can_be_retired(governed, model, expected):
    with_settings(governed, f'[[policy.retired]]\nmodels = ["{model}"]')
    governed.replace(MASTER, "[1, 2, 4, 8, 16]", "[1, 2, 3, 4, 8, 16]")
    governed.replace(RECIPE, "['1', '2',", "['1', '2', '3',")
    governed.entry(AGENTIC)
    assert governed.verdicts() == expected


def test_a_short_curve_may_be_retuned(governed):
    governed.replace(MASTER, "conc-end: 64", "conc-end: 32")
    governed.commit()
    governed.replace(SCRIPT, "0.8", "0.9")
    governed.entry(FIXED)
    assert governed.verdicts() == []


def test_a_rule_can_be_switched_off(governed):
    with_settings(governed, '[severity]\ncurve-points = "off"')
    governed.replace(MASTER, "conc-end: 64", "conc-end: 32")
    governed.entry(FIXED)
    assert governed.verdicts() == []


def test_graphs_need_cover_only_the_batches_that_a_fixed_load_can_make(governed):
    governed.replace(
        DISAGG_RECIPE, "9472", "9472\n      max-num-seqs: 512\n      max-cudagraph-capture-size: 64"
    )
    governed.entry(DISAGG)
    assert [(found.rule, found.details) for found in governed.findings()] == [
        ("graph-coverage", ("1 point (c128)",))
    ]


@pytest.mark.parametrize(("label", "option"), [("mtp", "--dsv4"), ("none", "")])
def test_prompts_that_need_no_chat_template(governed, label, option):
    governed.replace(MASTER, "{ tp: 8, conc", f"{{ tp: 8, spec-decoding: {label}, conc")
    for path in (SCRIPT, SCRIPT.replace(".sh", "_mtp.sh")):
        governed.write(path, f"{SERVE} --speculative-algorithm NGRAM &\nbench --num-prompts 8 {option}\n")
    assert "chat-template" not in [finding.rule for finding in governed.findings()]


def test_a_workflow_may_set_a_scripts_variable(governed):
    governed.write(".github/workflows/sweep.yml", "env:\n  RANKS: 8\n")
    governed.write(SCRIPT, f"set -u\n{SERVE} --port $RANKS\n")
    governed.entry(FIXED)
    assert governed.verdicts() == []


def test_an_append_only_point_that_starts_a_curve_warns(governed):
    row = "{ tp: 8, conc-start: 4, conc-end: 64 }"
    block = f"    - isl: 8192\n      osl: 1024\n      search-space:\n      - {row}\n"
    governed.replace(MASTER, "    - isl: 1024", f"{block}    - isl: 1024")
    governed.entry(FIXED, extra=APPEND_ONLY)
    assert governed.verdicts() == ["warning[append-only]"]


def test_an_entry_starts_with_its_keys(governed):
    governed.append(CHANGELOG, f'\n- description: ["Again."]\n  config-keys: [{FIXED}]\n  pr-link: XXX\n')
    assert governed.verdicts() == ["error[changelog-format]"]


@pytest.mark.parametrize("is_retired", [True, False])
def test_what_is_left_of_a_removed_config(governed, is_retired):
    """A retired config may be kept anywhere, and another table may share a removed config's key."""
    removed, _, kept = governed.read(MASTER).partition("\n\n")
    governed.write(MASTER, kept)
    governed.write("notes.yaml", f"{removed}\n" if is_retired else f"{FIXED}: {{owner: lab}}\n")
    if is_retired:
        governed.entry(FIXED, extra="  retired: true\n")
    assert "config-ungoverned" not in [finding.rule for finding in governed.findings()]
