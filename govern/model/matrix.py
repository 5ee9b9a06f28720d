"""Points as the jobs of InferenceX's sweep matrix."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any

from govern.model.points import Point
from govern.settings.scenarios import FIXED, VIDEO
from govern.support.hashing import hash_value
from govern.yaml.document import mapping

_EVALS = ("evals", "agentic_evals", "multinode_evals", "multinode_agentic_evals")
_UNHASHED = (
    ("name",),
    ("benchmark", "concurrencies"),
    ("benchmark", "env", "CONC"),
    ("benchmark", "env", "CONC_LIST"),
    ("telemetry", "dcgm_exporter", "port"),
)


def matrix(points: Iterable[Point], base: str, head: str, entries: Sequence[Any]) -> dict[str, Any]:
    """The workflow's input. `entries` are the new changelog entries, as data."""
    lists: dict[str, dict[str, list[dict[str, Any]]]] = {"single_node": {}, "multi_node": {}}
    for point, job in _jobs(points):
        name = "video" if point.scenario == VIDEO else point.workload
        lists["multi_node" if point.row.multinode else "single_node"].setdefault(name, []).append(job)
    metadata = {"base_ref": base, "head_ref": head, "entries": list(entries)}
    return {**lists, **{name: [] for name in _EVALS}, "changelog_metadata": metadata}


def recipe_fingerprint(point: Point) -> str:
    """InferenceX's hash of a job, by which its dashboard knows a point again. It is not govern's."""
    row = {name: value for name, value in point.job.items() if name not in ("conc", "exp-name")}
    if "srt-recipe" not in row or point.recipe is None:
        return hash_value(row)
    recipe = deepcopy(point.recipe.body)
    for *parents, name in _UNHASHED:
        mapping(recipe, *parents).pop(name, None)
    return hash_value({"row": row, "recipe": [recipe]})


def _jobs(points: Iterable[Point]) -> Iterator[tuple[Point, dict[str, Any]]]:
    jobs: dict[object, list[Point]] = {}
    for point in points:
        row_is_one_job = point.scenario == VIDEO or (point.row.multinode and point.scenario == FIXED)
        jobs.setdefault((point.config, point.row.keys) if row_is_one_job else point, []).append(point)
    for members in jobs.values():
        first = members[0]
        job = first.job | {"recipe-fingerprint": recipe_fingerprint(first)}
        if first.scenario == VIDEO:
            del job["conc"]
            job["conc-list"] = [point.conc for point in members]
        elif first.row.multinode:
            job["conc"] = [point.conc for point in members]
        yield first, job
