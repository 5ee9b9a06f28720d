"""Which points a row of result JSON can be of.

A row fits a point when every field that both state agrees. A field that the row leaves out rules out nothing.
Where several points fit, the row's `recipe_fingerprint` may still tell which it measured.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from govern.formats.reader import Reader
from govern.model.points import Point
from govern.results.rows import scenario_of


class _Candidate(NamedTuple):
    point: Point
    fields: dict[str, str]
    """What a row that names it may state."""


class RowMatcher:
    def __init__(self, reader: Reader, points: Iterable[Point]) -> None:
        self._reader = reader
        self._by_conc: defaultdict[str, list[_Candidate]] = defaultdict(list)
        for point in points:
            self._by_conc[str(point.conc)].append(_Candidate(point, self._naming_fields(point)))

    def matches(self, row: dict[str, Any]) -> list[Point]:
        stated = _stated(row)
        candidates = self._candidates(stated)
        matches = [candidate.point for candidate in candidates if not self._differences(stated, candidate)]
        if len(matches) < 2:
            return matches
        given = row.get("recipe_fingerprint")
        return [point for point in matches if given in self._hashes_of(point)] or matches

    def near_miss(self, row: dict[str, Any]) -> str:
        """Why a row fits no point."""
        stated = _stated(row)
        candidates = self._candidates(stated)
        if not candidates:
            return f"no point has concurrency {json.dumps(row['conc'])}"
        nearest = min(candidates, key=lambda candidate: len(self._differences(stated, candidate)))
        names = self._differences(stated, nearest)
        differences = [f"{name} {nearest.fields[name]}, not {stated[name]}" for name in names]
        return f"the nearest point, {nearest.point.id}, has {'; '.join(differences)}"

    def _candidates(self, stated: dict[str, str]) -> list[_Candidate]:
        return self._by_conc.get(str(stated.get("conc")), [])

    def _naming_fields(self, point: Point) -> dict[str, str]:
        fields = self._reader.result_fields(point)
        fields |= {"scenario_type": point.scenario, "govern_fingerprint": point.fingerprint}
        if fields.get("decode_num_workers") == 0:
            # Rows of an aggregated deployment have described its idle decode side in several ways.
            fields = {name: value for name, value in fields.items() if not name.startswith("decode_")}
            fields["decode_num_workers"] = 0
        return _comparable(fields)

    def _hashes_of(self, point: Point) -> list[str]:
        """Each hash by which a row may name the point. An export by an earlier release has scheme 1's."""
        hashes = [point.fingerprint, self._reader.published_fingerprint(point)]
        earlier = self._reader.first_scheme(point)
        if earlier:
            hashes.append(earlier.fingerprint)
        return hashes

    def _differences(self, stated: dict[str, str], candidate: _Candidate) -> list[str]:
        """The names of the fields that a row states otherwise."""
        point = candidate.point
        names = [name for name, value in candidate.fields.items() if stated.get(name, value) != value]
        if "hw" in names and stated["hw"] == point.launch.hardware.family:
            names.remove("hw")
        if names == ["govern_fingerprint"] and stated["govern_fingerprint"] in self._hashes_of(point):
            return []
        return names


def names_a_point(row: Any) -> bool:
    return isinstance(row, dict) and "conc" in row and bool({"model", "infmax_model_prefix"} & row.keys())


def _stated(row: dict[str, Any]) -> dict[str, str]:
    return _comparable(row | {"scenario_type": scenario_of(row)})


def _comparable(fields: dict[str, Any]) -> dict[str, str]:
    """Stated values as text, since rows spell one value as 8 or "8", and as false or "false"."""
    texts = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            value = value.get("name")
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if str(value) in ("True", "False"):
            value = str(value).lower()
        if value is not None and value != "":
            texts[name] = str(value)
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
