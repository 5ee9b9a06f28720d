"""A cached mirror of an upstream's commits, without their trees.

The mirror is a bare partial clone, driven through GitPython. A refresh locks it, fetches every branch and
tag, and reads the whole commit graph with one `rev-list`, which is cached until a ref moves. GitPython's
`Commit` and `Reference` objects would ask git once for each, so the graph and the refs are read in bulk.
A mirror that git cannot use is deleted and fetched again.
"""

import configparser
import fcntl
import hashlib
import os
import re
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from git import Git, GitCommandError, InvalidGitRepositoryError, RemoteProgress, Repo
from git.cmd import handle_process_output

from govern.images.catalog import Upstream
from govern.images.changes import without_credentials
from govern.images.history import LOG_FORMAT, CommitFields, UpstreamHistory, read_log
from govern.images.web import Unreachable
from govern.support.cache import Cache
from govern.support.errors import GovernError

LONGEST_FETCH = 900
PROGRESS_INTERVAL = 3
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
_ENVIRONMENT_LOCK = threading.Lock()
_REFSPECS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
# Git has one exit status for a broken mirror and a broken network, so only its words tell them apart.
_SIGNS_OF_DAMAGE = re.compile(r"\.lock'|corrupt|bad object|packfile|invalid object|did not send all")
_FETCH_STAGES = {
    RemoteProgress.COUNTING: "counting objects",
    RemoteProgress.COMPRESSING: "compressing objects",
    RemoteProgress.RECEIVING: "receiving objects",
    RemoteProgress.RESOLVING: "resolving deltas",
}


class _DamagedMirror(GovernError):
    pass


class _FetchProgress(RemoteProgress):
    """Says how far a fetch is every few seconds, so a quick one says nothing."""

    def __init__(self, upstream: Upstream, progress: Callable[[str], None]) -> None:
        super().__init__()
        self._upstream = upstream
        self._progress = progress
        self._last_report = time.monotonic()

    def update(
        self, op_code: int, cur_count: str | float, max_count: str | float | None = None, message: str = ""
    ) -> None:
        stage = _FETCH_STAGES.get(op_code & self.OP_MASK)
        now = time.monotonic()
        if stage is None or now - self._last_report < PROGRESS_INTERVAL:
            return
        self._last_report = now
        amount = f"{float(cur_count):,.0f}"
        if max_count:
            amount += f" of {float(max_count):,.0f}"
        self._progress(f"fetching {self._upstream}: {stage}, {amount}")

    def complaints(self) -> str:
        """What git said, less the list of refs, where a branch's name could pass for a sign of damage."""
        others = [line for line in self.other_lines if not line.startswith((" ", "From "))]
        return "\n".join([*self.error_lines, *others])


def cache_directory() -> Path:
    chosen = os.environ.get("GOVERN_CACHE_DIR")
    if chosen:
        return Path(chosen).expanduser().absolute()
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(caches) / "govern"


