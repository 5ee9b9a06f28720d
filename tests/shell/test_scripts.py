"""Launch scripts, point by point, through a governed repository."""

import time

import pytest

from tests.governed import AGENTIC, FIXED, MASTER, SCRIPT

FOLDER = SCRIPT.rpartition("/")[0]
START = '#!/bin/bash\nsource "$(dirname "$0")/../../benchmark_lib.sh"\n'
SERVE = 'python3 -m sglang.launch_server --model-path "$MODEL" --port $PORT --tp-size $TP'
LAUNCH = f"""{START}ARGS=()
if [ "$CONC" -ge 32 ]; then
    ARGS+=(--chunked-prefill-size 8192)
fi
export SGLANG_FAST=1
{SERVE} "${{ARGS[@]}}" \\
    --cuda-graph-bs $(seq 1 2) &
bench --num-prompts $((CONC * 10))
"""
ARGS = "script.roles.agg.args."


def with_script(governed, text, **files):
    governed.write(SCRIPT, text)
    for name, content in files.items():
        governed.write(name, content)
    governed.commit()
    return governed


def changes(governed):
    return {event["conc"]: [change["path"] for change in event["changes"]] for event in governed.events()}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("8192", "4096", {conc: [ARGS + "chunked-prefill-size"] for conc in (32, 64)}),
        ("-ge 32", "-ge 16", {16: [ARGS + "chunked-prefill-size"]}),
        ("FAST=1", "FAST=1 SGLANG_NEW=1", {2**n: ["script.roles.agg.env.SGLANG_NEW"] for n in range(2, 7)}),
        ("* 10", "* (CONC == 4 ? 20 : 10)", {4: ["script.client.num-prompts"]}),
        ("ARGS=()", 'ARGS=()\n[ $CONC = 8 ] && pip install x', {8: [f"script:{SCRIPT}"]}),
        ("ARGS=()", 'ARGS=()\necho "starting $MODEL"; unused() { rm x; }; N=3', {}),
        ("$(seq 1 2)", "{1..2}", {}),
        ('[ "$CONC" -ge 32 ]', "((CONC > 16))", {}),
    ],
)  # fmt: skip
def test_an_edit_changes_only_the_points_that_it_reaches_and_names_the_flag(governed, old, new, expected):
    with_script(governed, LAUNCH).replace(SCRIPT, old, new)
    assert changes(governed) == expected


def test_a_rows_edit_is_not_blamed_on_its_script(governed):
    with_script(governed, LAUNCH).replace(MASTER, "{ tp: 8, conc", "{ tp: 4, conc")
    assert changes(governed) == {2**n: ["tp"] for n in range(2, 7)}


def test_diff_and_show_speak_of_flags_with_their_lines(governed):
    with_script(governed, LAUNCH).replace(SCRIPT, "8192", "4096")
    assert "chunked-prefill-size 8192 -> 4096" in governed.govern("diff").stdout
    shown = governed.json("show", f"{FIXED}/1k1k/tp8/c32")
    places = {setting["name"]: (setting["path"], setting["line"]) for setting in shown["settings"]}
    assert places[ARGS + "chunked-prefill-size"] == (SCRIPT, 5)
    assert places[ARGS + "cuda-graph-bs"] == (SCRIPT, 9)
    assert places["script.roles.agg.env.SGLANG_FAST"] == (SCRIPT, 7)
    assert shown["command"][-5:] == ["--chunked-prefill-size", "4096", "--cuda-graph-bs", "1", "2"]


@pytest.mark.parametrize(
    "text",
    [
        'if [ -n "$ON_THIS_HOST" ]; then tune 1; fi',
        "if nvidia-smi | grep -q B200; then :; else tune 1; fi",
        'tune "${KNOB:-1}"',
        "for gpu in $(list); do N=$((N + 1)); done; tune $N",
        "while ! ready; do sleep 1; done",
        "f() { ready && return; tune 1; }; f",
        "LEVEL=1; source /opt/host.sh",
        "trap 'tune 1' EXIT",
        "#SBATCH --gres=gpu:1",
        "cat > tuning.json <<EOF\n[1]\nEOF",
        "OMP_NUM_THREADS=1",
        "STEPS=1; replay",
        "declare -n ref=A; ref=1",
    ],
)
def test_an_edit_that_some_host_would_notice_changes_every_point(governed, text):
    library = {"benchmarks/benchmark_lib.sh": 'replay() { client --steps "$STEPS"; }\n'}
    with_script(governed, f"{START}{text}\n{SERVE}\n", **library)
    governed.write(SCRIPT, f"{START}{text.replace('1', '2')}\n{SERVE}\n")
    assert len(changes(governed)) == 5


