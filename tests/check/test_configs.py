"""Rules on masters and recipes. Each case gives the whole list of findings, so an extra one fails."""

import pytest

from tests.governed import AGENTIC, DISAGG, DISAGG_RECIPE, FIXED, MASTER, RECIPE, SCRIPT

ROW = "{ tp: 8, conc-start: 4, conc-end: 64 }"
ENV = "NCCL_DEBUG: WARN"
SPECULATION = '"num_speculative_tokens": 3'


def row(fields):
    return MASTER, ROW, ROW.replace("tp: 8", fields)


def env(line):
    return RECIPE, ENV, f"{ENV}\n        {line}"


def arg(line):
    return RECIPE, "max-num-seqs: 4", f"max-num-seqs: 4\n        {line}"


def script(line):
    return SCRIPT, "serve --tp", f"{line}\nserve --tp"


CASES = {
    "error[yaml-invalid]": [
        (MASTER, ROW, "{ tp: 8"),
        (RECIPE, "base:", "<<<<<<< HEAD\nbase:"),
        ("configs/runners.yaml", "labels:", "labels: ["),
        script("<<<<<<< HEAD\nA=1\n=======\nA=2\n>>>>>>> main"),
    ],
    "error[duplicate-key]": [row("tp: 4, tp: 8"), env(ENV)],
    "error[schema]": [
        row("tp: '8'"),
        row("tp: 0"),
        row("tp: 8.0"),
        row("ep: 8"),
        row("tp: 8, dp-atn: true"),
        row("tp: 8, dp_attn: true"),
        row("tp: 8, dcp-size: 3"),
        row("tp: 8, spec-decoding: eagle"),
        row("tp: 8, conc-list: [4]"),
        row("tp: 8, power: true"),
        (MASTER, "conc-end: 64", "conc-end: 2"),
        (MASTER, "conc-end: 64", "conc-end: 1000000000000000000000"),
        (MASTER, "  precision: fp8\n", ""),
        (MASTER, "  multinode: false\n", "  multinode: false\n  disagg: true\n"),
        (MASTER, "fixed-seq-len:", "fixed:"),
        (MASTER, "runner: cluster:b200-lab", "runner: b200"),
        (MASTER, "kv-offloading: none", "kv-offloading: none, kv-offload-backend: { name: native }"),
        (MASTER, "dram-utilization: 0.6", "dram-utilization: 60"),
        (MASTER, "decode: { num-worker: 2", "decode: { hardware: gb200, num-worker: 2"),
        (MASTER, "v0.5.1", "v0.5.1”"),
        (MASTER, "lmsysorg/sglang:v0.5.1", "'lmsysorg/sglang: v0.5.1'"),
        (MASTER, "lmsysorg/sglang:v0.5.1", "pypi:sglang=0.5.1"),
        arg("--enforce-eager: true"),
        (RECIPE, "      args:\n        max-num-seqs: 8", "      arg:\n        max-num-seqs: 8"),
        (RECIPE, "      args:\n        max-num-seqs: 8", "      args: { max-num-seqs:8 }"),
        (RECIPE, "      args:\n        max-num-seqs: 8", "      args: { max-num-seqs\uff1a8 }"),
        (RECIPE, f"env:\n        {ENV}", "env: [NCCL_DEBUG=WARN]"),
        (RECIPE, "[4, 8, 16, 32]", "[4, 8,, 32]"),
    ],
    "warning[schema]": [row("tp: 8, flavour: mint"), (MASTER, "runner: b200\n", "runner: b200-lab\n")],
    "error[placeholder]": [
        (MASTER, "lmsysorg/sglang:v0.5.1", "TBD"),
        (MASTER, "v0.5.1", "nightly-tbd"),
        (MASTER, "v0.5.1", "<fill in>"),
        (MASTER, "model: lab/M", "model: PLACEHOLDER"),
        env("TOKENIZER: todo"),
        (RECIPE, '"method": "mtp"', '"model": "org/XXX", "method": "mtp"'),
        script("DRAFT=TBD"),
    ],
    "error[recipe-unresolved]": [
        (MASTER, "agentic.yaml", "absent.yaml"),
        (MASTER, "agentic.yaml", "agentic.yaml:override_absent"),
        (MASTER, "[1, 2, 4, 8, 16]", "[1, 2, 4, 8, 16, 32]"),
        (MASTER, "tp: 4, spec", "tp: 4, dcp-size: 4, spec"),
        (RECIPE, "['1', '2', '4', '8']", "['1', '2', '4', '8', '16']"),
        (MASTER, "precision: fp8", "precision: bf16"),
    ],
    "warning[recipe-unresolved]": [
        (MASTER, "recipes/m/1p2d.yaml", "recipes/elsewhere.yaml"),
        (RECIPE, "  engine: vllm", "  engine: vllm\n  setup_script: elsewhere.sh"),
    ],
    "error[recipe-mismatch]": [
        (MASTER, "runtime:1.0.1", "runtime:1.0.2"),
        (DISAGG_RECIPE, "runtime:1.0.1", "runtime:1.0.2"),
        (DISAGG_RECIPE, "decode_workers: 2", "decode_workers: 3"),
        (MASTER, "num-worker: 2, tp: 8", "num-worker: 2, tp: 4"),
        (MASTER, "tp: 8, ep: 1, dp-attn", "tp: 8, ep: 8, dp-attn"),
        (DISAGG_RECIPE, "8x16x32x64x128", "64x128"),
        (DISAGG_RECIPE, "isl: 8192", "isl: 1024"),
        (DISAGG_RECIPE, "9472", "9000"),
        (RECIPE, "  engine: vllm", "  engine: vllm\n  model: {container: 'vllm/vllm-openai:v0.19.0'}"),
    ],
    "error[forbidden-setting]": [
        env("SGLANG_NVFP4_CKPT_FP8_NEXTN_MOE: '1'"),
        (RECIPE, "  engine: vllm", "  engine: vllm\n  environment: {SGLANG_NVFP4_CKPT_FP8_NEXTN_MOE: 1}"),
        script("export SGLANG_NVFP4_CKPT_FP8_NEXTN_MOE=1"),
        script("export SGLANG_SIMULATE_ACC_LEN=2.5"),
        (MASTER, '["CONFIG_FILE', '["SYNTHETIC_ACCEPTANCE=true", "CONFIG_FILE'),
    ],
    "warning[forbidden-setting]": [
        arg("hf_overrides: '{\"layers\": 2}'"),
        (SCRIPT, "--mem", "--json-model-override-args x --mem"),
    ],
    "error[golden-acceptance]": [
        (RECIPE, SPECULATION, '"num_speculative_tokens": 2'),
        (RECIPE, SPECULATION, f'{SPECULATION}, "synthetic_acceptance_length": 3.5'),
        ("golden_al_distribution/m_mtp.yaml", "3: 2.9", "3: 4.5"),
    ],
    "warning[graph-coverage]": [
        (RECIPE, "max-num-seqs: 8", "max-num-seqs: 9"),
        (RECIPE, SPECULATION, '"num_speculative_tokens": 5'),
    ],
    "warning[image-source]": [(MASTER, "lmsysorg/sglang", "someone/sglang")],
    "warning[curve-points]": [(MASTER, "conc-end: 64", "conc-end: 32")],
    "warning[duplicate-point]": [(MASTER, ROW, f"{ROW}\n      - {{ tp: 8, conc-list: [64] }}")],
    "warning[ambiguous-scalar]": [env("NCCL_P2P: off"), env("TIMEOUT: 1e5"), env("MASK: 010")],
    "warning[shared-input]": [
        ("runners/launch_b200-lab.sh", "srun", "srun -v"),
        ("benchmarks/benchmark_lib.sh", "3", ""),
    ],
    None: [
        (MASTER, "v0.5.1", "v0.5.2  # TODO: bump again"),
        (MASTER, "lmsysorg/sglang:v0.5.1", "docker.io/lmsysorg/sglang:v0.5.2"),
        (DISAGG_RECIPE, "nvcr.io/nvidia/runtime:1.0.1", "dynamo-vllm"),
        (DISAGG_RECIPE, "runtime:1.0.1", "runtime:1.0.1@sha256:" + "a" * 64),
        (RECIPE, SPECULATION, f'{SPECULATION}, "synthetic_acceptance_length": 2.9'),
        env("SGLANG_NVFP4_CKPT_FP8_NEXTN_MOE: '0'"),
        env("PREAMBLE: cd $(mktemp -d out-XXXXXX)"),
        env("END: </think>"),
        env("PORT: '{port}'"),
        (RECIPE, "  engine: vllm", "  engine: vllm\n  health_check: {max_attempts: 9}"),
        (MASTER, "lmsysorg/sglang:v0.5.1", "pypi:sglang[all]==0.5.1"),
        script("# TODO: --hf-overrides\nOUT=$(mktemp out-XXXXXX)"),
        ("runners/launch_b200-lab.sh", "srun", "# Why.\nsrun"),
    ],
}


