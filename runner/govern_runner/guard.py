"""Runs one command, and sees that nothing it started outlives it or the process that asked for it.

It reads one line of JSON from standard input. End of input means stop: the kernel closes that pipe
however its other end dies, SIGKILL included. It is a process of its own for that reason.
"""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable

import psutil

from govern_runner.redaction import redact

_GRACE_SECONDS = 5
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def main() -> int:
    order = json.loads(sys.stdin.readline())
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    # Orphans become our children, so one that leaves the process group is still found.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    try:
        child = subprocess.Popen(
            order["argv"],
            env=order["env"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
        )
    except (OSError, ValueError) as error:
        os.write(1, f"error: cannot run {order['argv'][0]}: {error}\n".encode())
        return 127
    copier = threading.Thread(target=_copy, args=(child.stdout, order["secrets"]), daemon=True)
    copier.start()
    threading.Thread(target=_wait_for_end_of_input, args=(stop,), daemon=True).start()
    while child.poll() is None and not stop.is_set():
        time.sleep(0.05)
    _end_descendants()
    if order["cleanup"]:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            subprocess.run(order["cleanup"], env=order["env"], capture_output=True, timeout=120)
    copier.join(2)
    code = child.wait()
    if code < 0:
        return 128 - code  # As a shell reports a signal.
    return code


def _wait_for_end_of_input(stop: threading.Event) -> None:
    sys.stdin.read()
    stop.set()


def _end_descendants() -> None:
    _send(signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while _living():
        if time.monotonic() > deadline:
            _send(signal.SIGKILL)
        if time.monotonic() > deadline + 60:
            return  # Stuck in the driver, where no signal helps.
        time.sleep(0.05)


def _living() -> list[psutil.Process]:
    living = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            # A leader shows as a zombie while its other threads are still releasing memory.
            if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                living.append(process)
    return living


def _send(number: signal.Signals) -> None:
    for process in _living():
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def _copy(lines: Iterable[str], secrets: list[str]) -> None:
    for line in lines:
        # A full disk must not block the engine on its own log.
        with contextlib.suppress(OSError):
            os.write(1, redact(line, secrets).encode())


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, int(value), 0, 0, 0)


if __name__ == "__main__":
    # A normal exit would wait for the lock on standard input, which a thread still holds.
    os._exit(main())
