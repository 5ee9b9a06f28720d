"""An edit is never missed, and none is made up."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import govern
from tests.governed import AGENTIC, CHANGELOG, DISAGG, DISAGG_RECIPE, FIXED, MASTER, RECIPE, SCRIPT

ARGUMENT = "        max-num-seqs: 4\n"
VARIABLE = "        NCCL_DEBUG: WARN\n"


def errors(repo):
    done = repo.json("check")
    return [(found["rule"], found["config"]) for found in done["findings"] if found["severity"] == "error"]


def fingerprints(repo, *options):
    return {point["id"]: point["fingerprint"] for point in repo.json("points", *options)["points"]}


def command(repo):
    return repo.json("show", f"{AGENTIC}/*/c1")["command"]


@pytest.mark.parametrize(
    ("key", "broken", "edited", "old", "new"),
    [
        (AGENTIC, ("  precision: fp4\n", ""), RECIPE, "max-num-seqs: 4", "max-num-seqs: 3"),
        (AGENTIC, ("  srt-recipe-dir: m\n", "  srt-recipe-dir: [m]\n"), RECIPE, "WARN", "INFO"),
        (AGENTIC, ("  precision: fp4\n", ""), MASTER, "v0.20.1", "v0.20.2"),
        (AGENTIC, ("{ tp: 4, spec", "{ tp: 2, spec"), RECIPE, "max-num-seqs: 4", "max-num-seqs: 3"),
        (AGENTIC, ("{ tp: 4, spec", "{ tp: 2, spec"), "golden_al_distribution/m_mtp.yaml", "2.9", "2.8"),
        (FIXED, ("  precision: fp8\n", ""), SCRIPT, "0.8", "0.9"),
        (DISAGG, ("num-worker: 2,", "num-worker: two,"), DISAGG_RECIPE, "9472", "9500"),
    ],
)
def test_an_edit_to_what_may_feed_a_config_that_cannot_be_read_is_a_change(
    governed, key, broken, edited, old, new
):
    governed.replace(MASTER, *broken)
    governed.commit()
    governed.append(edited, "# A comment.\n")
    assert governed.verdicts() == []

    governed.replace(edited, old, new)
    assert errors(governed) == [("changelog-missing", key)]
    assert "no point changed" not in governed.govern("diff").stdout.splitlines()

    governed.entry(key)
    done = governed.govern("check")
    assert done.returncode == 0 and "base has this too" in done.stdout


def test_a_master_that_never_parsed_does_not_let_a_recipe_edit_pass(governed):
    governed.append(MASTER, "broken: [\n")
    governed.commit()
    governed.replace(RECIPE, "WARN", "INFO")
    assert errors(governed) == [("yaml-invalid", None)]


def test_the_setup_script_of_a_recipe_that_never_parsed_still_counts(governed):
    setup = "benchmarks/multi_node/srt-slurm-recipes/configs/up.sh"
    governed.write(setup, "export A=1\n")
    governed.append(RECIPE, "  setup_script: [up.sh\n")
    governed.commit()
    governed.replace(setup, "A=1", "A=2")
    assert ("changelog-missing", AGENTIC) in errors(governed)


def test_with_no_rule_for_scripts_any_script_may_be_the_one_that_runs(governed):
    governed.write("govern.toml", '[layout]\nmasters = ["configs/*-master.yaml"]\n')
    governed.commit()
    governed.replace(SCRIPT, "0.8", "0.9")
    assert errors(governed) == [("changelog-missing", FIXED)]


@pytest.fixture
def two_masters(governed):
    first, rest = governed.read(MASTER).split("\n\n", 1)
    governed.write(MASTER, rest)
    governed.write("configs/other-master.yaml", first + "\n")
    governed.commit()
    governed.replace("configs/other-master.yaml", "v0.5.1", "v0.5.2")
    return governed


@pytest.mark.parametrize("name", ["configs/other-master.yml", "elsewhere/other.txt"])
def test_a_renamed_master_is_an_error(two_masters, name):
    os.renames(two_masters.path / "configs/other-master.yaml", two_masters.path / name)
    assert errors(two_masters) == [("config-ungoverned", FIXED)]


NARROW = f'preset = "inferencex"\n[layout]\nmasters = ["{MASTER}"]\n'


def test_narrowing_the_masters_is_an_error(two_masters):
    two_masters.write("govern.toml", 'preset = "inferencex"\n')
    two_masters.commit()
    two_masters.write("govern.toml", NARROW)
    assert ("config-ungoverned", FIXED) in errors(two_masters)


def test_first_settings_that_leave_out_a_master_warn_and_fail_beside_an_edit_to_it(two_masters):
    two_masters.write("govern.toml", NARROW)
    assert errors(two_masters) == [("config-ungoverned", None)]
    two_masters.replace("configs/other-master.yaml", "v0.5.2", "v0.5.1")
    assert two_masters.verdicts() == ["warning[config-ungoverned]"]


def test_a_config_may_be_archived_or_deleted(two_masters):
    os.renames(two_masters.path / "configs/other-master.yaml", two_masters.path / "configs/deprecated/a.yaml")
    two_masters.write("docs/owners.yaml", f"{FIXED}:\n  team: serving\n")
    assert errors(two_masters) == []


@pytest.mark.parametrize(
    ("setting", "path"),
    [
        ("config: conf/vllm.yaml", "conf/vllm.yaml"),
        ("chat-template: ./t/my chat.jinja", "t/my chat.jinja"),
        ("chat-template: plain", "plain"),
        ("lora-modules: [a=adapters/a.json]", "adapters/a.json"),
        ("tokenizer: tok/", "tok/vocab.txt"),
        ("""additional-config: '{"table": "t/table.csv"}'""", "t/table.csv"),
        ("plugin: /configs/plugin.py", "benchmarks/multi_node/srt-slurm-recipes/configs/plugin.py"),
        ("config: conf/outer.yaml", "t/inner.jinja"),
    ],
)
def test_a_file_that_a_flag_names_is_a_part_of_the_point(governed, setting, path):
    governed.replace(RECIPE, ARGUMENT, f"{ARGUMENT}        {setting}\n")
    governed.write("conf/outer.yaml", "chat-template: t/inner.jinja\n")
    governed.write(path, "size: 1\n")
    governed.commit()
    governed.write(path, "size: 2\n")
    assert [event["changes"][0]["path"] for event in governed.events()] == [f"script:{path}"] * 5


@pytest.mark.slow
def test_only_the_content_of_a_large_trace_decides(governed):
    size = 17 * 2**20
    governed.replace(RECIPE, "CONC: '16'", "CONC: '16'\n      TRACE_FILE: traces/day.jsonl")
    governed.write("traces/day.jsonl", b"a" * size)
    uncommitted = fingerprints(governed)
    governed.commit()
    os.utime(governed.path / "traces/day.jsonl", (1, 1))
    assert (fingerprints(governed), governed.events()) == (uncommitted, [])
    governed.write("traces/day.jsonl", b"b" * size)
    assert [event["conc"] for event in governed.events()] == [16]


@pytest.mark.parametrize(
    ("place", "old", "new", "differs"),
    [
        (ARGUMENT, "sizes: [1, 2]", "sizes: '[1, 2]'", True),
        (ARGUMENT, "enforce-eager: true", "enforce-eager: true\n        enforce_eager: false", True),
        (ARGUMENT, "enforce-eager: true", "enforce-eager: 'true'", True),
        (ARGUMENT, "seed: 1", "seed: 1.0", True),
        (VARIABLE, "A: null", "A: None", True),
        (VARIABLE, "A: true", "A: 'true'", True),
        (VARIABLE, "A: true", "A: 'True'", False),
        (VARIABLE, "A: 1", "A: '1'", False),
        (ARGUMENT, "sizes: [1, 2]", "sizes: ['1', '2']", False),
        (ARGUMENT, "sizes: [1]", "sizes: 1", False),
        (ARGUMENT, "cb-block-size: 32", "cb_block_size: '32'", False),
        (ARGUMENT, "port: 1", "port: 2", False),
        (ARGUMENT, "seed: null", "served-model-name: lab/M", False),
        (VARIABLE, "A: 1\n  schema: 2", "A: 1\n  schema: '2'", False),
        (VARIABLE, "A: 1", "A: 1\n  environment: {}", False),
        (VARIABLE, "A: 1", "B: null\n  environment: {A: 1}", False),
        (VARIABLE, "A: 1\n  environment: {A: 3}", "A: 2\n  environment: {A: 3}", False),
    ],
)
def test_there_is_an_event_exactly_when_the_command_differs(governed, place, old, new, differs):
    written = governed.read(RECIPE).replace("  schema: 2\n", "")
    governed.write(RECIPE, written.replace(place, f"{place}        {old}\n"))
    governed.commit()
    before = command(governed)
    governed.write(RECIPE, written.replace(place, f"{place}        {new}\n"))
    events = governed.events()
    assert (command(governed) != before, bool(events)) == (differs, differs)
    assert all(event["changes"] for event in events)


def test_the_recipes_variable_wins_over_a_roles(governed):
    governed.replace(RECIPE, VARIABLE, f"{VARIABLE}  environment: {{NCCL_DEBUG: INFO}}\n")
    assert "NCCL_DEBUG=INFO" in command(governed)
    change = {"path": "recipe.environment.NCCL_DEBUG", "old": "WARN", "new": "INFO"}
    assert [event["changes"] for event in governed.events()] == [[change]] * 5


@pytest.mark.parametrize("read", [MASTER, CHANGELOG])
def test_events_are_those_of_the_two_trees_points_when_a_script_reads_a_master(governed, read):
    governed.append(SCRIPT, f'grep image "$GITHUB_WORKSPACE/{read}"\n')
    governed.commit()
    governed.replace(MASTER, "v0.20.1", "v0.20.2")
    governed.entry(AGENTIC)
    before, after = fingerprints(governed, "--rev", "HEAD"), fingerprints(governed)
    changed = {name for name in after if after[name] != before[name]}
    assert len(changed) == 10
    assert {event["point"] for event in governed.events() if event["point"]} == changed


def test_show_gives_only_the_context_length_that_the_engine_gets(governed):
    settings = governed.json("show", f"{DISAGG}/*/c8")["settings"]
    lengths = {one["name"]: one["value"] for one in settings if "max-model-len" in one["name"]}
    assert lengths == {"recipe.backend.vllm_config.decode.max-model-len": 9472}


@pytest.mark.parametrize(
    "edited", ["govern/images/history.py", "govern/sweep/plan.py", "schemas/master.schema.json"]
)
def test_cached_facts_go_with_the_code_that_made_them(tmp_path, edited):
    top = Path(govern.__file__).parents[1]
    for name in ("govern", "schemas"):
        shutil.copytree(top / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    code = "from pathlib import Path; from govern.support.cache import Cache; Cache(Path('cache')).close()"
    for _ in range(2):
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
        with (tmp_path / edited).open("a") as file:
            file.write("\n")
    assert len(list((tmp_path / "cache").iterdir())) == 2