def test_a_librarys_pure_helper_is_followed_and_its_other_edits_change_no_point(governed):
    library = "benchmarks/benchmark_lib.sh"
    helpers = "double() { echo $(($1 * 2)); }\nwait_ready() { sleep 1; }\n"
    with_script(
        governed, f"{START}{SERVE} --max-running-requests $(double $CONC)\nwait_ready\n", **{library: helpers}
    )
    assert governed.points(FIXED)[0].launch.roles["agg"].args["max-running-requests"] == 8
    governed.replace(library, "sleep 1", "sleep 2")
    assert governed.verdicts() == ["warning[shared-input]"]


@pytest.mark.parametrize(
    ("text", "files"),
    [
        ('bash "$(dirname "$0")/helper"', {"helper": "#!/bin/bash\ntune\n"}),
        ('python3 "$(dirname "$0")/a.py"', {"a.py": "import b\n", "b.py": "x = 1\n"}),
        ('cp "$(dirname "$0")"/tuned/* /opt', {"tuned/a.json": "{}\n"}),
        ('tune "$(dirname "$0")"/{a,b}.json', {"a.json": "{}\n", "b.json": "{}\n"}),
        ('cd "$(dirname "$0")/tuned" && tune a.json', {"tuned/a.json": "{}\n"}),
        ('export TUNED="$(dirname "$0")/tuned"', {"tuned/a.json": "{}\n"}),
        ('tune "$(dirname "$0")/a b=c,d.json"', {"a b=c,d.json": "{}\n"}),
        ('tune --prompt "$(dirname "$0")/prompt.md"', {"prompt.md": "Hello\n"}),
        ('P=(a); for f in "${P[@]}"; do tune "$(dirname "$0")/$f.json"; done', {"a.json": "{}\n"}),
    ],
)
def test_a_file_that_a_script_reaches_counts(governed, text, files):
    with_script(
        governed, f"{START}{text}\n{SERVE}\n", **{f"{FOLDER}/{name}": body for name, body in files.items()}
    )
    governed.append(f"{FOLDER}/{list(files)[-1]}", "more\n")
    assert len(changes(governed)) == 5


@pytest.mark.parametrize(
    ("text", "severity", "line", "words"),
    [
        (f"if true; then\n{SERVE}\n", "error", 3, "has no `fi`"),
        (f"{SERVE} \\\n  # --fast \\\n  --slow\n", "error", 5, "--slow is run as a command"),
        (f"{SERVE} \\ \n  --slow\n", "error", 3, "a blank follows this backslash"),
        ("set -u\necho $RANKS $HOME $TP\n", "warning", 4, "nothing in the repository sets RANKS"),
        (f'bash "$(dirname "$0")/gone.sh"\n{SERVE}\n', "error", 3, "gone.sh, which is not in the repository"),
        (f'"$(dirname "$0")/plain.sh"\n{SERVE}\n', "error", 3, "plain.sh, which is not executable"),
        (f"{SERVE}\r\n", "error", 3, "CRLF"),
        (f"[ $CONC = 64 ] && exit 1\n{SERVE}\n", "warning", 3, "always exits with status 1"),
    ],
)
def test_a_script_that_cannot_run_is_a_finding(governed, text, severity, line, words):
    with_script(governed, LAUNCH, **{f"{FOLDER}/plain.sh": "tune\n"})
    governed.write(SCRIPT, START + text)
    governed.entry(FIXED)
    (finding,) = [finding for finding in governed.findings() if finding.rule == "script-broken"]
    assert (finding.rule, finding.severity, finding.path, finding.line) == (
        "script-broken",
        severity,
        SCRIPT,
        line,
    )
    assert words in finding.message


