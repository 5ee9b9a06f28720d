"""A cached mirror of an upstream's commits, without their trees."""

import fcntl
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from git import Git

from govern.images.catalog import Upstream
from govern.images.changes import without_credentials
from govern.images.history import LOG_FORMAT, CommitFields, UpstreamHistory, read_log
from govern.images.web import Unreachable
from govern.support.cache import Cache
from govern.support.errors import GovernError

LONGEST_FETCH = 900
# A hook exports these for the governed repository. Here they would send our writes into it.
_REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "GIT_TERMINAL_PROMPT": "0",
    # From a shallow source, each fetch would start another for the missing parent, without end.
    "GIT_NO_LAZY_FETCH": "1",
}


class _Damaged(GovernError):
    pass


def cache_directory() -> Path:
    if chosen := os.environ.get("GOVERN_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "govern"


class Mirror:
    def __init__(
        self, upstream: Upstream, cache: Path, timeout: float, progress: Callable[[str], None]
    ) -> None:
        self.upstream = upstream
        self.path = cache / "mirrors" / f"{hashlib.sha256(str(upstream).encode()).hexdigest()[:20]}.git"
        self._timeout = timeout
        self._progress = progress

    def refresh(self) -> UpstreamHistory:
        """Fetch, and read the history as it now stands."""
        with self._locked():
            try:
                return self._refresh()
            except _Damaged:
                shutil.rmtree(self.path)
                return self._refresh()

    def _refresh(self) -> UpstreamHistory:
        if not self.path.exists():
            self._progress(f"mirroring the commits of {self.upstream}")
            self.path.mkdir()
            self._local("init", "--quiet", "--bare", "--template=")
        self._local("rev-parse", "--git-dir")
        self._fetch()
        refs = {}
        for line in self._local(
            "for-each-ref", "--format=%(refname) %(objectname) %(*objectname)"
        ).splitlines():
            name, *objects = line.decode(errors="replace").split()
            refs[name] = objects[-1]
        branch = self._branch(refs)
        tags = {
            name.removeprefix("refs/tags/"): sha
            for name, sha in refs.items()
            if name.startswith("refs/tags/")
        }
        return UpstreamHistory(self._commits(refs), branch, refs[f"refs/heads/{branch}"], tags)

    def _commits(self, refs: dict[str, str]) -> list[CommitFields]:
        with closing(Cache(self.path / "govern-cache")) as cache:
            rows: list[CommitFields]
            read_at, rows = cache.get("commits") or (None, [])
            if read_at != refs:
                # `git log` would read the mailmap, which lies in a tree that the mirror does not have.
                order = ("--branches", "--tags", "--topo-order", "--reverse")
                shape = ("--no-commit-header", "--encoding=UTF-8", f"--format={LOG_FORMAT}")
                rows = read_log(self._local("rev-list", *order, *shape))
                cache.put("commits", (refs, rows))
        return rows

    def _fetch(self) -> None:
        options = ["--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--filter=tree:0"]
        if Path(self.upstream.url).is_dir():
            options.append("--upload-pack=git -c uploadpack.allowFilter=true upload-pack")
        # Every branch, because releases and hand-started builds come from outside the main one.
        self._remote("fetch", *options, "origin", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")

    def _branch(self, refs: dict[str, str]) -> str:
        if self.upstream.branch:
            names = [self.upstream.branch]
        else:
            head = re.findall(
                r"^ref: refs/heads/(\S+)", self._remote("ls-remote", "--symref", "origin", "HEAD"), re.M
            )
            # In a checkout, HEAD is only what its owner is working on.
            is_checkout = (Path(self.upstream.url) / ".git").exists()
            names = ["main", "master", *head] if is_checkout else [*head, "main", "master"]
        for name in names:
            if f"refs/heads/{name}" in refs:
                return name
        raise GovernError(
            f"{self.upstream} has no branch {names[0]} with its whole history",
            "use a clone that is not shallow, or set the upstream's `branch` in govern.toml",
        )

    def _remote(self, *arguments: str) -> str:
        # The URL is never stored: it can hold a secret, and without it git cannot fetch behind our back.
        settings = [
            f"remote.origin.url={self.upstream.url}",
            "http.lowSpeedLimit=1",
            f"http.lowSpeedTime={max(1, round(self._timeout))}",
            "gc.autoDetach=false",
        ]
        status, output, errors = self._git(*(word for text in settings for word in ("-c", text)), *arguments)
        if status == 0:
            return output.decode(errors="replace")
        if re.search(r"\.lock'|corrupt|bad object|packfile|invalid object|did not send all", errors):
            raise _Damaged(f"cannot fetch {self.upstream} ({_cause(errors)})", "check that repository")
        raise Unreachable(
            f"cannot fetch {self.upstream} ({_cause(errors)})", "check the address and the network"
        )

    def _local(self, *arguments: str) -> bytes:
        status, output, errors = self._git(*arguments)
        if status:
            raise _Damaged(f"cannot use the mirror {self.path} ({_cause(errors)})", "set GOVERN_CACHE_DIR")
        return output

    def _git(self, *arguments: str) -> tuple[int, bytes, str]:
        # GitPython can add variables but not remove them.
        unset = [word for name in _REPOSITORY_VARIABLES for word in ("-u", name)]
        command = ["env", *unset, "git", "--git-dir=.", "-c", f"core.hooksPath={os.devnull}", *arguments]
        result: tuple[int, bytes, str] = Git(self.path).execute(
            command,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            kill_after_timeout=LONGEST_FETCH,
            env=_ENVIRONMENT,
        )
        return result

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            lock = self.path.with_suffix(".lock").open("w")
        except OSError as error:
            raise GovernError(
                f"cannot write to {self.path.parent} ({error.strerror})",
                "set GOVERN_CACHE_DIR, or run `govern --no-cache`",
            ) from None
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _cause(errors: str) -> str:
    lines = [line for line in errors.splitlines() if line.startswith(("fatal:", "error:"))] or [errors]
    return without_credentials(lines[0]).removeprefix("fatal: ").removeprefix("error: ")[:300].strip()
