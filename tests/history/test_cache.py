"""The cache only ever changes how long a command takes."""

import random
import shutil
import subprocess

import pytest

from govern.changes.project import Project
from govern.changes.snapshot import Snapshot
from govern.history import timeline
from tests.governed import AGENTIC, FIXED, MASTER, RECIPE, SCRIPT
from tests.history.folding import events
from tests.support import GOVERN, Repo, git

COMMANDS = (
    ("log",),
    ("log", "--stat"),
    ("show", f"{AGENTIC}/*/c16"),
    ("check", "--base", "HEAD~2"),
)


@pytest.fixture
def edited(governed):
    governed.replace(RECIPE, "max-num-seqs: 8", "max-num-seqs: 7")
    governed.entry(AGENTIC)
    governed.commit()
    governed.replace(SCRIPT, "0.8", "0.9")
    governed.commit()
    return governed


def replayed(repo, since=None):
    """The commits that a run had to replay."""
    seen = []
    with Project(repo.path) as project:
        timeline.timeline(
            project, repo.git("rev-parse", "HEAD"), since, lambda todo: seen.extend(todo) or todo
        )
    return [commit.id for commit in seen]


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_output_is_the_same_whatever_the_state_of_the_cache(edited, command):
    command = (*command, "--format", "json")
    expected = edited.govern("--no-cache", *command).stdout
    folder = edited.path / ".git" / "govern-cache"
    assert expected and not folder.exists()

    together = [
        subprocess.Popen([GOVERN, *command], cwd=edited.path, stdout=subprocess.PIPE, text=True) for _ in "ab"
    ]
    assert [process.communicate()[0] for process in together] == [expected] * 2
    assert edited.govern(*command).stdout == expected

    (store,) = folder.iterdir()
    sound = store.read_bytes()
    flipped = bytearray(sound)
    for at in random.Random(0).sample(range(4096, len(sound)), 60):
        flipped[at] ^= 0x55
    for damaged in (flipped, sound[: len(sound) // 2], b"no database"):
        store.write_bytes(damaged)
        assert edited.govern(*command).stdout == expected


def test_only_new_commits_are_replayed(edited):
    assert len(replayed(edited)) == 3
    assert replayed(edited) == []
    assert [edited.commit()] == replayed(edited)


def test_a_force_push_leaves_no_trace_of_the_old_commits(edited):
    events(edited.path)
    edited.git("reset", "-q", "--hard", "HEAD~2")
    edited.replace(MASTER, "v0.5.1", "v0.5.2")
    assert [edited.commit()] == replayed(edited)
    assert events(edited.path) == events(edited.path, use_cache=False)


def test_a_short_range_is_replayed_alone_unless_its_start_is_unreadable(edited, monkeypatch):
    monkeypatch.setattr(timeline, "_SHORT", 1)
    expected = events(edited.path, since="HEAD~1", use_cache=False)
    assert replayed(edited, "HEAD~1") == [edited.git("rev-parse", "HEAD")]
    assert [event for event in events(edited.path) if event["commit"] == expected[0]["commit"]] == expected

    shutil.rmtree(edited.path / ".git" / "govern-cache")
    edited.append(MASTER, "[\n")
    edited.commit()
    edited.git("revert", "--no-edit", "HEAD")
    assert len(replayed(edited, "HEAD~1")) == 5


def test_the_first_question_about_one_config_resolves_no_other(edited, monkeypatch):
    expected = events(edited.path, AGENTIC, use_cache=False)
    resolved = set()
    resolve = Snapshot._resolve

    def watched(snapshot, piece):
        resolved.add(piece.key)
        return resolve(snapshot, piece)

    monkeypatch.setattr(timeline, "_SHORT", 0)
    monkeypatch.setattr(Snapshot, "_resolve", watched)
    assert events(edited.path, AGENTIC) == expected
    assert resolved == {AGENTIC}
    assert FIXED in {event["config"] for event in events(edited.path)}


def test_a_new_layout_on_disk_rereads_history(edited):
    assert FIXED in {event["config"] for event in events(edited.path)}
    edited.write("govern.toml", 'format = 1\n[layout]\nmasters = ["configs/*.yaml"]\n')
    assert len(replayed(edited)) == 3


def test_a_shallow_clone_warns_and_is_reread_once_deepened(edited, tmp_path):
    git(tmp_path, "clone", "-q", "--depth", "2", edited.path.as_uri(), "shallow")
    clone = Repo(tmp_path / "shallow")
    assert "git fetch --unshallow" in clone.govern("log").stderr
    clone.git("fetch", "-q", "--unshallow")
    assert events(clone.path) == events(edited.path)


@pytest.mark.slow
def test_a_long_replay_says_so_on_standard_error_once(governed):
    for _ in range(50):
        governed.git("commit", "-q", "--allow-empty", "-m", "Nothing")
    assert [governed.govern("log", "--stat").stderr for _ in "ab"] == ["replaying 51 commits\n", ""]