class Mirror:
    def __init__(
        self, upstream: Upstream, cache: Path, timeout: float, progress: Callable[[str], None]
    ) -> None:
        name = hashlib.sha256(str(upstream).encode()).hexdigest()[:20]
        self.upstream = upstream
        self.path = cache / "mirrors" / f"{name}.git"
        self._timeout = timeout
        self._progress = progress

    def refresh(self) -> UpstreamHistory:
        """Fetch, and read the history as it now stands."""
        with self._locked(), _outside_any_repository():
            try:
                return self._refresh()
            except _DamagedMirror:
                shutil.rmtree(self.path)
                return self._refresh()

    def _refresh(self) -> UpstreamHistory:
        if not self.path.exists():
            self._progress(f"mirroring the commits of {self.upstream}")
            self.path.mkdir()
            # `Repo.init` refuses `--template`, which keeps the user's hooks and settings out.
            self._run(Git(self.path).init, "--quiet", "--bare", "--template=")
        repo = self._open()
        self._fetch(repo)
        refs = self._refs(repo)
        branch = self._main_branch(repo, refs)
        tags = {}
        for name, sha in refs.items():
            if name.startswith("refs/tags/"):
                tags[name.removeprefix("refs/tags/")] = sha
        return UpstreamHistory(self._commits(repo, refs), branch, refs[f"refs/heads/{branch}"], tags)

    def _open(self) -> Repo:
        try:
            repo = Repo(self.path, expand_vars=False)
        except (InvalidGitRepositoryError, configparser.Error, ValueError):
            raise self._unusable("it is not a git repository") from None
        # Without GIT_DIR, git would pass over a damaged mirror and use a repository further up.
        repo.git.update_environment(GIT_DIR=str(repo.git_dir), **_ENVIRONMENT)
        repo.git.set_persistent_git_options(c=f"core.hooksPath={os.devnull}")
        # GitPython accepts some damage that git does not.
        self._run(repo.git.rev_parse, "--git-dir")
        return repo

    def _fetch(self, repo: Repo) -> None:
        """Every branch, because releases and hand-started builds come from outside the main one.

        `Remote.fetch` does not fit: it needs FETCH_HEAD, in which git would store the URL.
        """
        options = ["--progress", "--prune", "--no-tags", "--no-write-fetch-head", "--filter=tree:0"]
        if Path(self.upstream.url).is_dir():
            options.append("--upload-pack=git -c uploadpack.allowFilter=true upload-pack")
        process = self._with_origin(repo).fetch(
            *options, "origin", *_REFSPECS, as_process=True, with_stdout=False, universal_newlines=True
        )
        # A branch's name need not be UTF-8.
        process.stderr.reconfigure(errors="replace")
        progress = _FetchProgress(self.upstream, self._progress)
        started = time.monotonic()
        handle_process_output(
            process,
            stdout_handler=None,
            stderr_handler=progress.new_message_handler(),
            decode_streams=False,
            kill_after_timeout=LONGEST_FETCH,
        )
        try:
            process.wait()
        except GitCommandError:
            if time.monotonic() - started >= LONGEST_FETCH:
                raise self._fetch_failure(f"it did not finish within {LONGEST_FETCH} s") from None
            raise self._fetch_failure(progress.complaints()) from None

    def _refs(self, repo: Repo) -> dict[str, str]:
        """Each ref's commit. For an annotated tag, that is the commit behind it."""
        listing = self._run(repo.git.for_each_ref, "--format=%(refname) %(objectname) %(*objectname)")
        refs = {}
        for line in listing.splitlines():
            name, *objects = line.decode(errors="replace").split()
            refs[name] = objects[-1]
        return refs

    def _commits(self, repo: Repo, refs: dict[str, str]) -> list[CommitFields]:
        with closing(Cache(self.path / "govern-cache")) as cache:
            commits: list[CommitFields]
            cached_refs, commits = cache.get("history") or (None, [])
            if cached_refs != refs:
                # `git log` would read the mailmap, which lies in a tree that the mirror does not have.
                order = ("--branches", "--tags", "--topo-order", "--reverse")
                shape = ("--no-commit-header", "--encoding=UTF-8", f"--format={LOG_FORMAT}")
                commits = read_log(self._run(repo.git.rev_list, *order, *shape))
                cache.put("history", (refs, commits))
        return commits

    def _main_branch(self, repo: Repo, refs: dict[str, str]) -> str:
        names = self._main_branch_candidates(repo)
        for name in names:
            if f"refs/heads/{name}" in refs:
                return name
        raise GovernError(
            f"{self.upstream} has no branch {names[0]} with its whole history",
            "use a clone that is not shallow, or set the upstream's `branch` in govern.toml",
        )

    def _main_branch_candidates(self, repo: Repo) -> list[str]:
        if self.upstream.branch:
            return [self.upstream.branch]
        status, output, errors = _attempt(self._with_origin(repo).ls_remote, "--symref", "origin", "HEAD")
        if status:
            raise self._fetch_failure(errors)
        head = re.findall(r"^ref: refs/heads/(\S+)", output.decode(errors="replace"), re.M)
        if (Path(self.upstream.url) / ".git").exists():
            # In a checkout, HEAD is only what its owner is working on.
            return ["main", "master", *head]
        return [*head, "main", "master"]

    def _with_origin(self, repo: Repo) -> Git:
        """Git, with the upstream as `origin` for the next command alone.

        The URL is never stored: it can hold a secret, and without it git cannot fetch behind our back.
        """
        settings = [
            f"remote.origin.url={self.upstream.url}",
            "http.lowSpeedLimit=1",
            f"http.lowSpeedTime={max(1, round(self._timeout))}",
            "gc.autoDetach=false",
        ]
        return repo.git(c=settings)

    def _run(self, command: Callable[..., Any], *arguments: str) -> bytes:
        """A command that needs nothing but the mirror, so that its failure means damage."""
        status, output, errors = _attempt(command, *arguments)
        if status:
            raise self._unusable(_cause(errors))
        return output

    def _unusable(self, cause: str) -> GovernError:
        return _DamagedMirror(f"cannot use the mirror {self.path} ({cause})", "set GOVERN_CACHE_DIR")

    def _fetch_failure(self, errors: str) -> GovernError:
        cause = f"cannot fetch {self.upstream} ({_cause(errors)})"
        if _SIGNS_OF_DAMAGE.search(errors):
            return _DamagedMirror(cause, "check that repository")
        return Unreachable(cause, "check the address and the network")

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


@contextmanager
def _outside_any_repository() -> Iterator[None]:
    """Hide a hook's variables. `Repo` reads them from this process, and cannot unset them for git."""
    with _ENVIRONMENT_LOCK:
        hidden = {}
        for name in _REPOSITORY_VARIABLES:
            if name in os.environ:
                hidden[name] = os.environ.pop(name)
        try:
            yield
        finally:
            os.environ.update(hidden)


def _attempt(command: Callable[..., Any], *arguments: str) -> tuple[int, bytes, str]:
    """Run one of GitPython's commands for its status, output and errors."""
    result: tuple[int, bytes, str] = command(
        *arguments,
        with_extended_output=True,
        with_exceptions=False,
        stdout_as_string=False,
        kill_after_timeout=LONGEST_FETCH,
    )
    return result


def _cause(errors: str) -> str:
    """Git's first error, or else all that it said."""
    cause = errors
    for line in errors.splitlines():
        if line.startswith(("fatal:", "error:")):
            cause = line
            break
    cause = without_credentials(cause).removeprefix("fatal: ").removeprefix("error: ")
    return cause[:300].strip()
