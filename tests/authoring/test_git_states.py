"""The hook judges what is being committed, in every state that git can run it in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.authoring.samples import (
    HISTORY,
    LOG,
    MASTER,
    attempt,
    bump,
    change,
    config,
    entry,
    findings,
    on_main,
)
from tests.support import GOVERN, Repo

TOP = Path(__file__).parents[2]


def refused(repo, rule, *args, env=None):
    code, output = attempt(repo, *args, env=env)
    assert code != 0 and f"[{rule}]" in output, output


def script(repo, name, text):
    repo.write(name, text)
    (repo.path / name).chmod(0o755)


def clone(repo, path, *options):
    repo.git("clone", "-q", *options, f"file://{repo.path}", path)
    return Repo(path)


def test_the_hook_judges_the_index_and_not_the_working_tree(hooked):
    change(hooked, "alpha")
    hooked.git("add", MASTER)
    refused(hooked, "changelog-missing", "commit", "-m", "Half")
    hooked.git("add", LOG)
    bump(hooked, "beta")
    hooked.git("commit", "-m", "Whole")


@pytest.mark.parametrize("version", [2, 4])
def test_commit_all(hooked, version):
    hooked.git("update-index", "--index-version", version)
    bump(hooked, "alpha")
    refused(hooked, "changelog-missing", "commit", "-am", "No entry")
    hooked.append(LOG, "\n" + entry("alpha"))
    hooked.git("commit", "-am", "With an entry")


def test_commit_a_path_from_a_subdirectory(hooked):
    change(hooked, "alpha")
    hooked.git("add", "-u")
    refused(hooked, "changelog-missing", "-C", "configs", "commit", "-m", "Half", "team-master.yaml")
    hooked.git("commit", "-m", "Whole", MASTER, LOG)


def test_the_branchs_entry_stays_editable_and_covers_later_commits(hooked):
    change(hooked, "alpha")
    hooked.commit()
    hooked.replace(LOG, "Tune alpha.", "Tune alpha twice.")
    hooked.git("commit", "-a", "--amend", "--no-edit")
    bump(hooked, "alpha", "v1.1.0", "v1.2.0")
    hooked.commit()
    hooked.write(LOG, HISTORY)
    refused(hooked, "changelog-missing", "commit", "-a", "--amend", "--no-edit")


def test_a_linked_worktree(bench, tmp_path):
    bench.git("worktree", "add", "-q", "-b", "side", tmp_path / "side é", "main")
    side = Repo(tmp_path / "side é")
    side.govern("install")
    for repo in (bench, side):
        bump(repo, "alpha")
        refused(repo, "changelog-missing", "commit", "-am", "No entry")
    side.append(LOG, "\n" + entry("alpha"))
    side.git("commit", "-am", "With an entry")
    bench.git("checkout", "--", ".")
    theirs = on_main(bench, "beta", 3)
    side.git("merge", "main")
    assert side.read(LOG) == f"{HISTORY}\n{theirs}\n{entry('alpha')}"


@pytest.mark.parametrize("options", [(), ("--no-commit",)])
def test_mains_faults_are_not_blamed_on_the_merger(hooked, options):
    change(hooked, "alpha")
    hooked.commit()
    hooked.git("switch", "-q", "main")
    bump(hooked, "gamma", new="TBD")
    hooked.git("commit", "--no-verify", "-am", "Faulty")
    hooked.git("switch", "-q", "work")
    code, output = attempt(hooked, "merge", *options, "main")
    if options:
        code, output = attempt(hooked, "commit", "--no-edit")
    assert (code, "2 affected points" in output) == (0, True), output


def test_a_clean_merge_is_checked(hooked):
    bump(hooked, "alpha")
    hooked.git("commit", "--no-verify", "-am", "No entry")
    hooked.git("switch", "-q", "main")
    refused(hooked, "changelog-missing", "merge", "--no-ff", "work")


def test_a_commit_that_only_deletes(hooked):
    hooked.git("rm", "-q", LOG)
    refused(hooked, "changelog-rewritten", "commit", "-m", "Delete")


def test_the_first_commit(repo):
    repo.write("govern.toml", 'preset = "none"\n')
    repo.write(MASTER, config("alpha"))
    repo.govern("install")
    repo.git("add", "-A")
    refused(repo, "changelog-missing", "commit", "-m", "No entry")
    repo.govern("changelog", "add", "--yes")
    repo.commit()


def test_a_shallow_clone_cannot_decide_until_it_is_deepened(bench, tmp_path):
    change(bench, "alpha")
    bench.commit()
    on_main(bench, "beta", 3)
    shallow = clone(bench, tmp_path / "shallow", "--depth", 1, "--branch", "work")
    # A clone takes the remote's current branch for its default.
    shallow.git("remote", "set-head", "origin", "--delete")
    for fetch in (("--depth", 1, "origin", "main:refs/remotes/origin/main"), ("--unshallow",)):
        done = shallow.govern("check")
        assert (done.returncode, "git fetch --unshallow" in done.stderr) == (2, True)
        shallow.git("fetch", *fetch)
    shallow.git("fetch", "origin", "main:refs/remotes/origin/main")
    assert findings(shallow) == []


def test_autocrlf_is_no_edit_and_every_writer_keeps_it(bench, tmp_path):
    bench.git("switch", "-q", "main")
    windows = clone(bench, tmp_path / "windows", "-c", "core.autocrlf=true", "-c", "core.safecrlf=true")
    windows.govern("install")
    assert findings(windows, "--fix") == []
    bump(windows, "alpha")
    windows.govern("changelog", "add", "--yes")
    windows.govern("changelog", "link", 3)
    written = windows.read(LOG)
    assert written.count("\n") == written.count("\r\n") and "pull/3" in written
    windows.replace(LOG, " \r\n", "\r\n")
    assert findings(windows, "--fix") == []
    assert windows.read(LOG) == written
    windows.commit()
    assert "\r" not in windows.git("show", f"HEAD:{LOG}")
    (windows.path / LOG).unlink()
    windows.govern("check", "--fix")
    assert windows.read(LOG) == HISTORY.replace("\n", "\r\n")


def test_autocrlf_leaves_alone_a_file_that_was_committed_with_crlf(bench):
    bench.write(LOG, HISTORY.replace("\n", "\r\n"))
    bench.commit()
    bench.git("branch", "-f", "main")
    bench.git("config", "core.autocrlf", "true")
    bump(bench, "alpha")
    bench.govern("changelog", "add", "--yes")
    assert findings(bench) == []
    bench.git("add", "-u")
    assert findings(bench, "--staged") == []


def test_the_hook_finds_govern_without_path_and_imports_nothing_from_the_repository(hooked, tmp_path):
    (tmp_path / "bin").mkdir()
    for program in ("git", "dirname"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    hooked.write("click.py", "raise SystemExit('imported')")
    bump(hooked, "alpha")
    bare = {"PATH": str(tmp_path / "bin")}
    refused(hooked, "changelog-missing", "commit", "-am", "No entry", env=bare)
    hooked.git("config", "govern.python", tmp_path / "removed")
    code, output = attempt(hooked, "commit", "-am", "No entry", env=bare)
    assert (code, "run 'govern install'" in output) == (1, True)
    (tmp_path / "bin" / "govern").symlink_to(GOVERN)
    refused(hooked, "changelog-missing", "commit", "-am", "No entry", env=bare)


def test_a_shared_hooks_path_checks_only_where_govern_is_installed(bench, tmp_path):
    other = Repo.create(tmp_path / "other")
    for repo in (bench, other):
        repo.git("config", "core.hooksPath", tmp_path / "hooks")
    bench.govern("install")
    bump(bench, "alpha")
    refused(bench, "changelog-missing", "commit", "-am", "No entry")
    other.commit()


@pytest.mark.parametrize(
    ("text", "ran"),
    [
        ('#!/usr/bin/env bash\necho "${0##*/}" >> ran\n[[ ! -e veto ]]\n', "pre-commit\n"),
        (
            f"#!{sys.executable}\nimport os\nopen('ran', 'a').write('py')\nexit(os.path.exists('veto'))",
            "py",
        ),
    ],
)
def test_an_existing_hook_is_kept_and_can_still_refuse(bench, text, ran):
    bench.git("config", "core.hooksPath", ".githooks")
    script(bench, ".githooks/pre-commit", text)
    for _ in range(2):
        assert Repo(bench.path / "configs").govern("install").returncode == 0
    bump(bench, "alpha")
    refused(bench, "changelog-missing", "commit", "-am", "No entry")
    assert bench.read("ran") == ran
    bench.append(LOG, "\n" + entry("alpha"))
    bench.write("veto", "")
    assert attempt(bench, "commit", "-am", "Vetoed") == (1, "")


def test_an_existing_push_hook_still_gets_its_input(bench, tmp_path):
    script(bench, ".git/hooks/pre-push", "#!/bin/sh\ncat > pushed\n")
    bench.govern("install")
    bench.git("init", "-q", "--bare", tmp_path / "remote.git")
    bench.git("push", tmp_path / "remote.git", "main", "work")
    assert [line.split()[0] for line in bench.read("pushed").splitlines()] == [
        "refs/heads/main",
        "refs/heads/work",
    ]


def test_the_hook_uses_the_settings_that_it_was_installed_with(bench, tmp_path):
    (tmp_path / "lenient.toml").write_text('preset = "none"\n[severity]\nchangelog-missing = "warning"\n')
    bench.govern("--config", tmp_path / "lenient.toml", "install")
    bump(bench, "alpha")
    code, output = attempt(bench, "commit", "-am", "No entry")
    assert (code, "warning[changelog-missing]" in output) == (0, True)


def pre_commit(repo, *args):
    subprocess.run(
        [sys.executable, "-m", "pre_commit", *args], cwd=repo.path, check=True, capture_output=True
    )


@pytest.mark.slow
@pytest.mark.parametrize("order", [("framework", "govern", "govern"), ("govern", "framework", "govern")])
def test_install_gets_along_with_the_pre_commit_framework(bench, tmp_path, monkeypatch, order):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "home"))
    bench.write(".pre-commit-config.yaml", "repos: []\n")
    bench.commit()
    for tool in order:
        bench.govern("install") if tool == "govern" else pre_commit(bench, "install")
    bump(bench, "alpha")
    assert attempt(bench, "commit", "-am", "No entry")[1].count("[changelog-missing]") == 1
    bench.append(LOG, "\n" + entry("alpha"))
    bench.git("commit", "-am", "With an entry")


@pytest.mark.slow
def test_commits_through_the_pre_commit_framework(bench, tmp_path, monkeypatch):
    """The shipped hook definition, run with the installed govern so that no package index is needed."""
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{GOVERN.parent}{os.pathsep}{os.environ['PATH']}")
    source = Repo.create(tmp_path / "source")
    source.write(".pre-commit-hooks.yaml", (TOP / ".pre-commit-hooks.yaml").read_bytes())
    hooks = {
        "repo": str(source.path),
        "rev": source.commit(),
        "hooks": [{"id": "govern", "language": "system"}],
    }
    bench.write(".pre-commit-config.yaml", yaml.safe_dump({"repos": [hooks]}))
    bench.commit()
    pre_commit(bench, "install", "-t", "pre-commit", "-t", "pre-merge-commit")
    bench.git("rm", "-q", LOG)
    refused(bench, "changelog-rewritten", "commit", "-m", "Only a deletion")
    bench.git("reset", "-q", "--hard")
    change(bench, "alpha")
    refused(bench, "changelog-missing", "commit", "-m", "Half", MASTER)
    bench.git("commit", "-am", "Whole")
    bench.git("switch", "-q", "main")
    bump(bench, "gamma", new="TBD")
    bench.git("commit", "--no-verify", "-am", "Faulty")
    bench.git("switch", "-q", "work")
    assert "Passed" in attempt(bench, "merge", "main")[1]
