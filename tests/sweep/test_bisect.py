"""`govern bisect` on a loopback registry, with a fake engine whose speed depends on the image."""

import json
import os
import subprocess

import pytest

from tests.images.conftest import Engine
from tests.images.servers import docker_registry
from tests.runner.bench import alive, wait_for
from tests.support import GOVERN
from tests.sweep.lab import C1, MASTER, RECIPE

pytestmark = pytest.mark.slow

# It runs the command on this host, with the arguments that a file gives for the image's tag, and no setup.
APPTAINER = """\
[ "$1" = exec ] || exit 0
while [ "${{1#docker://}}" = "$1" ]; do shift; done
tag=${{1##*:}}; shift
exec "${{@//\\/configs\\/setup.sh//dev/null}}" $(cat {folder}/$tag)"""
FAST, SLOW, BROKEN = "--tpot 0.002", "--tpot 0.04", "--fault crash"
SETTINGS = '[sweep]\ncontainer = "apptainer"\n[report]\nnoise-floor = 5\n'


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with docker_registry(tmp_path_factory.mktemp("registry")) as running:
        yield running


class Nightlies:
    def __init__(self, lab, registry, folder, behaviours):
        self.lab = lab
        self.upstream = Engine(folder / "upstream", registry, None)
        self.tags = []
        for number, behaviour in enumerate(behaviours):
            self.upstream.land(f"Work on *{number}* for @all (#{100 + number})")
            self.tags.append(self.upstream.build("nightly-{short}"))
            (folder / self.tags[-1]).write_text(behaviour)
        self.images = [f"{self.upstream.image}:{tag}" for tag in self.tags]
        lab.bench.program("apptainer", APPTAINER.format(folder=folder))
        lab.repo.append("govern.toml", SETTINGS)
        lab.repo.replace(MASTER, "pypi:vllm==0.31.0", self.images[0])
        lab.repo.replace(RECIPE, "base:\n", f"base:\n  model:\n    container: {self.images[0]}\n")
        lab.settle()

    def arguments(self, *flags):
        ends = ("--good", self.images[0], "--bad", self.images[-1])
        return "bisect", C1, *ends, "--source", str(self.upstream.path), *flags

    def run(self, *flags):
        return self.lab.repo.govern(*self.arguments(*flags), env=self.lab.bench.env, timeout=600)

    def answer(self, *flags, code=0):
        done = self.run(*flags, "--format", "json")
        assert done.returncode == code, done.stdout + done.stderr
        return json.loads(done.stdout)


@pytest.fixture
def nightlies(lab, registry, tmp_path):
    return lambda *behaviours: Nightlies(lab, registry, tmp_path, behaviours)


def test_a_slowdown_is_found_past_a_broken_build_and_after_a_kill(lab, nightlies):
    builds = nightlies(FAST, FAST, BROKEN, FAST, SLOW)
    command = [GOVERN, *builds.arguments()]
    with subprocess.Popen(command, cwd=lab.repo.path, env=os.environ | lab.bench.env) as first:
        wait_for(lambda: len(lab.bench.events("start")) == 2)
        first.kill()
    wait_for(lambda: not alive(lab.bench.engine_pids()))

    answer = builds.answer("--metric", "interactivity")
    assert (answer["status"], answer["good"], answer["bad"]) == ("found", *builds.images[3:])
    assert [commit["pr"] for commit in answer["commits"]] == [104]
    (skipped,) = (build for build in answer["builds"] if build["verdict"] == "skipped")
    assert skipped["image"] == builds.images[2] and "out of memory" in skipped["reason"]
    assert answer["measured"] < len(lab.results)
    assert lab.repo.git("status", "--porcelain") == "?? perf-results/"

    starts = len(lab.starts)
    page = builds.run("--metric", "interactivity").stdout
    assert page.startswith(f"**found**: {builds.tags[4]} is the first build that moves median_intvty by -")
    assert "← first bad" in page and "Work on \\*4\\* for @&#8288;all (#104)" in page
    # Its runs are the ones that a sweep of that pin would make.
    lab.repo.govern("resolve-image", "--to", builds.images[4], "--write")
    assert (lab.statuses(C1), len(lab.starts)) == ({C1: "reused"}, starts)


def test_failing_to_start_can_be_the_regression_within_a_budget(lab, nightlies, registry):
    # A setup script needs a copy of the tree, with the pin that was never written.
    lab.repo.replace(RECIPE, "base:\n", "base:\n  setup_script: setup.sh\n")
    lab.repo.write("recipes/setup/setup.sh", "true\n")
    builds = nightlies(FAST, FAST, BROKEN, BROKEN)
    assert builds.answer("--metric", "starts", "--budget", "0", code=1)["measured"] == 0
    short = builds.answer("--metric", "starts", "--budget", "0.000001", code=1)
    assert (short["status"], short["measured"]) == ("range", 1)
    answer = builds.answer("--metric", "starts", "--budget", "5")
    assert (answer["bad"], [build["values"] for build in answer["builds"]]) == (
        builds.images[2],
        [[1], [1], [0, 0], [0]],
    )
    assert answer["gpu_hours"] > 0

    registry.untag(builds.upstream.repository, builds.tags[-1])
    done = builds.run()
    assert (done.returncode, "it is gone from the registry" in done.stderr) == (2, True)


def test_a_question_that_cannot_be_answered_starts_nothing(lab, nightlies):
    builds = nightlies(FAST, SLOW)
    refusals = {
        ("--good", builds.images[1], "--bad", builds.images[0]): "is not older than",
        ("--good", f"{builds.upstream.image}:v1.0.0"): "give two builds of one family",
        ("--metric", "speed"): "no metric is called 'speed'",
        ("--budget", "nan"): "give a number of GPU-hours",
    }
    for flags, message in refusals.items():
        done = builds.run(*flags)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert lab.starts == []
