"""The GitHub Action: its script is run here as the runner would run it."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.governed import AGENTIC, FIXED, LINK, MASTER
from tests.support import GOVERN, needs

TOP = Path(__file__).parents[2]


@pytest.fixture
def run_action(governed, tmp_path):
    (tmp_path / "govern").symlink_to(GOVERN.parents[1])
    script = yaml.safe_load((TOP / "action.yml").read_text())["runs"]["steps"][-1]["run"]
    files = {name: tmp_path / name for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
    env = {"RUNNER_TEMP": tmp_path, "BASE": "main", "PR": "2", "PARTIAL": "false", **files}
    governed.git("switch", "-c", "change")

    def run(**inputs):
        governed.commit()
        for file in files.values():
            file.write_text("")
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
        done = subprocess.run(
            command, cwd=governed.path, env=os.environ | env | inputs, capture_output=True, text=True
        )
        return done, *(file.read_text() for file in files.values())

    return run


@pytest.mark.slow
def test_it_annotates_summarises_and_outputs_the_matrix(governed, run_action):
    governed.replace(MASTER, "v0.5.1", "v0.5.2")
    done, summary, output = run_action()
    assert (done.returncode, done.stdout[:13], output) == (1, "::error file=", "")
    assert "image v0.5.1 → v0.5.2" in summary
    governed.entry(FIXED, link=f"{LINK}2")
    done, _, output = run_action()
    assert (done.returncode, output.count("\n")) == (0, 1), done.stderr
    jobs = json.loads(output.removeprefix("matrix="))["single_node"]["1k1k"]
    assert [job["conc"] for job in jobs] == [4, 8, 16, 32, 64]


@pytest.mark.slow
def test_it_shows_the_cost_and_passes_on_what_narrows_the_matrix(governed, run_action):
    governed.replace(MASTER, "v0.20.1", "v0.20.2")
    governed.entry(AGENTIC, link=f"{LINK}2")
    done, summary, output = run_action(TRIM_CONC="true", BUDGET="4", SWEPT="main")
    assert "### Cost: at least 20 GPU-hours" in summary
    jobs = json.loads(output.removeprefix("matrix="))["single_node"]["agentic"]
    assert [job["conc"] for job in jobs] == [1], done.stderr


def test_actionlint_accepts_the_workflow_that_uses_it():
    done = subprocess.run([needs("actionlint")], cwd=TOP, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.slow
def test_a_draft_with_a_placeholder_passes_with_an_empty_matrix(governed, run_action, monkeypatch):
    monkeypatch.setenv("GOVERN_STAGE", "draft")
    governed.replace(MASTER, "v0.5.1", "TBD")
    governed.entry(FIXED, link=f"{LINK}2")
    done, _, output = run_action()
    assert (done.returncode, "still a placeholder" in done.stderr) == (0, True), done.stdout + done.stderr
    assert not any(json.loads(output.removeprefix("matrix="))["single_node"].values())
