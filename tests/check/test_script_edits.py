"""Edits to launch scripts, of kinds that InferenceX has had, through the installed command."""

import pytest

from tests.governed import AGENTIC, DISAGG, DISAGG_RECIPE, FIXED, MASTER, SCRIPT

FOLDER = SCRIPT.rpartition("/")[0]
SERVE = "sglang serve --tp-size $TP"
AGENTIC_SCRIPT = "benchmarks/single_node/agentic/m_fp4_b200_mtp.sh"
SITE = "/usr/local/lib/python3.12/dist-packages"
BY_IMPORT = """\
TARGET=$(python3 -c 'import importlib; print(importlib.import_module("sglang.srt.server_args").__file__)')
cp /tmp/server_args.py "$TARGET"
"""


def findings(repo):
    return repo.json("check")["findings"]


def verdicts(repo):
    return [f"{finding['severity']}[{finding['rule']}]" for finding in findings(repo)]


@pytest.fixture
def agentic(governed):
    """The agentic config, started by a script."""
    governed.replace(MASTER, ",\n          srt-recipe: agentic.yaml", "")
    governed.replace(MASTER, "  srt-recipe-dir: m\n", "")
    return governed


def test_an_edit_in_one_branch_beside_a_refactor_changes_only_that_branchs_points(agentic):
    row = "      - { tp: 4, dp-attn: true, spec-decoding: mtp, kv-offloading: none, conc-list: [32] }\n"
    agentic.replace(MASTER, "      - { tp: 4, spec", f"{row}      - {{ tp: 4, spec")
    serve = """vllm serve $MODEL --compilation-config '{"cudagraph_mode": "'%s'"}'\n"""
    agentic.write(AGENTIC_SCRIPT, serve % "FULL")
    agentic.commit()
    choice = 'MODE=FULL\nif [ "$DP_ATTENTION" != "true" ]; then MODE=PIECEWISE; fi\n'
    agentic.write(AGENTIC_SCRIPT, choice + serve % "$MODE")
    events = agentic.json("diff")["events"]
    assert [event["conc"] for event in events] == [1, 2, 4, 8, 16]
    assert {change["path"] for event in events for change in event["changes"]} == {
        "script.roles.agg.args.compilation-config.cudagraph_mode"
    }


def test_an_append_only_change_may_give_its_new_points_a_branch(agentic):
    agentic.write(AGENTIC_SCRIPT, "vllm serve $MODEL -tp $TP --max-num-seqs 8\n")
    agentic.commit()
    agentic.replace(MASTER, "8, 16] ", "8, 14, 16, 18] ")
    choice = 'SEQS=8\ncase "$CONC" in 14|18) SEQS=32 ;; esac\n'
    agentic.write(AGENTIC_SCRIPT, f"{choice}vllm serve $MODEL -tp $TP --max-num-seqs $SEQS\n")
    agentic.entry(AGENTIC, extra="  append-only: true\n")
    assert verdicts(agentic) == []


def test_a_scripts_acceptance_length_may_not_be_raised(agentic):
    config = '{"method": "mtp", "num_speculative_tokens": 3, "synthetic_acceptance_length": 2.9}'
    agentic.write(AGENTIC_SCRIPT, f"vllm serve $MODEL -tp $TP --speculative-config '{config}'\n")
    agentic.commit()
    agentic.replace(AGENTIC_SCRIPT, "2.9", "3.9")
    agentic.entry(AGENTIC)
    assert verdicts(agentic) == ["error[golden-acceptance]"]


def test_the_chat_template_may_not_be_dropped(governed):
    governed.replace(MASTER, "{ tp: 8, conc", "{ tp: 8, spec-decoding: mtp, conc")
    script = SCRIPT.replace(".sh", "_mtp.sh")
    governed.write(
        script, f"{SERVE} --speculative-algorithm EAGLE &\nbench --num-prompts 8 --use-chat-template\n"
    )
    governed.commit()
    governed.replace(script, " --use-chat-template", "")
    governed.entry(FIXED)
    assert verdicts(governed) == ["error[chat-template]"]


@pytest.mark.parametrize(
    "patch", [BY_IMPORT, f"rm {SITE}/sglang/a.py\n", f"dd if=/tmp/a of={SITE}/sglang/a.py\n"]
)
def test_overwriting_or_deleting_an_engines_file_needs_a_waiver(governed, patch):
    governed.write(SCRIPT, f"{patch}{SERVE}\n")
    governed.entry(FIXED)
    assert verdicts(governed) == ["error[waiver-missing]"]


