"""An engine and a format, each one file in a package of its own, through the installed command."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.runner.bench import FAKE_ENGINE, Bench

PLUGINS = Path(__file__).parents[1] / "plugins"
ENTRY_POINTS = "[govern.engines]\ntoy = toy_engine:Toy\n\n[govern.readers]\nteam = team_reader:TeamReader\n"
BENCHMARKS = """\
chat:
  image: pypi:toy==1.0
  model: example/tiny
  engine: toy
  flags: {batch_size: 2, window: 64, template: chat.jinja}
  users: [1, 2]
"""


@pytest.fixture
def toy(repo, tmp_path):
    site = tmp_path / "site"
    shutil.copytree(PLUGINS, site)
    shutil.copy(PLUGINS.parents[1] / "examples/reader/team_reader.py", site)
    metadata = site / "toys-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: toys\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    repo.site = site
    repo.bench = Bench(tmp_path / "bench")
    repo.bench.program(
        "toy", f'[ "$1" = --version ] && exec echo 1.0\nexec {sys.executable} -S {FAKE_ENGINE} "$@"'
    )
    repo.env = repo.bench.env | {"PYTHONPATH": str(site)}
    repo.write("govern.toml", '[layout]\nreader = "team"\nmasters = ["benchmarks.yaml"]\n')
    repo.write("benchmarks.yaml", BENCHMARKS)
    repo.write("perf-changelog.yaml", "")
    repo.write("chat.jinja", "{{ messages }}")
    repo.commit("Base")
    return repo


def rules(repo):
    return [finding["rule"] for finding in repo.json("check", env=repo.env)["findings"]]


@pytest.mark.slow
def test_every_command_reads_them(toy):
    toy.replace("benchmarks.yaml", "batch_size: 2", "batch_size: 4")
    change = {"path": "roles.agg.args.batch_size", "old": 2, "new": 4}
    assert [event["changes"] for event in toy.json("diff", env=toy.env)["events"]] == [[change]] * 2
    assert rules(toy) == ["changelog-missing"]
    assert toy.govern("changelog", "add", "--yes", env=toy.env).returncode == 0
    assert rules(toy) == []
    toy.commit("Retune")
    assert len(toy.json("log", "chat", "--field", "batch_size", env=toy.env)["events"]) == 2
    shown = toy.json("show", "chat/short/c1", env=toy.env)
    assert shown["command"][:3] == ["toy", "serve", "example/tiny"] and "--batch_size" in shown["command"]


@pytest.mark.slow
def test_a_point_is_measured_in_a_copy_of_its_files_and_without_the_shells_tuning(toy):
    done = toy.govern("resweep", "chat/short/c1", "--substitute", env=toy.env | {"TOY_FAST": "1"})
    (start,) = toy.bench.events("start")
    assert "TOY_FAST" not in start["env"] and "no engine gets TOY_FAST" in done.stderr
    assert start["argv"][-2:] == ["--window", "64"] and "chat.jinja" in start["files"]
    (result,) = (json.loads(path.read_text()) for path in toy.path.glob("perf-results/*/*.json"))
    assert (result["engine"], result["validity"]) == ("toy", "valid")


def test_rules_ask_the_engine_how_it_spells_things(toy):
    toy.replace("benchmarks.yaml", "window: 64", "window: 16, shards: 2")
    findings = toy.json("check", env=toy.env)["findings"]
    (mismatch,) = (finding for finding in findings if finding["rule"] == "recipe-mismatch")
    text = " ".join([mismatch["message"], *mismatch["details"]])
    assert "tp 2 (the row has 1)" in text and "allows 16 tokens" in text


def test_the_gate_is_not_blind_to_what_the_reader_cannot_read(toy):
    toy.replace("benchmarks.yaml", "  users: [1, 2]\n", "")
    assert rules(toy) == ["schema"]
    toy.commit()
    toy.append("chat.jinja", "Be brief.")
    assert rules(toy) == ["changelog-missing", "schema"]


def test_cached_history_goes_with_the_readers_code(toy):
    assert len(toy.json("log", env=toy.env)["events"]) == 2
    reader = toy.site / "team_reader.py"
    reader.write_text(reader.read_text().replace(".one_or_more()", ".one_or_more()[:1]"))
    assert len(toy.json("log", env=toy.env)["events"]) == 1


def test_a_reader_that_is_not_installed_is_named(toy):
    done = toy.govern("points")
    assert done.returncode == 2 and "no such reader is installed" in done.stderr
