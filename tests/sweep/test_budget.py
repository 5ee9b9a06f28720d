import json
import random

import pytest

from govern.changes.project import Project
from govern.results.store import Store
from govern.sweep.budget import OwedRun, Purse, choose
from govern.sweep.cost import price_starts
from govern.sweep.timing import Timings
from tests.governed import AGENTIC, FIXED
from tests.report import lab as made_up
from tests.sweep.lab import C1, C2, C4


@pytest.fixture
def measured(tmp_path):
    return made_up.Lab.create(tmp_path / "measured").start()


def planned(repo, *args):
    points = repo.json("resweep", "--dry-run", *args)["points"]
    return [point["conc"] for point in points if point["status"] == "planned"]


@pytest.mark.slow
def test_the_ends_come_first_and_then_the_widest_gap(governed):
    found = [planned(governed, AGENTIC, "--budget", hours) for hours in ("3.9", "4", "8", "15", "20")]
    assert found == [[], [16], [1, 16], [1, 4, 16], [1, 2, 4, 8, 16]]


def test_a_point_without_a_price_is_never_taken_as_free(governed):
    document = governed.json("resweep", FIXED, "--dry-run", "--budget", "1000")
    assert {(point["status"], point["reason"][:15]) for point in document["points"]} == {
        ("skipped", "it has no price")
    }
    assert (document["gpu_hours"], document["unpriced"], document["engine_starts"]) == (0, 5, 0)


def test_a_shared_start_is_paid_once_and_a_later_sweep_fills_the_gaps(measured):
    measured.measure(run_seconds=360, startup_seconds=3600)
    measured.write(made_up.MASTER, made_up.entry(image="vllm/vllm-openai:v2"))
    assert planned(measured, "--affected", "--budget", "1.2") == [1, 32]
    measured.measure(1, 32, run_seconds=360, startup_seconds=3600)
    assert planned(measured, "--affected", "--budget", "1.1") == [4]


def test_a_comparison_is_kept_or_left_out_with_its_base(measured):
    measured.measure(run_seconds=1800, startup_seconds=1800)
    measured.retune(2, 8)
    document = measured.json("resweep", "--affected", "--dry-run", "--ab", "--budget", "7")
    assert [point["status"] for point in document["points"]] == ["skipped", "planned"]
    assert (document["gpu_hours"], document["engine_starts"]) == (6, 6)


def test_no_choice_passes_its_budget_or_leaves_room_for_another_point(measured):
    chance = random.Random(14)
    measured.append(made_up.MASTER, made_up.entry("wide", row={"tp": 4}))
    results = measured.measure()
    with Project(measured.path) as project:
        points = project.at().points()
    for _ in range(200):
        times = [{"run_seconds": chance.uniform(1, 3600), "startup_seconds": 900} for _ in results]
        timings = Timings(result.model_copy(update=time) for result, time in zip(results, times, strict=True))
        groups = {}
        for point in points:
            groups.setdefault((point.config, chance.randrange(3)), []).append(point)
        starts = [[OwedRun(point, point) for point in group] for group in groups.values()]
        hours = chance.uniform(0, 20)
        choice = choose(Purse(hours, starts, timings), ())
        kept = [[point for point in group if point in choice.kept] for group in groups.values()]
        spent = price_starts(kept, timings).gpu_hours
        assert spent <= hours + 1e-6
        assert all(spent + price > hours for price in choice.left_out.values())
        assert len(choice.kept) + len(choice.left_out) == len(points)


def test_the_matrix_keeps_curves_whole_unless_it_is_partial(governed):
    def concurrencies(*args):
        done = governed.govern("resweep", AGENTIC, "--format", "matrix", *args)
        return [job["conc"] for job in json.loads(done.stdout)["single_node"].get("agentic", [])]

    assert concurrencies("--budget", "20") == [1, 2, 4, 8, 16]
    assert concurrencies("--budget", "19") == []
    assert concurrencies("--budget", "8", "--partial") == [1, 16]


@pytest.mark.slow
def test_a_real_run_stops_once_its_runs_have_cost_more_than_their_prices(lab):
    lab.run(C4)
    store = Store(lab.repo.path / "perf-results")
    (path,) = store.folder.glob("*/*.json")
    flattering = json.loads(path.read_text()) | {"run_seconds": 0.01, "startup_seconds": 0.01}
    path.write_text(json.dumps(flattering))
    lab.everywhere("tpot: 0.02")
    budget = ("--all", "--budget", str(0.1 / 3600))
    assert set(lab.statuses(*budget, "--dry-run").values()) == {"planned"}

    points = lab.points(*budget, code=1)
    assert {id: point["status"] for id, point in points.items()} == {
        C1: "skipped",
        C2: "skipped",
        C4: "measured",
    }
    assert "used up the budget" in points[C1]["reason"]
    assert lab.statuses("--all", "--budget", "1") == {C1: "measured", C2: "measured", C4: "reused"}


@pytest.mark.slow
def test_a_shared_start_is_cut_between_two_runs(lab):
    lab.run(C2)
    (path,) = lab.repo.path.glob("perf-results/*/*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"run_seconds": 0.01, "startup_seconds": 0.01}))
    lab.everywhere("tpot: 0.02")
    assert lab.statuses(C1, C2, "--budget", str(0.1 / 3600), code=1) == {C1: "skipped", C2: "measured"}
    assert [result["validity"] for result in lab.results] == ["valid", "valid"]


@pytest.mark.parametrize("hours", ["-1", "nan", "inf", "lots"])
def test_a_budget_must_be_a_number_of_hours(governed, hours):
    done = governed.govern("resweep", "--all", "--dry-run", "--budget", hours)
    assert (done.returncode, done.stderr.count("\n"), "--budget" in done.stderr) == (2, 1, True)
