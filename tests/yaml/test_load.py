"""Launchers read these files with PyYAML, so PyYAML is the oracle."""

import math
import time

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from govern.yaml.document import leaves
from govern.yaml.load import load
from govern.yaml.locate import outline

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=12),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.text("abc-_é", min_size=1, max_size=4), inner, max_size=4)
    ),
    max_leaves=15,
)


def with_text_keys(value):
    if isinstance(value, dict):
        return {str(key): with_text_keys(item) for key, item in value.items()}
    return [with_text_keys(item) for item in value] if isinstance(value, list) else value


@pytest.mark.slow
def test_every_real_file_reads_as_in_pyyaml(history):
    # The tasks of the eval harness have tags of their own.
    paths = history.git("ls-files", "*.yaml", ":!utils/evals").splitlines()
    assert len(paths) > 200
    for path in paths:
        content = (history.path / path).read_bytes()
        assert load(content).value == with_text_keys(yaml.load(content, yaml.CSafeLoader)), path


@given(VALUES, st.sampled_from([None, True, False]))
def test_what_pyyaml_writes_reads_back(value, flow):
    assert load(yaml.safe_dump(value, default_flow_style=flow).encode()).value == value


@given(st.text("0123456789_.:+-eExXbo~ynYN", min_size=1, max_size=7))
def test_plain_scalars_have_pyyamls_types(text):
    try:
        expected = yaml.safe_load(f"a: {text}")
    except (yaml.YAMLError, ValueError):
        return
    found = load(f"a: {text}".encode()).value["a"]
    assert type(found) is type(expected["a"])
    assert found == expected["a"] or math.isclose(found, expected["a"])


def test_anchors_merges_and_repeats():
    text = (
        "a: &a {x: 1, y: 1}\nb: &b {x: 2, z: 2}\nc:\n  <<: [*a, *b]\n  y: 3\n  y: 4\nd: {image: repo:tag}\n"
    )
    document = load(text.encode())
    assert document.value == yaml.safe_load(text)
    assert document.duplicates == ((("c", "y"), 6),)


@pytest.mark.parametrize("text", ["m: &x:a b\n", "m: &x?a\n", "m: &x-1::1\n"])
@pytest.mark.parametrize("before", ["", "z: {image: repo:tag}\n"])
def test_an_anchors_name_ends_as_in_pyyaml_whichever_parser_reads_it(before, text):
    assert load((before + text).encode()).value == yaml.safe_load(before + text)


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (b"a: 1\n<<<<<<< HEAD\nb: 2\n", 2, "conflict marker"),
        (b"a: 1\nb: caf\xe9\n", 2, "UTF-8"),
        ("a: 1\n".encode("utf-16"), 1, "UTF-8"),
        (b"a:\n\tb: 1\n", 2, "tab"),
        ("a: {x: 1\uff0c y: 2}\n".encode(), 1, "U+FF0C"),
        (b"a: 1\n---\nb: 2\n", 2, "second YAML document"),
        (b"a: !!python/object/apply:os.system [true]\n", 1, "tag"),
        (b"a: &a [*a]\n", 1, "no complete anchor"),
        (b"a: " + b"[" * 100_000, 1, "nesting"),
        (
            b"a0: &a0 [x]\n"
            + b"".join(b"a%d: &a%d [%b]\n" % (n + 1, n + 1, b"*a%d," % n * 9) for n in range(30)),
            7,
            "aliases",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused_at_once_with_line_and_cause(content, line, cause):
    started = time.process_time()
    fault = load(content).fault
    assert time.process_time() - started < 1
    assert fault[0] == line
    assert cause in fault[1]


@given(VALUES, st.sampled_from([None, True, False]))
def test_every_scalar_is_found_where_it_is_written(value, flow):
    text = yaml.safe_dump(
        {"é": [value]}, default_flow_style=flow, allow_unicode=False, width=10_000, default_style='"'
    )
    places = outline(text)
    for keys, leaf in leaves({"é": [value]}):
        place = places.find(keys)
        assert yaml.safe_load(text[place.start : place.end]) == leaf


TABBED = """\
a: 1 # é
b:
  - &p 'q r'
  - {k: v w, j: [1, "t
     u"]}
c: |  # h
  l m

d: !!str >-
  f
e: *p
"""


@pytest.mark.parametrize("before", ["", "z: {image: repo:tag}\n"])
def test_a_tab_anywhere_reads_as_in_pyyaml(before):
    for at in range(len(TABBED) + 1):
        text = f"{before}{TABBED[:at]}\t{TABBED[at:]}"
        try:
            expected = yaml.safe_load(text)
        except yaml.YAMLError:
            expected = None
        assert load(text.encode()).value == expected, text


@pytest.mark.parametrize("before", ["", "z: {image: repo:tag}\n"])
def test_too_many_values_are_refused_soon_by_either_parser(before):
    content = f"{before}a: [{'1,' * 7_000_000}]".encode()
    started = time.process_time()
    assert "limit of 250,000" in load(content).fault[1]
    assert time.process_time() - started < 2
