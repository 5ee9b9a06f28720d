"""One interface to a commit, the index and the working tree.

A tree maps each path to a mode and a blob id. Only a commit is listed in full. The index and the working tree
are a nearby commit with git's differences laid over it, and a working file is hashed only when it is read.
"""

import hashlib
import os
import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cache, cached_property

from govern.git.repository import Repository, TooLarge
from govern.support import limits
from govern.support.errors import GovernError

FileEntry = tuple[str, str]
"""A file's mode and blob id."""

_FILE, _LINK, _SUBMODULE = "100644", "120000", "160000"
_ON_DISK = ""
"""The id of a working file that differs from the index. It is hashed only if something reads it."""
_OF_PATHS = ("names", "_paths", "_links")
"""A tree's cached properties, which depend on its paths alone."""


class Tree:
    """Files by their path from the top of the repository."""

    def __init__(
        self, repository: Repository, entries: dict[str, FileEntry], label: str, commit: str | None = None
    ) -> None:
        self.repository = repository
        self.entries = entries
        self.label = label
        self.commit = commit
        self._hashed: dict[str, str] = {}
        self._unwritten: dict[str, bytes] = {}

    def oid(self, path: str) -> str:
        mode, oid = self.entries[path]
        if oid != _ON_DISK:
            return oid
        if path not in self._hashed:
            if mode == _LINK:
                self._hashed[path] = _hash(self.repository, b"blob", self.read(path))
            elif (self.repository.top / path).stat().st_size > limits.FILE_BYTES:
                self._hashed[path] = self.repository.hash_file(path)
            else:
                self._hashed[path] = self._hash_working(path)
        return self._hashed[path]

    def is_executable(self, path: str) -> bool:
        mode, oid = self.entries[path]
        if oid == _ON_DISK:
            return os.access(self.repository.top / path, os.X_OK)
        return mode != _FILE

    def _hash_working(self, path: str) -> str:
        converted = self.repository.hash_file(path)
        content = (self.repository.top / path).read_bytes()
        if b"\r\n" not in content:
            return converted
        raw = _hash(self.repository, b"blob", content)
        if raw != converted and self._keeps_crlf(path):
            return raw
        return converted

    def _keeps_crlf(self, path: str) -> bool:
        """`git add` stops guessing at line ends once a file is stored with CRLF. `hash-object` goes on."""
        listed = self.repository.text("--literal-pathspecs", "ls-files", "--eol", "--", path)
        line_ends, _, _ = listed.partition("\t")
        return re.match(r"i/(?:crlf|mixed) +\S+ +attr/(?:text=auto| *$)", line_ends) is not None

    def read(self, path: str) -> bytes:
        """The file as git stores it, or would."""
        mode, oid = self.entries[path]
        if oid in self._unwritten:
            return self._unwritten[oid]
        if oid != _ON_DISK:
            return self.repository.blob(oid, path)
        file = self.repository.top / path
        if mode == _LINK:
            return os.fsencode(file.readlink())
        if file.stat().st_size > limits.FILE_BYTES:
            raise TooLarge(path)
        content = file.read_bytes()
        if _hash(self.repository, b"blob", content) == self.oid(path):
            return content
        return self._converted(path)

    def is_unwritten(self, path: str) -> bool:
        """Whether the file is only supposed, so that neither git nor the disk has this content."""
        return self.entries[path][1] in self._unwritten

    def read_from_disk(self, path: str) -> bytes:
        """A working file as git would store it, even one that git is told not to look at."""
        return Tree(self.repository, {path: (_FILE, _ON_DISK)}, self.label).read(path)

    def _converted(self, path: str) -> bytes:
        """Git only shows its conversion by storing the result, so lend it a scratch object store."""
        import tempfile

        with tempfile.TemporaryDirectory() as store:
            env = {"GIT_OBJECT_DIRECTORY": store}
            oid = self.repository.run("-c", "core.safecrlf=false", "hash-object", "-w", "--", path, env=env)
            return self.repository.run("cat-file", "blob", oid.decode().strip(), env=env)

    def resolve(self, path: str) -> str | None:
        """The regular file that a path leads to. One that leaves the repository leads nowhere."""
        if self._is_regular(path):
            return path
        real = self._followed(path)
        if real in self.entries:
            return real
        return None

    def _is_regular(self, path: str) -> bool:
        return path in self.entries and self.entries[path][0] != _LINK

    def _followed(self, path: str) -> str | None:
        """The path with no symlink left in it. None where they loop."""
        for _ in range(limits.SYMLINK_HOPS):
            path = posixpath.normpath(path)
            if self._is_regular(path) or not f"{path}/".startswith(self._links):
                return path
            link = next(link[:-1] for link in self._links if f"{path}/".startswith(link))
            target = posixpath.join(posixpath.dirname(link), os.fsdecode(self.read(link)))
            path = target + path.removeprefix(link)
        return None

    def under(self, folder: str) -> list[str]:
        if folder in ("", "."):
            return self._paths
        start = bisect_left(self._paths, f"{folder}/")
        end = bisect_left(self._paths, f"{folder}0")  # "0" is the character after "/".
        return self._paths[start:end]

    def glob(self, pattern: str) -> list[str]:
        if "*" not in pattern:
            if pattern in self.entries or self.resolve(pattern):
                return [pattern]
            return []
        folder = posixpath.dirname(pattern.partition("*")[0])
        real_folder = folder
        if folder:
            real_folder = self._followed(folder) or folder
        real_pattern = real_folder + pattern.removeprefix(folder)
        return [path for path in self.under(real_folder) if matches(path, real_pattern)]

    def differing(self, other: "Tree") -> set[str]:
        """Every path that differs, and working files that only may."""
        return {path for path, _ in self.entries.items() ^ other.entries.items()}

    def same_paths(self, other: "Tree", differing: set[str]) -> bool:
        """Whether the trees differ only in what regular files hold, so that every path leads where it did."""
        return all(self._is_regular(path) and other._is_regular(path) for path in differing)

    def edited(
        self, changes: Mapping[str, FileEntry | None], label: str, commit: str | None = None
    ) -> "Tree":
        """This tree with files replaced, or removed where the entry is None."""
        entries = self.entries.copy()
        for path, entry in changes.items():
            if entry is None:
                entries.pop(path, None)
            else:
                entries[path] = entry
        tree = Tree(self.repository, entries, label, commit)
        if self.same_paths(tree, set(changes)):
            # Most commits only edit files, and a replay would otherwise sort every path again for each.
            tree.__dict__ |= {name: value for name, value in vars(self).items() if name in _OF_PATHS}
        return tree

    def holding(self, contents: Mapping[str, bytes]) -> "Tree":
        """This tree as it would be with these files written."""
        changes = {}
        unwritten = dict(self._unwritten)
        for path, content in contents.items():
            oid = _hash(self.repository, b"blob", content)
            changes[self.resolve(path) or path] = (_FILE, oid)
            unwritten[oid] = content
        tree = self.edited(changes, self.label, self.commit)
        tree._unwritten = unwritten
        return tree

    @cached_property
    def names(self) -> set[str]:
        """The name of every file and folder."""
        return set("/".join(self.entries).split("/"))

    @cached_property
    def _paths(self) -> list[str]:
        return sorted(self.entries)

    @cached_property
    def _links(self) -> tuple[str, ...]:
        """Each with a slash at its end."""
        return tuple(f"{path}/" for path, (mode, _) in self.entries.items() if mode == _LINK)


