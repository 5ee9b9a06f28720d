"""`govern resweep --executor slurm` on a real Slurm, with the fake engine, which can be held up."""

import signal

import pytest

from tests.runner.bench import alive, wait_for
from tests.sweep.lab import C1, C2, C4

pytestmark = pytest.mark.slow

SLURM = ("--executor", "slurm")


@pytest.fixture
def states(lab, cluster):
    """The states of the jobs that this test submitted, oldest first."""
    lab.bench.env |= cluster.env
    earlier = cluster.jobs()
    return lambda: [
        state
        for id, state in sorted(cluster.jobs().items(), key=lambda job: int(job[0]))
        if id not in earlier
    ]


def test_each_engine_start_is_one_job_and_a_failed_one_does_not_stop_the_rest(lab, states):
    lab.retune("max-num-seqs: 4, fault: crash")
    points = lab.points("--all", *SLURM, code=1)
    assert [points[id]["status"] for id in (C1, C2, C4)] == ["measured", "measured", "failed"]
    assert "CUDA out of memory" in points[C4]["reason"]
    assert len({start["env"]["SLURM_JOB_ID"] for start in lab.bench.events("start")}) == len(states()) == 2


def test_ctrl_c_cancels_running_and_pending_jobs_and_leaves_no_engine(lab, states):
    lab.everywhere("fault: stall\n        stubborn-child: true")
    with lab.start("--all", *SLURM) as sweep:
        wait_for(lambda: lab.bench.events("request") and states() == ["RUNNING", "PENDING"])
        sweep.send_signal(signal.SIGINT)
        sweep.communicate(timeout=90)
    assert (sweep.returncode, states(), lab.results) == (130, ["CANCELLED"] * 2, [])
    wait_for(lambda: not alive(lab.bench.engine_pids()), 15)


def test_a_killed_sweep_is_reattached_to_its_jobs_without_submitting_again(lab, states):
    lab.everywhere("hold: " + str(hold := lab.bench.path / "hold"))
    hold.touch()
    with lab.start("--all", *SLURM) as first:
        wait_for(lambda: lab.bench.events("start") and states() == ["RUNNING", "PENDING"])
        first.kill()
    with lab.start("--all", *SLURM) as second:
        assert second.stderr.readline()
        assert states() == ["RUNNING", "PENDING"]
        hold.unlink()
        output = second.communicate(timeout=90)
    assert second.returncode == 0, output
    assert (len(states()), lab.starts) == (2, [2, 3])
    assert [(result["conc"], result["validity"]) for result in lab.results] == [
        (conc, "valid") for conc in (1, 2, 4)
    ]


def test_a_job_that_someone_else_cancels_fails_its_point_and_says_so(lab, cluster, states):
    lab.everywhere("fault: stall")
    with lab.start(C1, *SLURM) as sweep:
        wait_for(lambda: lab.bench.events("request"))
        cluster.drain()
        output, _ = sweep.communicate(timeout=90)
    assert sweep.returncode == 1
    assert "ended as CANCELLED" in output
    assert [result["validity"] for result in lab.results] == ["failed"]


def test_settings_choose_the_partition_and_a_wait_is_shown_with_its_reason(lab, states):
    lab.repo.append("govern.toml", '[sweep.slurm]\npartition = "closed"\n')
    with lab.start(C1, *SLURM) as sweep:
        shown = next((line for line in sweep.stderr if "pending: " in line), "")
        sweep.terminate()
        sweep.communicate(timeout=90)
    assert "is pending: PartitionDown" in shown
    assert states() == ["CANCELLED"]


def test_gpus_that_the_cluster_lacks_are_refused_in_slurms_words(lab, states):
    lab.repo.replace("configs/tiny-master.yaml", "runner: cpu", "runner: h100")
    point = lab.points(C1, *SLURM, code=1)[C1]
    assert "Invalid generic resource" in point["reason"]
    assert states() == []


def test_doctor_reads_the_clusters_partitions_and_submits_nothing(lab, states):
    def said():
        return lab.repo.govern("doctor", *SLURM, env=lab.bench.env).stdout

    assert "slurm: the partition main is up" in said()
    lab.repo.append("govern.toml", '[sweep.slurm]\npartition = "closed"\n')
    assert "slurm: the partition closed is down" in said()
    assert states() == []
