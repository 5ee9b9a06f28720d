import pytest

from tests.governed import AGENTIC, CHANGELOG, DISAGG, FIXED, LINK, MASTER, RECIPE, SCRIPT
from tests.history.folding import events

C16 = f"{AGENTIC}/agentic/tp4-mtp/c16"


def retune(repo, subject="Retune (#7)"):
    repo.replace(RECIPE, "max-num-seqs: 8", "max-num-seqs: 7")
    repo.entry(AGENTIC, link=f"{LINK}7")
    return repo.commit(subject)


def kinds(found):
    return [event["type"] for event in found]


def test_an_event_has_its_commit_pull_request_and_entry(governed):
    commit = retune(governed)
    changed, appended = governed.json("log", "--since", "HEAD~1")["events"]
    assert (changed["type"], changed["point"], changed["commit"], changed["pr"]) == (
        "point-changed",
        C16,
        commit,
        7,
    )
    assert changed["changes"] == [{"path": "recipe.roles.agg.args.max-num-seqs", "old": 8, "new": 7}]
    assert changed["entry"] == appended["entry"]
    assert appended["entry"]["description"] == ["Retune."]


def test_text_is_newest_first_and_marks_a_change_with_no_entry(governed):
    first = retune(governed)
    governed.replace(SCRIPT, "0.8", "0.9")
    second = governed.commit("Raise \x1b[31mmemory")
    day = governed.git("log", "-1", "--format=%cs")
    assert governed.govern("log", "--since", "HEAD~2").stdout.splitlines() == [
        f"{second[:8]} {day} Raise \\x1b[31mmemory",
        f"  {FIXED}: 5 changed (no entry)",
        f"    c4, c8, c16, c32, c64  {SCRIPT} edited",
        "",
        f"{first[:8]} {day} #7 Retune",
        f"  {AGENTIC}: 1 changed",
        "    c16  max-num-seqs 8 -> 7",
        f"  entry: {AGENTIC} ({LINK}7)",
        "    Retune.",
        "",
    ]


@pytest.mark.parametrize(
    ("subject", "number"),
    [
        ("Merge pull request #12 from lab/retune", 12),
        ("Follow up (#3) (#12) [skip-sweep]", 12),
        ('Revert "Tune (#3)" (#12)', 12),
        ('Revert "Tune (#3)"', 7),
        ("Fix #3", 7),
    ],
)
def test_the_pull_request_comes_from_the_subject_and_else_from_the_entry(governed, subject, number):
    retune(governed, subject)
    assert {event["pr"] for event in events(governed.path, since="HEAD~1")} == {number}


@pytest.mark.parametrize("field", ["max-num-seqs", "--max_num_seqs", "agg.args"])
def test_a_field_is_any_whole_part_of_a_path(governed, field):
    governed.replace(MASTER, "v0.20.1", "v0.21.0")
    retune(governed)
    (event,) = governed.json("log", f"--field={field}")["events"]
    assert (event["point"], [change["new"] for change in event["changes"]]) == (C16, [7])


def test_filters_that_leave_nothing_say_so(governed):
    retune(governed)
    done = governed.govern("log", "--field", "num-seqs")
    assert (done.returncode, done.stdout) == (0, "")
    assert "no change to num-seqs in 2 commits" in done.stderr
    assert governed.json("log", "--type", "point-removed") == {"schema": 1, "events": []}
    assert kinds(governed.json("log", "--type", "entry-appended")["events"]) == ["entry-appended"] * 2


def test_since_takes_a_day(governed):
    assert events(governed.path, since="2000-01-01") == events(governed.path)
    assert events(governed.path, since="2999-01-01") == []


def test_a_point_is_followed_through_a_new_shape_a_tie_breaker_and_a_new_key(governed):
    start = governed.git("rev-parse", "HEAD")
    governed.replace(MASTER, "num-worker: 2", "num-worker: 3")
    reshaped = governed.commit()
    twin = "{num-worker: 1, tp: 4, additional-settings: [CONFIG_FILE=b.yaml]}, decode: {num-worker: 3, tp: 8}"
    governed.append(MASTER, f"      - {{conc-list: [8], prefill: {twin}}}\n")
    governed.commit()
    governed.replace(MASTER, f"{DISAGG}:", "renamed:")
    renamed = governed.commit()
    found = events(governed.path, "renamed/8k1k/p1xtp4-d3xtp8/c8@1p2d")
    assert [(event["commit"], event["type"], event["point"]) for event in found if event["point"]] == [
        (start, "point-added", f"{DISAGG}/8k1k/p1xtp4-d2xtp8/c8"),
        (reshaped, "point-changed", f"{DISAGG}/8k1k/p1xtp4-d3xtp8/c8"),
        (renamed, "point-added", "renamed/8k1k/p1xtp4-d3xtp8/c8@1p2d"),
    ]
    assert {event["config"] for event in events(governed.path, "renamed")} == {"renamed"}


