import json

import pytest

from tests.governed import AGENTIC, FIXED, MASTER, RECIPE

SWEPT = ("resweep", "--affected", "--swept", "swept")


@pytest.fixture
def rebased(governed):
    """A change to two configs that was swept at the tag `swept`, and then rebased."""
    governed.git("switch", "-q", "-c", "change")
    governed.replace(MASTER, "v0.5.1", "v0.5.2")
    governed.replace(MASTER, "v0.20.1", "v0.20.2")
    governed.entry(AGENTIC)
    governed.entry(FIXED)
    governed.git("tag", "swept", governed.commit())
    governed.git("switch", "-q", "main")
    governed.write("README.md", "Benchmarks\n")
    governed.commit()
    governed.git("rebase", "-q", "main", "change")
    return governed


def planned(repo, *args):
    points = repo.json(*SWEPT, "--dry-run", *args)["points"]
    return [(point["config"], point["conc"]) for point in points if point["status"] != "reused"]


def jobs(repo, *args):
    """The concurrencies of the throughput jobs, and how many evals there are."""
    matrix = json.loads(repo.govern(*SWEPT, "--format", "matrix", *args).stdout)
    found = [job["conc"] for listed in matrix["single_node"].values() for job in listed]
    return found, len(matrix["agentic_evals"])


def test_a_rebase_changes_nothing(rebased):
    done = rebased.govern(*SWEPT)
    assert done.returncode == 0 and "10 of 10 points are as they were swept" in done.stdout
    assert rebased.json(*SWEPT, "--dry-run")["gpu_hours"] == 0
    assert jobs(rebased) == ([], 0)


@pytest.mark.slow
def test_a_later_edit_plans_its_points_and_brings_their_curve_into_the_matrix(rebased):
    rebased.replace(RECIPE, "max-num-seqs: 8", "max-num-seqs: 9")
    assert planned(rebased) == [(AGENTIC, 16)]
    text = rebased.govern(*SWEPT, "--dry-run").stdout
    assert "9 of 10 points" in text and "c16: changed since the sweep: max-num-seqs 8 -> 9" in text
    assert jobs(rebased) == ([1, 2, 4, 8, 16], 1)
    assert jobs(rebased, "--partial") == ([16], 1)


def test_an_edit_that_is_taken_back_after_the_sweep_is_no_longer_as_it_was_swept(rebased):
    rebased.replace(MASTER, "v0.5.2", "v0.5.1")
    assert "5 of 10 points" in rebased.govern(*SWEPT, "--dry-run").stdout
    assert jobs(rebased) == ([4, 8, 16, 32, 64], 0)


def test_evals_that_were_asked_for_since_stay_in_the_matrix(rebased):
    rebased.entry(AGENTIC, text="All evals.", extra="  all-evals: true\n")
    assert jobs(rebased) == ([], 5)


def test_a_renamed_config_holds_and_a_removed_point_is_named(rebased):
    rebased.replace(MASTER, f"{FIXED}:", "renamed:")
    rebased.replace(MASTER, "[1, 2, 4, 8, 16]", "[1, 2, 4, 16]")
    assert planned(rebased) == []
    assert "c8: removed since the sweep" in rebased.govern(*SWEPT, "--dry-run").stdout


def test_a_shared_edit_is_noted_and_counts_under_include_shared(rebased):
    rebased.append("benchmarks/benchmark_lib.sh", "sleep 1\n")
    assert "shared inputs that may reach 10 of" in rebased.govern(*SWEPT, "--dry-run").stdout
    assert planned(rebased) == []
    assert len(planned(rebased, "--include-shared")) == 15


def test_an_unknown_commit_is_refused(rebased):
    done = rebased.govern("resweep", "--affected", "--dry-run", "--swept", "nowhere")
    assert (done.returncode, "nowhere" in done.stderr) == (2, True)
