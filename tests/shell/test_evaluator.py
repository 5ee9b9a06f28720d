"""Single rules of bash, each held against bash itself. `rec` records its arguments, and `ask` may fail."""

import pytest

from govern.formats.script_runs import step_digests
from govern.shell.evaluator import evaluate
from govern.shell.patches import OneScript
from govern.shell.unknowns import is_known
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
    "break 2 leaves two loops": "for i in 1 2; do for j in 1; do break 2; done; rec; done; rec x",
    "a subshell uses up the input that it reads": "{ (read -r A); read -r B; } <<< $'a\\nb'; rec $B",
    "set -a exports each assignment": "set -a; A=1; rec",
    "pipefail gives the last failure": "set -o pipefail; (exit 2) | (exit 3) | true; rec $?",
    "a case arm can fall through": "case a in a) rec 1;& b) rec 2;; c) rec 3;; esac",
    "a case can go on testing": "case a in a) rec 1;;& b) rec 2;; *) rec 3;; esac",
    "set -e is off inside a substitution": "set -e; A=$(false; echo a); rec $A",
    "a quoted star matches only itself": "case ab in 'a*') rec 1;; *) rec 2;; esac",
    "a variable before a command lasts for that command": "A=1 rec; rec",
    "a here-string ends in a newline": "rec $(wc -l <<< a)",
    "doubled signs trim the longest match": "A=a.b.c; rec ${A#*.} ${A##*.} ${A%.*} ${A%%.*}",
    "a read-only local ends with its function": "f() { local -r A=$1; rec $A; }; f 1; f 2; A=3; rec $A",
    "a local may hide a read-only local": "g() { local A=2; rec $A; }; f() { local -r A=1; g; rec $A; }; f",
    "a case arm sees the status from before": "false; case x in x) rec $?;; esac",
    "a declaration sees the status from before": "f() { local A=$?; rec $A $?; }; false; f",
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
    "when a variable is exported": ('A=1; [ % "$H1" ] && export A; rec', "-n", "-z"),
    "when a variable is set": ('A=1; [ % "$H1" ] && A=2; rec $A', "-n", "-z"),
    "when an array grows": ('L=(a); [ % "$H1" ] && L+=(b); rec "${L[@]}"', "-n", "-z"),
    "when only the else branch sets a variable": (
        'if [ % "$H1" ]; then :; else A=2; fi; rec "$A"',
        "-n",
        "-z",
    ),
    "when an item is set": ('declare -A T=([k]=1); [ % "$H1" ] && T[k]=2; rec ${T[k]}', "-n", "-z"),
    "which branch runs a command": ("if ask; then %; fi", "rec; else :", ":; else rec"),
    "when the script exits": ('[ % "$H1" ] && exit; rec', "-n", "-z"),
    "when a function returns": ('f() { A=1; [ % "$H1" ] && return; A=2; }; f; rec $A', "-n", "-z"),
    "a second pattern of a case arm": ("case $H2 in 1|%) rec;; esac", "8", "9"),
    "whether a failure stops the script": ("set %e; ask; rec", "-", "+"),
    "whether a failed stage fails a pipeline": ("set %o pipefail; ask | cat && rec", "-", "+"),
    "whether an unset variable stops the script": ('set %u; rec "$H1"', "-", "+"),
    "a variable that a subshell's trap reads": ("(A=%; trap 'rec $A' EXIT)", "1", "2"),
    "which of two outputs is used": ("A=$(ask); B=$(ANSWER=1 ask); rec $%", "A", "B"),
    "what a process substitution prints": ('rec "$(cat <(echo %))"', "a", "b"),
    "the colon of a default": ('rec "${H1%d}"', "-", ":-"),
    "the quotes in a default": ("rec ${H1:-%}", "'a b'", "a b"),
    "the pattern that trims an unknown value": ('rec "${H2#%}"', "x", "y"),
    "the separator that splits an unknown value": ("IFS=%; rec $H2", ",", "x"),
    "the quotes around a glob": ("rec %", "lo*", "'lo*'"),
    "a variable that unread code may use": ("A=%; eval \"$(sh -c 'echo rec \\$A')\"", "1", "2"),
    "which of the host's variables is unset": ("unset %; sh -c 'rec $H1'", "H1", "H2"),
    "the items after an unknown list": ("for i in $H2 %; do rec $i; done", "a", "b"),
    "what a loop of unknown length adds": ("N=0; for i in $H2; do N=$((N + %)); done; rec $N", "1", "2"),
    "what is read from unknown text": ('read -r A <<< "$%"; rec "$A"', "H1", "H2"),
    "how an unknown number is compared": ('[ "${H1:-0}" % 1 ] && rec', "-ge", "-gt"),
    "the sign in unknown arithmetic": ("rec $((H1 % 2))", "+", "-"),
    "the end of a long default": ('rec "${H1:-' + "a" * 100 + '%}"', "1", "2"),
    "when a function is defined": ('[ % "$H1" ] && rec() { :; }; rec', "-n", "-z"),
    "the status before a loop of unknown length": ("%; for i in $H2; do rec $?; done", "true", "false"),
    "a message that is captured with the errors": ("R=$(echo % 2>&1 >&2); rec $R", "a", "b"),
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


def test_a_variable_of_the_job_stays_exported_when_it_is_changed():
    (step,) = evaluated("TP=4; rec").steps
    assert step.env == {"TP": "4"}


def test_a_subshell_that_may_stop_early_has_no_known_status():
    assert list(claims(evaluated("(true); rec $?")))
    assert not is_known(evaluated("(set -e; ask; true); rec $?").steps[-1].words[1])


def test_a_program_in_a_default_is_noted_as_running_only_for_that_default():
    assert hashed(': "${H1:-$(rec)}"') != hashed(': "$(rec)"')


BEYOND_THE_EVALUATOR = {
    "an assignment to a read-only variable": "readonly A=1\nA=2\nrec $A",
    "an assignment to a read-only local": "f() { local -r A=1; A=2; }; f",
    "a local that hides a read-only global": "declare -r A=1; f() { local A=2; }; f",
    "a function that a loop defines again": "f() { rec 1; }; for i in $H2; do f; f() { rec 2; }; done",
}


@pytest.mark.parametrize("script", named(BEYOND_THE_EVALUATOR))
def test_a_script_that_cannot_be_followed_has_a_gap(script):
    assert evaluated(script).gaps
