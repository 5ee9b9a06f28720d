from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from govern.images.catalog import Catalog
from govern.images.changes import changes_in, parse_change
from govern.images.families import infer, is_floating, match
from govern.images.settings import ImageSettings
from govern.model.reference import TAG
from govern.support.errors import GovernError

SHA = "5e35a6f4f9bbc217c599692157ca985c894373f7"
SHAPES = {
    f"nightly-{SHA}": "nightly-{commit}",
    f"nightly-rocm100-{SHA}": "nightly-rocm100-{commit}",
    f"base-nightly-{SHA}": "base-nightly-{commit}",
    f"{SHA}-x86_64-cu129": "{commit}-x86_64-cu129",
    "nightly-dev-arm64-cu13.0.1-75c2eef": "nightly-dev-arm64-cu13.0.1-{short-commit}",
    "nightly-dev-20260818-c0b6474b": "nightly-dev-{date}-{short-commit}",
    "nightly-dev-cu13-20260510-20261101": "nightly-dev-cu13-{date}-{short-commit}",
    "rocm720-mi35x-1234567-20260501-DSv4": "rocm720-mi35x-{short-commit}-{date}-DSv4",
    "v0.5.12.post1-rocm720-mi35x-20260529": "v{version}-rocm720-mi35x-{date}",
    "vllm-v0.22.0-nightly_20260601": "vllm-v{version}-nightly_{date}",
    "nightly_202606101403": "nightly_{date}",
    "nightly_202606101403-topic": "nightly_{date}-topic",
    "2026-06-10-g75c2eef": "{date}-g{short-commit}",
    "v0.20.1-ubuntu2404": "v{version}-ubuntu2404",
    "1.3.0rc24": "{version}",
    "dev-cu13": "dev-cu13",
}


@pytest.mark.parametrize(("tag", "pattern"), SHAPES.items())
def test_a_tag_implies_a_family_that_takes_no_other_shape(tag, pattern):
    assert infer(tag) == pattern
    assert [other for other in SHAPES if match(pattern, other) is not None] == [tag]


def test_parts_are_read_by_position():
    parts = match("nightly-dev-cu13-{date}-{short-commit}", "nightly-dev-cu13-20260510-20261101")
    assert parts == {"date": "20260510", "commit": "20261101"}


WORDS = st.sampled_from(
    ["nightly", "20260510", "2026-05-10", "1234567", "g75c2eef", SHA, "v1.2.3", "1.2", "rc1", "cu13"]
)


@given(st.from_regex(TAG, fullmatch=True) | st.lists(WORDS | st.sampled_from("-_."), max_size=8).map("".join))
def test_every_tag_is_in_its_own_family(tag):
    assert match(infer(tag), tag) is not None


def test_a_floating_tag_names_no_build():
    tags = ["nightly", "latest", "dev-cu13", "kimi-k3", "v0.27.1", f"nightly-{SHA}", "rocm7.2.3_atom0.1.2"]
    assert list(filter(is_floating, tags)) == tags[:4]


@pytest.mark.parametrize(
    "text",
    [
        "vllm#58510",
        " vLLM#58510\n",
        "vllm #58510",
        "vllm-project/vllm#58510",
        "https://github.com/vllm-project/vllm/pull/58510",
        "github.com/VLLM-project/vllm/pull/58510/files#diff-1",
    ],
)
def test_every_spelling_of_a_pull_request_is_the_same_question(text):
    change = parse_change(text)
    assert (Catalog(ImageSettings(), Path()).upstream([change]).name, change.number) == ("vllm", 58510)


def test_a_commit_is_named_by_hash_or_url():
    assert parse_change("vllm@5E35A6F").sha == "5e35a6f"
    assert parse_change(f"https://github.com/vllm-project/vllm/commit/{SHA}").sha == SHA


@pytest.mark.parametrize(
    "text",
    [
        "",
        "58510",
        "vllm",
        "vllm#",
        "vllm#0",
        "vllm#1x",
        "vllm@main",
        "-x#1",
        "https://github.com/a/b/issues/1",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(GovernError, match="names no pull request or commit"):
        parse_change(text)


def test_changes_are_found_in_prose():
    prose = "See [it](https://github.com/vllm-project/vllm/pull/12#issuecomment-3), and sglang#7. Not #9."
    assert list(map(str, changes_in(prose))) == ["vllm-project/vllm#12", "sglang#7"]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["vlm#1"], r"named vlm \(known: sglang, vllm, vllm-router\)"),
        (["vllm#1", "sglang#2"], "one upstream"),
    ],
)
def test_an_unknown_or_mixed_upstream_is_refused(texts, cause):
    with pytest.raises(GovernError, match=cause):
        Catalog(ImageSettings(), Path()).upstream(list(map(parse_change, texts)))


@pytest.mark.parametrize(
    "table",
    [
        {"pin_digest": "none"},
        {"upstreams": {"a": {"url": "--upload-pack=x"}}},
        {"upstreams": {"a": {"url": "a", "branch": "--all"}}},
        {"families": {"a": {"upstream": "vllm", "image": "a/b", "tag": "nightly-{sha}"}}},
        {"registries": {"docker.io": "https://mirror/path"}},
    ],
)
def test_bad_settings_are_refused(table):
    with pytest.raises(ValidationError):
        ImageSettings.model_validate(table)


@pytest.mark.parametrize(("key", "value"), [("upstream", "other"), ("image", "a/b:tag")])
def test_a_family_names_a_known_upstream_and_a_bare_repository(key, value):
    family = {"upstream": "vllm", "image": "a/b", "tag": "{commit}", key: value}
    with pytest.raises(GovernError, match=rf"images\.families\.mine\.{key}"):
        Catalog(ImageSettings.model_validate({"families": {"mine": family}}), Path())