@pytest.mark.parametrize(
    ("expected", "edit"),
    [(expected, edit) for expected, edits in CASES.items() for edit in edits],
    ids=lambda value: value and str(value[2] if isinstance(value, tuple) else value)[-40:],
)
def test_an_edit_gets_exactly_its_finding(governed, expected, edit):
    governed.replace(*edit)
    governed.entry("m-*")
    assert governed.verdicts() == ([expected] if expected else [])


def test_a_finding_points_at_the_value_in_the_layer_that_sets_it(governed):
    governed.replace(RECIPE, "max-num-seqs: 8", "max-num-seqs: 9")
    governed.entry(AGENTIC)
    (finding,) = governed.findings()
    assert (finding.path, finding.config, finding.details) == (RECIPE, AGENTIC, ("1 point (c16)",))
    assert "max-num-seqs: 9" in governed.read(RECIPE).splitlines()[finding.line - 1]


def test_an_old_fault_is_silent_and_hides_no_new_one(governed):
    governed.replace(DISAGG_RECIPE, "runtime:1.0.1", "runtime:0.9.0")
    governed.commit()
    governed.replace(DISAGG_RECIPE, "9472", "9500")
    governed.entry(DISAGG)
    assert governed.verdicts() == []
    assert governed.verdicts(audit=True) == ["error[recipe-mismatch]"]
    governed.replace(MASTER, "runtime:1.0.1", "runtime:1.0.2")
    assert governed.verdicts() == ["error[recipe-mismatch]"]


