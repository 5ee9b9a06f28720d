"""The examples of docs/configs.md make one repository, which does what the page says."""

import json
import re
from pathlib import Path

import pytest

from govern import api
from tests.support import Repo

TOP = Path(__file__).parents[1]
PAGE = (TOP / "docs/configs.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"^```\w+\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
MASTER = "configs/chat-master.yaml"


def write_examples(repo):
    for example in EXAMPLES:
        path = example.splitlines()[0].removeprefix("# ")
        repo.write(path, example)
    return repo


@pytest.fixture(scope="module")
def untouched(tmp_path_factory):
    repo = write_examples(Repo.create(tmp_path_factory.mktemp("configs") / "repo"))
    repo.commit()
    return repo


@pytest.fixture
def examples(repo):
    write_examples(repo)
    repo.commit()
    return repo


def audit(repo):
    return [(finding["rule"], finding["message"]) for finding in repo.json("check", "--all")["findings"]]


def test_the_examples_give_points_and_no_findings(untouched):
    points = api.points(untouched.path)
    assert sorted(point.id for point in points) == sorted(
        [
            *(f"chat-h100/1k1k/tp1/c{conc}" for conc in (4, 8, 16, 24)),
            *(f"chat-h100/1k1k/tp2/c{conc}" for conc in (32, 128)),
            *(f"chat-h100/1k1k/tp4/c{conc}" for conc in (4, 8)),
            "chat-h100/1k1k/tp8/c256",
            "large-h200/8k1k/p1xtp8-d2xtp8/c64",
            "clip-h200/video-clip-short/gpus4/c1",
            *(f"code-b200/1k1k/tp2/c{conc}" for conc in (16, 32, 64)),
        ]
    )
    assert [point.id for point in points if point.unresolved] == []
    assert audit(untouched) == []


@pytest.mark.parametrize(
    ("point", "flags"),
    [
        ("chat-h100/1k1k/tp1/c24", "--enforce-eager --max-num-seqs 32"),
        ("chat-h100/1k1k/tp2/c32", "--enforce-eager --max-num-seqs 32 --tensor-parallel-size 2"),
        ("chat-h100/1k1k/tp2/c128", "--max-num-seqs 128 --tensor-parallel-size 2"),
        (
            "chat-h100/1k1k/tp4/c8",
            "--cudagraph-capture-sizes 1 2 4 8 --max-num-batched-tokens 2048 --max-num-seqs 8"
            " --tensor-parallel-size 4",
        ),
        ("chat-h100/1k1k/tp8/c256", "--max-num-seqs 256 --tensor-parallel-size 8"),
    ],
)
def test_each_form_of_recipe_gives_its_flags_and_the_shared_variable(untouched, point, flags):
    command = " ".join(untouched.json("show", point)["command"])
    before, _, after = command.partition(" --port PORT ")
    assert "VLLM_NO_USAGE_STATS=1" in before
    assert after.replace(" --served-model-name lab/Chat-8B", "") == flags


def test_the_launch_script_gives_each_point_its_flags(untouched):
    command = " ".join(untouched.json("show", "code-b200/1k1k/tp2/c32")["command"])
    assert command == "vllm serve lab/Code-30B --tensor-parallel-size 2 --max-num-seqs 32"


def test_the_fields_marked_required_are_those_that_the_schema_requires():
    shapes = json.loads((TOP / "schemas/master.schema.json").read_text(encoding="utf-8"))["$defs"]
    # The schema lets the older `seq-len-configs` stand in for `scenarios`.
    required = {*shapes["Config"]["required"], *shapes["FixedBlock"]["required"], "scenarios"}
    assert set(re.findall(r"^[ -]*([\w-]+):.*# required$", PAGE, re.MULTILINE)) == required


@pytest.mark.parametrize("selector", ["zip_override_low", "*_low"])
def test_a_selector_that_keeps_both_candidates_changes_no_point(examples, selector):
    assert f"`zip.yaml:{selector}`" in PAGE
    examples.replace(MASTER, "srt-recipe: zip.yaml", f'srt-recipe: "zip.yaml:{selector}"')
    assert api.events(examples.path) == []


def test_a_position_selects_one_variant_of_a_zip_group(examples):
    examples.replace(MASTER, "srt-recipe: zip.yaml", 'srt-recipe: "zip.yaml:zip_override_low[1]"')
    examples.commit()
    ((rule, message),) = audit(examples)
    assert rule == "recipe-unresolved"
    assert "no variant serves concurrency 4" in message


def test_a_worker_can_name_the_recipe_as_its_config_file(examples):
    master = "configs/large-master.yaml"
    (setting,) = re.findall(r"`(additional-settings: .*?)`", PAGE)
    examples.replace(master, "  srt-recipe-dir: large\n", "")
    examples.replace(master, "        srt-recipe: disagg.yaml\n", "")
    examples.replace(master, "num-worker: 1, tp: 8", f"num-worker: 1, tp: 8, {setting}")
    examples.commit()
    (point,) = api.points(examples.path, "large-h200")
    assert point.unresolved == ()
    assert audit(examples) == []
