"""`govern resolve-image --write`."""

import itertools

import pytest

from tests.dying import killed
from tests.images.conftest import CHANGELOG, RECIPES, ROCM

RECIPE = f"{RECIPES}/a.yaml"


@pytest.fixture
def bump(team):
    """The tag before the fix, and the one after."""
    old = team.vllm.build()
    team.vllm.land("Fix (#2)")
    return old, team.vllm.build()


def refusal(team, *flags):
    before = team.files()
    done = team.govern("resolve-image", "--contains", "vllm#2", "--write", *flags)
    assert (done.returncode, team.files()) == (2, before)
    return done.stderr


def test_only_the_images_bytes_change_and_each_keeps_its_spelling(team, bump):
    old, new = bump
    recipe = (
        "\ufeff# Café, on {comment}\r\n"
        "model:\r\n  container:   'docker.io#{image}'  # pinned\r\n"
        'identity:\r\n  container: {{ image: "{image}" }}\r\n'
        "frontend:\r\n  nginx_container: nginx:1.27.4\r\n  container: >-\r\n    {image}\r\n"
    )
    team.add("k", f'"docker.io#{ROCM}:{old}"  # nightly', recipe="a.yaml")
    team.add("other", f"{ROCM}:{old}")
    team.write(RECIPE, recipe.format(image=f"{ROCM}:{old}", comment=old))
    team.branch()
    master = team.read(team.MASTER)
    team.replace(team.MASTER, f"docker.io#{ROCM}:{old}", "TBD")
    assert team.resolve("--write")["written"] == [team.MASTER, RECIPE, "perf-changelog.yaml"]
    assert team.read(team.MASTER) == master.replace(old, new, 1)
    assert team.read(RECIPE) == recipe.format(image=f"{ROCM}:{new}", comment=old)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("model: {container: TBD}\n", 'model: {container: "NEW"}\n'),
        ("model:\n  container: dynamo-vllm\n", "model:\n  container: dynamo-vllm\n"),
        (
            "model:\n  container: &image OLD\nidentity:\n  container:\n    image: *image\n",
            "model:\n  container: &image NEW\nidentity:\n  container:\n    image: *image\n",
        ),
        (
            "base: {}\nzip_override_a:\n  model:\n    container:\n    - OLD\n    - OLD\n",
            "base: {}\nzip_override_a:\n  model:\n    container:\n    - OLD\n    - NEW\n",
        ),
    ],
)
def test_a_recipe_changes_where_the_config_takes_its_image_from(team, bump, before, after):
    def filled(text):
        return text.replace("OLD", f"{ROCM}:{bump[0]}").replace("NEW", f"{ROCM}:{bump[1]}")

    team.add("k", filled("OLD"), recipe="a.yaml:zip_override_a[1]" if "zip" in before else "a.yaml")
    team.write(RECIPE, filled(before))
    team.branch()
    team.resolve("--for", "k", "--write")
    assert team.read(RECIPE) == filled(after)


@pytest.mark.slow
def test_a_checkout_keeps_its_line_ends(team, bump):
    team.add("k", f"{ROCM}:{bump[0]}")
    team.branch()
    team.git("config", "core.autocrlf", "true")
    for path in (team.MASTER, "perf-changelog.yaml"):
        team.write(path, team.read(path).replace("\n", "\r\n"))
    master = team.read(team.MASTER)
    team.resolve("--for", "k", "--write")
    assert team.read(team.MASTER) == master.replace(*bump)
    assert "\n" not in team.read("perf-changelog.yaml").replace("\r\n", "")
    assert team.json("check")["findings"] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("style", "form"), [("none", "{tag}"), ("tag-and-digest", "{tag}@{digest}"), ("enroot", "{digest}")]
)
def test_each_digest_style_passes_check_and_can_be_pinned_again(team, style, form):
    vllm, family = team.vllm, "nightly-rocm100-{sha}"
    team.append("govern.toml", f'pin-digest = "{style}"\n')
    team.add("k", f"{ROCM}:{vllm.build(family)}")
    team.branch()
    team.append("perf-changelog.yaml", '\n- config-keys: [k]\n  description: ["My words."]\n  pr-link: XXX\n')
    for number in (2, 3):
        vllm.land(f"Fix (#{number})")
        tag = vllm.build(family)
        team.resolve("--contains", f"vllm#{number}", "--for", "k", "--write")
        assert f"  image: {ROCM}:{form.format(tag=tag, digest=vllm.digest)}\n" in team.read(team.MASTER)
    entry = team.read("perf-changelog.yaml").removeprefix(CHANGELOG)
    assert [entry.count(text) for text in ("config-keys", "My words.", "Pin ")] == [1, 1, 1]
    assert f"Pin {ROCM}:{tag} ({vllm.digest})" in entry
    assert team.json("check")["findings"] == []
    assert team.resolve("--contains", "vllm#3", "--for", "k", "--write")["written"] == []


