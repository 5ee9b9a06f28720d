"""`--ab` pair by pair. The two sides differ so much that only the stopping rule is in question."""

import json

import pytest

from govern.report.stopping import MOST_PAIRS
from tests.report import lab as made_up
from tests.sweep.lab import C4

pytestmark = pytest.mark.slow


def test_a_plain_change_stops_before_the_cap_and_is_not_measured_again(lab):
    lab.everywhere("tpot: 0.01")
    lab.settle()
    lab.retune("max-num-seqs: 4, tpot: 0.05")
    done = lab.run("--affected", "--ab")
    assert done.returncode == 0 and "worse" in done.stdout, done.stdout + done.stderr
    starts = lab.starts
    assert 4 <= len(starts) < 2 * MOST_PAIRS
    assert starts == [3, 4, 4, 3, 3, 4, 4, 3][: len(starts)]
    assert f"{len(starts)} engine starts" in done.stdout
    assert len({result["engine_start"] for result in lab.results}) == len(starts)
    assert lab.statuses("--affected", "--ab") == {C4: "reused"}


def test_a_point_that_fails_is_not_tried_again(lab):
    lab.retune("max-num-seqs: 4, fault: crash")
    assert lab.statuses("--affected", "--ab", code=1) == {C4: "failed"}
    assert lab.starts == [3, 4]


def test_a_point_without_a_verdict_is_owed_pairs_up_to_the_cap(tmp_path):
    repo = made_up.Lab.create(tmp_path / "repo").start()
    repo.retune(4)
    starts = []
    for number, scale in enumerate((1.0, 1.3, 0.8, 1.2, 0.7)):
        starts.append(repo.json("resweep", "--affected", "--ab", "--dry-run")["engine_starts"])
        pairing = {"id": str(number), "sequential": True}
        repo.measure(4, rev="main", pairing=pairing | {"side": "base"})
        repo.measure(4, scales=(scale,), pairing=pairing | {"side": "head"})
    assert starts == [6, 4, 2, 2, 2]
    assert "1 not settled by 5 pairs" in repo.govern("resweep", "--affected", "--ab", "--dry-run").stdout


def test_the_rounds_share_one_budget(lab):
    lab.run(C4)
    (path,) = lab.repo.path.glob("perf-results/*/*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"run_seconds": 0.01, "startup_seconds": 0.01}))
    lab.retune()
    point = lab.points("--affected", "--ab", "--budget", str(0.13 / 3600), code=1)[C4]
    assert point["status"] == "skipped" and "before its verdict was settled" in point["reason"]
    assert lab.starts == [3, 3, 4]