def matches(path: str, pattern: str) -> bool:
    """`*` stays inside one folder, and `**` crosses folders."""
    # Its two ends rule out most paths, at a hundredth of the cost of compiling it.
    start = pattern.partition("*")[0]
    end = pattern.rpartition("*")[2].lstrip("/")
    return path.startswith(start) and path.endswith(end) and _compile(pattern).fullmatch(path) is not None


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
    parts = re.split(r"(\*\*/|\*\*|\*)", pattern)
    return re.compile("".join(wildcards.get(part) or re.escape(part) for part in parts), re.DOTALL)


def commit_tree(repository: Repository, commit: str | None, label: str) -> Tree:
    """A commit's files. None stands for the empty tree before the first commit."""
    entries = {}
    if commit:
        for record in repository.text("ls-tree", "-r", "-z", "--full-tree", commit).split("\0")[:-1]:
            facts, _, path = record.partition("\t")
            mode, _, oid = facts.split(" ")
            if mode != _SUBMODULE:
                entries[path] = (mode, oid)
    return Tree(repository, entries, label, commit)


def index_tree(near: Tree) -> Tree:
    """What is staged. It is read as a difference from the commit tree `near`, which is quicker."""
    changes = {}
    for path, status, entry in _diff_index(near, "--cached", "--ita-invisible-in-index"):
        if status == "U":
            raise GovernError(f"{path} has an unresolved conflict", "resolve it and `git add` it")
        changes[path] = entry
    return near.edited(changes, "the index")


def working_tree(near: Tree) -> Tree:
    """What is on disk, with untracked files that git does not ignore."""
    repository = near.repository
    changes = {path: entry for path, _, entry in _diff_index(near)}
    for path in repository.text("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]:
        if path.endswith("/"):  # A nested repository.
            continue
        if (repository.top / path).is_symlink():
            changes[path] = (_LINK, _ON_DISK)
        else:
            changes[path] = (_FILE, _ON_DISK)
    return near.edited(changes, "the working tree")


def raw_change(facts: str) -> tuple[str, FileEntry | None]:
    """The status and the new side of one record of git's `--raw` format."""
    _, mode, _, oid, status = facts.split(" ")
    if mode in ("000000", _SUBMODULE):
        return status, None
    if not oid.strip("0"):  # Git has not hashed it.
        return status, (mode, _ON_DISK)
    return status, (mode, oid)


def _diff_index(near: Tree, *options: str) -> Iterator[tuple[str, str, FileEntry | None]]:
    origin = near.commit or _hash(near.repository, b"tree", b"")
    fields = near.repository.text(
        "diff-index", "--raw", "-z", "--no-renames", "--ignore-submodules", *options, origin, "--"
    ).split("\0")
    for facts, path in zip(fields[::2], fields[1::2], strict=False):
        yield path, *raw_change(facts)


def _hash(repository: Repository, kind: bytes, content: bytes) -> str:
    return hashlib.new(repository.hash_name, b"%s %d\0%s" % (kind, len(content), content)).hexdigest()
