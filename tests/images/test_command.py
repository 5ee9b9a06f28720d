"""`govern resolve-image` without --write: which family it answers for, and how it waits."""

import json
import subprocess

import pytest

from tests.images.conftest import CUDA, RECIPES, ROCM
from tests.support import GOVERN, govern


@pytest.fixture
def builds(team):
    """Each family's image before the fix, and the one after."""
    families = {"rocm": (ROCM, "nightly-{sha}"), "rocm100": (ROCM, "nightly-rocm100-{sha}")}
    families["cuda"] = CUDA, "nightly-{sha}"

    def publish():
        return {
            name: f"{repository}:{team.vllm.build(tag, repository=repository)}"
            for name, (repository, tag) in families.items()
        }

    old = publish()
    team.vllm.land("Fix (#2)")
    return old, publish()


def by_config(answer):
    return {key: each["image"] for each in answer["answers"] for key in each["configs"]}


@pytest.mark.slow
def test_each_placeholder_takes_the_family_of_its_last_real_image(team, builds):
    old, new = builds
    images = old | {"release": f"{ROCM}:v0.27.1", "sglang": "lmsysorg/sglang:v0.5.16"}
    for key, image in images.items():
        team.add(key, image)
    team.branch()
    for image in images.values():
        team.replace(team.MASTER, f"{image}\n", "TBD\n")
        team.commit()
    team.git("switch", "-q", "-C", "main")
    answer = team.resolve()
    assert by_config(answer) == new | {"release": new["rocm"]}
    assert answer["warnings"] == [
        f"release was on {ROCM}:v0.27.1, and the answer is from {ROCM}:nightly-{{commit}}",
        "sglang is left as it is: its image is built from sglang",
    ]
    assert by_config(team.resolve("--like", CUDA, "--write")) == {"cuda": new["cuda"]}


@pytest.mark.slow
def test_a_new_config_is_placed_by_its_placeholder_its_recipe_or_its_neighbours(team, builds):
    old, new = builds
    team.add("neighbour", old["cuda"], gpu="b300")
    team.add("spelled", f"{ROCM}:nightly-rocm100-TBD")
    team.add("named", f"{ROCM}:TBD")
    team.add("follower", "TBD", gpu="b300")
    team.add("repeated", "TBD", recipe="a.yaml")
    team.write(f"{RECIPES}/a.yaml", f"model:\n  container: {old['rocm100']}\n")
    wanted = {"spelled": "rocm100", "named": "rocm", "follower": "cuda", "repeated": "rocm100"}
    assert by_config(team.resolve()) == {key: new[family] for key, family in wanted.items()}
    team.add("alone", "TBD")
    refused = team.govern("resolve-image", "--contains", "vllm#2")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "alone never had a real image, so its family is unknown; pass --like" in refused.stderr


@pytest.mark.slow
def test_with_no_placeholder_the_most_used_family_answers(team, builds):
    old, new = builds
    for key, family in {"a": "cuda", "b": "rocm100", "c": "rocm100"}.items():
        team.add(key, old[family])
    assert team.resolve()["image"] == new["rocm100"]
    assert team.resolve("--for", "a")["image"] == new["cuda"]


def test_outside_a_repository_the_upstreams_first_family_answers(team, builds, tmp_path):
    flags = ("--config", team.path / "govern.toml", "resolve-image", "--contains", "vllm#2")
    assert govern(tmp_path, *flags).stdout.splitlines()[0] == f"found: {builds[1]['cuda']}"
    refused = govern(tmp_path, *flags, "--write")
    assert refused.returncode == 2
    assert "run govern in a git checkout" in refused.stderr


@pytest.mark.slow
def test_going_back_in_time_is_warned_of(team, builds):
    team.vllm.land("Later (#3)")
    team.add("ahead", f"{ROCM}:{team.vllm.build()}")
    (warning,) = team.resolve("--for", "ahead")["warnings"]
    assert warning.startswith(f"{builds[1]['rocm'].partition(':')[2]} is older than nightly-")


def test_an_upstreams_subject_cannot_steer_the_terminal(engine, tmp_path):
    engine.land("Fix \x1b[2J it (#2)")
    engine.build()
    assert r"Fix \x1b[2J it" in govern(tmp_path, *engine.flags(2)).stdout


@pytest.mark.slow
def test_wait_polls_until_the_build_exists_then_writes_into_the_files_as_they_are(team):
    team.add("k", f"{ROCM}:{team.vllm.build()}")
    team.branch()
    flags = (
        "--contains",
        "vllm#2",
        "--for",
        "k",
        "--write",
        "--wait",
        "--deadline",
        "1m",
        "--format",
        "json",
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([GOVERN, "resolve-image", *flags], cwd=team.path, **pipes) as waiting:
        assert "not-merged" in next(line for line in waiting.stderr if "asking again" in line)
        team.write(team.MASTER, "# Edited meanwhile.\n" + team.read(team.MASTER))
        team.vllm.land("Fix (#2)")
        tag = team.vllm.build()
        assert json.loads(waiting.communicate()[0])["tag"] == tag
    assert team.read(team.MASTER).startswith(f"# Edited meanwhile.\nk:\n  image: {ROCM}:{tag}\n")


@pytest.mark.slow
def test_wait_ends_at_the_deadline_or_when_no_build_can_come(engine, tmp_path):
    engine.build()
    engine.land("Fix (#2)")
    done = govern(tmp_path, *engine.flags(2), "--wait", "--deadline", "1s")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "warning: gave up waiting after 1 s")
    engine.land('Revert "Fix (#2)" (#3)')
    engine.build()
    done = govern(tmp_path, *engine.flags(2), "--wait", timeout=30)
    assert (done.returncode, done.stdout.partition(":")[0]) == (1, "reverted")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--deadline", "1h"), "--deadline needs --wait"),
        (("--wait", "--deadline", "soon"), "not a duration"),
        (("--for", "kk"), "did you mean k?"),
        (("--write",), "nothing to pin: no config has a placeholder image; name a config with --for KEY"),
        (("--like", "lmsysorg/sglang"), "is built from sglang, not vllm"),
    ],
)
def test_a_mistake_gets_one_line(team, flags, said):
    team.add("k", f"{ROCM}:v0.27.1")
    team.branch()
    done = team.govern("resolve-image", "--contains", "vllm#2", *flags)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert said in done.stderr
