"""Mistakes in a recipe or a script that stop a job, or spoil its eval, once it has its GPUs."""

import pytest

from tests.governed import DISAGG, DISAGG_RECIPE, FIXED, MASTER, SCRIPT

LAUNCHER = "runners/launch_gb200-lab.sh"
INJECTING = '"SYNTHETIC_ACCEPTANCE=true", "SYNTHETIC_ACCEPTANCE_LENGTH={}", '
SPECULATION = "      speculative-algorithm: EAGLE\n      speculative-num-steps: 3\n"
SIMULATING = f"""\
model: {{container: dynamo}}
backend:
  type: sglang
  decode_environment: {{SGLANG_SIMULATE_ACC_LEN: '2.9'}}
  sglang_config:
    prefill: {{tp-size: 4}}
    decode:
      tp-size: 8
{SPECULATION}"""
TRTLLM = """\
model: {path: m-fp4}
backend:
  type: trtllm
  trtllm_config:
    prefill: {tensor_parallel_size: 4, moe_expert_parallel_size: 1}
    decode: {tensor_parallel_size: 8, moe_expert_parallel_size: 1}
benchmark: {type: custom, env: {SERVED_MODEL_NAME: NAME_ASKED}}
"""


def verdicts(repo):
    return [f"{finding['severity']}[{finding['rule']}]" for finding in repo.json("check")["findings"]]


@pytest.fixture
def agentic(governed):
    """The multi-node config, made agentic."""
    fixed = "fixed-seq-len:\n    - isl: 8192\n      osl: 1024\n      search-space:\n      - conc-list"
    replay = "agentic-coding:\n    - search-space:\n      - spec-decoding: mtp\n        conc-list"
    governed.replace(MASTER, fixed, replay)
    governed.replace(MASTER, "runner: gb200", "runner: cluster:gb200-lab")
    governed.replace("configs/runners.yaml", "  gb200:", "  cluster:gb200-lab:")
    return governed


@pytest.mark.parametrize(("ending", "expected"), [("", ["error[script-broken]"]), ("    done\n", [])])
def test_a_recipes_own_command_must_parse(governed, ending, expected):
    governed.append(DISAGG_RECIPE, f"  command: |\n    for c in 8 16; do\n      bench $c\n{ending}")
    governed.entry(DISAGG)
    assert verdicts(governed) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ('"{"threads": 8}"', ["error[script-broken]"]),
        ("""'{"threads": 8}'""", []),
        (r'"{\"threads\": $CORES}"', []),
    ],
)
def test_a_scripts_quoting_must_leave_json_whole(governed, value, expected):
    governed.write(SCRIPT, f"sglang serve --tp-size $TP --model-loader-extra-config {value}\n")
    governed.entry(FIXED)
    assert verdicts(governed) == expected


@pytest.mark.parametrize(
    ("alias", "expected"), [("bigm", ["warning[recipe-unresolved]"]), ("big-m", []), ("elsewhere", [])]
)
def test_a_model_alias_is_spelled_as_the_launcher_spells_it(governed, alias, expected):
    governed.write(LAUNCHER, 'if [[ $MODEL_PREFIX == "bigm" ]]; then\n  export ALIAS="big-m"\nfi\n')
    governed.commit()
    governed.replace(DISAGG_RECIPE, "model:\n", f"model:\n  path: {alias}\n")
    governed.entry(DISAGG)
    assert verdicts(governed) == expected


@pytest.mark.parametrize(
    ("asked", "expected"), [("M-NV", ["warning[recipe-mismatch]"]), ("M-NVFP4", []), ("M", [])]
)
def test_the_client_asks_for_a_folder_that_the_launcher_has(governed, asked, expected):
    governed.write(LAUNCHER, "export MODEL_PATH=/models/M-NVFP4\n")
    governed.commit()
    governed.write(DISAGG_RECIPE, TRTLLM.replace("NAME_ASKED", asked))
    governed.entry(DISAGG)
    assert verdicts(governed) == expected


@pytest.mark.parametrize(
    ("launcher", "setting", "expected"),
    [
        ("", "", ["warning[golden-acceptance]"]),
        ("", INJECTING.format(2.9), ["warning[golden-acceptance]"]),
        ("[ $EVAL_ONLY = true ] && sed -i /SGLANG_SIMULATE_ACC_LEN/d $CONFIG_FILE\n", "", []),
        ("", '"EVAL_CONFIG_FILE=recipes/m/eval.yaml", ', []),
    ],
)
def test_an_eval_job_must_not_inherit_simulated_acceptance(agentic, launcher, setting, expected):
    agentic.replace(MASTER, '"CONFIG_FILE', f'{setting}"CONFIG_FILE')
    agentic.append(LAUNCHER, launcher)
    agentic.write(DISAGG_RECIPE, SIMULATING.replace("SGLANG_SIMULATE_ACC_LEN", "OTHER"))
    agentic.commit()
    agentic.write(DISAGG_RECIPE, SIMULATING)
    agentic.entry(DISAGG)
    assert verdicts(agentic) == expected


def test_the_length_that_a_row_asks_the_launcher_for_is_the_golden_one(agentic):
    agentic.write(DISAGG_RECIPE, SIMULATING.replace("SGLANG_SIMULATE_ACC_LEN", "OTHER"))
    agentic.commit()
    agentic.replace(MASTER, '"CONFIG_FILE', f'{INJECTING.format(3.5)}"CONFIG_FILE')
    agentic.entry(DISAGG)
    assert verdicts(agentic) == ["error[golden-acceptance]"]
