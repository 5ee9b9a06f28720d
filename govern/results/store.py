"""The folder of results: one immutable file for each run, in a subfolder for each fingerprint.

Reading has two steps. The disk or a git tree gives paths with their contents, and passes over the subfolders
of fingerprints that nobody asked for. `parse` then makes a `Stored` of those. A file that cannot be read is
skipped with a warning, so one damaged result never hides the others.
"""

import json
import os
import posixpath
import re
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, ValidationError

from govern.git.repository import TooLarge
from govern.git.trees import Tree
from govern.results.records import FORMAT, Name, Result, ResultNeed, Revocation, Run, objection
from govern.support import limits
from govern.support.errors import GovernError
from govern.support.files import write_atomically

_SUBFOLDER_LENGTH = 16
_SUBFOLDER = re.compile(rf"[0-9a-f]{{{_SUBFOLDER_LENGTH}}}")
_TOO_LARGE = OSError(f"it is over the limit of {limits.FILE_BYTES >> 20} MiB")
_REVOCATION_SUFFIX = ".revoked.json"
_REVOCATION_NAME = re.compile(r"\d{8}T\d{12}-([0-9A-Za-z][0-9A-Za-z_-]*)\.revoked\.json$")
_SCHEME_FIELD = re.compile(rb'"fingerprint_scheme"\s*:\s*([0-9]+)')

ResultFiles = Iterable[tuple[str, bytes | OSError]]
"""Paths, each with its content or with why that cannot be had."""


class _Written(Run):
    """Defaults are for new results: a file must say which result it is, and from when."""

    id: Name
    created: AwareDatetime


class FirstSchemeRun(_Written):
    """Its fingerprint does not say all that ran, so its command is kept at hand."""

    command: tuple[str, ...] = ()


@dataclass(frozen=True)
class SkippedFile:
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
    damaged: list[SkippedFile] = field(default_factory=list)
    of_first_scheme: list[FirstSchemeRun] = field(default_factory=list)
    outdated: dict[tuple[str, str], str] = field(default_factory=dict)
    """By fingerprint and result id, why a result of scheme 1 that is filed there does not count."""

    def __iter__(self) -> Iterator[Run]:
        """Each result once, under however many fingerprints it is filed."""
        for fingerprint, runs in self.runs.items():
            yield from (run for run in runs if run.fingerprint == fingerprint)

    def file_under(self, fingerprint: str, run: Run, outdated: str | None) -> None:
        """Tie a result of scheme 1 to one of today's fingerprints."""
        runs = self.runs.setdefault(fingerprint, [])
        if all(other.id != run.id for other in runs):
            insort(runs, run, key=lambda other: other.created)
        if outdated:
            self.outdated[fingerprint, run.id] = outdated

    def skipped(self, top: Path) -> list[str]:
        """A warning for each damaged file, with its path from the top of the repository."""
        return [str(damaged).removeprefix(f"{top}{os.sep}") for damaged in self.damaged]

    def objection(self, run: Run, need: ResultNeed) -> str | None:
        found = objection(run, need, self.revocations)
        outdated = self.outdated.get((need.fingerprint, run.id))
        if found is None and outdated:
            return f"outdated: {outdated}"
        return found

    def satisfying(self, need: ResultNeed) -> list[Run]:
        return [run for run in self.runs.get(need.fingerprint, []) if self.objection(run, need) is None]

    def objections(self, need: ResultNeed) -> list[str]:
        """Why results with the right fingerprint do not count, newest first, each reason once."""
        reasons = [self.objection(run, need) for run in reversed(self.runs.get(need.fingerprint, []))]
        return list(dict.fromkeys(filter(None, reasons)))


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

    def contents(self, fingerprints: Collection[str] | None) -> ResultFiles:
        wanted = _subfolders(fingerprints)
        for parent, folders, names in os.walk(self.folder):
            folders.sort()
            paths = [
                f"{parent}{os.sep}{name}" for name in sorted([*names, *folders]) if name.endswith(".json")
            ]
            yield from _of_folder(parent.rpartition(os.sep)[2], paths, wanted, _content)

    def _path(self, run: Run, created: datetime, suffix: str) -> Path:
        # The time keeps two branches that import or revoke the same result from writing one path.
        name = f"{created.astimezone(UTC):%Y%m%dT%H%M%S%f}-{run.id}{suffix}"
        return self.folder / run.fingerprint[:_SUBFOLDER_LENGTH] / name


