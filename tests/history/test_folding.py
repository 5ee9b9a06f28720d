"""Folding the events up to a commit gives that commit's points."""

import shutil
from contextlib import suppress
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from govern.changes.project import Project
from govern.history import timeline
from govern.support.errors import GovernError
from tests.governed import AGENTIC, CHANGELOG, DISAGG_RECIPE, FILES, FIXED, MASTER, RECIPE, SCRIPT, Governed
from tests.history.folding import events, folded, measured

BROKEN = "\n<<<<<<< HEAD\n"
RUNNERS = "configs/runners.yaml"
EXTRA = FILES[MASTER].partition("\n\n")[0].replace(FIXED, "extra") + "\n"
TWIN = "      - {conc-list: [8], prefill: {num-worker: 1, tp: 4, additional-settings: [A=1]},\n"
TWIN += "         decode: {num-worker: 2, tp: 8}}\n"


def swap(path, one, other):
    def edit(files):
        text = files.get(path, "")
        files[path] = text.replace(one, other, 1) if one in text else text.replace(other, one, 1)

    return edit


def toggle(path, tail):
    def edit(files):
        text = files.get(path, "")
        files[path] = text.replace(tail, "") if tail in text else text + tail

    return edit


def flip(path, text):
    return lambda files: files.pop(path, None) or files.update({path: text})


EDITS = {
    "image": swap(MASTER, "v0.5.1", "v0.5.2"),
    "topology": swap(MASTER, "{ tp: 8, conc-start", "{ tp: 4, conc-start"),
    "concurrency": swap(MASTER, "conc-end: 64", "conc-end: 32"),
    "key": swap(MASTER, f"{AGENTIC}:", "renamed:"),
    "tie": toggle(MASTER, TWIN),
    "recipe": swap(RECIPE, "max-num-seqs: 8", "max-num-seqs: 7"),
    "script": swap(SCRIPT, "0.8", "0.9"),
    "no script": flip(SCRIPT, FILES[SCRIPT]),
    "no recipe": flip(DISAGG_RECIPE, FILES[DISAGG_RECIPE]),
    "second master": flip("configs/amd-master.yaml", EXTRA),
    "entry": toggle(CHANGELOG, '\n- config-keys: ["*"]\n  description: [Again.]\n  pr-link: XXX\n'),
    "move": flip("moved", "yes"),
    "malformed": swap(MASTER, "isl: 1024", "isl: many"),
    "break master": toggle(MASTER, BROKEN),
    "break recipe": toggle(RECIPE, BROKEN),
    "break runners": toggle(RUNNERS, BROKEN),
    "break changelog": toggle(CHANGELOG, BROKEN),
    "break settings": flip("govern.toml", "format = ["),
}


def write(repo, files):
    for child in repo.path.iterdir():
        if child.name != ".git":
            shutil.rmtree(child) if child.is_dir() else child.unlink()
    for path, text in files.items():
        repo.write(f"inferencex-e2e/{path}" if "moved" in files and path != "govern.toml" else path, text)


@pytest.mark.slow
@settings(max_examples=25)
@given(st.lists(st.lists(st.sampled_from(sorted(EDITS)), min_size=1, max_size=3), min_size=2, max_size=7))
@example([["break master", "move"], ["script", "second master"], ["image"], ["break master"]])
@example([["break recipe"], ["key"], ["recipe", "break master"], ["break recipe"], ["break master"]])
@example([["break settings", "image"], ["malformed"], ["break settings", "script"], ["malformed"]])
@example([["recipe"], ["key"], ["image", "entry"], ["key", "script"], ["key"], ["recipe"]])
@example([["break runners"], ["second master", "break changelog"], ["move"], ["break runners"], ["tie"]])
def test_generated_histories_fold_and_replay_alike_in_any_steps(tmp_path_factory, history_edits):
    repo = Governed.create(tmp_path_factory.mktemp("history") / "repo")
    commits, files = [repo.git("rev-parse", "HEAD")], dict(FILES)
    for names in history_edits:
        for name in names:
            EDITS[name](files)
        write(repo, files)
        commits.append(repo.commit(", ".join(names)))
    (repo.path / "govern.toml").unlink(missing_ok=True)

    whole = events(repo.path, use_cache=False)
    assert [
        event for commit in commits for event in events(repo.path, rev=commit) if event["commit"] == commit
    ] == whole
    for names in ([FIXED], ["extra"], ["renamed/*/c16"], [f"{AGENTIC}/*/c4", "dsr1*"]):
        expected = events(repo.path, *names, use_cache=False)
        with mock.patch.object(timeline, "_SHORT", 0):
            assert events(repo.path, *names, use_cache=False) == expected, names
    with Project(repo.path, use_cache=False) as project:
        for commit, state in folded(whole, commits):
            with suppress(GovernError):  # A commit that cannot be read has no points to compare.
                assert state == measured(point.to_json() for point in project.at(commit).points())


@pytest.fixture(scope="module")
def replayed(history):
    return history.json("log", timeout=1200)["events"]


@pytest.mark.slow
def test_the_corpus_folds_in_every_era(history, replayed):
    commits = history.git("rev-list", "--first-parent", "--reverse", "HEAD").split()
    moves = history.git(
        "log", "--format=%H %P", "--diff-filter=AD", "--no-renames", "--", "*configs/amd-master.yaml"
    )
    sample = {*commits[::150], commits[-1], *moves.split()}
    compared = 0
    for commit, state in folded(replayed, commits):
        if commit in sample and state:
            assert state == measured(history.json("points", "--rev", commit)["points"]), commit
            compared += 1
    assert compared >= 10


def test_an_unreadable_master_in_the_corpus_removes_no_point(replayed):
    broken = [event for event in replayed if event["type"] == "file-unreadable" and "master" in event["path"]]
    assert len(broken) == 1
    alongside = {event["type"] for event in replayed if event["commit"] == broken[0]["commit"]}
    assert "point-removed" not in alongside
