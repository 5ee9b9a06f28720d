"""`govern resolve-image --latest` and `--to`, and the ages in `govern images`."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from govern.images.families import Family
from govern.images.series import Series
from govern.model.reference import parse
from tests.images.conftest import CUDA, RECIPES, ROCM


def bump(team, *flags, code=0):
    done = team.govern("resolve-image", *flags, "--format", "json")
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)


def images(team):
    return {point["config"]: point["image"].partition(":")[2] for point in team.json("points")["points"]}


@pytest.mark.slow
def test_each_config_goes_to_the_newest_of_its_own_family(team):
    vllm = team.vllm
    vllm.git("tag", "v0.9.0")
    old = vllm.build()
    team.add("nightly", f"{ROCM}:{old}", recipe="a.yaml")
    team.write(f"{RECIPES}/a.yaml", f"model:\n  container: {ROCM}:{old}\n")
    team.add("release", f"{ROCM}:{vllm.build('v0.9.0')}")
    team.add("dated", f"rocm/atom:{vllm.build('nightly_202608011200', repository='rocm/atom')}")
    team.add("floating", f"{ROCM}:{vllm.build('kimi')}")
    vllm.land("Fix (#2)")
    vllm.git("tag", "v0.10.0")
    vllm.build("v0.10.0")
    vllm.land("More (#3)")
    new = vllm.build()
    team.add("current", f"{ROCM}:{new}")
    vllm.build("v0.11.0rc1")
    vllm.build("nightly_202608021200", repository="rocm/atom")
    vllm.git("switch", "-q", "-c", "side")
    vllm.land("Experiment")
    vllm.build()
    team.branch()

    nightly, release, dated = bump(team, "--latest", "--for", "*", "--write")["answers"]
    assert images(team) == {
        "nightly": new,
        "release": "v0.10.0",
        "dated": "nightly_202608021200",
        "floating": "kimi",
        "current": new,
    }
    assert [commit["pr"] for commit in nightly["commits"]] == [2, 3]
    assert [commit["subject"] for commit in release["commits"]] == ["Fix (#2)"]
    assert (dated["commits"], nightly["staying"]) == (None, ["current"])
    assert old not in team.read(f"{RECIPES}/a.yaml")
    assert [each for each in team.json("check")["findings"] if each["severity"] == "error"] == []
    assert bump(team, "--latest", "--write")["written"] == []


@pytest.mark.slow
def test_to_moves_its_family_and_a_config_that_is_named(team):
    vllm = team.vllm
    for key in "ab":
        team.add(key, f"{ROCM}:{vllm.build()}")
    team.add("release", f"{ROCM}:{vllm.build('v0.9.0')}")
    team.branch()
    vllm.land("Fix (#2)")
    chosen = vllm.build()
    vllm.land("More (#3)")
    newest = vllm.build()
    assert bump(team, "--to", f"{ROCM}:nightly-{'0' * 40}", "--write", code=1)["written"] == []
    bump(team, "--to", f"{ROCM}:{chosen}", "--for", "*", "--write")
    assert images(team) == {"a": chosen, "b": chosen, "release": "v0.9.0"}
    bump(team, "--to", f"{ROCM}:{chosen}", "--for", "release", "--write")
    bump(team, "--latest", "--like", ROCM, "--write")
    assert set(images(team).values()) == {newest}
    assert team.read("perf-changelog.yaml").count("Pin ") == 1


def test_a_bump_warns_of_a_lost_change_that_an_entry_pinned_for(team):
    vllm = team.vllm
    first = vllm.build()
    team.add("k", f"{ROCM}:{first}")
    team.branch()
    for subject in ("Fix (#2)", "Kernel (#3)", "Kept (#4)"):
        vllm.land(subject)
    vllm.build()
    team.resolve("--for", "k", "--write")
    prose = "Needs https://github.com/vllm-project/vllm/pull/3, vllm#4 and, one day, vllm#9."
    team.append("perf-changelog.yaml", f'\n- config-keys: [k]\n  description: ["{prose}"]\n  pr-link: XXX\n')
    team.git("branch", "-f", "main", team.commit())
    vllm.land('Revert "Fix (#2)" (#5)')
    vllm.land('Revert "Kernel (#3)" (#6)')
    vllm.build()
    lost = [warning.split(",")[0] for warning in bump(team, "--latest")["warnings"]]
    assert lost == ["the new build has lost vllm-project/vllm#3", "the new build has lost vllm#2"]
    back = team.govern("resolve-image", "--to", f"{ROCM}:{first}").stdout
    assert "is older than" in back and "has lost vllm#4" in back


@pytest.mark.slow
def test_a_bump_passes_over_a_build_for_another_platform_and_never_goes_back(team):
    vllm = team.vllm
    vllm.repository = CUDA
    team.add("arm", f"{CUDA}:{vllm.build(platforms=['arm64'])}", gpu="gb200")
    vllm.land("Fix (#2)")
    both = vllm.build(platforms=["amd64", "arm64"])
    vllm.land("More (#3)")
    x86_only = vllm.build()
    team.add("ahead", f"{CUDA}:nightly-{vllm.land('Deleted since (#4)')}", gpu="b300")
    team.branch()
    before = images(team)
    assert bump(team, "--to", f"{CUDA}:{x86_only}", "--write", code=1)["written"] == []
    bump(team, "--latest", "--write")
    assert images(team) == before | {"arm": both}


@pytest.mark.slow
def test_hashes_of_an_unknown_upstream_have_no_order_until_a_source_is_given(engine):
    engine.build()
    engine.land("Fix (#2)")
    newest = engine.build()
    assert bump(engine, "--latest", "--like", engine.image, code=2)["status"] == "unknown"
    assert bump(engine, "--latest", "--like", engine.image, "--source", engine.path)["tag"] == newest


def test_releases_are_ordered_as_versions(session, monkeypatch):
    tags = [
        "v0.9.2",
        "v0.10.0.dev3",
        "v0.10.0a1",
        "v0.10.0rc2",
        "v0.10.0rc10",
        "v0.10.0",
        "v0.10.0.post1",
        "v0.10.1",
    ]
    monkeypatch.setattr(session, "tags", lambda image: random.Random(0).sample(tags, len(tags)))
    assert [build.tag for build in Series(session, Family(parse("a/b"), "v{version}"), None).builds] == tags


@pytest.mark.slow
def test_the_audit_gives_each_pins_age_and_how_far_behind_it_is(team, monkeypatch):
    vllm = team.vllm
    then = datetime.now(UTC) - timedelta(days=40, hours=1)
    monkeypatch.setenv("GIT_COMMITTER_DATE", then.isoformat())
    vllm.land("Old (#1)")
    team.add("nightly", f"{ROCM}:{vllm.build()}")
    team.add("release", f"{ROCM}:{vllm.build('v0.9.0', created=then.isoformat())}")
    team.add("floating", f"{ROCM}:{vllm.build('kimi')}")
    for number in (2, 3):
        vllm.land(f"Work (#{number})")
        vllm.build()
    vllm.build("v0.10.0rc1")
    found = {each["configs"][0]: (each["age_days"], each["behind"]) for each in team.json("images")["images"]}
    assert found == {"nightly": (40, 2), "release": (40, 0), "floating": (None, None)}
    assert "(40 days old, 2 builds behind)" in team.govern("images").stdout


def test_a_family_that_no_config_is_on_is_named_as_the_cause(team):
    team.add("release", f"{ROCM}:{team.vllm.build('v0.9.0')}")
    nightly = f"{ROCM}:{team.vllm.build()}"
    team.branch()
    done = team.govern("resolve-image", "--latest", "--like", nightly, "--write")
    assert done.returncode == 2
    assert f"nothing to pin: no config is on {ROCM}:nightly-{{commit}}" in done.stderr
