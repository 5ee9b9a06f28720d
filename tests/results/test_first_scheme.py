"""A repository whose results were measured and imported by the first release, under fingerprint scheme 1.

On `main`, every config has a result. The branch `change` retunes serve.yaml, with results of its own.
report.json and export.json are what that release printed there.
"""

import json
import subprocess
from pathlib import Path

import pytest

from tests.runner.bench import Bench

STORED = Path(__file__).with_name("stored") / "scheme-1"
RECIPE = "recipes/tiny/serve.yaml"


@pytest.fixture
def old(repo, tmp_path):
    with (STORED / "repository.fast-export").open("rb") as stream:
        subprocess.run(["git", "fast-import", "--quiet"], cwd=repo.path, stdin=stream, check=True)
    repo.git("checkout", "-qf", "change")
    repo.bench = Bench(tmp_path / "bench")
    return repo


def statuses(repo, *names):
    plan = repo.json("resweep", *names, "--dry-run", env=repo.bench.env)
    return [point["status"] for point in plan["points"]]


def without_fingerprints(value):
    if isinstance(value, dict):
        return {name: without_fingerprints(item) for name, item in value.items() if "fingerprint" not in name}
    if isinstance(value, list):
        return [without_fingerprints(item) for item in value]
    return value


def with_fields_of(earlier, value):
    """A later release may add fields, but must keep each earlier one."""
    if isinstance(earlier, dict) and isinstance(value, dict):
        return {name: with_fields_of(item, value[name]) for name, item in earlier.items()}
    if isinstance(earlier, list) and isinstance(value, list):
        return [with_fields_of(*pair) for pair in zip(earlier, value, strict=True)]
    return value


def squash(repo):
    """Leave one commit, so that none of those that the results name is there."""
    repo.git("checkout", "-q", "--orphan", "squashed")
    repo.commit("Everything")
    repo.git("branch", "-D", "main", "change")
    repo.git("branch", "-m", "main")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")


@pytest.mark.slow
def test_the_report_is_the_same_and_nothing_is_run_or_rewritten(old, tmp_path):
    # That release asked every repository for five points on a frontier.
    settings = tmp_path / "govern.toml"
    settings.write_text(f"{old.read('govern.toml')}\n[report]\nfrontier-points = 5\n")
    report = old.json("--config", settings, "report", "recipe", "script", "imported-*")
    earlier = without_fingerprints(json.loads((STORED / "report.json").read_text()))
    assert with_fields_of(earlier, report) == earlier
    assert {point["source"] for point in report["points"]} == {"measured", "carried"}

    done = old.govern("resweep", "recipe", "script", "--format", "json", env=old.bench.env)
    assert [point["status"] for point in json.loads(done.stdout)["points"]] == ["reused"] * 4
    assert (done.returncode, old.bench.events("start"), old.git("status", "--porcelain")) == (0, [], "")


def test_they_satisfy_the_merge_gate(old):
    old.git("switch", "-q", "main")
    old.append("govern.toml", '[severity]\nresults-missing = "error"\n[report]\nallow-unverified = true\n')
    old.commit()
    old.git("switch", "-q", "change")
    old.git("merge", "-q", "--no-edit", "main")
    rules = {finding["rule"] for finding in old.json("check", "--stage", "merge")["findings"]}
    assert rules == {"changelog-missing"}


@pytest.mark.slow
def test_they_outlive_their_commits_and_a_new_key(old):
    squash(old)
    old.replace("configs/tiny-master.yaml", "recipe:\n", "renamed:\n")
    assert statuses(old, "renamed", "script", "template") == ["reused"] * 5


@pytest.mark.slow
def test_an_edit_that_only_scheme_1_would_have_counted_keeps_them(old):
    old.append(RECIPE, "environment: {}\nschema: '2'\n")
    assert statuses(old, "recipe") == ["reused"] * 2
    assert [point["source"] for point in old.json("report", "imported-recipe")["points"]] == ["measured"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ("rate", "it ignored the request rate that the point states"),
        ("precedence", "it ran with another value of LEVEL"),
        ("shell", "it ran with VLLM_ATTENTION_BACKEND from the user's shell"),
    ],
)
def test_a_run_that_was_not_what_its_point_says_opens_and_is_outdated(old, config, reason):
    (listed,) = old.json("results", "list", config)["results"]
    assert (listed["state"], listed["reason"]) == ("outdated", reason)
    assert statuses(old, config) == ["planned"]


@pytest.mark.parametrize("commits_are_gone", [False, True])
def test_an_edit_that_scheme_1_could_not_see_outdates_them(old, commits_are_gone):
    if commits_are_gone:
        squash(old)
    old.append("templates/chat.jinja", "Be brief.\n")
    old.replace(RECIPE, "NCCL_DEBUG: WARN", "NCCL_DEBUG: WARN\n      EXTRA: None")
    assert statuses(old, "template", "recipe") == ["planned"] * 3


def test_rows_that_it_imported_or_exported_are_not_stored_again(old):
    for name in ("rows.json", "export.json"):
        done = old.govern("results", "import", STORED / name, "--rev", "HEAD")
        assert done.returncode == 0, done.stdout
    assert old.git("status", "--porcelain") == ""


def test_one_can_be_revoked(old):
    (listed,) = old.json("results", "list", "template")["results"]
    old.govern("results", "revoke", listed["id"], "--reason", "throttled")
    assert statuses(old, "template") == ["planned"]