def test_a_variant_that_deletes_a_banned_setting_is_clean(governed):
    governed.replace(*env("SGLANG_NVFP4_CKPT_FP8_NEXTN_MOE: '1'"))
    governed.replace(
        RECIPE, "max-num-seqs: 8", "max-num-seqs: 8\n      env: {SGLANG_NVFP4_CKPT_FP8_NEXTN_MOE: null}"
    )
    governed.entry(AGENTIC)
    assert [finding.details for finding in governed.findings()] == [("4 points (c1, c2, c4, c8)",)]


def test_a_key_in_two_masters_is_a_duplicate(governed):
    governed.write("configs/amd-master.yaml", governed.read(MASTER).partition("\n\n")[0] + "\n")
    assert [(found.rule, found.config) for found in governed.findings()] == [("duplicate-key", FIXED)]


def test_a_fixed_row_that_counts_its_ranks_in_ep_alone_only_warns(governed):
    governed.replace(
        DISAGG_RECIPE, "tensor-parallel-size: 4", "data-parallel-size: 4\n      enable-expert-parallel: true"
    )
    governed.replace(
        MASTER,
        "tp: 4\n          ep: 1\n          dp-attn: false",
        "tp: 1\n          ep: 4\n          dp-attn: true",
    )
    governed.entry(DISAGG)
    assert governed.verdicts() == ["warning[recipe-mismatch]"]


def test_a_curve_spans_config_keys(governed):
    twin = (
        governed.read(MASTER)
        .partition("\n\n")[0]
        .replace(FIXED, "twin")
        .replace(ROW, "{ tp: 4, conc-list: [4] }")
    )
    governed.append(MASTER, f"\n{twin}\n")
    governed.entry("twin")
    assert governed.verdicts() == ["warning[retired-scenario]"]


def test_a_shared_edit_is_one_warning_with_the_count(governed):
    governed.replace("runners/launch_gb200-lab.sh", "apply", "apply -v")
    assert "reaching up to 5 points" in governed.findings()[0].message
    governed.replace("benchmarks/benchmark_lib.sh", "python3", "python")
    assert [finding.message for finding in governed.findings()] == [
        "2 shared inputs changed, reaching up to 15 points"
    ]


def test_repairing_a_master_says_that_its_points_were_not_compared(governed):
    clean = governed.read(MASTER)
    governed.append(MASTER, "broken: [\n")
    governed.commit()
    governed.write(MASTER, clean)
    assert governed.verdicts() == ["warning[yaml-invalid]"]


