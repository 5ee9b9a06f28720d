"""Parsing piece by piece gives what parsing the whole file gives."""

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from govern.changelog.entries import Changelog
from govern.formats.masters import split_master, whole_master
from govern.support.cache import Cache

pytestmark = pytest.mark.slow

VALUES = [
    " 1\n",
    "\n  image: x\n  rows:\n  - {tp: 8}\n",
    "\n- 1\n- 2\n",
    " &one {tp: 1}\n",
    " &one\n  tp: 2\n",
    "\n  own: &one [3]\n  again: *one\n",
    " *one\n",
    "\n  <<: *one\n  ep: 4\n",
    " |+\n  b: text\n\n",
    " >\n  folded\n# comment\n",
    ' "runs\nb: on"\n',
    " 'runs\n- on'\n",
    " {open: 1,\nb: 2}\n",
    " plain\n  continued\n",
    " [unclosed\n",
    "\n  tp: 1\n  tp: 010\n",
    "\n",
]
BETWEEN = [
    "",
    "",
    "",
    "",
    "\n",
    "# note: &one\n",
    "  # indented\n",
    "---\n",
    "...\n",
    "<<: *one\n",
    "? d\n: 1\n",
]
STARTS = ["", "", "\ufeff", "# Heading\n\n", "---\n", "%YAML 1.1\n---\n", "&one\n"]


def files(heads):
    items = st.tuples(*map(st.sampled_from, (heads, VALUES, BETWEEN))).map("".join)
    texts = st.tuples(st.sampled_from(STARTS), st.lists(items, min_size=1, max_size=4).map("".join))
    return st.tuples(texts.map("".join), st.sampled_from(["\n", "\r\n"])).map(
        lambda drawn: drawn[0].replace("\n", drawn[1]).encode()
    )


@settings(max_examples=600)
@given(files(["a:", "b:", "c:", '"a":', "&one e:"]))
@example(b"a: &one {tp: 1}\nb:\n  <<: *one\n")
@example(b"a: &one {tp: 1}\nb:\n  own: &one [3]\n  again: *one\n")
@example(b"a: &one {tp:* 2}\nb:\n &b:\none {:")
@example(b"a:\r  tp: 1\nb: 1\nb: 2\n")
@example("a: 1\u2028...\nb: 2\n".encode())
def test_a_master_in_pieces_equals_the_whole(content):
    cache = Cache(None)
    whole = whole_master(cache, "m.yaml", content)
    split = split_master(cache, "m.yaml", content) or whole

    def facts(master):
        entries = [(piece.key, piece.entry(cache)) for piece in master.pieces]
        return entries, master.fault, sorted(master.duplicates, key=repr), sorted(master.ambiguous, key=repr)

    assert facts(split) == facts(whole)


@settings(max_examples=400)
@given(files(["- a:", "- b:"]).map(lambda content: content.replace(b"\n  ", b"\n    ")))
@example(b"- a: &one {tp: 1}\n- b: *one\n")
def test_each_entry_that_can_be_read_equals_its_item_of_the_whole(content):
    changelog = Changelog(Cache(None), "c.yaml", content)
    whole = changelog.document.value
    if isinstance(whole, list) and len(whole) == len(changelog.entries):
        assert [entry.value for entry in changelog.entries] == whole
    elif isinstance(whole, list):
        # Quoted text that runs on at the margin looks like an entry. That must not pass for readable.
        assert not changelog.entries or None in [entry.value for entry in changelog.entries]


def test_the_corpus_in_pieces_equals_pyyaml(history):
    cache = Cache(None)
    for path in history.path.glob("configs/*-master.yaml"):
        pieces = split_master(cache, path.name, path.read_bytes()).pieces
        assert {piece.key: piece.entry(cache) for piece in pieces} == yaml.safe_load(path.read_bytes())
    content = (history.path / "perf-changelog.yaml").read_bytes()
    assert [entry.value for entry in Changelog(cache, "c.yaml", content).entries] == yaml.safe_load(content)
