"""Rules on what new changelog entries say."""

import pytest

from govern.support import placeholders
from tests.governed import AGENTIC, CHANGELOG, DISAGG, FIXED, LINK, MASTER, RECIPE, SCRIPT

APPEND_ONLY = "  append-only: true\n"


@pytest.fixture
def bumped(governed):
    governed.replace(MASTER, "sglang:v0.5.1", "sglang:v0.5.2")
    return governed


def test_a_change_with_no_entry_says_what_changed(bumped):
    done = bumped.govern("check")
    assert done.returncode == 1
    assert done.stdout.splitlines()[:3] == [
        f"{MASTER}:1: error[changelog-missing] {FIXED} changed, but no new entry names it",
        "  5 of 5 points: image v0.5.1 -> v0.5.2",
        "  hint: govern changelog add",
    ]


@pytest.mark.parametrize(
    ("key", "extra", "expected"),
    [
        (FIXED, "", []),
        ("m-fp8-*", "  scenario-type: [fixed-seq-len]\n  no-evals: true\n", []),
        (DISAGG, "", ["error[changelog-missing]"]),
        (FIXED, "  scenario-type: [agentic-coding]\n", ["error[changelog-missing]"]),
        (FIXED, "  evals-only: true\n", ["error[changelog-missing]"]),
        (FIXED, "  all-evals: true\n", ["error[changelog-missing]"]),
        ("m-fp8-b200-sglan?", "", ["error[changelog-missing]", "error[changelog-unknown-key]"]),
        ("n-*", "", ["error[changelog-missing]", "error[changelog-unknown-key]"]),
        (FIXED, "  no-eval: true\n", ["error[schema]"]),
        (FIXED, "  ticket: 7\n", ["warning[schema]"]),
        (FIXED, "  no-evals: true\n  eval-min-prefill-ep: 2\n", ["error[schema]"]),
    ],
)
def test_which_entries_cover_a_change(bumped, key, extra, expected):
    bumped.entry(key, extra=extra)
    assert bumped.verdicts() == expected


def test_a_script_of_two_configs_needs_both_named(governed):
    twin = governed.read(MASTER).partition("\n\n")[0].replace(FIXED, "twin").replace("tp: 8", "tp: 4")
    governed.append(MASTER, f"\n{twin}\n")
    governed.commit()
    governed.replace(SCRIPT, "0.8", "0.9")
    governed.entry(FIXED)
    assert [(found.config, found.details) for found in governed.findings()] == [
        ("twin", (f"5 of 5 points: {SCRIPT} edited",))
    ]


def test_an_unknown_key_suggests_the_one_that_changed(bumped):
    bumped.entry("m-fp8")
    assert f"did you mean {FIXED}, which changed?" in [finding.hint for finding in bumped.findings()]


def test_a_removal_only_warns_and_can_be_retired(governed):
    governed.write(MASTER, governed.read(MASTER).partition("\n\n")[2])
    assert governed.verdicts() == ["warning[changelog-missing]"]
    governed.entry(FIXED)
    assert governed.verdicts() == ["error[changelog-unknown-key]"]
    governed.append(CHANGELOG, "  retired: true\n")
    assert governed.verdicts() == []


@pytest.mark.parametrize(
    ("link", "options", "expected"),
    [
        (f"{LINK}2", {"stage": "merge", "pr": 2}, None),
        (f"{LINK}XXX", {"pr": 2}, None),
        ("XXX", {"stage": "merge"}, "error"),
        (f"{LINK}2", {"pr": 3}, "error"),
        ("TBD", {}, "error"),
        ("TBD", {"stage": "draft"}, "warning"),
        ("test", {"stage": "draft"}, "error"),
        (f"{LINK}XXXX", {}, "error"),
        (LINK, {}, "error"),
        ("https://github.com/example/fork/pull/2", {}, "error"),
    ],
)
def test_links_by_stage(bumped, link, options, expected):
    bumped.entry(FIXED, link=link)
    assert bumped.verdicts(**options) == ([f"{expected}[changelog-link]"] if expected else [])


def test_a_draft_only_warns_of_placeholders(governed):
    governed.replace(MASTER, "v0.5.1", "TBD")
    governed.entry(FIXED, text="TODO")
    assert governed.verdicts(stage="draft") == ["warning[placeholder]"] * 2
    assert governed.govern("check", env={"GOVERN_STAGE": "draft"}).returncode == 0


@pytest.mark.parametrize(
    "text",
    [
        "TBD",
        "Image: tbd.",
        "Bump to nightly-TBD",
        "todo: describe",
        "See pull/XXXX",
        "<fill in>",
        "Placeholder",
        "镜像TBD",
    ],
)
def test_placeholders_in_prose(text):
    assert placeholders.in_prose(text)


