"""A killed or starved `--fix` leaves the changelog whole: old or new."""

import itertools
import resource

import pytest

from tests.authoring.samples import HISTORY, LOG, entry
from tests.dying import killed

FIXED = f"{HISTORY}\n{entry('alpha')}"
DAMAGED = f"{entry('alpha')}\n{HISTORY}"


@pytest.mark.slow
def test_a_kill_at_any_step_of_the_write(bench):
    seen = set()
    for steps in itertools.count():
        bench.write(LOG, DAMAGED)
        if not killed(bench, steps, "check", "--fix"):
            break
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
