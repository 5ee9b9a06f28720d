"""`python -m govern_runner FOLDER [--tied]` runs the job in FOLDER. Tied, it dies when its input closes."""

import contextlib
import os
import resource
import sys
import threading
from pathlib import Path

import uvloop

from govern_runner import worker
from govern_runner.folder import JobFolder


def _die_with_parent() -> None:
    os.read(0, 1)
    # Each guard sees its own input close in turn, and stops its engine.
    os._exit(1)


if __name__ == "__main__":
    if "--tied" in sys.argv[2:]:
        threading.Thread(target=_die_with_parent, daemon=True).start()
    # Each request in flight holds a socket, and the usual soft limit is 1,024.
    with contextlib.suppress(ValueError, OSError):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    folder = JobFolder(Path(sys.argv[1]))
    uvloop.run(worker.run(folder))
    folder.mark("finished")
