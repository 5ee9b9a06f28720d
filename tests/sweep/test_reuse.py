import pytest

from tests.sweep.lab import C1, C2, C4, MASTER, RECIPE

pytestmark = pytest.mark.slow


def test_alike_points_share_a_start_and_a_second_run_starts_nothing(lab):
    assert lab.statuses("--all") == {C1: "measured", C2: "measured", C4: "measured"}
    assert lab.starts == [2, 3]
    assert [(r["conc"], r["counts"]["completed_requests"]) for r in lab.results] == [
        (1, 10),
        (2, 20),
        (4, 40),
    ]
    assert len({result["seed"] for result in lab.results}) == 3

    again = lab.points("--all")
    assert {point["status"] for point in again.values()} == {"reused"}
    assert all((lab.repo.path / path).is_file() for point in again.values() for path in point["results"])
    assert lab.starts == [2, 3]


def test_a_retune_measures_one_point_and_shows_the_whole_curve(lab):
    first = lab.run("--all")
    assert "3 measured, 0 carried, 0 missing" in first.stdout and "waiting" not in first.stderr
    lab.retune()
    done = lab.run("--affected")
    assert (done.returncode, lab.starts) == (0, [2, 3, 4])
    assert "1 measured, 2 carried, 0 missing" in done.stdout
    assert f"measured {C4}: 40 requests" in done.stderr
    base, head = lab.results[-2:]
    assert base["seed"] == head["seed"] and base["fingerprint"] != head["fingerprint"]
    assert (head["origin"], head["engine_version"], head["commit"]) == (
        *("measured", "0.31.0"),
        lab.repo.git("rev-parse", "HEAD"),
    )


def test_a_result_survives_a_rebase_and_a_move_but_not_an_edit(lab):
    lab.retune()
    lab.run("--affected")
    lab.repo.commit("Retune")
    lab.repo.git("switch", "-q", "main")
    lab.repo.write("README.md", "Benchmarks\n")
    lab.repo.commit("Describe")
    lab.repo.git("rebase", "-q", "main", "change")
    assert lab.statuses("--affected") == {C4: "reused"}
    lab.repo.replace(RECIPE, "override_c4", "override_wide")
    assert lab.statuses("--affected") == {C4: "reused"}
    lab.repo.replace(RECIPE, "max-num-seqs: 4", "max-num-seqs: 5")
    assert lab.statuses("--affected") == {C4: "measured"}


def test_a_result_expires_when_the_model_has_moved(lab):
    ref = lab.bench.path / "hub/models--example--tiny/refs/main"
    ref.parent.mkdir(parents=True)
    ref.write_text("a" * 40)
    lab.run(C1)
    assert lab.statuses(C1, "--dry-run") == {C1: "reused"}
    ref.write_text("b" * 40)
    point = lab.points(C1, "--dry-run")[C1]
    assert point["status"] == "planned" and "the model revision moved" in point["reason"]


def test_a_shared_edit_counts_only_under_include_shared(lab):
    lab.repo.append("govern.toml", 'shared = ["lib/*.sh"]\n')
    lab.repo.write("lib/common.sh", "echo one\n")
    lab.settle()
    lab.run(C1)
    lab.repo.write("lib/common.sh", "echo two\n")
    assert "--include-shared" in lab.run("--affected").stderr
    assert lab.statuses(C1) == {C1: "reused"}
    points = lab.points("--affected", "--include-shared", "--dry-run")
    assert {point["status"] for point in points.values()} == {"planned"} and len(points) == 3
    assert "lib/common.sh" in points[C1]["reason"]
    lab.run(C1, "--include-shared")
    assert lab.statuses(C1, "--include-shared") == {C1: "reused"}


def test_repeat_tops_up_and_force_adds(lab):
    lab.run(C1)
    assert lab.statuses(C1, "--repeat", "3") == {C1: "measured"}
    assert lab.statuses(C1, "--repeat", "3") == {C1: "reused"}
    assert lab.statuses(C1, "--force") == {C1: "measured"}
    assert [result["repeat"] for result in lab.results] == [0, 1, 2, 3]
    assert len({result["seed"] for result in lab.results}) == 4
    assert len(lab.starts) == 3


def test_two_configs_that_run_the_same_thing_are_measured_once(lab):
    lab.repo.append(MASTER, lab.repo.read(MASTER).replace("tiny:", "twin:", 1))
    assert set(lab.statuses("*/c1").values()) == {"measured"}
    assert len(lab.results) == 1


def test_ab_interleaves_base_and_head_with_paired_seeds(lab):
    lab.retune()
    done = lab.run("--affected", "--ab", "--repeat", "2")
    assert (done.returncode, lab.starts) == (0, [3, 4, 4, 3])
    assert [result["pairing"]["side"] for result in lab.results] == ["base", "head", "head", "base"]
    first, second, third, fourth = ((result["pairing"]["id"], result["seed"]) for result in lab.results)
    assert first == second != third == fourth
    assert "2/2" in done.stdout

    assert lab.statuses("--affected", "--ab", "--repeat", "2") == {C4: "reused"}
    assert lab.statuses("--affected", "--ab", "--repeat", "3") == {C4: "measured"}
    assert len(lab.starts) == 6


def test_ab_does_not_count_a_run_that_was_not_interleaved(lab):
    lab.retune()
    lab.run("--affected")
    assert lab.statuses("--affected", "--ab", "--repeat", "1", "--dry-run") == {C4: "planned"}


def test_a_failed_point_does_not_stop_the_rest_and_is_not_reused(lab):
    lab.everywhere("fault: one-token\n        fault-at: 2")
    lab.retune("max-num-seqs: 4, fault: crash")
    points = lab.points("--all", code=1)
    assert [point["status"] for point in points.values()] == ["measured", "invalid", "failed"]
    assert "CUDA out of memory" in points[C4]["reason"]
    assert [result["validity"] for result in lab.results] == ["valid", "invalid", "failed"]

    again = lab.points("--all", "--dry-run")
    assert [point["status"] for point in again.values()] == ["reused", "planned", "planned"]
    assert "an earlier result does not count: failed" in again[C4]["reason"]


def test_a_truncated_result_is_named_and_measured_again(lab):
    path = lab.repo.path / lab.points(C1)[C1]["results"][0]
    path.write_bytes(path.read_bytes()[:100])
    done = lab.run(C1)
    assert done.returncode == 0 and f"measured {C1}" in done.stdout and path.name in done.stderr


def test_a_result_expires_when_its_tag_has_moved(lab):
    lab.repo.replace(MASTER, "pypi:vllm==0.31.0", "vllm/vllm:nightly")

    def docker(digit):
        run = 'until [ "$1" = serve ]; do shift; done; exec vllm "$@"'
        inspect = f"""echo '["vllm/vllm@sha256:{digit * 64}"]'"""
        lab.bench.program("docker", f"case $1 in run) {run};; image) {inspect};; esac")

    docker("1")
    lab.run(C1)
    assert lab.results[0]["image_digest"] == "sha256:" + "1" * 64
    assert lab.statuses(C1, "--dry-run") == {C1: "reused"}
    docker("2")
    assert "the image digest moved" in lab.points(C1, "--dry-run")[C1]["reason"]
