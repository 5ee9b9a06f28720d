"""Join rows of InferenceX's result JSON to the points of one revision."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from govern.changes.snapshot import Snapshot
from govern.model.canonical import SCHEME
from govern.model.matrix import recipe_fingerprint
from govern.model.points import Point, distinct
from govern.model.rows import gpu_family, job_gpus
from govern.results.records import Result, masked
from govern.results.rows import point_fields, read_metrics, scenario_of, unreadable_metrics
from govern.results.store import Stored
from govern.support.errors import GovernError
from govern.support.hashing import hash_value

LARGEST_FILE = 256 * 2**20
_DEEPEST_ROW = 32
_REMEDY = "give a JSON array of result rows, such as agg_bmk.json"

Status = Literal["imported", "present", "unmatched", "ambiguous", "unusable"]


class Outcome(NamedTuple):
    """What became of one row."""

    row: int
    """From 1."""
    status: Status
    reason: str | None = None
    points: Sequence[str] = ()
    result: str | None = None
    """The id of the stored result."""


def read_rows(path: Path) -> list[Any]:
    if not path.exists() or path.is_dir():
        raise GovernError(f"there is no file {path}", _REMEDY)
    with path.open("rb") as stream:
        content = stream.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise GovernError(f"{path} is past the limit of {LARGEST_FILE // 2**20} MiB", "split it")
    try:
        document = json.loads(content, parse_constant=lambda _: None)
    except json.JSONDecodeError as error:
        raise GovernError(f"{path}:{error.lineno}: not JSON ({error.msg})", _REMEDY) from None
    except (ValueError, RecursionError) as error:
        raise GovernError(f"{path}: not JSON ({error})", _REMEDY) from None
    rows = [document] if isinstance(document, dict) else document
    if not isinstance(rows, list) or not any(isinstance(row, dict) and "conc" in row for row in rows):
        raise GovernError(f"{path} holds no result row", _REMEDY)
    if _too_deep(rows):
        raise GovernError(f"{path} nests past the limit of {_DEEPEST_ROW} levels", _REMEDY)
    return rows


def _too_deep(level: list[Any]) -> bool:
    for _ in range(_DEEPEST_ROW):
        level = [
            item
            for value in level
            if isinstance(value, dict | list)
            for item in (value.values() if isinstance(value, dict) else value)
        ]
    return bool(level)


class Importer:
    def __init__(self, points: Iterable[Point], commit: str | None, stored: Stored) -> None:
        self.results: list[Result] = []
        """Those that are new to the store. The importer writes nothing."""
        self._commit = commit
        self._known = set(stored.paths)
        self._revocations = stored.revocations
        imported = (run for run in stored if run.origin == "imported" and run.id not in stored.revocations)
        self._joined = {run.row_digest: run for run in imported}
        self._points: defaultdict[str, list[tuple[Point, dict[str, Any]]]] = defaultdict(list)
        for point in distinct(points):
            self._points[str(point.conc)].append((point, _comparable(_naming_fields(point))))

    def join(self, rows: Iterable[Any]) -> list[Outcome]:
        """One file's rows. Equal rows are repeats within a file, and one result across files."""
        seen: Counter[str] = Counter()
        outcomes = []
        for number, row in enumerate(rows, 1):
            digest = hash_value(row)
            seen[digest] += 1
            outcomes.append(self._join(number, row, hash_value([digest, seen[digest]])[:12]))
        return outcomes

    def _join(self, number: int, row: Any, digest: str) -> Outcome:
        if (
            not isinstance(row, dict)
            or "conc" not in row
            or not {"model", "infmax_model_prefix"} & row.keys()
        ):
            return Outcome(number, "unusable", "a row needs `conc`, and `model` or `infmax_model_prefix`")
        stated = _comparable(row | {"scenario_type": scenario_of(row)})
        candidates = self._points.get(str(stated.get("conc")), [])
        matches = [point for point, fields in candidates if _agrees(stated, fields)]
        if not matches:
            return Outcome(number, "unmatched", _near_miss(row, stated, candidates))
        if len(matches) > 1:
            given = row.get("recipe_fingerprint")
            matches = [p for p in matches if given in (p.fingerprint, recipe_fingerprint(p))] or matches
        names = [point.id for point in matches]
        # Configs that run the very same thing share their results.
        if len({point.fingerprint for point in matches}) > 1:
            return Outcome(number, "ambiguous", f"it fits {', '.join(names)}; choose with --only", names)
        if not (metrics := read_metrics(row)):
            return Outcome(number, "unusable", "it holds no metric", names)

        result = self._result(matches[0], row, metrics, digest)
        for name in (result.id, str(row.get("govern_result"))):
            if name in self._known:
                revoked = self._revocations.get(name)
                reason = f"it stays revoked: {revoked.reason}" if revoked else None
                return Outcome(number, "present", reason, names, name)
        self._known.add(result.id)
        self.results.append(result)
        warning = f"stored as invalid: {result.reasons[0]}" if result.reasons else None
        if unread := unreadable_metrics(row):
            warning = warning or f"left out, as it is not a number: {', '.join(unread)}"
        if twin := self._joined.get(digest):
            warning = (
                f"this row was already imported, as {twin.id}, for other settings of {twin.point}; "
                "one of the two is wrong, so check --rev and revoke it"
            )
        return Outcome(number, "imported", warning, names, result.id)

    def _result(self, point: Point, row: dict[str, Any], metrics: dict[str, float], digest: str) -> Result:
        # A load generator whose requests all failed reports zeros.
        empty = metrics.get("tput_per_gpu", 1) <= 0
        return Result(
            id=f"{digest}-{point.fingerprint[:8]}",
            fingerprint=point.fingerprint,
            fingerprint_scheme=SCHEME,
            point=point.id,
            config=point.config,
            conc=point.conc,
            commit=self._commit,
            origin="imported",
            validity="invalid" if empty else "valid",
            reasons=("its throughput is not positive",) if empty else (),
            hardware=point.job["runner"],
            gpus=job_gpus(point.job),
            engine=point.job["framework"],
            image=point.image,
            image_digest=point.image.partition("@")[2] or None,
            model=point.job["model"],
            metrics=metrics,
            inputs=masked(point.inputs),
            imported_row=masked(row),
        )


