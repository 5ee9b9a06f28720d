"""What must hold for any edit: history is guarded, repairs settle, and merges lose nothing."""

import re

import pytest
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from govern.authoring import splice
from govern.authoring.checkout import supposing
from govern.authoring.merge import merged
from govern.authoring.repair import repair
from govern.changes.project import Project
from govern.check.review import Review
from govern.check.rules import all_rules
from tests.authoring.samples import HISTORY, LOG, MASTER, PULL, config, entry
from tests.support import Repo

BASE = f"# Oldest first.\n{HISTORY}  \n\n# 2026\n{entry('gamma', '添加 gamma.', 3)}".encode()
PIECES = ["\n", "\n\n", " ", "  ", "\t", "\r", "\r\n", "\ufeff", "#", "- ", '"', ":", "7", "x", "=======\n"]
PIECES += ["- config-keys:\n", "  append-only: true\n", "# note\n", "    - more\n", "\n" + entry("beta")]

links = st.sampled_from(["XXX", f"{PULL}8", f"{PULL}9"])
new_entries = st.builds(
    entry,
    st.sampled_from(["alpha", "beta", "gamma"]),
    st.sampled_from(["Tune it.", "Add beta.", "调整 # it"]),
    links,
    st.sampled_from(["", "  append-only: true\n", "  no-evals: true # slow\n", "  scenario-type: [a]\n"]),
)
tails = st.lists(new_entries, max_size=3).map(lambda texts: "".join(f"\n{text}" for text in texts).encode())


@st.composite
def edited(draw, content):
    """Text that is inserted, deleted or moved, by characters or by lines."""
    text = content.decode()
    for _ in range(draw(st.integers(1, 3))):
        units = text.splitlines(keepends=True) if draw(st.booleans()) else list(text)
        start = draw(st.integers(0, len(units)))
        cut = units[start : start + draw(st.integers(0, 6))]
        units[start : start + len(cut)] = draw(st.lists(st.sampled_from(PIECES), max_size=1))
        if draw(st.booleans()):
            units.insert(draw(st.integers(0, len(units))), "".join(cut))
        text = "".join(units)
    return text.encode()


@pytest.fixture(scope="module")
def holding(tmp_path_factory):
    """The change from BASE to any other changelog."""
    repo = Repo.create(tmp_path_factory.mktemp("properties") / "repo")
    repo.write("govern.toml", 'preset = "none"\n')
    repo.write(MASTER, "".join(map(config, ("alpha", "beta", "gamma"))))
    repo.write(LOG, BASE)
    repo.commit()
    with Project(repo.path, use_cache=False) as project:
        change = project.change()
        yield lambda content: supposing(change, {LOG: content})


def faults(change, *rules):
    return [fault for rule in rules for fault in all_rules()[rule].find(Review(change))]


@pytest.mark.slow
@settings(max_examples=300)
@given(edited(BASE), tails)
def test_any_edit_to_history_is_caught(holding, history, tail):
    content = history + tail
    assume(not content.startswith(BASE))
    link = rb"""(?m)^  pr-link: +("?)%b\d+\1(?: +#.*| *)$""" % PULL.encode()
    links_only = re.sub(link, b"link", BASE) == re.sub(link, b"link", content)
    corrected = links_only and yaml.safe_load(BASE) != yaml.safe_load(content)
    assert bool(faults(holding(content), "changelog-rewritten")) != corrected


@pytest.mark.slow
@settings(max_examples=300)
@given(tails.flatmap(lambda tail: edited(BASE + tail)))
def test_fix_restores_history_and_is_idempotent(holding, content):
    fixed = repair(holding(content)).content
    assert not faults(holding(fixed), "changelog-rewritten")
    assert repair(holding(fixed)) == (fixed, [])


@pytest.mark.slow
@settings(max_examples=300)
@given(tails.flatmap(lambda tail: edited(BASE + tail)), st.data())
def test_fix_loses_no_word(holding, content, data):
    text = content.decode()
    at = data.draw(st.integers(0, len(text)))
    assert b"mine" in repair(holding(f"{text[:at]}mine{text[at:]}".encode())).content


@pytest.mark.slow
@given(tails, tails)
def test_merging_two_appends_loses_no_entry_or_field(holding, first, second):
    origin = holding(BASE).base.changelog
    content = merged(origin, origin.holding(BASE + first), origin.holding(BASE + second))
    assert content.startswith(BASE + first)
    assert not faults(holding(content), "changelog-rewritten", "changelog-format", "duplicate-key")
    ours, theirs = (yaml.safe_load(tail) or [] for tail in (first, second))
    known = [*ours, *({**found, "pr-link": "XXX"} for found in ours)]
    assert yaml.safe_load(content) == yaml.safe_load(BASE + first) + [
        new for new in theirs if new not in known
    ]


texts = st.lists(
    st.text(max_size=8) | st.sampled_from(["Tune it.", "no", "1e3", "*"]), min_size=1, max_size=4
)


@pytest.mark.slow
@given(new_entries, texts, texts, texts)
def test_any_text_stays_text_through_edits(holding, text, keys, first, second):
    changelog = holding(text.encode()).head.changelog
    for description in (first, list(dict.fromkeys([*first[1:], *second]))):
        (found,) = changelog.entries
        fields = {"config-keys": list(dict.fromkeys(keys)), "description": list(dict.fromkeys(description))}
        changelog = changelog.holding(splice.with_fields(found, fields))
        assert yaml.safe_load(changelog.content) == [yaml.safe_load(text)[0] | fields]


SPELLINGS = [
    "",
    " []",
    " [a]",
    " [a,  # one\n    b]",
    " a",
    " |\n    a",
    "\n  - a",
    "\n    -   a\n    - 'b'",
    " true",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("value", [None, ["b", "c"]])
def test_a_field_is_set_however_it_was_spelled(holding, spelling, value):
    text = entry("alpha", extra=f"  scenario-type:{spelling}\n  # two\n")
    (found,) = holding(text.encode()).head.changelog.entries
    body = splice.with_fields(found, {"scenario-type": value}).decode()
    assert yaml.safe_load(body)[0].get("scenario-type") == value
    assert re.findall("#.*", body) == re.findall("#.*", text)
