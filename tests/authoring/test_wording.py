"""Drafts and diffs of a config with several topologies."""

import pytest

from govern.authoring.drafted_lines import is_drafted
from tests.authoring.samples import entries
from tests.formats.others.samples import PERF_EVAL, WORKLOAD, committed
from tests.governed import AGENTIC, DISAGG, DISAGG_RECIPE, FIXED, MASTER, RECIPE, SCRIPT, Governed

ROW = "      - { tp: 8, conc-start: 4, conc-end: 64 }\n"


def rows(*fields):
    return "".join(f"      - {{ {row} }}\n" for row in fields)


@pytest.fixture
def redraw(tmp_path):
    repo = Governed.create(tmp_path / "repo")

    def redraw(before, after):
        repo.replace(MASTER, ROW, rows(*before))
        repo.commit()
        repo.replace(MASTER, rows(*before), rows(*after))
        return repo

    return redraw


def description(repo):
    assert repo.govern("changelog", "add", "--yes").returncode == 0
    lines = entries(repo)[-1]["description"]
    assert all(map(is_drafted, lines))
    return lines


def table(repo):
    return [
        " ".join(line.split()) for line in repo.govern("diff").stdout.splitlines() if line.startswith("  ")
    ]


def test_the_topology_is_named_where_a_concurrency_is_in_two(redraw):
    kept = "tp: 4, conc-list: [1, 4]"
    repo = redraw([kept, "tp: 2, ep: 2, conc-list: [1, 4]"], [kept, "tp: 2, conc-list: [1, 4, 8]"])
    assert table(repo) == [
        "tp2 at c1, c4 ep 2 -> 1",
        "c8 added 1k1k/tp2",
        "tp4 at c1, c4 unchanged (2 points)",
    ]
    assert description(repo) == [
        f"Change `ep` from `2` to `1` ({FIXED}: tp2 at c1, c4).",
        "Add c8 to `1k1k/tp2` (1 point).",
    ]


def test_a_redrawn_search_space_reads_as_additions_and_removals(redraw):
    repo = redraw(
        ["tp: 4, conc-list: [1, 4, 8]"], ["tp: 4, conc-list: [1]", "tp: 8, ep: 8, conc-list: [8, 16]"]
    )
    assert "c8 1k1k/tp8ep8 takes the place of 1k1k/tp4" in table(repo)
    assert description(repo) == [
        f"Add `1k1k/tp8ep8` ({FIXED}: c8, c16).",
        "Remove c4, c8 from `1k1k/tp4` (2 points).",
    ]


def test_edits_to_the_same_points_share_a_line_and_the_key_is_named_once(redraw):
    repo = redraw(["tp: 4, conc-list: [1, 2, 4, 8]"], ["tp: 8, ep: 8, conc-list: [1, 2, 4, 8]"])
    repo.replace(MASTER, "v0.5.1", "v0.5.2")
    image, others = description(repo)
    assert image.endswith(f"({FIXED}: all 4 points).")
    assert others == "Change `ep` from `1` to `8`; change `tp` from `4` to `8` (all 4 points)."

    repo.replace("perf-changelog.yaml", others, f"For speed: {others}")
    assert repo.govern("changelog", "add", "--yes").returncode == 0
    assert entries(repo)[-1]["description"] == [image, f"For speed: {others}"]


def test_a_row_that_gains_and_loses_concurrencies_takes_one_line(redraw):
    repo = redraw(["tp: 4, conc-list: [1, 4, 16, 24]"], ["tp: 4, conc-list: [1, 4, 14]"])
    assert description(repo) == [
        f"Sweep `1k1k/tp4` at c1, c4, c14 in place of c1, c4, c16, c24 ({FIXED}: 1 point added, 2 removed)."
    ]


def test_an_edit_to_a_whole_topology_names_it_and_not_its_concurrencies(redraw):
    kept = "tp: 4, conc-list: [1, 2, 4, 8]"
    repo = redraw([kept, "tp: 2, ep: 2, conc-list: [1, 2, 4, 8]"], [kept, "tp: 2, conc-list: [1, 2, 4, 8]"])
    assert description(repo) == [f"Change `ep` from `2` to `1` ({FIXED}: 4 points of 1k1k/tp2)."]


@pytest.mark.parametrize(
    ("before", "after", "statement"),
    [
        ('--bs "$CONC"', "--bs $((2 * CONC))", "Change `bs` from `concurrency` to `2 x concurrency`"),
        (
            "--bs 1",
            "--bs $((CONC > 8 ? 9 : CONC - 1))",
            "Set `bs` to `3` at c4, `7` at c8, `9` at c16, c32, c64",
        ),
        ('--bs "$CONC"', "", "Drop `bs`"),
        ('--sizes 1 "$CONC"', '--sizes 1 "$CONC" 500', "Extend `sizes` with `[500]`"),
        ("--slow", "--fast", "Set `fast`; drop `slow`"),
        ('--ratio "${R:-1}"', '--ratio "${R:-2}"', "Change `ratio` from `${R:-1}` to `${R:-2}`"),
    ],
)
def test_a_flag_of_a_script_is_told_once_for_all_concurrencies(governed, before, after, statement):
    governed.write(SCRIPT, f"python3 -m sglang.launch_server --tp 8 {before}\n")
    governed.commit()
    governed.replace(SCRIPT, before, after)
    assert description(governed) == [f"{statement} ({FIXED}: all 5 points)."]


