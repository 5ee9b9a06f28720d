"""Run govern, and kill it part of the way through a write."""

import signal
import subprocess
import sys

# A kill after a random delay nearly always lands in start-up, so this counts the write's steps on files.
_DYING = """
import os, signal, sys
from govern.cli import main

left = int(sys.argv.pop())

def step(frame, event, _):
    global left
    is_on_file = frame.f_code.co_name in ("open", "copymode", "replace", "unlink")
    if is_on_file and frame.f_back.f_code.co_name == "write_atomically":
        left -= 1
        if left < 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.settrace(step)
main()
"""


def killed(repo, steps, *args):
    """False if the write has no more than this many steps, so that the command ran to its end."""
    command = [sys.executable, "-c", _DYING, *args, str(steps)]
    return subprocess.run(command, cwd=repo.path, capture_output=True).returncode == -signal.SIGKILL
