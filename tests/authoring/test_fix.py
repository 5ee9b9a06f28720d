"""`check` names each kind of damage to the changelog, and `--fix` repairs it without losing any text."""

import pytest
import yaml

from tests.authoring.samples import (
    HISTORY,
    LOG,
    MASTER,
    PULL,
    attempt,
    bump,
    change,
    config,
    entries,
    entry,
    findings,
    on_main,
)

OWN = entry("alpha")
GOOD = f"{HISTORY}\n{OWN}"
DAMAGE = {
    "trailing spaces stripped": (GOOD.replace(" \n", "\n"), "changelog-rewritten"),
    "entry at the top": (f"{OWN}\n{HISTORY}", "changelog-rewritten"),
    "entry in the middle": (HISTORY.replace("\n\n", f"\n\n{OWN}\n"), "changelog-rewritten"),
    "old entry deleted": (GOOD.partition("\n\n")[2], "changelog-rewritten"),
    "saved with CRLF and a BOM": ("\ufeff" + GOOD.replace("\n", "\r\n"), "changelog-format"),
    "requoted": (HISTORY.replace('"', "'") + f"\n{OWN}", "changelog-rewritten"),
    "indented": ("".join(f"  {line}".rstrip(" ") for line in GOOD.splitlines(True)), "changelog-rewritten"),
    "no separator": (HISTORY + OWN, "changelog-format"),
    "blank lines": (f"{HISTORY}\n \n\n{OWN}\n\n", "changelog-format"),
    "no final newline": (GOOD.rstrip(), "changelog-format"),
    "tabs": (HISTORY + "\n" + OWN.replace("    -", "\t-").replace("  pr", "\tpr"), "changelog-format"),
    "no header": (HISTORY + "\n" + OWN.partition("\n")[2], "duplicate-key"),
    "new entry indented": (
        HISTORY + "\n" + "".join(f"  {line}" for line in OWN.splitlines(True)),
        "yaml-invalid",
    ),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_reported_and_repaired(bench, name):
    text, rule = DAMAGE[name]
    bump(bench, "alpha")
    bench.write(LOG, text)
    assert rule in dict(findings(bench))
    assert findings(bench, "--fix") == []
    assert bench.read(LOG).startswith(HISTORY)
    if name != "old entry deleted":
        assert bench.read(LOG) == GOOD


def test_a_formatter_is_undone(bench):
    bump(bench, "alpha")
    bench.write(LOG, "---\n" + yaml.safe_dump(yaml.safe_load(GOOD), sort_keys=False))
    assert findings(bench, "--fix") == []
    assert bench.read(LOG).startswith(HISTORY)
    assert (entries(bench), "#" in bench.read(LOG)) == (yaml.safe_load(GOOD), False)


def test_a_deleted_changelog_comes_back(bench):
    bench.git("rm", "-q", LOG)
    assert findings(bench, "--fix") == []
    assert bench.read(LOG) == HISTORY


def test_words_written_into_history_are_set_aside(bench):
    bench.replace(LOG, '"Add beta."\n', '"Add beta."\n    - "Also tune it."\n')
    bench.replace(LOG, '"Add alpha."', '"Add alpha."  # the first')
    done = bench.govern("check", "--fix")
    assert (done.returncode, "set aside 2 edited lines" in done.stderr) == (0, True)
    tail = bench.read(LOG).removeprefix(HISTORY)
    assert "Also tune it." in tail and "# the first" in tail
    assert entries(bench) == yaml.safe_load(HISTORY)
    bump(bench, "alpha")
    bench.govern("changelog", "add", "--yes")
    assert findings(bench) == []


def test_comments_move_with_their_entry(bench):
    bump(bench, "alpha")
    commented = f"# Before.\n{OWN}# After.\n"
    bench.write(LOG, f"{commented}\n{HISTORY}")
    assert findings(bench, "--fix") == []
    assert bench.read(LOG) == f"{HISTORY}\n{commented}"


@pytest.mark.parametrize("text", [HISTORY.replace("pull/2", "pull/3"), HISTORY + "  # A remark.\n"])
def test_what_is_allowed_is_left_alone(bench, text):
    bench.write(LOG, text)
    assert findings(bench, "--fix") == []
    assert bench.read(LOG) == text


def test_a_link_correction_must_come_alone(bench):
    change(bench, "alpha")
    bench.replace(LOG, "pull/2", "pull/3")
    assert findings(bench) == [("changelog-rewritten", "error")]


def test_text_that_is_not_utf8_is_left_for_its_author(bench):
    damaged = HISTORY.encode() + OWN.encode("utf-16")
    bench.write(LOG, damaged)
    assert ("yaml-invalid", "error") in findings(bench, "--fix")
    assert (bench.path / LOG).read_bytes() == damaged


@pytest.mark.parametrize(("later", "driver"), [(False, False), (True, False), (True, True)])
def test_a_revert_keeps_the_entry_and_gets_its_own(bench, later, driver):
    on_main(bench, "alpha", 3)
    reverted = bench.git("rev-parse", "main")
    if later:
        on_main(bench, "beta", 4)
    bench.git("merge", "-q", "main")
    if driver:
        bench.govern("install")
    history = bench.read(LOG)
    attempt(bench, "revert", "--no-edit", reverted)
    assert bench.govern("check").returncode == 1
    assert findings(bench, "--fix") == []
    fixed = bench.read(LOG)
    assert fixed.startswith(history)
    assert entries(bench)[-1]["description"] == [
        f"Revert {PULL}3.",
        "Change `image` from `example/alpha:v1.1.0` to `example/alpha:v1.0.0` (alpha: c1, c2).",
    ]
    bench.govern("check", "--fix")
    assert bench.read(LOG) == fixed


def test_reverting_a_new_config_retires_it(bench):
    bench.append(MASTER, config("delta"))
    bench.append(LOG, "\n" + entry("delta", link=3))
    bench.commit()
    bench.git("branch", "-f", "main")
    bench.git("revert", "--no-edit", "HEAD")
    assert findings(bench, "--fix") == []
    assert (entries(bench)[-1]["retired"], entries(bench)[-1]["description"][0]) == (True, f"Revert {PULL}3.")


def test_fix_edits_the_working_file_and_says_that_the_index_is_behind(bench):
    bench.write(LOG, HISTORY.replace(" \n", "\n"))
    bench.git("add", "-u")
    done = bench.govern("check", "--fix", "--staged")
    assert (done.returncode, f"git add {LOG}" in done.stderr, bench.read(LOG)) == (1, True, HISTORY)
    assert bench.govern("check", "--fix", "--head", "HEAD").returncode == 2


@pytest.mark.parametrize(
    ("text", "args", "rule", "hint"),
    [
        (entry("alph"), (), "changelog-unknown-key", "did you mean alpha, which changed?"),
        (entry("alpha beta"), (), "changelog-unknown-key", "its own list item"),
        (entry("delta-*"), (), "changelog-unknown-key", "alpha"),
        (entry("gamma"), (), "changelog-unknown-key", "retired: true"),
        (entry("alpha", link=6), ("--pr", 7), "changelog-link", "govern changelog link 7"),
        (entry("alpha", link=PULL), (), "changelog-link", "XXX"),
        (entry("alpha", link="TBD"), (), "changelog-link", "XXX"),
        (entry("alpha", ""), (), "schema", ""),
    ],
)
def test_a_wrong_key_or_link_is_named(bench, text, args, rule, hint):
    bump(bench, "alpha")
    bench.replace(MASTER, config("gamma"), "")
    bench.append(LOG, "\n" + text)
    bench.commit()
    (found,) = (found for found in bench.json("check", *args)["findings"] if found["rule"] == rule)
    assert (found["severity"], hint in found["hint"]) == ("error", True)
