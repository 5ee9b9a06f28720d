"""Drafts and diffs of a config with several topologies."""

import pytest

from govern.authoring.drafted_lines import is_drafted
from tests.authoring.samples import entries
from tests.governed import FIXED, MASTER, Governed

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
