"""Find and read the files that `results import` is given."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from govern.results.client_runs import client_run
from govern.support.errors import GovernError

LARGEST_FILE = 256 * 2**20
_DEEPEST_ROW = 32
_REMEDY = (
    "give InferenceX's result rows, or a result file of vllm bench serve, sa-bench, SGLang's client or aiperf"
)
_AIPERF_SIDE_FILES = ("inputs.json", "profile_export.jsonl")
_REPETITION = re.compile(r"(.+)-run-\d+\.json")


class DamagedFile(NamedTuple):
    """Stands for the rows of a damaged file in a folder."""

    reason: str


class ImportFiles(NamedTuple):
    rows: dict[str, list[Any]]
    """By file. Each is a row of result JSON, a `ClientRun` or `DamagedFile`."""
    passed_over: list[str]
    """The files that hold no result of their own."""


def read_files(directory: Path, given: Sequence[Path]) -> ImportFiles:
    found = ImportFiles({}, [])
    for path in given:
        if (directory / path).is_dir():
            _read_folder(directory, path, found)
            continue
        if not (directory / path).exists():
            raise GovernError(f"there is no file {directory / path}", _REMEDY)
        found.rows[str(path)] = _rows(directory / path)
        if not found.rows[str(path)]:
            raise GovernError(f"{directory / path} holds no result row", _REMEDY)
    # perf-eval keeps each repetition beside the file of their medians.
    for name in list(found.rows):
        repetition = _REPETITION.fullmatch(name)
        if repetition and f"{repetition[1]}.json" in found.rows:
            del found.rows[name]
            found.passed_over.append(name)
    return found


def _read_folder(directory: Path, folder: Path, found: ImportFiles) -> None:
    root = directory / folder
    has_rows = False
    for path in sorted(root.rglob("*.json*")):
        if path.suffix not in (".json", ".jsonl") or not path.is_file() or path.name in _AIPERF_SIDE_FILES:
            continue
        name = str(folder / path.relative_to(root))
        try:
            rows = _rows(path)
        except GovernError as error:
            rows = [DamagedFile(error.cause.removeprefix(str(path)).lstrip(": "))]
        if rows and not _is_stored_result(rows[0]):
            found.rows[name] = rows
            has_rows = True
        else:
            found.passed_over.append(name)
    if not has_rows:
        raise GovernError(f"{root} holds no result file", _REMEDY)


def _is_stored_result(row: Any) -> bool:
    return isinstance(row, dict) and "fingerprint_scheme" in row


def _rows(path: Path) -> list[Any]:
    """Empty where the file is JSON of something else."""
    with path.open("rb") as stream:
        content = stream.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise GovernError(f"{path} is past the limit of {LARGEST_FILE // 2**20} MiB", "split it")
    try:
        written = _values(content)
    except json.JSONDecodeError as error:
        raise GovernError(f"{path}: line {error.lineno} is not JSON ({error.msg})", _REMEDY) from None
    except (ValueError, RecursionError) as error:
        raise GovernError(f"{path}: not JSON ({error})", _REMEDY) from None
    runs = [client_run(value, path.absolute()) for value in written]
    if not any(runs) and not any(isinstance(row, dict) and "conc" in row for row in written):
        return []
    if _is_too_deep(written):
        raise GovernError(f"{path} nests past the limit of {_DEEPEST_ROW} levels", _REMEDY)
    return [run or row for run, row in zip(runs, written, strict=True)]


def _values(content: bytes) -> list[Any]:
    """One value, an array of them, or several that a client appended to one file."""
    text = content.decode(json.detect_encoding(content), "surrogatepass")
    decoder = json.JSONDecoder(parse_constant=lambda _: None)
    blank = re.compile(r"\s*")
    values: list[Any] = []
    position = len(text) - len(text.lstrip())
    while True:
        value, end = decoder.raw_decode(text, position)
        if isinstance(value, list):
            values += value
        else:
            values.append(value)
        gap = blank.match(text, end)
        assert gap is not None
        position = gap.end()
        if position == len(text):
            return values


def _is_too_deep(level: list[Any]) -> bool:
    for _ in range(_DEEPEST_ROW):
        inner: list[Any] = []
        for value in level:
            if isinstance(value, dict):
                inner += value.values()
            elif isinstance(value, list):
                inner += value
        level = inner
    return bool(level)
