"""A sweep, or one of its processes, is killed at a random moment. GOVERN_TEST_KILLS sets how many sweeps."""

import contextlib
import os
import random
import signal
import time

import psutil
import pytest

from tests.runner.bench import wait_for
from tests.sweep.lab import C1, C2, C4


def survivors(bench):
    """Processes that carry this bench's environment, whoever their parent is by now."""
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("FAKE_JOURNAL") == str(bench.journal)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("GOVERN_TEST_KILLS", "2"))))
def test_no_process_is_left_and_each_point_ends_with_one_valid_result(lab, seed):
    rng = random.Random(seed)
    lab.everywhere("tpot: 0.005")
    for _ in range(3):
        # By progress and not by the clock, so that a slow host reaches the late moments too.
        moment = len(lab.bench.events("request")) + rng.choice([0, 12, 36, 84, rng.randrange(84)])
        with lab.start("--all") as sweep:
            wait_for(lambda n=moment: len(lab.bench.events("request")) >= n or sweep.poll() is not None)
            time.sleep(rng.uniform(0, 1) ** 2)
            with contextlib.suppress(psutil.NoSuchProcess):
                if sweep.poll() is None:
                    family = [parent := psutil.Process(sweep.pid), *parent.children(recursive=True)]
                    victim = rng.choice([parent, rng.choice(family)])
                    victim.send_signal(rng.choice([signal.SIGINT, signal.SIGTERM, signal.SIGKILL]))
            _, errors = sweep.communicate(timeout=90)
        assert sweep.returncode != 3, errors
        wait_for(lambda: not survivors(lab.bench), 15)

    assert set(lab.points("--all")) == {C1, C2, C4}
    valid = [result for result in lab.results if result["validity"] == "valid"]
    assert sorted((r["conc"], r["counts"]["completed_requests"]) for r in valid) == [
        (1, 10),
        (2, 20),
        (4, 40),
    ]
    assert {path.suffix for path in lab.repo.path.glob("perf-results/*/*")} == {".json"}
