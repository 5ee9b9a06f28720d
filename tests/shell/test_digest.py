import pytest
from hypothesis import given
from hypothesis import strategies as st

from govern.shell.facts import read_script

SCRIPT = """#!/usr/bin/env bash
source "$(dirname "$0")/../lib.sh"
ARGS=(--tp "$TP" --seqs 8)
if [ "$CONC" -gt 4 ]; then
cat > config.yaml <<'EOF'
  graph:
    size: 8 # kept

EOF
fi
vllm serve $MODEL "${ARGS[@]}" --config '{"a":  1}' | tee log
"""


def digest(text):
    return read_script(text.encode())["digest"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "390feabc786e369e55b904251d643b52b52b691c60eb74a498ef7c6df993bf12"),
        (
            "#!/usr/bin/env bash\n: stand-in for blob 1234\n",
            "804eda1a669e622e208a9bb1e667e1c707a1e63159345c4875566a57b04d51b4",
        ),
        (SCRIPT, "a5015d8e73b07f941358133264fe3a1a84e9d67263abc283ce1b176b12b3aaf3"),
    ],
    ids=["empty", "stand-in", "launch script"],
)
def test_stored_digests_never_move(text, expected):
    assert digest(text) == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ARGS=(", '# It\'s a comment with "quotes" and <<EOF\n\n\nARGS=('),
        ("; then", "; then  # why"),
        ("\nfi\n", "\n\t  fi   \n"),
        ("serve $MODEL", "serve \\\n    $MODEL"),
        ("serve $MODEL", "ser\\\nve $MODEL"),
        ('(--tp "$TP" --seqs 8)', '(\n  --tp "$TP"  # why\n  --seqs 8\n)'),
        ("| tee", "|\n  tee"),
        ("\n", "\r\n"),
        ("#!", "\ufeff#!"),
        ("tee log\n", "tee log"),
    ],
)
def test_layout_and_comments_do_not_count(old, new):
    assert old in SCRIPT
    assert digest(SCRIPT.replace(old, new)) == digest(SCRIPT)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("env bash", "env zsh"),
        ("--seqs 8", "--seqs 16"),
        ("--seqs 8", "--seqs8"),
        ("--seqs 8", "--seqs\\ 8"),
        ('"a":  1', '"a": 1'),
        ("  graph:", "graph:"),
        ("  graph:", "\n  graph:"),
        ("# kept", "# edited"),
        ("kept\n\n", "kept\n"),
        ("'EOF'", "EOF"),
        ("$MODEL ", '"$MODEL" '),
        ("$MODEL ", "$MODEL\n"),
        ("$MODEL ", "$MODEL \\\n  # a comment ends the command\n  "),
        ("$MODEL ", "$MODEL \\ \n"),
        ("tee log", "tee log#1"),
        ("tee log", "tee log\\\n#1"),
    ],
)
def test_anything_that_runs_counts(old, new):
    assert old in SCRIPT
    assert digest(SCRIPT.replace(old, new)) != digest(SCRIPT)


@pytest.mark.parametrize(
    "text",
    [
        'echo "never closed\n# size 8\n',
        "cat <<EOF\n  EOF\n# size 8\nEOF\n",
        "cat <<EOF\nEOF2\n# size 8\nEOF\n",
        "cat <<A <<B\nA\n# size 8\nB\n",
        "cat <<EOF\n# size 8\n",
        "echo ${A:-a # size 8}\n",
        "echo $'\\' # size 8'\n",
        "echo \0 # size 8\n",
    ],
)
def test_text_that_only_looks_like_a_comment_counts(text):
    assert digest(text) != digest(text.replace("8", "9"))


def test_a_harmless_parse_error_leaves_comments_out():
    text = "exec 3<>/dev/tcp/host/80\n# size 8\nserve\n"
    assert digest(text) == digest(text.replace("8\n", "9\n"))


PIECES = ["a", " ", "\n", '"', "'", "$(", ")", "<<E\n", "\nE\n", "\\", "${", "}", ";", "if ", "`", "x=(", "|"]


@given(st.lists(st.sampled_from(PIECES), max_size=12), st.lists(st.sampled_from(PIECES), max_size=12))
def test_an_edit_outside_comments_is_never_missed_however_broken_the_script(before, after):
    assert digest("".join([*before, "1", *after])) != digest("".join([*before, "2", *after]))


def test_literal_assignments_come_with_their_lines():
    text = """A=1
export B="two words" C='$x'
D=$A E="$(date)"
# F=1
G=int4 serve
env H=1 I=$A serve
docker run -e J=INT4 image
export "K=1"
echo L=1 "export M=1"
N=(1 2)
"""
    assert read_script(text.encode())["assignments"] == [
        ("A", "1", 1),
        ("B", "two words", 2),
        ("C", "$x", 2),
        ("G", "int4", 5),
        ("H", "1", 6),
        ("J", "INT4", 7),
        ("K", "1", 8),
    ]
