"""Run govern, and kill it part of the way through a write."""

import subprocess
import sys

# A kill after a random delay nearly always lands in start-up, so this counts steps from the write's start.
_DYING = """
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


def killed(repo, steps, *args):
    return subprocess.run(
        [sys.executable, "-c", _DYING, *args, str(steps)], cwd=repo.path, capture_output=True
    )
