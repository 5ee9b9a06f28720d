"""A command under its guard, in a session of its own."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from govern_runner import host, logs
from govern_runner.commands import HostCommand


class Process:
    def __init__(self, command: HostCommand, cwd: Path, log: Path) -> None:
        self.log = log
        # A hook's git variables would point the command's own git calls at the user's index.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env = {**inherited, "PATH": host.search_path(), "PYTHONUNBUFFERED": "1", **command.env}
        with log.open("ab") as stream:
            self._guard = subprocess.Popen(
                [sys.executable, "-P", "-m", "govern_runner.guard"],
                cwd=cwd,
                stdin=subprocess.PIPE,
                stdout=stream,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                # The guard inherits the job's claims, so they last until the engine is really gone.
                close_fds=False,
            )
        assert self._guard.stdin is not None
        self._lifeline = self._guard.stdin
        order = {"argv": command.argv, "env": env, "cleanup": command.cleanup, "secrets": command.secrets}
        self._lifeline.write(json.dumps(order).encode() + b"\n")
        self._lifeline.flush()

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self._lifeline.close()
        self._guard.wait()
        # If the guard itself was killed, its group is what is left.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)

    @property
    def code(self) -> int | None:
        return self._guard.poll()

    async def ended(self) -> None:
        while self.code is None:
            await asyncio.sleep(0.1)

    def describe_exit(self) -> str:
        return f"exited with code {self.code}: {logs.first_error(self.log)}"

    def stranger_on(self, port: int) -> int | None:
        """The id of a process that listens on the port and is not ours. Two servers can share a port."""
        try:
            ours = {child.pid for child in psutil.Process(self._guard.pid).children(recursive=True)}
            sockets = psutil.net_connections("tcp")
        except psutil.Error:
            return None
        for socket in sockets:
            listens = socket.status == psutil.CONN_LISTEN and socket.laddr and socket.laddr[1] == port
            if listens and socket.pid is not None and socket.pid not in ours:
                return socket.pid
        return None
