"""The family, the platform and the places that a pin must get right."""

import pytest

from tests.images.conftest import CUDA, ROCM


@pytest.fixture
def cuda(team):
    team.vllm.repository = CUDA
    return team.vllm


@pytest.mark.slow
def test_a_placeholder_spells_a_family_that_is_not_declared(team, cuda):
    team.add("k", f"{CUDA}:{cuda.build()}")
    team.branch()
    cuda.land("Fix (#2)")
    cuda.build()
    wanted = cuda.build("cu140-nightly-{sha}")
    team.write(team.MASTER, "")
    team.add("k", f"{CUDA}:cu140-nightly-TBD")
    assert team.resolve()["tag"] == wanted
    team.replace(team.MASTER, "cu140", "cu141")
    done = team.govern("resolve-image", "--contains", "vllm#2")
    assert (done.returncode, "spells cu141-nightly-" in done.stderr) == (2, True)


@pytest.mark.slow
def test_nobody_waits_for_a_family_that_has_stopped(team, cuda):
    like = f"{CUDA}:{cuda.build('cu129-nightly-{sha}')}"
    cuda.land("Fix (#2)")
    assert "is listed as stopped" in team.resolve("--like", like)["warnings"][0]
    cuda.build("cu135-nightly-{sha}")
    answer = team.resolve("--like", like, "--wait")
    assert answer["status"] == "not-built"
    assert answer["reason"].endswith("has stopped; the live families are cu135-nightly-{commit}")


@pytest.mark.slow
def test_any_family_has_stopped_once_another_is_a_week_ahead(team, cuda, monkeypatch):
    like = f"{CUDA}:{cuda.build('own-{sha}')}"
    cuda.land("Fix (#2)")
    cuda.build()
    assert "stopped" not in team.resolve("--like", like)["reason"]
    monkeypatch.setenv(
        "GIT_COMMITTER_DATE", f"{int(cuda.git('log', '-1', '--format=%ct')) + 8 * 86400} +0000"
    )
    cuda.land("Later (#3)")
    cuda.build()
    assert "has stopped" in team.resolve("--like", like)["reason"]


@pytest.mark.slow
def test_each_config_gets_the_first_build_for_its_platform(team, cuda):
    old = cuda.build(platforms=["amd64", "arm64"])
    for gpu in ("gb200", "b300", "own"):
        team.add(gpu, f"{CUDA}:{old}", gpu=gpu)
    team.branch()
    cuda.land("Fix (#2)")
    x86_only = cuda.build()
    answer = team.resolve("--for", "*", "--write")
    assert (answer["status"], answer["written"]) == ("not-built", [])
    assert answer["warnings"] == [f"{x86_only} has no image for arm64, only for amd64"]
    cuda.land("More (#3)")
    both = cuda.build(platforms=["amd64", "arm64", "unknown"])
    answers = team.resolve("--for", "*", "--write")["answers"]
    assert [(each["configs"], each["tag"]) for each in answers] == [
        (["gb200"], both),
        (["b300", "own"], x86_only),
    ]


def test_a_build_that_states_no_platform_is_pinned(team, cuda):
    team.add("k", f"{CUDA}:{cuda.build()}", gpu="gb200")
    cuda.land("Fix (#2)")
    tag = cuda.build(platforms=[""])
    assert team.resolve("--for", "k")["tag"] == tag


def test_a_setting_that_repeats_the_image_is_rewritten_with_it(team):
    old = team.vllm.build()
    team.add("k", f"{ROCM}:{old}", recipe="a.yaml")
    settings = f'["PREFILL_IMAGE={ROCM}:{old}", "CLIENT_IMAGE={ROCM}:v0.26.0", "CONFIG'
    team.replace(team.MASTER, '["CONFIG', settings)
    team.branch()
    before = team.read(team.MASTER)
    team.vllm.land("Fix (#2)")
    new = team.vllm.build()
    team.resolve("--for", "k", "--write")
    assert team.read(team.MASTER) == before.replace(old, new)