def test_each_thing_that_a_script_reaches_changes_its_points(governed):
    """Each way leads to the script of one config, so one run shows which of them are followed."""
    here = '"$(dirname "$0")"'
    ways = {
        "gres": ("#SBATCH --gres=gpu:1", {}),
        "bare": (f"bash {here}/helper", {"helper": "#!/bin/bash\ntune 1\n"}),
        "imported": (f"python3 {here}/first.py", {"first.py": "import second\n", "second.py": "x = 1\n"}),
        "star": (f"cp {here}/star/* /opt", {"star/a.json": "[1]\n"}),
        "braces": (f"tune {here}/{{a,b}}.json", {"a.json": "[0]\n", "b.json": "[1]\n"}),
        "moved": (f"cd {here}/moved && tune c.json", {"moved/c.json": "[1]\n"}),
        "exported": (f"export TUNED={here}/exported", {"exported/d.json": "[1]\n"}),
        "odd": (f"tune {here}/'e f=g,h.json'", {"e f=g,h.json": "[1]\n"}),
        "prompt": (f"tune --prompt {here}/prompt.md", {"prompt.md": "Count to 1\n"}),
    }
    config = governed.read(MASTER).partition("\n\n")[0].replace("conc-end: 64", "conc-end: 4")
    files = {}
    for name, (line, reached) in ways.items():
        governed.append(MASTER, f"\n{config.replace(FIXED, name).replace('prefix: m', f'prefix: {name}')}\n")
        files |= {f"{name}_fp8_b200.sh": f"#!/bin/bash\n{line}\n{SERVE}\n", **reached}
    for path, text in files.items():
        governed.write(f"{FOLDER}/{path}", text)
    governed.commit()
    for path, text in files.items():
        governed.write(f"{FOLDER}/{path}", text.replace("1", "2"))
    assert sorted(event["config"] for event in governed.json("diff")["events"]) == sorted(ways)


def test_a_script_in_a_recipes_quoted_command_changes_its_points(governed):
    governed.append(DISAGG_RECIPE, """  command: bash -c 'bash "/infmax-workspace/tools/client.sh"'\n""")
    governed.write("tools/client.sh", "bench 1\n")
    governed.commit()
    governed.write("tools/client.sh", "bench 2\n")
    assert [(found["rule"], found["config"]) for found in findings(governed)] == [
        ("changelog-missing", DISAGG)
    ]


def test_each_script_that_cannot_run_is_named_with_its_line(governed):
    broken = {
        "unclosed": (f"if true; then\n{SERVE}\n", 1),
        "comment": (f"{SERVE} \\\n  # --fast \\\n  --slow\n", 3),
        "blank": (f"{SERVE} \\ \n  --slow\n", 1),
        "unset": (f"set -u\n{SERVE} --port $RANKS\n", 2),
        "missing": (f'bash "$(dirname "$0")/gone.sh"\n{SERVE}\n', 1),
        "crlf": (f"{SERVE}\r\n", 1),
    }
    config = governed.read(MASTER).partition("\n\n")[0].replace("conc-end: 64", "conc-end: 4")
    (governed.path / SCRIPT).chmod(0o755)
    governed.commit()
    (governed.path / SCRIPT).chmod(0o644)
    expected = [(SCRIPT, 1)]
    for name, (text, line) in broken.items():
        governed.append(MASTER, f"\n{config.replace(FIXED, name).replace('prefix: m', f'prefix: {name}')}\n")
        governed.write(f"{FOLDER}/{name}_fp8_b200.sh", text)
        expected.append((f"{FOLDER}/{name}_fp8_b200.sh", line))
    places = [
        (found["path"], found["line"]) for found in findings(governed) if found["rule"] == "script-broken"
    ]
    assert sorted(places) == sorted(expected)


@pytest.mark.parametrize(
    ("line", "errors"),
    [("UNBUFFERED=0 monitor", []), ("UNBUFFERED=0; monitor", ["error[changelog-missing]"])],
)
def test_a_variable_that_a_library_gives_to_one_program_does_not_reach_the_engine(governed, line, errors):
    library = "benchmarks/benchmark_lib.sh"
    governed.write(library, "start_monitor() { monitor; }\n")
    source = 'source "$(dirname "$0")/../../benchmark_lib.sh"'
    governed.write(SCRIPT, f"{source}\nexport UNBUFFERED=1\nstart_monitor\n{SERVE}\n")
    governed.commit()
    governed.replace(library, "{ monitor", f"{{ {line}")
    assert verdicts(governed) == [*errors, "warning[shared-input]"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("""print('echo "no model in table.yaml"; exit 1')""", []),
        ("""print('echo "table.yaml" | xargs cat')""", ["error[changelog-missing]"]),
        ("print(open('table.yaml').read())", ["error[changelog-missing]"]),
    ],
)
def test_a_file_that_inline_python_only_mentions_in_a_message_is_no_input(governed, code, expected):
    governed.write(f"{FOLDER}/table.yaml", "seqs: 1\n")
    governed.write(SCRIPT, f"eval \"$(python3 - <<'PY'\n{code}\nPY\n)\"\n{SERVE}\n")
    governed.commit()
    governed.write(f"{FOLDER}/table.yaml", "seqs: 2\n")
    assert verdicts(governed) == expected


@pytest.mark.parametrize(
    ("call", "lines"),
    [
        ("require_tp 4", [2]),
        ("if require_tp 4; then tune; fi", [2]),
        ("require_tp 8", []),
        ('require_tp "$HOSTS_TP"', []),
        ('if [ -n "$STRICT" ]; then require_tp 4; fi', []),
        ("(require_tp 4)", []),
    ],
)
def test_a_librarys_helper_that_is_sure_to_refuse_the_row_is_named_at_its_call(governed, call, lines):
    governed.write("benchmarks/benchmark_lib.sh", 'require_tp() { [ "$TP" = "$1" ] || exit 1; }\n')
    governed.commit()
    governed.write(SCRIPT, f'source "$(dirname "$0")/../../benchmark_lib.sh"\n{call}\n{SERVE}\n')
    governed.entry(FIXED)
    places = [(found["severity"], found["rule"], found["line"]) for found in findings(governed)]
    assert places == [("warning", "script-broken", line) for line in lines]
