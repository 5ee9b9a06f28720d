"""Claims that end with the processes that hold them, however those end."""

import fcntl
import os
import random
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from govern_runner.job import RunnerError

# Below the kernel's ephemeral range, so no outgoing connection takes the port while the engine loads.
_PORTS = range(20000, 22000)


def claim(path: Path) -> int | None:
    """A descriptor that holds the lock until its last copy is closed, or None when it is taken."""
    try:
        # Writable, because NFS refuses an exclusive lock otherwise.
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644)
    except PermissionError:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def is_claimed(path: Path) -> bool:
    descriptor = claim(path)
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None


def claim_on_host(resource: str) -> int | None:
    """Claim something against every sweep on this host, whoever runs it."""
    return claim(Path(tempfile.gettempdir()) / f"govern-{resource}.lock")


@contextmanager
def free_port() -> Iterator[int]:
    for port in random.sample(_PORTS, len(_PORTS)):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        descriptor = claim_on_host(f"port-{port}")
        if descriptor is not None:
            try:
                yield port
            finally:
                os.close(descriptor)
            return
    raise RunnerError(f"no loopback port from {_PORTS[0]} to {_PORTS[-1]} is free")
