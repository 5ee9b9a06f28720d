"""What counts as a change to a point, and what does not."""

import pytest
import yaml

from govern.changes.project import Project
from tests.governed import AGENTIC, DISAGG, DISAGG_RECIPE, FIXED, MASTER, RECIPE, SCRIPT


def summary(repo):
    return [(event["type"], event["config"], event["conc"]) for event in repo.events()]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (MASTER, "  model: lab/M\n", "  model: lab/M  # a comment\n"),
        (
            MASTER,
            "{ tp: 8, conc-start",
            "{ tp: 8, ep: 1, pp: 1, dp-attn: false, spec-decoding: none, conc-start",
        ),
        (MASTER, "{ tp: 8, conc-start", "{ tp: 8, ep: null, conc-start"),
        (MASTER, "  multinode: false\n", "  multinode: false\n  disagg: false\n"),
        (MASTER, "conc-start: 4, conc-end: 64", "conc-list: [64, 32, 16, 8, 4]"),
        (MASTER, "srt-recipe: agentic.yaml", "srt-recipe: ./agentic.yaml"),
        (RECIPE, "override_c16", "override_sixteen"),
        (
            RECIPE,
            '{"method": "mtp", "num_speculative_tokens": 3}',
            '{"num_speculative_tokens":3,"method":"mtp"}',
        ),
        (RECIPE, "max-num-seqs: 8", "max-num-seqs: '8'"),
        (RECIPE, "        max-num-seqs: 8", "        max-num-seqs: 8\n        enforce-eager: false"),
        (RECIPE, "override_c16:", "override_unused:\n  benchmark: {env: {CONC: '99'}}\n\noverride_c16:"),
        (DISAGG_RECIPE, "name: disagg", "name: another"),
        (SCRIPT, "serve --tp", "# Why.\nserve \\\n  --tp"),
        ("benchmarks/benchmark_lib.sh", "python3", "python"),
        ("configs/runners.yaml", "b200: [b200-lab_00]", "b200: [b200-lab_00, b200-lab_01]"),
        ("golden_al_distribution/m_mtp.yaml", "5: 3.4", "5: 3.5"),
    ],
)
def test_an_edit_that_runs_the_same_gives_no_event(governed, path, old, new):
    governed.replace(path, old, new)
    assert governed.events() == []


@pytest.mark.parametrize("path", [MASTER, RECIPE, DISAGG_RECIPE])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: yaml.safe_dump(yaml.safe_load(text), sort_keys=True),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: "---\n# 中文注释\n" + text.replace("\n", "  \n"),
        lambda text: text.rstrip("\n"),
        lambda text: text + "...\n",
    ],
)
def test_a_file_saved_another_way_gives_no_event_and_no_finding(governed, path, save):
    governed.write(path, save(governed.read(path)))
    assert (governed.events(), governed.verdicts()) == ([], [])


def test_moving_a_recipe_or_a_config_gives_no_event(governed):
    governed.git("mv", RECIPE, RECIPE.replace("agentic.yaml", "déplacé ici.yaml"))
    governed.replace(MASTER, "agentic.yaml", "déplacé ici.yaml")
    governed.git("mv", DISAGG_RECIPE, DISAGG_RECIPE.replace("1p2d", "moved"))
    governed.replace(MASTER, "1p2d.yaml", "moved.yaml")
    first, rest = governed.read(MASTER).split("\n\n", 1)
    governed.write(MASTER, rest)
    governed.write("configs/other-master.yaml", first)
    assert governed.events() == []


def test_adding_one_concurrency_gives_one_event(governed):
    governed.replace(MASTER, "[8, 16, 32, 64, 128]", "[8, 16, 32, 64, 128, 256]")
    governed.replace(DISAGG_RECIPE, "x128", "x128x256")
    assert summary(governed) == [("point-added", DISAGG, 256)]


def test_an_override_reaches_only_its_point_and_base_only_the_others(governed):
    governed.replace(RECIPE, "max-num-seqs: 8", "max-num-seqs: 7")
    (event,) = governed.events()
    assert (event["conc"], event["changes"]) == (
        16,
        [{"path": "recipe.roles.agg.args.max-num-seqs", "old": 8, "new": 7}],
    )
    governed.commit()
    governed.replace(RECIPE, "max-num-seqs: 4", "max-num-seqs: 5")
    assert summary(governed) == [("point-changed", AGENTIC, conc) for conc in (1, 2, 4, 8)]


def test_a_move_to_another_topology_is_one_event_a_point(governed):
    governed.replace(MASTER, "{ tp: 8, conc-start", "{ tp: 4, conc-start")
    events = governed.events()
    assert [event["changes"] for event in events] == [[{"path": "tp", "old": 8, "new": 4}]] * 5
    assert (events[0]["previous"]["point"], events[0]["point"]) == (
        f"{FIXED}/1k1k/tp8/c4",
        f"{FIXED}/1k1k/tp4/c4",
    )