@pytest.mark.parametrize(
    "text",
    [
        "Stop appending the system prompt.",
        "Fix the {model} placeholder in the chat template.",
        "Replace the TBD image with a nightly.",
        "image TBD -> nightly-1234abcd",
        "Write logs with mktemp out-XXXXXX.",
        "Tags look like nightly-<sha>.",
        "Drop a stale TODO comment.",
    ],
)
def test_prose_that_is_no_placeholder(text):
    assert placeholders.in_prose(text) is None


@pytest.mark.parametrize(
    ("text", "stale"),
    [
        ("Bump the image from v0.5.1 to v0.5.2.", False),
        ("Bump the image from v0.5.0 to v0.5.2.", True),
        ("Use SGLang 0.5.20.", True),
        ("Use lmsysorg/sglang:v0.5.2, with aiter 0.1.5 and a share of 0.8.", False),
        ("Use lmsysorg/sglang:v0.5.3.", True),
        ("Move from its sibling's vllm/vllm-openai:v0.20.1.", False),
        ("Move from SGLang to vllm/vllm-openai:v0.20.1.", True),
        ("Move from its sibling's vllm/vllm-openai:v0.20.0.", True),
        ("Use nightly-0123abcd.", True),
        (f"Pin lmsysorg/sglang:v0.5.2 (sha256:{'a' * 64}).", False),
        (f"Pin sha256:{'a' * 64}.", True),
        ("The tag will be filled in once the nightly is out.", True),
        ("The image is pending.", True),
        ("Raise the limit on pending requests. The image moves too.", False),
        ("See recipes/a.yaml:override_b and engine/core.py:120.", False),
    ],
)
def test_prose_is_held_against_both_sides(bumped, text, stale):
    bumped.entry(FIXED, text=text)
    assert bumped.verdicts() == ["warning[changelog-stale]"] * stale


def test_a_bump_that_reached_one_key_of_two(governed):
    twin = governed.read(MASTER).partition("\n\n")[0].replace(FIXED, "twin")
    governed.append(MASTER, f"\n{twin}\n")
    governed.commit()
    governed.replace(MASTER, "v0.5.1", "v0.5.2")
    governed.entry(FIXED, "twin", text="Bump to lmsysorg/sglang:v0.5.2.")
    assert [(found.rule, found.config) for found in governed.findings()] == [("changelog-stale", "twin")]


@pytest.fixture
def extended(governed):
    governed.replace(MASTER, "[1, 2, 4, 8, 16]", "[1, 2, 3, 4, 8, 16]")
    governed.replace(RECIPE, "['1', '2',", "['1', '2', '3',")
    governed.entry(AGENTIC, extra=APPEND_ONLY)
    return governed


def test_an_append_only_change_may_add_points(extended):
    assert extended.verdicts() == []


@pytest.mark.parametrize(
    "edit",
    [
        (RECIPE, "max-num-seqs: 8", "max-num-seqs: 7"),
        (MASTER, "4, 8, 16]", "4, 8]"),
        (MASTER, "[1, 2, 3,", "[1, 2,"),
        ("golden_al_distribution/m_mtp.yaml", "2.9", "3.0"),
    ],
)
def test_an_append_only_change_may_do_nothing_else(extended, edit):
    extended.replace(*edit)
    assert extended.verdicts() == ["error[append-only]"]


def test_an_append_only_change_may_not_mix_images(governed):
    twin = governed.read(MASTER).partition("\n\n")[0].replace(FIXED, "twin").replace("v0.5.1", "v0.5.2")
    governed.append(MASTER, f"\n{twin.replace('tp: 8', 'tp: 4')}\n")
    governed.entry(FIXED, "twin", extra=APPEND_ONLY)
    assert governed.verdicts() == ["error[append-only]", "warning[retired-scenario]"]


def test_an_append_only_change_may_not_have_an_ordinary_entry(extended):
    extended.entry(FIXED)
    assert extended.verdicts() == ["error[append-only]"]


def test_a_moved_repository_states_its_new_link_in_the_same_change(bumped):
    bumped.entry(FIXED, link="https://github.com/example/moved/pull/2")
    assert "set changelog.link" in bumped.findings()[0].hint
    bumped.write("govern.toml", '[changelog]\nlink = "https://github.com/example/moved/pull/{pr}"\n')
    assert bumped.verdicts() == ["warning[gate-changed]"]


@pytest.mark.parametrize("opening", ["# \x19\n", "#\rtext: first\n"])
def test_what_stands_before_the_first_entry_must_parse_too(governed, opening):
    governed.write(CHANGELOG, opening + governed.read(CHANGELOG))
    assert "error[yaml-invalid]" in governed.verdicts()