def test_a_script_edit_that_is_no_flag_is_quoted_if_it_is_one_line(governed):
    governed.append(SCRIPT, "cat > extra.yaml <<EOF\ninterval: 100\nworkers: 4\nEOF\n")
    governed.commit()
    governed.replace(SCRIPT, "interval: 100", "interval: 20")
    assert description(governed) == [
        f"Replace `interval: 100` with `interval: 20` in `{SCRIPT}` ({FIXED}: all 5 points)."
    ]
    governed.replace(SCRIPT, "workers: 4", "workers: 8")
    assert description(governed) == [f"Edit `{SCRIPT}` ({FIXED}: all 5 points)."]


def test_a_new_config_is_told_by_its_model_hardware_and_image(governed):
    first_config = governed.read(MASTER).partition("\n\n")[0]
    governed.append(MASTER, f"\n{first_config.replace(FIXED, 'm-new')}\n")
    assert description(governed) == [
        "Add `lab/M` on `b200` with `lmsysorg/sglang:v0.5.1` (m-new: 5 points).",
        "Add `1k1k/tp8` (c4, c8, c16, c32, c64).",
    ]


def test_among_several_configs_each_key_is_written_once_and_still_goes_with_its_change(governed):
    governed.replace(MASTER, "v0.20.1", "v0.20.2")
    governed.replace(RECIPE, "max-num-seqs: 8", "max-num-seqs: 7")
    governed.replace(DISAGG_RECIPE, "max-model-len: 9472", "max-model-len: 9984")
    lines = description(governed)
    assert "Change `max-num-seqs` from `8` to `7` (*-agentic: c16)." in lines
    assert ["".join(lines).count(key) for key in (AGENTIC, DISAGG)] == [1, 1]

    governed.git("checkout", "--", MASTER, RECIPE)
    description(governed)
    assert entries(governed)[-1]["config-keys"] == [DISAGG]


def test_a_long_list_of_points_is_printed_once_above_its_changes(redraw):
    concs = "conc-list: [1, 2, 4, 8, 16, 32]"
    kept = f"tp: 8, {concs}"
    repo = redraw(
        [kept, f"tp: 2, ep: 2, {concs}", f"tp: 4, ep: 2, {concs}"],
        [kept, f"tp: 2, dp-attn: true, {concs}", f"tp: 4, dp-attn: true, {concs}"],
    )
    assert table(repo)[:3] == [
        "tp2dpa at c1, c2, c4, c8, c16, c32; tp4dpa at c1, c2, c4, c8, c16, c32",
        "dp-attn false -> true",
        "ep 2 -> 1",
    ]


def test_a_flag_goes_by_its_own_name_in_another_format_too(repo):
    committed(repo, PERF_EVAL).replace(WORKLOAD, "--max-num-seqs=64", "--max-num-seqs=32")
    assert table(repo) == ["c1, c2 max-num-seqs 64 -> 32"]


def test_a_draft_that_names_a_default_image_passes_the_check(repo):
    committed(repo, PERF_EVAL).write("workloads/new.yaml", PERF_EVAL[WORKLOAD])
    assert "`vllm/vllm-openai:nightly`" in description(repo)[0]
    assert repo.json("check")["findings"] == []


def test_a_renamed_config_is_told_as_a_rename(governed):
    governed.replace(MASTER, f"{FIXED}:", "m-new:")
    assert f"note: {FIXED} is renamed to m-new;" in governed.govern("diff").stdout
    assert f"m-new is the new name of {FIXED}, but" in governed.govern("check").stdout
    assert "XXX\n\n- config-keys:" in governed.govern("changelog", "add", "--yes").stdout
    assert entries(governed)[-2]["description"] == [f"Rename `{FIXED}` to `m-new` (m-new: 5 points)."]
    assert governed.govern("check").returncode == 0

    governed.replace(MASTER, "v0.5.1", "v0.5.2")
    governed.govern("changelog", "add", "--yes")
    assert "Rename" not in governed.read("perf-changelog.yaml")


def test_a_retune_is_told_though_every_concurrency_of_its_row_is_replaced(governed):
    governed.write(SCRIPT, 'python3 -m sglang.launch_server --tp 8 --bs "$CONC" --backend old\n')
    governed.commit()
    governed.replace(SCRIPT, "old", "new")
    governed.replace(MASTER, "conc-start: 4, conc-end: 64", "conc-list: [3, 6]")
    retune, sweep = description(governed)
    assert retune == f"Change `backend` from `old` to `new` ({FIXED}: c3, c6)."
    assert sweep.startswith("Sweep `1k1k/tp8` at c3, c6 in place of")