@pytest.mark.slow
def test_a_retired_config_has_a_history_and_a_slip_is_refused(governed):
    governed.replace(MASTER, f"{FIXED}:", "other:")
    governed.commit()
    assert kinds(governed.json("log", FIXED)["events"]).count("point-removed") == 5
    for slip, meant in ((FIXED[:-1], FIXED), (AGENTIC[:-1], AGENTIC), (f"{C16}0", C16)):
        done = governed.govern("log", slip)
        assert done.returncode == 2
        assert f"did you mean {meant}?" in done.stderr


@pytest.mark.parametrize("path", [MASTER, RECIPE, CHANGELOG, "configs/runners.yaml", "govern.toml"])
def test_an_unreadable_file_gives_one_event_and_its_repair_none(governed, path):
    governed.write("govern.toml", "format = 1\n")
    governed.commit()
    good = governed.read(path)
    governed.write(path, good + "<<<<<<< HEAD\n")
    broken = governed.commit()
    governed.write("README.md", "Meanwhile.\n")
    governed.commit()
    governed.write(path, good)
    governed.commit()
    found = events(governed.path, since="HEAD~3")
    assert [(event["commit"], event["type"], event["path"]) for event in found] == [
        (broken, "file-unreadable", path)
    ]


def test_what_changed_while_a_master_was_unreadable_shows_at_its_repair(governed):
    governed.replace(MASTER, "v0.5.1", "v0.5.2: [")
    governed.commit()
    governed.replace(MASTER, "v0.5.2: [", "v0.5.2")
    governed.commit()
    assert kinds(events(governed.path, FIXED, since="HEAD~2")) == ["file-unreadable", *["point-changed"] * 5]


def test_a_script_past_the_size_limit_does_not_end_the_history(governed):
    good = governed.read(SCRIPT)
    governed.write(SCRIPT, "#" * (2**24 + 1))
    governed.commit()
    governed.write(SCRIPT, good)
    governed.commit()
    assert kinds(events(governed.path, since="HEAD~2")) == ["file-unreadable"]


def test_moving_to_another_layout_is_no_event(governed):
    (governed.path / "inferencex-e2e" / "infx").mkdir(parents=True)
    governed.git("mv", "configs", "benchmarks", "runners", CHANGELOG, "inferencex-e2e")
    governed.git("mv", "golden_al_distribution", "inferencex-e2e/infx")
    governed.commit()
    assert events(governed.path, since="HEAD~1") == []


def test_a_merge_is_one_step_from_its_first_parent(governed):
    governed.git("switch", "-q", "-c", "topic")
    retune(governed, "On the branch")
    governed.git("switch", "-q", "main")
    governed.git("merge", "-q", "--no-ff", "-m", "Merge pull request #9 from topic", "topic")
    merge = governed.git("rev-parse", "HEAD")
    assert {(event["commit"], event["pr"]) for event in events(governed.path, since="HEAD~1")} == {(merge, 9)}


def test_stat_sets_what_changed_against_what_was_asked(governed):
    retune(governed)
    governed.replace(SCRIPT, "0.8", "0.9")
    governed.replace(CHANGELOG, f"{LINK}7", f"{LINK}8")
    governed.commit()
    governed.append("runners/launch_gb200-lab.sh", "sleep 1\n")
    governed.entry(DISAGG)
    governed.entry(FIXED, extra="  evals-only: true\n")
    governed.commit()
    governed.replace(MASTER, "conc-end: 64", "conc-end: 128")
    governed.entry(FIXED, text="More.", extra="  append-only: true\n")
    governed.commit()
    figures = governed.json("log", "--stat", "--since", "HEAD~4")["stat"]
    assert {name: value for name, value in figures.items() if value} == {
        "commits": 4,
        "points_added": 1,
        "points_changed": 6,
        "entries_appended": 4,
        "asked_affected": 2,
        "asked_unchanged": 4,
        "asked_unknown": 5,
        "unlogged_points": 5,
        "unlogged_commits": 1,
        "entries_rewritten": 1,
        "entries_relinked": 1,
        "rewriting_commits": 1,
    }
    assert (
        "1 new entry asked to run 5 points"
        in governed.govern("log", "--stat", "--since", "HEAD~4", AGENTIC).stdout
    )


def test_a_repository_with_no_masters_is_refused(repo):
    repo.commit()
    done = repo.govern("log")
    assert (done.returncode, "govern init" in done.stderr) == (2, True)
