import json
import os
import shlex
import subprocess
import sys

import pytest

from tests.sweep.lab import C1, C2, C4, MASTER, RECIPE


def planned(repo, *args):
    points = repo.json("resweep", "--affected", "--dry-run", *args)["points"]
    assert {point["status"] for point in points} <= {"planned"}
    return points


def test_4887_plans_six_points_and_leaves_48_alone(corpus_change):
    assert [point["conc"] for point in planned(corpus_change("4887"))] == [1, 4, 10, 16, 24, 32]


def test_4833_plans_all_eleven_points_though_check_refuses_it(corpus_change):
    assert len(planned(corpus_change("4833"))) == 11


def test_the_multinode_change_plans_three_points_for_srtctl(corpus, repo):
    repo.copy(corpus / "changes/multinode")
    points = planned(repo)
    assert [(point["conc"], point["command"][0]) for point in points] == [(c, "srtctl") for c in (16, 32, 48)]
    assert {point["obstacle"] for point in points} == {
        "it runs on several nodes, which needs --executor slurm"
    }


@pytest.mark.slow
def test_real_commits_plan_the_labelled_number_of_points(corpus, history):
    cases = [case for case in json.loads((corpus / "cases.json").read_text()) if "affected" in case]
    found = [
        len(planned(history, "--base", f"{case['commit']}^", "--head", case["commit"])) for case in cases
    ]
    assert cases and found == [case["affected"] for case in cases]


def test_the_golden_acceptance_length_is_in_the_command(corpus_change):
    command = next(point for point in planned(corpus_change("4887")) if point["conc"] == 4)["command"]
    config = json.loads(command[command.index("--speculative-config") + 1])
    assert config["num_speculative_tokens"] == 7
    assert (config["rejection_sample_method"], config["synthetic_acceptance_length"]) == ("synthetic", 3.69)


def test_a_draft_length_without_a_golden_value_does_not_run(corpus_change):
    repo = corpus_change("4887")
    (recipe,) = repo.path.rglob("mi355x-fp4-mtp/agentic.yaml")
    repo.replace(recipe, '"num_speculative_tokens":7', '"num_speculative_tokens":19', count=-1)
    point = next(point for point in planned(repo) if point["conc"] == 4)
    assert "no acceptance length for 19 draft tokens" in point["obstacle"]


def test_a_comment_plans_nothing(lab):
    lab.repo.append(RECIPE, "# tuned by hand\n")
    done = lab.run("--affected")
    assert (done.returncode, lab.starts) == (0, [])
    assert "No point is affected" in done.stdout


@pytest.mark.slow
def test_a_dry_run_shows_the_reason_the_time_and_the_command_that_then_runs(lab):
    lab.run("--all")
    lab.retune()
    before = lab.starts
    (point,) = lab.points("--affected", "--dry-run").values()
    text = lab.run("--affected", "--dry-run", "--verbose").stdout
    assert lab.starts == before
    assert (point["id"], point["expected_seconds"]) == (C4, lab.results[-1]["run_seconds"])
    assert "max-num-seqs" in point["reason"] and "3 -> 4" in point["reason"]
    assert f"$ {shlex.join(point['command'])}" in text
    assert f"govern resweep --force {C1}" in text

    ran = lab.points("--affected")[C4]["command"]
    ran[ran.index("--port") + 1] = "PORT"
    assert ran == point["command"] and "--max-num-seqs 4" in shlex.join(ran)


@pytest.mark.slow
def test_a_placeholder_is_listed_and_blocks_the_run(lab):
    lab.retune("max-num-seqs: TBD")
    assert lab.statuses("--affected", "--dry-run") == {C4: "planned"}
    point = lab.points("--affected", code=1)[C4]
    assert point["status"] == "skipped" and "TBD" in point["reason"]
    assert lab.starts == []
    assert lab.run("--affected", "--format", "matrix").returncode == 2


@pytest.mark.slow
def test_a_dry_run_needs_no_extra_and_runs_nothing_of_the_repository(lab):
    lab.repo.replace(MASTER, "pypi:vllm==0.31.0", "pypi:sglang==0.5.0")
    for module in ("email", "csv", "json", "sitecustomize"):
        lab.repo.write(f"{module}.py", f"open({str(lab.repo.path / 'ran')!r}, 'w')\n")
    absent = "aiohttp huggingface_hub numpy orjson psutil rich tokenizers uvloop vl_convert"
    code = f"import sys; sys.modules.update(dict.fromkeys({absent.split()}))"
    code += "; from govern.cli import main; main()"

    def without_extra(*args):
        command = [sys.executable, "-P", "-c", code, "resweep", "--affected", *args]
        env = os.environ | lab.bench.env
        return subprocess.run(command, cwd=lab.repo.path, env=env, capture_output=True, text=True)

    for args in (["--dry-run"], ["--format", "matrix"]):
        done = without_extra(*args)
        assert done.returncode == 0 and "tiny" in done.stdout, done.stderr
    refused = without_extra()
    assert refused.returncode == 2 and "`sweep` extra" in refused.stderr
    assert not (lab.repo.path / "ran").exists()


@pytest.mark.slow
def test_points_are_chosen_by_id_key_or_pattern(lab):
    assert list(lab.points(C2, "--dry-run")) == [C2]
    assert list(lab.points("tiny", "--dry-run")) == [C1, C2, C4]
    assert list(lab.points("*/c4", C4, "--dry-run")) == [C4]


def test_named_points_need_no_base(lab):
    lab.repo.git("branch", "-m", "main", "trunk")
    assert lab.statuses(C1, "--dry-run") == {C1: "planned"}
    assert lab.run("--affected", "--dry-run").returncode == 2


@pytest.mark.slow
def test_a_key_in_a_recipe_reaches_neither_the_plan_nor_the_result(lab):
    lab.retune("max-num-seqs: 4, api-key: sesame-sesame")
    shown = [lab.run("--affected", "--dry-run"), lab.run("--affected")]
    assert [result["validity"] for result in lab.results] == ["valid"]
    assert "sesame" not in json.dumps(lab.results) + "".join(done.stdout + done.stderr for done in shown)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "give one of --affected, --all and POINT"),
        (["--all", "--affected"], "give one of"),
        (["tiyn"], "did you mean tiny?"),
        (["--all", "--partial"], "--partial goes with --format matrix"),
        (["--all", "--repeat", "0"], "--repeat"),
        (["--all", "--ab", "--format", "matrix"], "runs nothing"),
        (["--all", "--endpoint", "localhost:8000"], "write it like http://"),
        (["--all", "--endpoint", "http://me:sesame@127.0.0.1:1"], "GOVERN_API_KEY"),
        (["--all", "--endpoint", "http://127.0.0.1:1", "--ab"], "cannot use --endpoint"),
    ],
)
def test_a_wrong_call_gets_one_line(lab, args, message):
    done = lab.run(*args)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr and "sesame" not in done.stderr


def test_a_broken_recipe_is_refused_with_its_line(lab):
    lab.repo.append(RECIPE, "oops: [\n")
    done = lab.run("--affected", "--dry-run")
    assert done.returncode == 2 and f"{RECIPE}:" in done.stderr
