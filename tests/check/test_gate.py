"""A change chooses nothing that judges it."""

import shutil
import time

import pytest

from tests.authoring.samples import entry, findings
from tests.check.waivers.samples import COMPLETE, SED, excuse
from tests.governed import AGENTIC, CHANGELOG, FILES, FIXED, MASTER, RECIPE, SCRIPT

MISSING = ("changelog-missing", "error")
HIDDEN = ("gate-changed", "error")


def settle(repo, settings=None):
    """Merge what is there, and start a branch."""
    if settings is not None:
        repo.write("govern.toml", settings)
    repo.commit()
    repo.git("switch", "-q", "-c", "work")


def retune(repo, master=MASTER):
    repo.replace(master, "v0.5.1", "v0.5.2")


@pytest.mark.parametrize("target", ["", 'target-branch = "main"\n', 'target-branch = "origin/main"\n'])
def test_what_origin_has_merged_is_history_though_upstream_lags(governed, target):
    settle(governed, target)
    governed.git("update-ref", "refs/remotes/upstream/main", "HEAD")
    retune(governed)
    governed.entry(FIXED)
    governed.git("update-ref", "refs/remotes/origin/main", governed.commit())
    merged = governed.read(CHANGELOG)
    governed.replace(MASTER, "v0.5.2", "v0.5.3")
    assert findings(governed) == [MISSING]
    governed.govern("changelog", "add", "--yes")
    assert governed.read(CHANGELOG).startswith(merged)


def test_an_upstream_that_has_moved_on_is_the_target(governed):
    fork = governed.git("rev-parse", "HEAD")
    governed.git("update-ref", "refs/remotes/upstream/main", governed.commit())
    governed.git("reset", "-q", "--hard", fork)
    retune(governed)
    governed.git("update-ref", "refs/remotes/origin/main", governed.commit())
    assert findings(governed) == [MISSING]


@pytest.mark.parametrize("main", ["main", "trunk"])
@pytest.mark.parametrize("own", ["work", "origin/work"])
def test_a_change_cannot_make_its_own_branch_the_target(governed, main, own):
    governed.git("branch", "-m", main)
    settle(governed, None if main == "main" else 'target-branch = "trunk"\n')
    retune(governed)
    governed.git("update-ref", "refs/remotes/origin/work", governed.commit())
    governed.write("govern.toml", f'target-branch = "{own}"\n')
    assert findings(governed, "--stage", "merge") == [MISSING]
    governed.git("update-ref", "refs/remotes/origin/work", governed.commit())
    assert findings(governed, "--stage", "merge") == [MISSING]
    governed.git("switch", "-q", "--detach")
    assert findings(governed, "--stage", "merge", "--head", "HEAD") == [MISSING]


def test_a_target_that_only_it_and_its_branches_name(governed):
    governed.git("switch", "-q", "-c", "develop")
    retune(governed)
    settle(governed, 'target-branch = "develop"\n')
    assert findings(governed) == []


def test_an_empty_base_is_refused(governed):
    done = governed.govern("check", "--base", "")
    assert (done.returncode, "--base is empty" in done.stderr) == (2, True)


def test_init_on_trunk_lets_a_branch_find_its_base(repo):
    repo.git("switch", "-q", "-c", "trunk")
    repo.govern("init")
    settle(repo)
    assert "trunk" in repo.json("check")["base"]["label"]


def move_project(repo, folder):
    (repo.path / folder).mkdir()
    for name in repo.git("ls-tree", "--name-only", "HEAD").split():
        if name != "govern.toml":
            repo.git("mv", name, folder)
    repo.write("govern.toml", f'[layout]\nroot = "{folder}"\ngolden = "golden_al_distribution"\n')


@pytest.mark.parametrize("settings", [None, ""])
@pytest.mark.parametrize("moved", ["project", "folder", "file"])
def test_a_move_passes_and_makes_no_waiver_new(governed, moved, settings):
    governed.append(SCRIPT, SED)
    governed.write("docs/waiver/11.md", f"{COMPLETE}\nFor {FIXED}.\n")
    governed.write("docs/waiver/12.md", excuse("changelog-missing", FIXED))
    settle(governed, settings)
    master = MASTER
    if moved == "project":
        move_project(governed, "perf")
        master = f"perf/{MASTER}"
    elif moved == "folder":
        governed.git("mv", "docs/waiver", "docs/excuses")
        governed.write("govern.toml", '[layout]\nwaivers = "docs/excuses"\n')
    else:
        governed.git("mv", "docs/waiver/12.md", "docs/waiver/13.md")
    assert findings(governed, "--pr", 13) == []
    retune(governed, master)
    assert findings(governed, "--pr", 13) == [MISSING]


