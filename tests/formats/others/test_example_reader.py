"""The worked example of docs/readers.md, built and installed as its author would."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.formats.others.samples import committed
from tests.support import unavailable

TOP = Path(__file__).parents[3]
EXAMPLE = TOP / "examples/reader"
BENCHMARKS = "chat: {image: 'lab/vllm:1', model: lab/Chat, engine: vllm, users: [1, 2]}\n"


def test_the_example_is_short_and_is_the_one_in_the_manual():
    code = (EXAMPLE / "team_reader.py").read_text()
    assert len(code.splitlines()) < 60
    assert code in (TOP / "docs/readers.md").read_text()


@pytest.mark.slow
def test_once_it_is_installed_init_finds_its_format(repo, tmp_path):
    if not (find_spec("pip") and find_spec("hatchling")):
        unavailable("pip and hatchling are not installed: install the dev extra")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", tmp_path / "site", EXAMPLE]
    subprocess.run(command, check=True)
    env = {"PYTHONPATH": str(tmp_path / "site")}
    committed(repo, {"benchmarks.yaml": BENCHMARKS})
    assert "found benchmarks in the format team" in repo.govern("init", env=env).stdout
    points = repo.json("points", "--image", "lab/vllm:2", env=env)["points"]
    assert [(point["conc"], point["image"]) for point in points] == [(1, "lab/vllm:2"), (2, "lab/vllm:2")]
    assert repo.json("check", env=env)["findings"] == []
