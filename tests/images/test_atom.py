"""The questions about ROCm/ATOM's real history, against a real registry."""

import json

import pytest

from govern.images.answer import ImageQuestion
from govern.images.changes import parse_change
from govern.images.family_choice import family_like
from govern.images.resolve import resolve
from govern.output.resolve_image import answer_json
from tests.support import git, govern


@pytest.fixture(scope="module")
def atom(corpus, registry, tmp_path_factory):
    source = tmp_path_factory.mktemp("atom")
    git(source, "clone", "-q", "--bare", corpus / "atom.bundle", ".")
    known = json.loads((corpus / "atom-cases.json").read_text())
    digests = {tag: registry.push("rocm/atom-dev", tag) for tag in known["tags"]}
    # Other families, at commits that would win if they were taken for this one.
    for sha in git(source, "rev-list", "main").split()[::60]:
        others = (
            f"nightly-rocm100-{sha}",
            f"base-nightly-{sha}",
            f"nightly-{sha}-arm64",
            f"nightly-{sha[:8]}",
        )
        registry.push("rocm/atom-dev", *others)
    registry.push("rocm/atom-dev", "nightly", "latest", "nightly-aarch64", "nightly_202608201458")
    return source, f"{registry.host}/rocm/atom-dev:{known['tags'][0]}", known["cases"], digests


def expected(case):
    tag = case.get("first_tag_with_change_in_effect", case["first_ancestor_tag"])
    if tag:
        return "found", tag
    if "reverted_by" in case:
        return "reverted", None
    return ("not-built" if case["kind"] == "newer_than_all_tags" else "not-merged"), None


@pytest.mark.slow
def test_every_question_gets_its_answer_among_other_families(atom, session):
    source, like, cases, digests = atom
    answers = {}
    for case in cases:
        change = parse_change(f"atom#{case['pr']}")
        upstream = session.catalog.upstream([change], str(source))
        (answer,) = resolve(
            session, ImageQuestion(upstream, (change,)), [family_like(session, upstream, like)]
        )
        answer = answer_json(answer)
        answers[case["pr"]] = answer["status"], answer["tag"]
        assert answer["digest"] == digests.get(answer["tag"])
        if answer["tag"]:
            assert answer["first"] == (case["kind"] != "already_in_oldest_tag")
        assert bool(answer["warnings"]) == (case["kind"] == "reverted_and_relanded")
    assert len(answers) == 24
    assert answers == {case["pr"]: expected(case) for case in cases}


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("plain", 0),
        ("reverted", 1),
        ("newer_than_all_tags", 1),
        ("number_only_mentioned_in_other_subjects", 1),
    ],
)
def test_the_command_answers_outside_any_repository(atom, tmp_path, kind, code):
    source, like, cases, digests = atom
    case = next(case for case in cases if case["kind"] == kind)
    flags = ("--contains", f"ROCm/ATOM#{case['pr']}", "--like", like, "--source", source, "--format", "json")
    done = govern(tmp_path, "resolve-image", *flags)
    answer = json.loads(done.stdout)
    status, tag = expected(case)
    assert (done.returncode, answer["schema"], answer["status"], answer["tag"]) == (code, 1, status, tag)
    assert answer["digest"] == digests.get(tag)
    assert answer["commit"] == (tag and tag.removeprefix("nightly-"))
    assert answer["image"] == (tag and f"{like.rpartition(':')[0]}:{tag}")
