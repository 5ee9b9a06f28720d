"""Run git against the governed repository.

This calls git itself, because importing GitPython would take a third of the hook's time.
"""

import os
import subprocess
import weakref
from pathlib import Path
from typing import IO

from govern.support import limits
from govern.support.errors import GovernError

# What git exports to a hook to say which repository the hook belongs to.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX")


class TooLarge(GovernError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is over the limit of {limits.FILE_BYTES >> 20} MiB", "split it")


class Repository:
    def __init__(self, directory: Path) -> None:
        if not directory.is_dir():
            raise GovernError(f"there is no folder {directory}", "name one in a git checkout")
        # A hook in a linked worktree gets GIT_DIR alone, which makes git take any directory for the top.
        self.env = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
        if "GIT_WORK_TREE" in os.environ and "GIT_DIR" in os.environ:
            work_tree = Path(os.environ["GIT_WORK_TREE"]).resolve()
            if directory.resolve().is_relative_to(work_tree):
                self.env["GIT_WORK_TREE"] = str(work_tree)
                self.env["GIT_DIR"] = str(Path(os.environ["GIT_DIR"]).resolve())
        self.top = directory
        try:
            top, git_dir, common_dir, shallow, self.hash_name = self.text(
                "rev-parse",
                "--show-toplevel",
                "--absolute-git-dir",
                "--git-common-dir",
                "--is-shallow-repository",
                "--show-object-format",
            ).split("\n")
        except GovernError as error:
            raise GovernError(error.cause, "run govern in a git checkout, or name one with -C") from None
        self.top = Path(top)
        self.git_dir = Path(git_dir)
        self.common_dir = (directory / common_dir).resolve()
        self.shallow = shallow == "true"
        self.in_hook = self._adopt_hook_index()
        self._servers: dict[tuple[str, ...], subprocess.Popen[bytes]] = {}
        weakref.finalize(self, _stop, self._servers)

    def _adopt_hook_index(self) -> bool:
        """`commit -a` and `commit PATH` stage into a temporary index, which only this variable names."""
        if not os.environ.get("GIT_INDEX_FILE"):
            return False
        index = (self.top / os.environ["GIT_INDEX_FILE"]).resolve()
        if index.parent != self.git_dir.resolve() and (index.parent / "HEAD").exists():
            return False  # The hook is another repository's.
        self.env["GIT_INDEX_FILE"] = str(index)
        return True

    def attempt(
        self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                ["git", *args], cwd=self.top, env=self.env | (env or {}), input=stdin, capture_output=True
            )
        except FileNotFoundError:
            raise GovernError("git is not on PATH", "install git") from None

    def run(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> bytes:
        """Git's output. A failure is never read as an empty answer."""
        done = self.attempt(*args, stdin=stdin, env=env)
        if done.returncode:
            reason = os.fsdecode(done.stderr).strip().partition("\n")[0].removeprefix("fatal: ")
            raise GovernError(f"git {args[0]} failed: {reason}")
        return done.stdout

    def text(self, *args: str) -> str:
        return os.fsdecode(self.run(*args)).removesuffix("\n")

    def find_commit(self, rev: str) -> str | None:
        done = self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{rev}^{{commit}}")
        if done.returncode:
            return None
        return done.stdout.decode().strip()

    def commit(self, rev: str) -> str:
        found = self.find_commit(rev)
        if found:
            return found
        if self.shallow:
            raise GovernError(f"{rev!r} is not in this shallow clone", "run `git fetch --unshallow`")
        raise GovernError(f"{rev!r} names no commit", "check the spelling, or fetch it")

    def blob(self, oid: str, name: str) -> bytes:
        command = ("cat-file", "--batch")
        replies = self._ask(command, oid.encode())
        header = replies.readline().split()
        if len(header) != 3:
            raise GovernError(f"git cannot read {name} (object {oid[:10]})", "fetch again, or run `git fsck`")
        size = int(header[2])
        if size > limits.FILE_BYTES:
            # The unread content would be taken for the next reply.
            _stop({command: self._servers.pop(command)})
            raise TooLarge(name)
        return replies.read(size + 1)[:-1]  # Git adds a line end.

    def hash_file(self, path: str) -> str:
        """The id that `git add` would give a file: line-end conversion and filters apply."""
        # A request is one line, and a path may hold any byte.
        escaped = b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
        replies = self._ask(("hash-object", "--stdin-paths"), b'"%s"' % escaped)
        oid = replies.readline().strip()
        if oid:
            return oid.decode()
        raise GovernError(f"git cannot read {path}", "check its permissions")

    def _ask(self, command: tuple[str, ...], request: bytes) -> IO[bytes]:
        """One long-lived process answers every request: a process each is hundreds of times slower."""
        if command not in self._servers:
            self._servers[command] = subprocess.Popen(
                ["git", *command],
                cwd=self.top,
                env=self.env | {"GIT_FLUSH": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        server = self._servers[command]
        assert server.stdin and server.stdout
        server.stdin.write(request + b"\n")
        server.stdin.flush()
        return server.stdout


def _stop(servers: dict[tuple[str, ...], subprocess.Popen[bytes]]) -> None:
    for server in servers.values():
        with server:
            server.kill()
