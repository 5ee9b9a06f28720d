"""The folder of results: one immutable file for each run, in a subfolder for each fingerprint."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, ValidationError

from govern.git.repository import TooLarge
from govern.git.trees import Tree
from govern.results.records import FORMAT, Name, Need, Result, Revocation, Run, objection
from govern.support import limits
from govern.support.files import write_atomically

_SHELF_LENGTH = 16
_SHELF = re.compile(rf"[0-9a-f]{{{_SHELF_LENGTH}}}")
_TOO_LARGE = OSError(f"it is over the limit of {limits.FILE_BYTES >> 20} MiB")
_REVOCATION_SUFFIX = ".revoked.json"
_REVOCATION_NAME = re.compile(r"\d{8}T\d{12}-([0-9A-Za-z][0-9A-Za-z_-]*)\.revoked\.json$")


class _Written(Run):
    """Defaults are for new results: a file must say which result it is, and from when."""

    id: Name
    created: AwareDatetime


@dataclass(frozen=True)
class Damaged:
    """A file that was skipped."""

    path: str
    problem: str

    def __str__(self) -> str:
        return f"{self.path}: skipped, {self.problem}"


@dataclass
class Stored:
    """Results that have been read. Each list is oldest first."""

    runs: dict[str, list[Run]] = field(default_factory=dict)
    """By fingerprint."""
    paths: dict[str, str] = field(default_factory=dict)
    """By result id."""
    revocations: dict[str, Revocation] = field(default_factory=dict)
    """By result id."""
    damaged: list[Damaged] = field(default_factory=list)

    def __iter__(self) -> Iterator[Run]:
        for runs in self.runs.values():
            yield from runs

    def skipped(self, top: Path) -> list[str]:
        """A warning for each damaged file, with its path from the top of the repository."""
        return [str(damaged).removeprefix(f"{top}{os.sep}") for damaged in self.damaged]

    def satisfying(self, need: Need) -> list[Run]:
        runs = self.runs.get(need.fingerprint, [])
        return [run for run in runs if objection(run, need, self.revocations) is None]

    def objections(self, need: Need) -> list[str]:
        """Why results with the right fingerprint do not count, newest first, each reason once."""
        runs = reversed(self.runs.get(need.fingerprint, []))
        return list(dict.fromkeys(filter(None, (objection(run, need, self.revocations) for run in runs))))


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, *results: Result) -> list[Path]:
        """Write new results: all of them, or on a full disk none."""
        files = {self._path(result, result.created, ".json"): _encode(result) for result in results}
        write_atomically(files)
        return list(files)

    def revoke(self, runs: Iterable[Run], reason: str) -> list[Path]:
        files = {}
        for run in runs:
            revocation = Revocation(revokes=run.id, reason=reason)
            files[self._path(run, revocation.created, _REVOCATION_SUFFIX)] = _encode(revocation)
        write_atomically(files)
        return list(files)

    def read(self, fingerprints: Collection[str] | None = None) -> Stored:
        """Read the results of these fingerprints, or all. `Run`s keep a large store small in memory."""
        return parse(self.contents(fingerprints))

    def contents(self, fingerprints: Collection[str] | None) -> Iterator[tuple[str, bytes | OSError]]:
        wanted = _shelves(fingerprints)
        for parent, folders, names in os.walk(self.folder):
            folders[:] = sorted(name for name in folders if _may_hold(name, wanted))
            paths = (f"{parent}{os.sep}{name}" for name in sorted(names) if name.endswith(".json"))
            yield from ((path, _content(path)) for path in paths)

    def _path(self, run: Run, created: datetime, suffix: str) -> Path:
        # The time keeps two branches that import or revoke the same result from writing one path.
        name = f"{created.astimezone(UTC):%Y%m%dT%H%M%S%f}-{run.id}{suffix}"
        return self.folder / run.fingerprint[:_SHELF_LENGTH] / name


def in_tree(
    tree: Tree, folder: str, fingerprints: Collection[str], skip: Callable[[str], bool] = lambda _: False
) -> Iterator[tuple[str, bytes | OSError]]:
    """The files of these fingerprints as a commit, the index or the working tree holds them."""
    wanted = _shelves(fingerprints)
    for path in tree.under(folder):
        *folders, name = path.removeprefix(folder).split("/")
        if name.endswith(".json") and all(_may_hold(part, wanted) for part in folders) and not skip(path):
            try:
                yield path, tree.read(path)
            except TooLarge:
                yield path, _TOO_LARGE


def _shelves(fingerprints: Collection[str] | None) -> set[str] | None:
    """The names of these fingerprints' subfolders."""
    return None if fingerprints is None else {fingerprint[:_SHELF_LENGTH] for fingerprint in fingerprints}


def _may_hold(folder: str, wanted: set[str] | None) -> bool:
    """Only another fingerprint's subfolder is passed over: files that were moved by hand still count."""
    return wanted is None or folder in wanted or not _SHELF.fullmatch(folder)


def parse(files: Iterable[tuple[str, bytes | OSError]]) -> Stored:
    """Read results and revocations from paths and their contents, wherever those came from."""
    stored = Stored()
    runs: defaultdict[str, list[Run]] = defaultdict(list)
    for path, content in files:
        if isinstance(content, OSError):
            stored.damaged.append(Damaged(path, content.strerror or str(content)))
            continue
        try:
            if path.endswith(_REVOCATION_SUFFIX):
                revocation = Revocation.model_validate_json(content)
                stored.revocations.setdefault(revocation.revokes, revocation)
            elif (run := _Written.model_validate_json(content)).id not in stored.paths:
                stored.paths[run.id] = path
                runs[run.fingerprint].append(run)
        except ValidationError as error:
            stored.damaged.append(Damaged(path, _problem(error)))
            # Skipping a revocation would bring a bad result back, and its name says which.
            if named := _REVOCATION_NAME.search(path):
                stored.revocations.setdefault(
                    named[1], Revocation(revokes=named[1], reason="its reason is lost")
                )
    stored.runs = {key: sorted(group, key=lambda run: run.created) for key, group in runs.items()}
    return stored


def _content(path: str) -> bytes | OSError:
    """With half the system calls of `open`, which are a third of the cost of a large store."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            size = os.fstat(descriptor).st_size
            return _TOO_LARGE if size > limits.FILE_BYTES else os.read(descriptor, size)
        finally:
            os.close(descriptor)
    except OSError as error:
        return error


def _problem(error: ValidationError) -> str:
    first = error.errors()[0]
    if first["loc"] == ("format",):
        return f"format {first['input']!r} is not one that this govern reads ({FORMAT}); upgrade govern"
    where = ".".join(map(str, first["loc"]))
    return f"{where}: {first['msg']}" if where else first["msg"]


def _encode(record: BaseModel) -> bytes:
    # Half of a surrogate pair, which JSON can spell, would make the file unreadable.
    text = json.dumps(record.model_dump(mode="json"), indent=2, ensure_ascii=False)
    return text.encode(errors="replace") + b"\n"