def edited_since(results: Iterable[Result], snapshot: Snapshot) -> int:
    """How many of these results' points have other settings in a later snapshot, or are gone."""
    configs = {result.fingerprint: result.config for result in results}
    keys = snapshot.pieces.keys() & configs.values()
    return len(configs.keys() - {point.fingerprint for key in keys for point in snapshot.config(key).points})


def _naming_fields(point: Point) -> dict[str, Any]:
    fields = point_fields(point) | {"scenario_type": point.scenario, "govern_fingerprint": point.fingerprint}
    if fields.get("decode_num_workers") == 0:
        # Rows of an aggregated deployment have described its idle decode side in several ways.
        return {k: v for k, v in fields.items() if not k.startswith("decode_") or k == "decode_num_workers"}
    return fields


def _comparable(fields: dict[str, Any]) -> dict[str, Any]:
    """Stated values as text, since rows spell one value as 8 or "8", and as false or "false"."""
    texts = {}
    for name, written in fields.items():
        value = written.get("name") if isinstance(written, dict) else written
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if value is not None and value != "":
            text = str(value)
            texts[name] = text.lower() if text in ("True", "False") else text
    if "image" in texts:
        texts["image"] = texts["image"].replace("#", "/", 1)
    if "hw" in texts:
        texts["hw"] = texts["hw"].removeprefix("cluster:")
    if texts.get("model", "").startswith("/") and "infmax_model_prefix" in texts:
        # The server was started from a local copy, and reported its path.
        del texts["model"]
    if "is_multinode" not in texts and ("tp" in texts or "prefill_tp" in texts):
        texts["is_multinode"] = str("prefill_tp" in texts).lower()
    return texts


def _differs(name: str, stated: dict[str, Any], value: str) -> bool:
    return stated.get(name, value) != value and not (name == "hw" and stated[name] == gpu_family(value))


def _agrees(stated: dict[str, Any], fields: dict[str, Any]) -> bool:
    return not any(_differs(name, stated, value) for name, value in fields.items())


def _near_miss(
    row: dict[str, Any], stated: dict[str, Any], candidates: Sequence[tuple[Point, dict[str, Any]]]
) -> str:
    if not candidates:
        return f"no point has concurrency {json.dumps(row['conc'])}"
    misses = [
        (point, [f"{k} {v}, not {stated[k]}" for k, v in fields.items() if _differs(k, stated, v)])
        for point, fields in candidates
    ]
    point, differences = min(misses, key=lambda miss: len(miss[1]))
    return f"the nearest point, {point.id}, has {'; '.join(differences)}"