def test_the_stream_interval_is_limited_only_in_the_layout_that_has_that_rule(corpus_change):
    repo = corpus_change("4887")
    (recipe,) = repo.git("ls-files", "*-mtp/agentic.yaml").splitlines()
    for interval, rules in ((60, []), (61, ["forbidden-setting"])):
        repo.write(recipe, repo.read(recipe).replace("stream-interval: 60", "stream-interval: 10"))
        repo.replace(recipe, "stream-interval: 10", f"stream-interval: {interval}")
        assert [
            found["rule"] for found in repo.json("check")["findings"] if found["severity"] == "error"
        ] == rules


def test_a_new_concurrency_only_warns_of_its_rows_old_fault(governed):
    governed.replace(*script("export SGLANG_NVFP4_CKPT_FP8_NEXTN_MOE=1"))
    governed.commit()
    governed.replace(MASTER, "conc-end: 64", "conc-end: 128")
    governed.entry(FIXED, extra="  append-only: true\n")
    assert governed.verdicts() == ["warning[forbidden-setting]", "warning[retired-scenario]"]


def test_a_fault_at_one_concurrency_does_not_excuse_it_at_another(governed):
    banned = "{env: {SGLANG_NVFP4_CKPT_FP8_NEXTN_MOE: '1'}}"

    def variant(conc):
        return f"override_c{conc}:\n  roles: {{agg: {banned}}}\n  benchmark: {{env: {{CONC: '{conc}'}}}}\n"

    governed.append(RECIPE, variant(32))
    governed.replace(MASTER, "[1, 2, 4, 8, 16]", "[1, 2, 4, 8, 16, 32]")
    governed.commit()
    governed.append(RECIPE, variant(48))
    governed.replace(MASTER, "16, 32]", "16, 32, 48]")
    governed.entry(AGENTIC)
    assert governed.verdicts() == ["error[forbidden-setting]"]


def test_deleting_a_recipe_or_setup_script_in_use_is_an_error(governed):
    setup = "benchmarks/multi_node/srt-slurm-recipes/configs/setup.sh"
    governed.write(setup, "ulimit -l unlimited\n")
    governed.append(DISAGG_RECIPE, "setup_script: setup.sh\n")
    governed.commit()
    governed.entry(DISAGG)
    for path in (setup, DISAGG_RECIPE):
        governed.git("rm", "-q", path)
        assert governed.verdicts() == ["error[recipe-unresolved]"]


def test_broken_json_is_named_though_its_variant_no_longer_binds(governed):
    governed.replace(RECIPE, '"mtp", ', '"mtp" ')
    governed.entry(AGENTIC)
    assert "speculative-config is not valid JSON" in " ".join(found.message for found in governed.findings())


def test_flags_written_as_a_list_are_named(repo):
    repo.govern("init")
    repo.commit()
    text = repo.read("recipes/smol/vllm.yaml")
    repo.write("recipes/smol/vllm.yaml", text.replace("      args:", "      args: [--x]\n      unused:", 1))
    messages = [found["message"] for found in repo.json("check")["findings"] if found["rule"] == "schema"]
    assert "roles.agg.args must be a mapping" in messages[0]


def test_a_ban_may_be_written_with_its_dashes(governed):
    governed.write("govern.toml", 'format = 1\n[[policy.forbidden]]\nnames = ["--enforce-eager"]\n')
    governed.commit()
    governed.replace(*arg("enforce-eager: true"))
    governed.entry(AGENTIC)
    assert governed.verdicts() == ["error[forbidden-setting]"]


def test_removing_every_golden_curve_warns(governed):
    governed.git("rm", "-rq", "golden_al_distribution")
    governed.entry(AGENTIC)
    assert governed.verdicts() == ["warning[golden-acceptance]"]


def test_a_finding_names_every_file_that_has_the_fault(governed):
    governed.write(DISAGG_RECIPE.replace("1p2d", "more"), governed.read(DISAGG_RECIPE))
    text = governed.read(MASTER)
    governed.append(MASTER, text[text.index("      - conc-list: [8,") :].replace("1p2d", "more"))
    governed.commit()
    governed.replace(MASTER, "runtime:1.0.1", "runtime:1.0.2")
    governed.entry(DISAGG)
    (finding,) = governed.findings()
    assert (finding.path, finding.details[-1]) == (
        DISAGG_RECIPE,
        f"also in {DISAGG_RECIPE.replace('1p2d', 'more')}",
    )
