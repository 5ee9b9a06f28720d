import os
import pty
import subprocess

import pytest

from govern.authoring.draft import changelog_after
from govern.authoring.editing import GuardedFiles
from govern.changes.project import Project
from tests.authoring.samples import (
    HISTORY,
    LOG,
    MASTER,
    PULL,
    add_point,
    bump,
    config,
    entries,
    entry,
    findings,
)
from tests.support import GOVERN

BUMPED = "Change `image` from `example/alpha:v1.0.0` to `example/alpha:{}` (alpha: c1, c2)."


def add(repo, *args):
    done = repo.govern("changelog", "add", "--yes", *args)
    assert done.returncode == 0, done.stderr
    return entries(repo)[-1]


def test_a_draft_has_keys_scenarios_and_values(bench):
    bump(bench, "alpha")
    assert add(bench) == {
        "config-keys": ["alpha"],
        "scenario-type": ["fixed-seq-len"],
        "description": [BUMPED.format("v1.1.0")],
        "pr-link": "XXX",
    }
    drafted = bench.read(LOG)
    assert drafted.startswith(HISTORY + "\n- config-keys:")
    assert findings(bench) == []
    add(bench)
    assert bench.read(LOG) == drafted


def test_a_refresh_follows_the_change_and_keeps_the_authors_bytes(bench):
    bump(bench, "alpha")
    bump(bench, "beta")
    add(bench)
    prose = "    # why\n    - '减少排队' # see the chart\n    - >-\n      Two\n      lines.\n"
    bench.replace(LOG, '    - "Change', prose + '    - "Change')
    bench.replace(LOG, "  pr-link: XXX", f"  no-evals: true\n  pr-link: {PULL}7")
    bench.commit()
    bump(bench, "alpha", "v1.1.0", "v1.2.0")
    bump(bench, "beta", "v1.1.0", "v1.0.0")
    assert add(bench) == {
        "config-keys": ["alpha"],
        "scenario-type": ["fixed-seq-len"],
        "description": ["减少排队", "Two lines.", BUMPED.format("v1.2.0")],
        "no-evals": True,
        "pr-link": f"{PULL}7",
    }
    assert prose in bench.read(LOG)
    assert len(entries(bench)) == 3
    assert findings(bench) == []


def test_a_drafted_line_with_added_words_is_the_authors(bench):
    bump(bench, "alpha")
    add(bench)
    bench.replace(LOG, " (alpha: c1, c2).", " for its scheduler (alpha: c1, c2).")
    edited = bench.read(LOG)
    add(bench)
    assert bench.read(LOG) == edited


def test_words_after_the_drafted_lines_stay_there(bench):
    bump(bench, "alpha")
    add(bench)
    bench.replace(LOG, "  pr-link: XXX", "    - It is quicker.\n  pr-link: XXX")
    edited = bench.read(LOG)
    add(bench)
    assert bench.read(LOG) == edited


def test_a_refresh_mends_an_entry_with_lists_in_brackets(bench):
    bump(bench, "alpha")
    bench.append(LOG, "\n- config-keys: [alpah]  # mine\n  description: Tune it.\n  pr-link: XXX\n")
    assert add(bench)["description"] == ["Tune it.", BUMPED.format("v1.1.0")]
    assert "# mine" in bench.read(LOG)
    assert findings(bench) == []


def test_a_draft_goes_when_the_change_is_undone(bench):
    bump(bench, "alpha")
    add(bench)
    bench.git("checkout", "--", MASTER)
    add(bench)
    assert bench.read(LOG) == HISTORY


def test_append_only_is_set_while_it_holds(bench):
    add_point(bench, "alpha")
    assert add(bench)["append-only"] is True
    assert findings(bench) == []
    bump(bench, "beta")
    assert "append-only" not in add(bench)
    assert findings(bench) == []


def test_a_new_config_is_not_append_only(bench):
    bench.append(MASTER, config("delta"))
    assert "append-only" not in add(bench)
    assert findings(bench) == []


