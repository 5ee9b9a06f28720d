"""The command line's contract: formats, exit codes, colour, pipes and completion."""

import json
import os
import pty
import subprocess

import pytest
from markdown_it import MarkdownIt

from govern import api
from govern.check.rules import all_rules
from govern.cli import VERBS
from tests.governed import AGENTIC, FIXED, MASTER, RECIPE
from tests.support import GOVERN, govern

HOSTILE = "a,b\n::error::x | <b>*y*</b> \x1b[31m"


@pytest.fixture
def failing(governed):
    governed.replace(MASTER, "v0.5.1", "v0.5.2")
    return governed


def test_annotations_and_sarif_carry_the_finding(failing):
    (line,) = failing.govern("check", "--format", "github").stdout.splitlines()
    assert line.startswith(f"::error file={MASTER},line=1,title=govern changelog-missing::{FIXED} changed")
    (run,) = json.loads(failing.govern("check", "--format", "sarif").stdout)["runs"]
    (result,) = run["results"]
    assert (result["ruleId"], result["level"]) == ("changelog-missing", "error")
    assert result["locations"][0]["physicalLocation"]["artifactLocation"] == {"uri": MASTER}
    assert {rule["id"] for rule in run["tool"]["driver"]["rules"]} == set(all_rules())


def test_a_configs_text_stays_text(governed):
    governed.replace(MASTER, f"{FIXED}:", f"{json.dumps(HOSTILE)}:")
    annotations = governed.govern("check", "--format", "github").stdout.splitlines()
    assert [line.split(" ")[0] for line in annotations] == ["::error"] * 2 + ["::warning"] * 2
    assert "\x1b" not in governed.govern("diff").stdout + governed.govern("points").stdout
    page = MarkdownIt("gfm-like", {"linkify": False}).render(
        governed.govern("diff", "--format", "markdown").stdout
    )
    assert "| &lt;b&gt;*y*&lt;/b&gt;" in page


def test_json_is_valid_whatever_the_values(governed):
    governed.replace(RECIPE, "NCCL_DEBUG: WARN", "NCCL_DEBUG: WARN\n      limit: .nan")
    text = governed.govern("diff", "--format", "json").stdout
    assert json.loads(text, parse_constant=pytest.fail)["schema"] == 1


def test_output_names_both_sides_and_says_when_they_are_the_same(governed):
    assert "(main), head the working tree: they are the same" in governed.govern("check").stdout


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["points", "m-fp8-b200-sglng"], f"did you mean {FIXED}?"),
        (["points", "--rev", "--output=x"], "names no commit"),
        (["diff", "--staged", "--head", "HEAD"], "cannot go together"),
        (["check", "--base", "absent"], "names no commit"),
        (["check", "--stage", "soon"], "--stage"),
        (["--config", "absent.toml", "points"], "no settings file"),
        (["explain", "placeholders"], "did you mean placeholder?"),
    ],
)
def test_what_cannot_be_judged_is_one_line_and_exit_2(governed, args, cause):
    done = governed.govern(*args)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_outside_a_repository(tmp_path):
    assert "run govern in a git checkout" in govern(tmp_path, "check").stderr
    assert "cannot be waived" in govern(tmp_path, "explain", "append-only").stdout


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_only_on_a_terminal(failing, no_color, coloured):
    assert "\x1b[" not in failing.govern("check").stdout
    reader, terminal = pty.openpty()
    subprocess.run(
        [GOVERN, "check"], cwd=failing.path, stdout=terminal, env=os.environ | {"NO_COLOR": no_color}
    )
    assert (b"\x1b[" in os.read(reader, 4096)) == coloured
    os.close(reader)
    os.close(terminal)


def test_a_closed_pipe_is_quiet(governed):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([GOVERN, "points"], cwd=governed.path, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


@pytest.mark.parametrize("verb", VERBS)
def test_each_help_has_an_example(tmp_path, verb):
    assert "Example" in govern(tmp_path, verb, "--help").stdout


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("govern che", "check"),
        ("govern points m-fp8", FIXED),
        (f"govern show {FIXED}/1k1k/tp8/c6", f"{FIXED}/1k1k/tp8/c64"),
    ],
)
def test_completion(governed, words, expected):
    env = {"_GOVERN_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert governed.govern(env=env).stdout.split() == [f"plain,{expected}"]


def test_the_python_interface_agrees_with_the_command(governed):
    governed.replace(RECIPE, "max-num-seqs: 8", "max-num-seqs: 7")
    assert [point.fingerprint for point in api.points(governed.path)] == [
        point["fingerprint"] for point in governed.json("points")["points"]
    ]
    (event,) = api.events(governed.path)
    assert event.changes == (api.FieldChange("recipe.roles.agg.args.max-num-seqs", 8, 7),)
    assert [event.before] == api.points(governed.path, f"{AGENTIC}/*/c16", rev="HEAD")
    assert [(finding.rule, finding.config) for finding in api.check(governed.path)] == [
        ("changelog-missing", AGENTIC)
    ]
    assert api.check(governed.path, staged=True) == []
    with pytest.raises(api.GovernError, match="names no commit"):
        api.events(governed.path, base="absent")


@pytest.mark.parametrize(
    ("command", "cause"),
    [("log --since 2026-13-01", "no day 2026-13-01"), ("report -o a.xlsx", ".xlsx is not")],
)
def test_an_argument_that_would_be_misread_is_refused(governed, command, cause):
    done = governed.govern(*command.split())
    assert (done.returncode, cause in done.stderr) == (2, True)


def test_a_closed_standard_output_is_no_bug(governed):
    done = governed.govern("points", preexec_fn=lambda: os.close(1))
    assert done.returncode == 0