@pytest.mark.slow
@pytest.mark.parametrize("through", ["recipe", "anchor"])
def test_another_config_is_never_changed_unasked(team, bump, through):
    image = f"{ROCM}:{bump[0]}"
    team.write(RECIPE, f"model:\n  container: {image}\n")
    for key, text in {"k": f"&image {image}", "twin": "*image"}.items():
        team.add(key, image, recipe="a.yaml") if through == "recipe" else team.add(key, text)
    team.branch()
    assert "k shares this image with twin; pin both with --for k --for twin" in refusal(team, "--for", "k")
    team.resolve("--for", "k", "--for", "twin", "--write")
    assert {point["image"] for point in team.json("points")["points"]} == {f"{ROCM}:{bump[1]}"}


def test_a_broken_changelog_leaves_the_master_alone(team, bump):
    team.add("k", f"{ROCM}:{bump[0]}")
    team.branch()
    team.append("perf-changelog.yaml", "\n- config-keys: [k\n")
    assert "perf-changelog.yaml:" in refusal(team, "--for", "k")


def test_nothing_is_written_until_every_family_has_its_build(team):
    old = [team.vllm.build(tag) for tag in ("nightly-{sha}", "nightly-rocm100-{sha}")]
    for key, tag in zip("ab", old, strict=True):
        team.add(key, f"{ROCM}:{tag}")
    team.branch()
    team.vllm.land("Fix (#2)")
    team.vllm.build()
    answer = team.resolve("--for", "*", "--write")
    assert [each["status"] for each in answer["answers"]] == ["found", "not-built"]
    assert (answer["status"], answer["written"], team.git("status", "--porcelain")) == ("not-built", [], "")


@pytest.mark.slow
def test_a_kill_leaves_each_file_whole_and_the_next_run_finishes(team, bump):
    team.add("k", f"{ROCM}:{bump[0]}", recipe="a.yaml")
    team.write(RECIPE, f"model:\n  container: {ROCM}:{bump[0]}\n")
    team.branch()
    command = ("resolve-image", "--contains", "vllm#2", "--for", "k", "--write")
    old = team.files()
    team.govern(*command)
    new, mixed = team.files(), 0
    for steps in itertools.count():
        team.git("reset", "-q", "--hard")
        if not killed(team, steps, *command):
            break
        left = {path: team.read(path) for path in old}
        assert all(text in (old[path], new[path]) for path, text in left.items())
        if left not in (old, new):
            mixed += 1
            team.govern(*command)
            assert {path: team.read(path) for path in old} == new
    assert mixed


@pytest.mark.slow
@pytest.mark.parametrize("hidden", ["--skip-worktree", "--assume-unchanged"])
def test_a_pin_keeps_words_that_git_does_not_see_or_that_end_a_record(team, hidden):
    vllm, family = team.vllm, "nightly-rocm100-{sha}"
    team.add("k", f"{ROCM}:{vllm.build(family)}")
    team.branch()
    team.git("update-index", hidden, "perf-changelog.yaml")
    for number in (2, 3):
        vllm.land(f"Fix (#{number})")
        vllm.build(family)
        team.resolve("--contains", f"vllm#{number}", "--for", "k", "--write")
        if number == 2:
            (record,) = (
                line for line in team.read("perf-changelog.yaml").splitlines() if "built from" in line
            )
            team.replace("perf-changelog.yaml", record, record.removesuffix('"') + ' Kim tried it."')
    assert "Kim tried it." in team.read("perf-changelog.yaml")
