"""Every writing command starts from the disk, and loses no word of an author's."""

import os
import pty
import random
import re
import subprocess

import pytest

from govern.authoring.editing import GuardedFiles
from govern.git.repository import Repository
from govern.support.errors import GovernError
from tests.authoring.samples import HISTORY, LOG, MASTER, bump, config, entries, entry, findings
from tests.support import GOVERN

STATES = ("unstaged", "ignored", "skip-worktree", "assume-unchanged", "conflicted")
COMMANDS = ("changelog add --yes -m word0", "changelog link 7", "check --fix", "init", "install")


def hide(repo, state):
    if state == "ignored":
        repo.git("rm", "-q", "--cached", LOG)
        repo.write(".git/info/exclude", "perf-*\n")
    elif state in ("skip-worktree", "assume-unchanged"):
        repo.git("update-index", f"--{state}", LOG)


def authored(chance, first_word):
    """An entry with numbered words in some of the places where an author can put one."""
    words = (f"word{number}" for number in range(first_word, first_word + 20))
    choices = [
        f"# {next(words)}\n",
        f"    - {next(words)}\n",
        f"    - gamma  # {next(words)}\n",
        f"    - {next(words)} is quicker.\n",
        f"  {next(words)}: true\n",
        f"  scenario-type: [{next(words)}]\n",
        f"  no-evals: true  # {next(words)}\n",
        f"  # {next(words)}\n",
    ]
    above, key, commented_key, prose, *fields = (text * chance.randrange(2) for text in choices)
    drafted = '    - "Change `image` (alpha: c1, c2)."\n'
    keys = f"- config-keys:\n    - alpha\n{key}{commented_key}"
    return f"{above}{keys}  description:\n{drafted}{prose}{''.join(fields)}  pr-link: XXX\n"


def words(text):
    return set(re.findall(r"word\d+|Add alpha|Add beta", text))


def add(repo, *args):
    done = repo.govern("changelog", "add", "--yes", *args)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("state", STATES)
def test_no_command_loses_a_word(bench, state):
    chance = random.Random(state)
    hide(bench, state)
    for command in (*COMMANDS, COMMANDS[0]):
        bench.git("checkout", "--", MASTER)
        if chance.randrange(3):
            bump(bench, "alpha")
        text = authored(chance, 1)
        if state == "conflicted":
            text = f"<<<<<<< ours\n{text}=======\n{authored(chance, 21)}>>>>>>> theirs\n"
        before = HISTORY + "\n" * chance.randrange(1, 3) + text
        bench.write(LOG, before)
        done = bench.govern(*command.split())
        assert words(bench.read(LOG)) >= words(before), command
        assert bench.read(LOG).startswith(HISTORY)
        if command == COMMANDS[0] and state != "conflicted":
            assert (done.returncode, "word0" in bench.read(LOG)) == (0, True), done.stderr


@pytest.mark.parametrize("seed", range(4))
def test_the_merge_driver_loses_no_word(bench, seed):
    chance = random.Random(seed)
    ours = f"{HISTORY}\n{entry('alpha')}\n{authored(chance, 1)}"
    repeated = entry("alpha", extra="  # word50\n")
    theirs = f"{HISTORY}  # word51\n\n{repeated}\n{authored(chance, 21)}"
    for name, text in {"base": HISTORY, "ours": ours, "theirs": theirs}.items():
        bench.write(name, text)
    assert bench.govern("changelog", "merge", "base", "ours", "theirs", LOG).returncode == 0
    assert words(bench.read("ours")) == words(ours + theirs)


def test_a_changelog_that_git_never_saw_keeps_its_entries(bench):
    hide(bench, "ignored")
    bench.commit()
    bench.git("branch", "-f", "main")
    bump(bench, "gamma")
    assert "git does not see edits" in add(bench).stderr
    assert words(bench.read(LOG)) == words(HISTORY)


def test_each_of_several_adds_at_once_has_its_line(bench):
    bump(bench, "alpha")
    lines = [f"Reason {number}." for number in range(4)]
    runs = [
        subprocess.Popen([GOVERN, "changelog", "add", "-y", "-m", line], cwd=bench.path) for line in lines
    ]
    assert [run.wait(120) for run in runs] == [0] * len(lines)
    assert set(entries(bench)[-1]["description"]) > set(lines)


@pytest.mark.parametrize("state", ["unstaged", "ignored"])
def test_an_edit_made_during_the_question_is_not_overwritten(bench, state):
    hide(bench, state)
    bump(bench, "alpha")
    keyboard, terminal = pty.openpty()
    command = [GOVERN, "changelog", "add", "-m", "Slow."]
    with subprocess.Popen(command, cwd=bench.path, stdin=terminal, stdout=subprocess.PIPE) as asking:
        asking.stdout.readline()
        add(bench, "-m", "Meanwhile.")
        meanwhile = bench.read(LOG)
        os.write(keyboard, b"y\n")
        asking.communicate(timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert (asking.returncode, bench.read(LOG)) == (2, meanwhile)


def test_an_edit_writes_nothing_if_any_file_has_moved_or_appeared(bench):
    edit = GuardedFiles(Repository(bench.path))
    edit.read(bench.path / LOG)
    with pytest.raises(GovernError, match=f"{MASTER} was edited meanwhile"):
        edit.write({bench.path / LOG: b"", bench.path / MASTER: b""})
    assert bench.git("status", "--short") == ""


@pytest.mark.parametrize("mine", ["  no-evals: true\n", "  # ask Kim\n"])
def test_an_undone_retune_leaves_the_authors_part(bench, mine):
    bump(bench, "alpha")
    add(bench)
    bench.replace(LOG, "  pr-link: XXX", f"{mine}  pr-link: XXX")
    bench.git("checkout", "--", MASTER)
    assert "alpha measured again" in add(bench).stderr
    assert mine in bench.read(LOG)
    assert findings(bench) == []


def test_a_typed_key_stays_and_what_cannot_stay_becomes_a_comment(bench):
    bump(bench, "alpha")
    bench.append(LOG, "\n" + entry("beta\n    - gama", extra="  append-only: true\n"))
    add(bench)
    refreshed = bench.read(LOG)
    assert entries(bench)[-1]["config-keys"] == ["beta", "alpha"]
    assert re.findall("# .*: (.*: .*)", refreshed) == ['config-keys: "gama"', "append-only: true"]
    add(bench)
    assert (bench.read(LOG), findings(bench)) == (refreshed, [])


def test_an_undone_removal_leaves_the_authors_comment(bench):
    bench.replace(MASTER, config("gamma"), "")
    add(bench)
    bench.replace(LOG, "retired: true", "retired: true  # ask Kim")
    bench.git("checkout", "--", MASTER)
    add(bench)
    assert "# ask Kim" in bench.read(LOG)
