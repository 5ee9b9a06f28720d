"""When two branches each append an entry, a merge or rebase keeps both whole, and history first."""

import re

import pytest

from tests.authoring.samples import HISTORY, LOG, attempt, change, entries, findings, on_main

FLAG = "  no-evals: true  # slow\n"


def diverge(repo):
    """Gives the changelog that joining the branches should leave."""
    own = change(repo, "alpha", extra=FLAG)
    repo.commit("Tune alpha")
    return f"{HISTORY}\n{on_main(repo, 'beta', 3)}\n{own}"


def test_a_branch_behind_main_deletes_nothing(bench):
    diverge(bench)
    done = bench.govern("check")
    assert (findings(bench), "has moved on" in done.stdout) == ([], True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "commands",
    [
        ["merge main"],
        ["rebase main"],
        ["rebase --apply main"],
        ["switch main", "merge work"],
        ["switch main", "merge --squash work"],
        ["switch main", "cherry-pick work"],
        ["switch --detach main", "merge work"],
        ["cherry-pick main"],
        ["reset HEAD~", "stash", "merge main", "stash pop"],
    ],
    ids=", ".join,
)
def test_the_driver_puts_mains_bytes_first(hooked, commands):
    expected = diverge(hooked)
    for command in commands:
        code, output = attempt(hooked, *command.split())
        assert code == 0, output
    assert hooked.read(LOG) == expected


def test_merging_a_main_that_is_ahead_of_the_remote(hooked):
    hooked.git("update-ref", "refs/remotes/origin/main", "main")
    expected = diverge(hooked)
    hooked.git("merge", "main")
    assert hooked.read(LOG) == expected


@pytest.mark.slow
def test_a_rebase_carries_later_edits_of_the_entry(hooked):
    expected = diverge(hooked)
    hooked.govern("changelog", "link", 4)
    hooked.commit("Link")
    hooked.git("rebase", "main")
    assert hooked.read(LOG) == expected.replace("XXX", "https://github.com/example/bench/pull/4")


@pytest.mark.slow
def test_main_can_be_merged_again(hooked):
    diverge(hooked)
    hooked.git("merge", "main")
    on_main(hooked, "gamma", 4)
    hooked.git("merge", "main")
    assert [found["config-keys"] for found in entries(hooked)[2:]] == [["beta"], ["gamma"], ["alpha"]]
    assert findings(hooked, "--head", "HEAD") == []


def test_an_entry_that_main_already_has_is_not_repeated(hooked):
    change(hooked, "alpha")
    hooked.commit()
    merged = on_main(hooked, "alpha", 3)
    code, output = attempt(hooked, "merge", "main")
    assert (code, "changelog-lost" in output, hooked.read(LOG)) == (0, False, f"{HISTORY}\n{merged}")


def test_a_link_correction_survives_a_merge(hooked):
    hooked.replace(LOG, "pull/2", "pull/22")
    hooked.commit()
    theirs = on_main(hooked, "beta", 3)
    hooked.git("merge", "main")
    assert hooked.read(LOG) == f"{HISTORY.replace('pull/2', 'pull/22')}\n{theirs}"


def test_two_edits_of_one_entry_leave_conflict_markers(hooked):
    for branch, number in (("main", 21), ("work", 22)):
        hooked.git("switch", "-q", branch)
        hooked.replace(LOG, "pull/2", f"pull/{number}")
        hooked.commit()
    code, output = attempt(hooked, "merge", "main")
    assert (code, "both sides edit the entry" in output) == (1, True)
    assert all(text in hooked.read(LOG) for text in ("<<<<<<< ours", "pull/21", "pull/22"))


def test_without_govern_the_driver_still_shows_both_sides(hooked):
    diverge(hooked)
    hooked.git("config", "govern.python", "/bin/false")
    assert attempt(hooked, "merge", "main")[0] == 1
    assert all(text in hooked.read(LOG) for text in ("<<<<<<<", "Tune alpha.", "Tune beta."))


@pytest.mark.parametrize("verb", ["merge", "rebase"])
@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_fix_settles_a_conflict_without_the_driver(bench, verb, style):
    expected = diverge(bench)
    assert attempt(bench, "-c", f"merge.conflictStyle={style}", verb, "main")[0] == 1
    assert ("yaml-invalid", "error") in findings(bench)
    assert findings(bench, "--fix") == []
    assert bench.read(LOG) == expected


def test_a_union_merge_fuses_entries_and_is_caught(bench):
    diverge(bench)
    bench.write(".git/info/attributes", f"{LOG} merge=union\n")
    bench.git("merge", "main")
    assert bench.govern("check").returncode == 1
    assert {"duplicate-key", "yaml-invalid"} & dict(findings(bench)).keys()


@pytest.mark.parametrize("verb", ["merge", "rebase"])
def test_a_field_lost_in_a_conflict_is_reported(bench, verb):
    expected = diverge(bench)
    attempt(bench, verb, "main")
    bench.write(LOG, expected.replace(FLAG, ""))
    (found,) = bench.json("check")["findings"]
    assert (found["rule"], found["severity"]) == ("changelog-lost", "warning")
    assert found["message"].endswith("loses no-evals")
    bench.write(LOG, expected.replace("Tune alpha.", "Reworded."))
    assert findings(bench) == []


def test_an_entry_lost_in_a_merge_is_reported_at_the_merge_commit(bench):
    diverge(bench)
    bench.git("merge", "-X", "theirs", "main")
    assert findings(bench, "--head", "HEAD") == [
        ("changelog-missing", "error"),
        ("changelog-lost", "warning"),
    ]


def test_mains_entry_dropped_in_a_rebase_is_caught_at_the_push(bench, tmp_path):
    expected = diverge(bench)
    bench.git("clone", "-q", "--bare", ".", tmp_path / "remote.git")
    bench.git("remote", "add", "origin", tmp_path / "remote.git")
    bench.git("rebase", "-X", "theirs", "main")
    bench.govern("install")
    code, output = attempt(bench, "push", "origin", "work:new")
    assert code == 1 and re.search(r"changelog-rewritten.*#3 for beta", output), output
    bench.govern("check", "--fix")
    assert bench.read(LOG) == expected
    bench.commit()
    bench.git("push", "origin", "work:new")
    bench.git("push", "origin", ":new")
