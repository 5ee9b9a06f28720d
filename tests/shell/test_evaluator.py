"""Single rules of bash, each held against bash itself. `rec` records its arguments, and `ask` may fail."""

import pytest

from govern.formats.script_runs import step_digests
from govern.shell.evaluator import evaluate
from govern.shell.patches import OneScript
from tests.shell.differential import HOSTS, JOB, claims, install_stubs, recorded_by_bash


@pytest.fixture
def bash(tmp_path):
    """What bash records for a script, on each host."""
    install_stubs(tmp_path)
    return lambda script, hosts=HOSTS: [recorded_by_bash(script, host, tmp_path) for host in hosts]


def evaluated(script):
    return evaluate(OneScript(script), "script.sh", "", JOB)


def hashed(script):
    evaluation = evaluated(script)
    assert not evaluation.gaps
    return step_digests(evaluation.steps, "script.sh", "")


def named(cases):
    return [pytest.param(case, id=name) for name, case in cases.items()]


KNOWN_SCRIPTS = {
    "a read-only local ends with its function": "f() { local -r A=$1; rec $A; }; f 1; f 2; A=3; rec $A",
    "a local may hide a read-only local": "g() { local A=2; rec $A; }; f() { local -r A=1; g; rec $A; }; f",
    "a case arm sees the status from before": "false; case x in x) rec $?;; esac",
    "a case that runs nothing succeeds": "false; case x in y) :;; esac; rec $?",
    "an empty case arm succeeds": "false; case x in x) esac; rec $?",
    "a loop's first round sees the status from before": "false; for i in 1; do rec $?; done",
    "a loop without rounds succeeds": "false; for i in $NONE; do :; done; rec $?",
    "eval sees the status from before": "false; eval 'rec $?'; false; eval ''; rec $?",
}


@pytest.mark.parametrize("script", named(KNOWN_SCRIPTS))
def test_a_script_without_unknowns_runs_what_bash_runs(bash, script):
    evaluation = evaluated(script)
    (recorded,) = bash(script, [{}])
    assert recorded
    assert not evaluation.gaps
    assert list(claims(evaluation)) == recorded


# A script with a blank at %, and two ways to fill it.
EDITS = {
    "the status that a case arm reads": ("% ask; case x in x) rec $?;; esac", "", "!"),
    "when a function is defined": ('[ % "$H1" ] && rec() { :; }; rec', "-n", "-z"),
    "when a function is removed": ("f() { rec; }; if ask; then %; fi; f", "unset -f f", ":"),
    "a message before PIPESTATUS is read": ("ask | cat; % rec ${PIPESTATUS[0]}", "", "echo done;"),
    "where PIPESTATUS is read": ("ask | cat; %; rec $R", "R=$PIPESTATUS; rec", "rec; R=$PIPESTATUS"),
}


@pytest.mark.parametrize("edit", named(EDITS))
def test_an_edit_that_some_host_notices_changes_the_steps(bash, edit):
    template, *fillings = edit
    before, after = (template.replace("%", filling) for filling in fillings)
    assert bash(before) != bash(after)
    assert hashed(before) != hashed(after)


BEYOND_THE_EVALUATOR = {
    "an assignment to a read-only variable": "readonly A=1\nA=2\nrec $A",
    "an assignment to a read-only local": "f() { local -r A=1; A=2; }; f",
    "a local that hides a read-only global": "declare -r A=1; f() { local A=2; }; f",
    "a function that a loop defines again": "f() { rec 1; }; for i in $H2; do f; f() { rec 2; }; done",
}


@pytest.mark.parametrize("script", named(BEYOND_THE_EVALUATOR))
def test_a_script_that_cannot_be_followed_has_a_gap(script):
    assert evaluated(script).gaps
