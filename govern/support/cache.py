"""A disposable store of facts, keyed by content. A locked, corrupt or read-only store only costs time."""

import marshal
import os
import sqlite3
import zlib
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_MAX_BYTES = 256 * 2**20
_STORES_KEPT = 3  # The hook's govern and the user's may be different releases.
_KEYS_PER_QUERY = 500
_RECENT_KEPT = 24
_PARSERS = ("_ruamel_yaml", "tree_sitter_bash", "jsonschema")


class Cache:
    """Values are plain data (what `marshal` takes), never None, and must not be changed once stored."""

    def __init__(self, folder: Path | None) -> None:
        self._memory: dict[str, Any] = {}
        self._absent: set[str] = set()
        self._unsaved: set[str] = set()
        self._recent: dict[Hashable, Any] = {}
        self._file: Path | None = None
        self._db: sqlite3.Connection | None = None
        if folder:
            try:
                self._open(folder)
            except (OSError, sqlite3.Error) as error:
                self._give_up(error)

    def memo(self, key: str, compute: Callable[[], T]) -> T:
        value: T | None = self.get(key)
        if value is None:
            value = compute()
            self.put(key, value)
        return value

    def recent(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Like `memo` for any object, in memory and for a while: neighbouring trees share most files."""
        value: T
        if key in self._recent:
            value = self._recent.pop(key)  # It goes back in at the newest end.
        else:
            value = compute()
        self._recent[key] = value
        if len(self._recent) > _RECENT_KEPT:
            oldest = next(iter(self._recent))
            del self._recent[oldest]
        return value

    def get(self, key: str) -> Any:
        if key not in self._memory:
            self.load([key])
        return self._memory.get(key)

    def put(self, key: str, value: Any) -> None:
        self._memory[key] = value
        self._unsaved.add(key)

    def load(self, keys: Iterable[str]) -> None:
        """Fetch many keys at once, ahead of their `get`."""
        if not self._db:
            return
        wanted = [key for key in keys if key not in self._memory and key not in self._absent]
        self._absent.update(wanted)
        try:
            for start in range(0, len(wanted), _KEYS_PER_QUERY):
                batch = [_column(key) for key in wanted[start : start + _KEYS_PER_QUERY]]
                query = f"SELECT value FROM facts WHERE key IN ({','.join('?' * len(batch))})"
                for (packed,) in self._db.execute(query, batch):
                    # zlib's checksum covers the key too, so damage cannot pass for another fact.
                    key, value = marshal.loads(zlib.decompress(packed))
                    self._memory[key] = value
        except (sqlite3.Error, zlib.error, TypeError, UnicodeDecodeError) as error:
            self._give_up(error)

    def save(self) -> None:
        if self._db and self._unsaved:
            rows = []
            for key in self._unsaved:
                fact = marshal.dumps((key, self._memory[key]))
                rows.append((_column(key), zlib.compress(fact, level=1)))
            try:
                with self._db:
                    self._db.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", rows)
            except (sqlite3.Error, UnicodeDecodeError) as error:
                self._give_up(error)
        self._unsaved.clear()

    def unload(self) -> None:
        """Save, and free the memory of whatever can be read again. A long replay would hold every fact."""
        self.save()
        if self._db:
            self._memory.clear()
            self._absent.clear()

    def close(self) -> None:
        self.save()
        if self._db:
            self._db.close()
            self._db = None

    def _open(self, folder: Path) -> None:
        self._file = folder / f"facts-{_code_version()}.sqlite"
        if not self._file.exists():
            folder.mkdir(exist_ok=True)
            newest_first = sorted(folder.glob("facts-*"), key=lambda file: -file.stat().st_mtime)
            for old in newest_first[_STORES_KEPT:]:
                old.unlink()
        elif self._file.stat().st_size > _MAX_BYTES:
            self._file.unlink()
        self._db = sqlite3.connect(self._file, timeout=0.1)
        self._db.execute("PRAGMA synchronous = OFF")
        self._db.execute("CREATE TABLE IF NOT EXISTS facts (key BLOB PRIMARY KEY, value BLOB)")

    def _give_up(self, error: Exception) -> None:
        if self._db:
            self._db.close()
            self._db = None
        busy_or_read_only = isinstance(error, (OSError, sqlite3.OperationalError))
        if self._file and not busy_or_read_only:
            with suppress(OSError):
                self._file.unlink()


def _column(key: str) -> bytes:
    return key.encode(errors="surrogatepass")


def _code_version() -> str:
    """Facts are only as good as the code that derived them, so any other code gets its own store."""
    package = Path(__file__).parents[1]
    # A checkout has its schemas beside the package, and a wheel has them inside.
    files = _files_under(package) + _files_under(package.with_name("schemas"))
    # Asking for a library's version would cost more than all of this. An upgrade rewrites its files.
    for spec in map(find_spec, _PARSERS):
        if spec and spec.origin:
            files.append(spec.origin)
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, files)]
    checksum = zlib.crc32(repr((marshal.version, stamps)).encode())
    return f"{checksum:08x}"


def _files_under(top: Path) -> list[str]:
    files = []
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        files += [f"{folder}/{name}" for name in sorted(names)]
    return files
