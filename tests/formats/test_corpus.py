"""Points and verdicts against InferenceX's own data."""

import json
from collections import defaultdict

import pytest

from govern.changes.project import Project
from govern.check.review import Review
from govern.check.run import run_rules


@pytest.mark.slow
def test_concurrencies_equal_upstreams_in_every_era(corpus, history):
    expected = json.loads((corpus / "concurrencies.json").read_text())
    assert len(expected) == 3
    for commit, configs in expected.items():
        found = defaultdict(list)
        for point in history.json("points", "--rev", commit)["points"]:
            found[point["config"]].append(point["conc"])
        assert {key: sorted(values) for key, values in found.items()} == configs


@pytest.mark.slow
def test_a_point_written_twice_is_listed_twice_under_one_id(history):
    ids = [point["id"] for point in history.json("points")["points"]]
    assert (len(ids), len(set(ids))) == (2078, 2077)


@pytest.mark.slow
def test_every_labelled_commit_gets_its_verdict(corpus, history):
    cases = json.loads((corpus / "cases.json").read_text())
    wrong = []
    with Project(history.path) as project:
        for case in cases:
            change = project.change(f"{case['commit']}^", case["commit"])
            if "affected" in case:
                right = len(change.affected()) == case["affected"]
            else:
                errors = [found for found in run_rules(Review(change)) if found.severity == "error"]
                hits = [
                    f for f in errors if f.rule == case["error"] and case.get("config", f.config) == f.config
                ]
                right = bool(hits) if case["error"] else not errors
            wrong += [] if right else [case["note"]]
    assert len(cases) > 20
    assert wrong == []


@pytest.mark.parametrize(
    ("name", "concurrencies"),
    [("4887", [1, 4, 10, 16, 24, 32]), ("smol", [4])],
)
def test_a_retune_changes_only_its_points_and_passes(corpus_change, name, concurrencies):
    repo = corpus_change(name)
    events = [event for event in repo.json("diff")["events"] if event["point"]]
    assert [(event["type"], event["conc"]) for event in events] == [
        ("point-changed", c) for c in concurrencies
    ]
    assert [f for f in repo.json("check")["findings"] if f["rule"] != "graph-coverage"] == []


def test_the_diff_goes_inside_json_arguments(corpus_change):
    assert "speculative-config.num_speculative_tokens 5 -> 7" in corpus_change("4887").govern("diff").stdout


def test_all_eleven_points_change_and_tbd_is_no_link(corpus_change):
    repo = corpus_change("4833")
    assert sum(event["type"] == "point-changed" for event in repo.json("diff")["events"]) == 11
    assert repo.govern("check").returncode == 0
    repo.replace(
        "inferencex-e2e/perf-changelog.yaml", "https://github.com/SemiAnalysisAI/InferenceX/pull/4833", "TBD"
    )
    refused = repo.govern("check")
    assert (refused.returncode, "error[changelog-link]" in refused.stdout) == (1, True)


def test_selectors_anchors_and_an_absent_setup_script(corpus, repo):
    repo.copy(corpus / "changes" / "multinode")
    points = repo.json("points")["points"]
    assert [point["conc"] for point in points] == [16, 32, 48]
    assert len({point["fingerprint"] for point in points}) == 3
    assert all(point["unresolved"] for point in points)


@pytest.mark.slow
def test_an_audit_finds_the_faults_that_the_tip_is_known_to_have(history):
    found = {(f["rule"], f["config"]) for f in history.json("check", "--all")["findings"]}
    assert {config for rule, config in found if rule == "recipe-mismatch"} >= {
        "kimik3-fp4-gb200-dynamo-vllm-agentic",
        "dsv4-fp4-gb200-dynamo-vllm-mtp2",
        "dsv4-fp4-gb200-dynamo-vllm-mtp2-nosynthetic",
    }
    assert ("recipe-unresolved", "qwen3.5-fp8-h100-sglang-agentic") in found
    assert [rule for rule, _ in found].count("duplicate-point") == 1


@pytest.mark.slow
def test_everyday_faults_on_the_tip(tip):
    master, key = "configs/nvidia-master.yaml", "dsv4-fp4-b200-vllm-agentic-mtp"
    image = tip.json("points", key)["points"][0]["image"]

    def verdicts(new_image):
        tip.git("checkout", master)
        tip.replace(master, f"{key}:\n  image: {image}", f"{key}:\n  image: {new_image}")
        return [(found["severity"], found["rule"]) for found in tip.json("check")["findings"]]

    assert verdicts("vllm/vllm-openai:v0.99.0") == [("error", "changelog-missing")]
    prose = "The image tag will be filled in later."
    tip.append("perf-changelog.yaml", f"\n- config-keys: [{key}]\n  description: [{prose}]\n  pr-link: XXX\n")
    assert verdicts("TBD") == [("error", "placeholder")]
    assert verdicts("vllm/vllm-openai:v0.99.0") == [("warning", "changelog-stale")]