def test_a_script_and_what_it_calls_reach_all_its_points(governed):
    helper = SCRIPT.replace("m_fp8_b200.sh", "tune.sh")
    governed.append(SCRIPT, 'bash "$(dirname "$0")/tune.sh"\n')
    governed.write(helper, f'export A=1\nsource "$(dirname "$0")/{SCRIPT.rpartition("/")[2]}"\n')
    governed.commit()
    governed.replace(helper, "A=1", "A=2")
    assert [event["changes"][0]["path"] for event in governed.events()] == [f"script:{helper}"] * 5


def test_a_script_with_the_frameworks_name_shadows_the_plain_one(governed):
    governed.write(SCRIPT.replace(".sh", "_sglang.sh"), "serve --other\n")
    assert len(governed.events()) == 5
    governed.commit()
    governed.append(SCRIPT, "serve again\n")
    assert governed.events() == []
    assert f"no point runs {SCRIPT}" in governed.govern("check").stdout


def test_only_a_models_own_entry_in_a_table_counts(governed):
    table = "benchmarks/multi_node/amd_utils/models.yaml"
    governed.write(table, "M: {flags: a}\nOther: {flags: a}\n")
    governed.append(SCRIPT, 'lookup "$(dirname "$0")/../../multi_node/amd_utils/models.yaml"\n')
    governed.commit()
    governed.replace(table, "Other: {flags: a}", "Other: {flags: b}")
    assert governed.events() == []
    governed.replace(table, "M: {flags: a}", "M: {flags: b}")
    assert len(governed.events()) == 5


def test_a_golden_length_that_is_injected_counts(governed):
    governed.replace("golden_al_distribution/m_mtp.yaml", "3: 2.9", "3: 3.1")
    changes = [event["changes"] for event in governed.events()]
    assert changes == [[{"path": "golden-acceptance", "old": 2.9, "new": 3.1}]] * 5


def test_an_unknown_field_is_fingerprinted(governed):
    governed.replace(MASTER, "{ tp: 8, conc-start", "{ tp: 8, flavour: mint, conc-start")
    assert summary(governed) == [("point-changed", FIXED, conc) for conc in (4, 8, 16, 32, 64)]


def test_a_recipe_from_elsewhere_is_unresolved_and_its_name_counts(governed):
    governed.replace(MASTER, "recipes/m/1p2d.yaml", "recipes/far/a.yaml")
    governed.commit()
    assert governed.points(DISAGG)[0].unresolved == ("recipes/far/a.yaml",)
    governed.replace(MASTER, "far/a.yaml", "far/b.yaml")
    assert len(governed.events()) == 5
    assert "the content of recipes/far/b.yaml could not be seen" in governed.govern("diff").stdout


@pytest.mark.parametrize("path", [MASTER, RECIPE])
def test_an_unreadable_file_is_one_event_and_removes_no_point(governed, path):
    governed.append(path, "broken: [\n")
    assert [(event["type"], event["path"]) for event in governed.events()] == [("file-unreadable", path)]
    refusal = governed.govern("points")
    assert (refusal.returncode, refusal.stderr.count("\n")) == (2, 1)
    assert f"{path}:" in refusal.stderr


def test_the_same_shape_with_two_recipes_is_two_points(governed):
    row = governed.read(MASTER).partition("      - conc-list: [8")
    governed.append(MASTER, (row[1] + row[2]).replace("1p2d.yaml", "other.yaml"))
    assert summary(governed) == [("point-added", DISAGG, conc) for conc in (8, 16, 32, 64, 128)]
    assert [point.id.partition("@")[2] for point in governed.points(f"{DISAGG}/*/c8")] == ["1p2d", "other"]


@pytest.mark.parametrize("reference", ["../../../../../outside.yaml", "link.yaml"])
def test_a_recipe_cannot_be_outside_the_repository(governed, reference):
    outside = governed.path.parent / "outside.yaml"
    outside.write_text(governed.read(RECIPE))
    (governed.path / RECIPE).with_name("link.yaml").symlink_to(outside)
    governed.replace(MASTER, "agentic.yaml", reference)
    assert [point.launch.roles for point in governed.points(AGENTIC)] == [{}] * 5
    assert "error[recipe-unresolved]" in governed.verdicts()


def test_fingerprints_stay_as_they_are_within_a_scheme(governed):
    """Stored results are keyed by these. If this fails, the scheme's version must rise."""
    assert [governed.points(key)[0].fingerprint[:16] for key in (FIXED, AGENTIC, DISAGG)] == [
        "1ea19a318b8228d8",
        "d167dcca30c3d84c",
        "d88d022062f40857",
    ]


def test_the_first_schemes_fingerprints_can_still_be_worked_out(governed):
    with Project(governed.path) as project:
        snapshot = project.at()
        points = [snapshot.select([key])[0] for key in (FIXED, AGENTIC, DISAGG)]
        fingerprints = [snapshot.reader.first_scheme(point).fingerprint[:16] for point in points]
    assert fingerprints == ["5881e9d988c33944", "5f2bd547bea3f830", "4bb34803b07b0e91"]
