"""How every command edits a user's files.

`GuardedFiles` reads from the disk, never from git, which does not see a file that is ignored, skip-worktree
or assume-unchanged. It remembers what it read. To write, it takes the repository's lock, and refuses if any
of those files has moved on. The lock keeps other runs of govern out, and the comparison catches an editor.

A command that asks no question holds `locked` from its first read, so that two runs at once both succeed.
"""

import fcntl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from govern.git.repository import Repository
from govern.support.errors import GovernError
from govern.support.files import write_atomically

_held: set[Path] = set()


@contextmanager
def locked(repository: Repository) -> Iterator[None]:
    """Wait until no other govern edits this repository. Blocks may nest, and a kill releases the lock."""
    file = repository.common_dir / "govern-edit-lock"
    if file in _held:
        yield
        return
    with file.open("ab") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        _held.add(file)
        try:
            yield
        finally:
            _held.remove(file)


class GuardedFiles:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._seen: dict[Path, bytes | None] = {}

    def read(self, file: Path) -> bytes | None:
        """The file's bytes when it was first read, or None if there was no file."""
        if file not in self._seen:
            self._seen[file] = self._on_disk(file)
        return self._seen[file]

    def write(self, contents: Mapping[Path, bytes]) -> None:
        """A file that was never read must not exist."""
        if not contents:
            return
        for file in contents:
            self._seen.setdefault(file, None)
        with locked(self._repository):
            write_atomically(contents, last_check=self.require_unmoved)

    def require_unmoved(self) -> None:
        for file, content in self._seen.items():
            if self._on_disk(file) != content:
                raise GovernError(f"{self._name(file)} was edited meanwhile", "run this again")

    def _on_disk(self, file: Path) -> bytes | None:
        if not file.is_file():
            return None
        return file.read_bytes()

    def _name(self, file: Path) -> str:
        return str(file).removeprefix(f"{self._repository.top}/")