def test_a_script_that_loses_its_executable_bit_warns(governed):
    (governed.path / SCRIPT).chmod(0o755)
    governed.commit()
    (governed.path / SCRIPT).chmod(0o644)
    assert governed.verdicts() == ["warning[script-broken]"]


@pytest.mark.parametrize(
    ("length", "expected"), [("2.9", []), ("3.9", ["error[golden-acceptance]"]), ("$AL", [])]
)
def test_a_scripts_acceptance_length_must_be_the_golden_one(governed, length, expected):
    governed.replace(MASTER, ",\n          srt-recipe: agentic.yaml", "")
    governed.replace(MASTER, "  srt-recipe-dir: m\n", "")
    script = "benchmarks/single_node/agentic/m_fp4_b200_mtp.sh"
    governed.write(script, "vllm serve $MODEL -tp $TP\n")
    governed.commit()
    config = f'{{"method": "mtp", "num_speculative_tokens": 3, "synthetic_acceptance_length": {length}}}'
    governed.write(
        script, f'C=$(cat <<E\n{config}\nE\n)\nvllm serve $MODEL -tp $TP --speculative-config "$C"\n'
    )
    governed.entry(AGENTIC)
    assert governed.verdicts() == expected


def test_a_speculating_script_must_keep_the_chat_template(governed):
    governed.replace(MASTER, "{ tp: 8, conc", "{ tp: 8, spec-decoding: mtp, conc")
    script = SCRIPT.replace(".sh", "_mtp.sh")
    governed.write(
        script, f"{SERVE} --speculative-algorithm EAGLE &\nbench --num-prompts 8 --use-chat-template\n"
    )
    governed.commit()
    governed.replace(script, " --use-chat-template", "")
    governed.entry(FIXED)
    assert governed.verdicts() == ["error[chat-template]"]


@pytest.mark.parametrize(
    "text",
    [
        "while :; do :; done",
        "f() { f; f; }; f",
        "A=x; for i in {1..99}; do A=$A$A; done",
        "echo {1..999999999}",
    ],
)
def test_past_a_limit_a_script_counts_by_its_text_and_show_says_where(governed, text):
    governed.replace(MASTER, "conc-end: 64", "conc-end: 4")
    with_script(governed, f"{START}{text}\n{SERVE}\n").append(SCRIPT, "echo done\n")
    started = time.process_time()
    assert changes(governed) == {4: [f"script:{SCRIPT}"]}
    assert time.process_time() - started < 10
    assert f"not evaluated, so its text counts: {SCRIPT}:3" in governed.govern("show", FIXED).stdout


def test_a_patch_counts_only_for_the_points_that_reach_it(governed):
    patch = "fix() { sed -i 1d /sgl-workspace/sglang/python/sglang/a.py; }\n"
    with_script(governed, LAUNCH).replace(SCRIPT, "ARGS=()", f"{patch}[ $TP = 4 ] && fix\nARGS=()")
    assert governed.verdicts() == []
    governed.replace(SCRIPT, "$TP = 4", "$CONC = 4")
    governed.entry(FIXED)
    assert governed.verdicts() == ["error[waiver-missing]"]


@pytest.mark.parametrize(
    ("case", "rule"),
    [("git-apply-from-python", "waiver-missing"), ("patch-in-array-unseen", "changelog-missing")],
)
def test_patches_that_were_once_unseen(corpus, repo, case, rule):
    repo.copy(corpus / "cases" / case / "base")
    repo.commit()
    repo.copy(corpus / "cases" / case / "head")
    assert rule in [finding["rule"] for finding in repo.json("check")["findings"]]


@pytest.mark.parametrize("ratio", ["1", "270"])
def test_the_value_of_one_of_two_flags_is_not_given_to_the_flag_before(governed, ratio):
    choice = f"if probe; then POOL=(--size 270); else POOL=(--ratio {ratio}); fi"
    with_script(governed, f'{START}{choice}\n{SERVE} --layout paged "${{POOL[@]}}"\n')
    assert governed.points(FIXED)[0].launch.roles["agg"].args["layout"] == "paged"
    governed.replace(SCRIPT, "--size 270", "--size 300")
    paths = changes(governed)[4]
    assert ARGS + "size" in paths
    assert ARGS + "layout" not in paths
