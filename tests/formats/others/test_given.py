"""Images, hardware and aliases that are given outside the benchmark files."""

import pytest

from govern.authoring.pinning import check_writable, supposing_pin
from govern.changes.project import Project
from govern.images.families import Family
from govern.images.waiting import Target, Waiting
from govern.model.reference import parse
from govern.support.errors import GovernError
from tests.formats.others import samples
from tests.formats.others.samples import OLDER_SUITE, PROFILES, WORKLOAD, committed, counts
from tests.runner.bench import Bench

PIN = "pypi:vllm==0.31.0"


def images(repo, *args):
    return {point["image"] for point in repo.json("points", *args)["points"]}


@pytest.mark.slow
def test_a_result_counts_only_for_the_image_and_the_hardware_that_it_was_measured_on(repo, tmp_path):
    env = Bench(tmp_path / "bench").env
    committed(repo, samples.OLDER_VLLM)
    repo.replace(OLDER_SUITE, "50,", "")
    repo.replace(OLDER_SUITE, 'seqs": 64', 'seqs": 32')
    (refused,) = repo.json("resweep", "--affected", env=env)["points"]
    assert refused["status"] == "skipped" and "pass --image" in refused["reason"]
    (point,) = repo.json("resweep", "--affected", "--image", PIN, env=env)["points"]
    assert point["status"] == "measured", point["reason"]

    def measured(*args):
        return [point["source"] for point in repo.json("report", *args)["points"]].count("measured")

    assert measured("--image", PIN) == 1
    assert measured() == measured("--image", "lab/vllm:1") == 0
    assert measured("--image", PIN, "--hardware", "h100") == 0
    repo.write("govern.toml", f'[defaults]\nimage = "{PIN}"\n')
    assert measured() == 1


def test_a_default_fills_a_gap_and_an_option_replaces(repo):
    committed(repo, samples.PERF_EVAL | {"govern.toml": '[defaults]\nimage = "lab/vllm:1"\n'})
    assert images(repo) == {"lab/vllm:1"}
    repo.replace("govern.toml", ":1", ":2")
    assert counts(repo) == {"changed": 2}
    repo.replace(WORKLOAD, "vllm:\n", "vllm:\n  image: lab/own:3\n")
    assert images(repo) == {"lab/own:3"}
    assert images(repo, "--image", "lab/vllm:4") == {"lab/vllm:4"}


def test_a_gpu_with_images_of_its_own_takes_only_a_rocm_image(repo):
    committed(repo, samples.PERF_EVAL)
    repo.replace(WORKLOAD, "H200", "MI300X")
    assert "lab/rocm" in repo.read(PROFILES)
    assert images(repo, "--image", "lab/cuda:1") == {"lab/rocm:nightly"}
    assert images(repo, "--image", "lab/rocm:1") == {"lab/rocm:1"}


def test_aliases_resolve_through_settings_and_reach_the_cluster(repo):
    committed(repo, samples.SRT_SLURM)
    point = repo.json("resweep", "--all", "--dry-run", "--executor", "slurm")["points"][0]
    assert "engine, chat" in str(point)
    aliases = '[aliases.images]\nengine = "lab/sglang:1"\n[aliases.models]\nchat = "lab/Chat"\n'
    committed(repo, {"govern.toml": aliases})
    with Project(repo.path) as project:
        snapshot = project.at()
        point = snapshot.points()[0]
        recipe = snapshot.reader.cluster_recipe(point, [64])
    assert (point.refusal, point.unresolved) == (None, ())
    assert recipe["model"] == {"path": "hf:lab/Chat", "container": "lab/sglang:1", "precision": "fp8"}
    assert recipe["benchmark"]["concurrencies"] == [64]
    repo.replace("govern.toml", ":1", ":2")
    assert counts(repo) == {"changed": 5}


def test_a_bisect_can_suppose_an_image_that_no_file_states_and_a_pin_cannot_write_one(repo):
    committed(repo, samples.PERF_EVAL)
    nightly, build = parse("vllm/vllm-openai:nightly"), parse("vllm/vllm-openai:v2")
    with Project(repo.path) as project:
        change = project.change()
        supposed = supposing_pin(change, "chat", build, "none")
        assert {point.image for point in supposed.head.points()} == {str(build)}
        target = Target(Family(build._replace(tag=None), "v2"), [Waiting("chat", str(nightly), nightly)])
        with pytest.raises(GovernError, match="not written in its file"):
            check_writable(change, [target])


def test_a_format_that_states_its_images_refuses_the_option(governed):
    done = governed.govern("points", "--image", PIN)
    assert done.returncode == 2 and "--image does not apply" in done.stderr
