"""A killed or starved `--fix` leaves the changelog whole: old or new."""

import random
import resource
import subprocess
import sys

import pytest

from tests.authoring.samples import HISTORY, LOG, entry

FIXED = f"{HISTORY}\n{entry('alpha')}"
DAMAGED = f"{entry('alpha')}\n{HISTORY}"

# A kill after a random delay nearly always lands in start-up, so this counts steps from the write's start.
DYING = """
import os, signal, sys
from govern.cli import main

left, writing = int(sys.argv.pop()), False

def step(frame, event, _):
    global left, writing
    writing = writing or frame.f_code.co_name == "write_atomically"
    if writing and frame.f_code.co_name == "write_atomically":
        if (left := left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return step

sys.settrace(step)
main()
"""


def test_a_kill_at_any_step_of_the_write(bench):
    seen = set()
    for steps in [*random.Random(0).sample(range(20), 5), 20]:
        bench.write(LOG, DAMAGED)
        done = subprocess.run([sys.executable, "-c", DYING, "check", "--fix", str(steps)], cwd=bench.path)
        assert done.returncode == -9
        seen.add(bench.read(LOG))
    assert seen == {DAMAGED, FIXED}
    bench.write(LOG, DAMAGED)
    assert (bench.govern("check", "--fix").returncode, bench.read(LOG)) == (0, FIXED)


@pytest.mark.parametrize("command", ["check --fix", "changelog add --yes beta", "changelog link 7"])
def test_a_write_that_runs_out_of_room(bench, command):
    bench.write(LOG, DAMAGED)
    done = bench.govern(
        *command.split(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert (bench.read(LOG), bench.git("status", "--short")) == (DAMAGED, f"M {LOG}")
