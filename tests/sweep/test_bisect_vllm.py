"""`govern bisect` from end to end: a real registry, apptainer and real vLLM."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import needs

TOP = Path(__file__).parents[2]

pytestmark = [
    pytest.mark.engine,
    pytest.mark.skipif(
        not os.environ.get("GOVERN_TEST_BISECT"),
        reason="it starts vLLM a dozen times: set GOVERN_TEST_BISECT=1",
    ),
]


def test_a_real_slowdown_is_found_past_a_build_that_does_not_start():
    for program in ("vllm", "apptainer", "docker-registry"):
        needs(program)
    # The benchmark fails unless the culprit, the skipped build and the pull requests are the right ones.
    command = [sys.executable, "-m", "benchmarks.bisect_vllm"]
    done = subprocess.run(command, cwd=TOP, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