def in_tree(
    tree: Tree, folder: str, fingerprints: Collection[str], skip: Callable[[str], bool] = lambda _: False
) -> ResultFiles:
    """The files of these fingerprints as a commit, the index or the working tree holds them."""
    wanted = _subfolders(fingerprints)
    by_folder = defaultdict(list)
    for path in tree.under(folder):
        if path.endswith(".json") and not skip(path):
            by_folder[posixpath.dirname(path)].append(path)
    for parent, paths in by_folder.items():
        yield from _of_folder(posixpath.basename(parent), paths, wanted, partial(_content_in, tree))


def _subfolders(fingerprints: Collection[str] | None) -> set[str] | None:
    """The names of these fingerprints' subfolders."""
    if fingerprints is None:
        return None
    return {fingerprint[:_SUBFOLDER_LENGTH] for fingerprint in fingerprints}


def _of_folder(
    name: str, paths: list[str], wanted: set[str] | None, read: Callable[[str], bytes | OSError]
) -> ResultFiles:
    """Only another fingerprint's subfolder is passed over: files that were moved by hand still count."""
    is_another = wanted is not None and name not in wanted and _SUBFOLDER.fullmatch(name)
    if is_another and not _is_of_first_scheme(map(read, paths)):
        return []
    return ((path, read(path)) for path in paths)


def _is_of_first_scheme(contents: Iterable[bytes | OSError]) -> bool:
    """The results in one subfolder have one scheme, so the first that can be read tells it."""
    for content in contents:
        found = isinstance(content, bytes) and _SCHEME_FIELD.search(content)
        if found:
            return found[1] == b"1"
    return False


def parse(files: ResultFiles) -> Stored:
    """Read results and revocations from paths and their contents, wherever those came from."""
    stored = Stored()
    for path, content in files:
        problem = _add(stored, path, content)
        if problem is None:
            continue
        stored.damaged.append(SkippedFile(path, problem))
        # Skipping a revocation would bring a bad result back, and its name says which.
        named = _REVOCATION_NAME.search(path)
        if named:
            stored.revocations.setdefault(named[1], Revocation(revokes=named[1], reason="its reason is lost"))
    for runs in stored.runs.values():
        runs.sort(key=lambda run: run.created)
    return stored


def _add(stored: Stored, path: str, content: bytes | OSError) -> str | None:
    """Gives what is wrong with the file, if anything is."""
    if isinstance(content, OSError):
        return content.strerror or str(content)
    try:
        if path.endswith(_REVOCATION_SUFFIX):
            revocation = Revocation.model_validate_json(content)
            stored.revocations.setdefault(revocation.revokes, revocation)
            return None
        shape = _Written
        if _is_of_first_scheme([content]):
            shape = FirstSchemeRun
        run = shape.model_validate_json(content)
    except ValidationError as error:
        return _problem(error)
    if run.id not in stored.paths:
        stored.paths[run.id] = path
        stored.runs.setdefault(run.fingerprint, []).append(run)
        if isinstance(run, FirstSchemeRun):
            stored.of_first_scheme.append(run)
    return None


def _content_in(tree: Tree, path: str) -> bytes | OSError:
    try:
        return tree.read(path)
    except TooLarge:
        return _TOO_LARGE
    except (GovernError, OSError) as error:
        return OSError(str(error))


def _content(path: str) -> bytes | OSError:
    """With half the system calls of `open`, which are a third of the cost of a large store."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            size = os.fstat(descriptor).st_size
            if size > limits.FILE_BYTES:
                return _TOO_LARGE
            return os.read(descriptor, size)
        finally:
            os.close(descriptor)
    except OSError as error:
        return error


def _problem(error: ValidationError) -> str:
    first = error.errors()[0]
    if first["loc"] == ("format",):
        return f"format {first['input']!r} is not one that this govern reads ({FORMAT}); upgrade govern"
    where = ".".join(map(str, first["loc"]))
    if not where:
        return first["msg"]
    return f"{where}: {first['msg']}"


def _encode(record: BaseModel) -> bytes:
    # Half of a surrogate pair, which JSON can spell, would make the file unreadable.
    text = json.dumps(record.model_dump(mode="json"), indent=2, ensure_ascii=False)
    return text.encode(errors="replace") + b"\n"