def test_a_renamed_config_is_measured_and_retired(bench):
    bench.replace(MASTER, "gamma:\n", "delta:\n")
    add(bench, "-m", "Rename it.")
    measured, retired = entries(bench)[2:]
    assert (measured["config-keys"], retired["config-keys"], retired["retired"]) == (
        ["delta"],
        ["gamma"],
        True,
    )
    assert findings(bench) == []
    drafted = bench.read(LOG)
    add(bench)
    assert bench.read(LOG) == drafted


def test_an_entry_for_a_removed_config_comes_to_retire_it(bench):
    bench.replace(MASTER, config("gamma"), "")
    bench.append(LOG, "\n" + entry("gamma", "Nobody reads it.", extra="  scenario-type: [fixed-seq-len]\n"))
    assert add(bench)["description"] == ["Nobody reads it.", "Retire this config (gamma: 2 points)."]
    assert (len(entries(bench)), findings(bench)) == (3, [])


def test_a_config_that_only_loses_points_is_named_without_a_warning(bench):
    bench.replace(MASTER, "example/beta:v1.0.0", "example/alpha:v0.9.0")
    bench.commit()
    bench.git("branch", "-f", "main")
    bump(bench, "alpha")
    bench.replace(MASTER, "[1, 2] }  # beta", "[1] }")
    assert add(bench)["config-keys"] == ["alpha", "beta"]
    assert findings(bench) == []


def test_video_points_get_their_scenario(bench):
    head = config("film").partition("    fixed-seq-len")[0]
    rows = "    video-generation:\n    - spec: clip.yaml\n      set: short\n      search-space:\n"
    bench.write("video-generation/specs/clip.yaml", "sets:\n  short: {}\n")
    bench.append(MASTER, f"{head}{rows}      - {{ gpus: 1, conc-list: [1] }}\n")
    bump(bench, "alpha")
    assert add(bench)["scenario-type"] == ["fixed-seq-len", "video-generation"]
    assert findings(bench) == []


INDENTED = "".join(f"  {line}" for line in entry("alpha", link=1).splitlines(keepends=True))


@pytest.mark.parametrize(
    "before", [None, "", "[]\n", "# Oldest first.\n[]", "---\n", INDENTED, HISTORY.rstrip(), HISTORY + "\n"]
)
def test_a_draft_fits_whatever_base_has(bench, before):
    (bench.path / LOG).unlink()
    if before is not None:
        bench.write(LOG, before)
    bench.commit()
    bench.git("branch", "-f", "main")
    bump(bench, "alpha")
    assert add(bench)["config-keys"] == ["alpha"]
    assert bench.read(LOG).startswith((before or "").replace("[]\n", "").replace("[]", ""))
    assert findings(bench) == []


def test_replacing_a_placeholder_is_no_placeholder(bench):
    bump(bench, "alpha", new="nightly-TBD")
    bench.replace(MASTER, "beta:\n", "beta-todo:\n")
    bench.commit()
    bench.git("branch", "-f", "main")
    bump(bench, "alpha", "nightly-TBD")
    bump(bench, "beta")
    add(bench)
    assert findings(bench) == []


def test_a_message_stays_text(bench):
    bump(bench, "alpha")
    message = 'yes: "no" # \\ *a\n- config-keys: [x]\t\u2028\x85 🙂'
    assert add(bench, "-m", message)["description"][0] == message
    assert findings(bench) == []


def test_named_keys_are_measured_again_and_survive_a_refresh(bench):
    assert add(bench, "beta")["description"] == ["Measure beta again."]
    bump(bench, "alpha")
    assert add(bench, "gamma")["config-keys"] == ["beta", "gamma", "alpha"]
    assert add(bench)["config-keys"] == ["beta", "gamma", "alpha"]
    assert "did you mean beta?" in bench.govern("changelog", "add", "--yes", "betta").stderr