@pytest.mark.parametrize("settings", [None, ""])
def test_a_changelog_may_move_and_may_not_be_left_behind(governed, settings):
    settle(governed, settings)
    retune(governed)
    governed.write("govern.toml", '[layout]\nchangelog = "new.yaml"\n')
    governed.write("new.yaml", f"{FILES[CHANGELOG]}\n{entry(FIXED)}")
    assert HIDDEN in findings(governed)
    governed.git("rm", "-q", CHANGELOG)
    assert HIDDEN not in findings(governed)


@pytest.mark.parametrize("settings", [None, ""])
@pytest.mark.parametrize(
    "edit",
    [
        '[layout]\nshared = ["benchmarks/**"]\n',
        f'[layout]\nhelpers = ["{SCRIPT}"]\n',
        "[layout]\nscripts = []\n",
        'preset = "none"\n',
    ],
)
def test_a_layout_cannot_hide_an_edit_to_a_script(governed, settings, edit):
    settle(governed, settings)
    governed.replace(SCRIPT, "0.8", "0.9")
    governed.write("govern.toml", edit)
    assert {MISSING, HIDDEN} & set(findings(governed))
    governed.git("rm", "-q", "runners/launch_gb200-lab.sh")
    assert {MISSING, HIDDEN} & set(findings(governed))


def test_a_copy_of_the_recipes_cannot_stand_in_for_them(governed):
    settle(governed, "")
    shutil.copytree(governed.path / "benchmarks/single_node/srt-slurm-recipes", governed.path / "copy")
    governed.write("govern.toml", '[layout]\nrecipes = "copy"\n')
    governed.replace(RECIPE, "WARN", "INFO")
    (found,) = governed.json("check")["findings"]
    assert (found["rule"], found["config"]) == ("gate-changed", AGENTIC)
    assert "layout.recipes hides changelog-missing" in found["message"]


@pytest.mark.parametrize("setting", ['extra-fields = ["dp-atn"]', 'schema = "any.json"'])
def test_a_change_cannot_allow_its_own_slip(governed, setting):
    settle(governed, "")
    governed.replace(MASTER, "{ tp: 8, conc", "{ tp: 8, dp-atn: true, conc")
    governed.entry(FIXED)
    governed.write("any.json", '{"type": "object"}')
    governed.write("govern.toml", f"[layout]\n{setting}\n")
    assert findings(governed) == [HIDDEN]


def test_an_edit_to_the_schema_that_lets_a_config_pass_warns(governed):
    governed.write("own.json", '{"additionalProperties": {"required": ["precision", "disagg"]}}')
    settle(governed, '[layout]\nschema = "own.json"\n')
    governed.write("own.json", '{"type": "object"}')
    governed.replace(MASTER, "  disagg: true\n", "")
    governed.entry("m-*")
    assert ("gate-changed", "warning") in findings(governed)


@pytest.mark.parametrize(("old", "new"), [("\n", "\r"), (" ", "\u00a0")])
def test_a_pasted_waiver_reads_the_same(governed, old, new):
    governed.append(SCRIPT, SED)
    governed.write("docs/waiver/12.md", (excuse("changelog-missing", FIXED) + COMPLETE).replace(old, new))
    assert findings(governed) == [("changelog-missing", "note")]


@pytest.mark.parametrize("empty", ["null\n", "--- ~\n", "# None yet.\nnull"])
def test_a_null_changelog_is_empty(governed, empty):
    governed.write(CHANGELOG, empty)
    settle(governed)
    retune(governed)
    governed.govern("changelog", "add", "--yes")
    assert findings(governed) == []


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("model: lab/M\n", "model: lab/M\t\n", "a tab"),
        ("model: lab/M\n", "model: &model lab/M\n", "&model is already defined on line 3"),
        ("model: lab/M\n", f"model: [{'1,' * 2_000_000}]\n", "limit of 250,000"),
    ],
    ids=["tab", "anchor", "values"],
)
def test_a_master_that_cannot_be_launched_is_an_error(governed, old, new, cause):
    governed.replace(MASTER, old, new, count=2)
    (found,) = governed.json("check")["findings"]
    assert (found["rule"], cause in found["message"]) == ("yaml-invalid", True)


def test_thousands_of_unmatched_patterns(governed):
    governed.entry(*(f"m-*-{number}-*" for number in range(5000)))
    started = time.process_time()
    assert governed.verdicts() == ["error[changelog-unknown-key]"] * 5000
    assert time.process_time() - started < 5