def test_a_waived_config_is_left_out(bench):
    bump(bench, "alpha")
    bump(bench, "beta")
    waiver = "---\nrules: [changelog-missing]\nconfigs: [beta]\nreason: The same build.\n---\n"
    bench.write("docs/waiver/XXX.md", waiver)
    assert add(bench)["config-keys"] == ["alpha"]


def test_staged_events_go_into_the_working_changelog(bench):
    bump(bench, "alpha")
    bench.git("add", "-u")
    bump(bench, "beta")
    bench.append(LOG, "\n" + entry("alpha", "Not staged yet."))
    assert add(bench, "--staged")["description"] == ["Not staged yet.", BUMPED.format("v1.1.0")]


def test_without_a_terminal_it_shows_the_draft_and_does_not_wait(bench):
    bump(bench, "alpha")
    silent, held_open = os.pipe()
    done = bench.govern("changelog", "add", stdin=silent, timeout=60)
    os.close(silent)
    os.close(held_open)
    assert (done.returncode, "--yes" in done.stderr, "- alpha" in done.stdout) == (2, True, True)
    assert bench.read(LOG) == HISTORY


@pytest.mark.parametrize(
    ("typed", "code", "last"), [("Less queueing.\n\n", 0, "Less queueing."), ("\nn\n", 1, "Add beta.")]
)
def test_in_a_terminal_it_asks(bench, typed, code, last):
    bump(bench, "alpha")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed.encode())
    done = subprocess.run([GOVERN, "changelog", "add"], cwd=bench.path, stdin=terminal, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, entries(bench)[-1]["description"][0]) == (code, last)


def test_a_draft_for_unwritten_files_records_lines_and_replaces_earlier_ones(bench):
    master = bench.path / MASTER
    original = master.read_bytes()
    for tag in ("v1.1.0", "v1.2.0"):
        pending = {master: original.replace(b"alpha:v1.0.0", f"alpha:{tag}".encode())}
        before = bench.read(LOG)
        with Project(bench.path) as project:
            files = changelog_after(
                GuardedFiles(project.repository),
                project.change(),
                pending,
                [f"Pinned {tag}"],
                lambda line: "Pinned" in line,
            )
        assert bench.read(LOG) == before
        for path, content in (pending | files).items():
            path.write_bytes(content)
        assert entries(bench)[-1]["description"] == [f"Pinned {tag}", BUMPED.format(tag)]


@pytest.mark.parametrize("name", ["4887", "4833", "smol"])
def test_real_changes_get_an_entry_that_passes(corpus_change, name):
    repo = corpus_change(name)
    repo.git("checkout", "main", "--", f"*{LOG}")
    assert ("changelog-missing", "error") in findings(repo)
    assert repo.govern("changelog", "add", "--yes").returncode == 0
    assert [
        rule for rule, _ in findings(repo) if rule.startswith(("changelog", "placeholder", "append"))
    ] == []


def test_a_message_in_the_drafted_style_outlives_a_refresh(bench):
    bump(bench, "alpha")
    add(bench, "-m", "Remove `--no-cache` (alpha: c1).", "-m", "Set `a` to `1` (alpha: c2).")
    assert add(bench)["description"][:2] == ["Remove `--no-cache` (alpha: c1).", "Set `a` to `1` (alpha: c2)"]


def test_a_key_with_a_comment_outlives_a_refresh(bench):
    bump(bench, "alpha")
    keys = "- config-keys:\n    - alpha\n    - beta  # new driver\n"
    bench.append(LOG, f"\n{keys}  description:\n    - Bump.\n  pr-link: XXX\n")
    assert add(bench)["config-keys"] == ["alpha", "beta"]


def test_a_message_that_is_not_utf8_is_refused(bench):
    bump(bench, "alpha")
    done = bench.govern("changelog", "add", "--yes", "-m", os.fsdecode(b"caf\xe9"))
    assert (done.returncode, "not UTF-8" in done.stderr, bench.read(LOG)) == (2, True, HISTORY)
