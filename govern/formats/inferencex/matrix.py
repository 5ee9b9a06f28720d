"""Points as the jobs of InferenceX's sweep matrix."""

from collections.abc import Hashable, Iterable, Mapping
from copy import deepcopy
from typing import Any

from govern.formats.inferencex import binding, evals
from govern.formats.inferencex.origins import RowOrigins, origins_of
from govern.formats.inferencex.workers import ROLES, stated_gpus
from govern.formats.reader import MatrixOrder
from govern.formats.srt_slurm.recipes import Recipe
from govern.model.points import Point
from govern.settings.scenarios import FIXED, VIDEO
from govern.support.hashing import hash_value
from govern.yaml.document import dig, mapping, underlay

_POWER_SWITCHES = ("power", "cpu-power", "require-power")
_UNHASHED = (
    ("name",),
    ("benchmark", "concurrencies"),
    ("benchmark", "env", "CONC"),
    ("benchmark", "env", "CONC_LIST"),
    ("telemetry", "dcgm_exporter", "port"),
)


def sweep_matrix(order: MatrixOrder, eval_rules: Mapping[str, Any]) -> dict[str, Any]:
    matrix: dict[str, Any] = {"single_node": {}, "multi_node": {}}
    for members in _by_job(order.points):
        first = members[0]
        job = _job(members) | {"recipe-fingerprint": recipe_fingerprint(first)}
        if order.of_change:
            job = _with_defaults(job, first.scenario)
        kind = "single_node"
        if first.launch.multinode:
            kind = "multi_node"
        workload = first.workload
        if first.scenario == VIDEO:
            workload = "video"
        matrix[kind].setdefault(workload, []).append(job)

    batches = []
    for batch in order.evals:
        jobs = [_candidate(members) for members in _by_job(batch.points)]
        batches.append(evals.JobBatch(jobs, batch.every, batch.min_prefill_ep))
    matrix |= evals.eval_lists(batches, eval_rules)
    entries = list(order.entries)
    matrix["changelog_metadata"] = {"base_ref": order.base, "head_ref": order.head, "entries": entries}
    return matrix


def trimmed(points: Iterable[Point]) -> list[Point]:
    """Of jobs that differ only in their concurrency, the lowest. Older planners merge no multi-node jobs."""
    lowest: dict[Hashable, Point] = {}
    places = {}
    for place, members in enumerate(_by_job(points)):
        point = min(members, key=lambda member: member.conc)
        places[point] = place
        origins = origins_of(point)
        group: Hashable = place
        if not point.launch.multinode or _states_gpus(origins):
            job = _job(members)
            group = hash_value({name: job[name] for name in job.keys() - {"conc", "conc-list", "exp-name"}})
        if group not in lowest or point.conc < lowest[group].conc:
            lowest[group] = point
    return sorted(lowest.values(), key=places.__getitem__)


def recipe_fingerprint(point: Point) -> str:
    """InferenceX's hash of a job, by which its dashboard knows a point again. It is not govern's."""
    origins = origins_of(point)
    row = dict(origins.fields)
    if _states_gpus(origins):
        row = {name: value for name, value in row.items() if value or name not in _POWER_SWITCHES}
    if "srt-recipe" not in row or origins.recipe is None:
        return hash_value(row)
    recipe = deepcopy(_as_bound(origins.recipe, origins, point))
    for *parents, name in _UNHASHED:
        mapping(recipe, *parents).pop(name, None)
    return hash_value({"row": row, "recipe": [recipe]})


def _states_gpus(origins: RowOrigins) -> bool:
    """Rows with `gpus-per-worker` go with a planner that fills in its defaults after it has hashed a job."""
    return any(map(stated_gpus, origins.row.workers.values()))


def _as_bound(recipe: Recipe, origins: RowOrigins, point: Point) -> dict[str, Any]:
    """The variant as it is written, with the values that InferenceX's planner binds."""
    written = {name: value for name, value in recipe.variant.body.items() if value is not None}
    row = origins.row
    bound = binding.identity_values(row.fields, mapping(written, "identity"))
    bound["benchmark"] = {"env": binding.client_variables(row, point.conc, speculates=origins.speculates)}
    body = underlay(bound, written)
    for name, worker in row.workers.items():
        if stated_gpus(worker) and dig(body, "roles", name) is not None:
            sizes = {"workers": worker.get("num-worker", 1), "gpus": stated_gpus(worker)}
            body = underlay(body, {"roles": {name: sizes}})
    for installation in origins.installations:
        body = installation.told_version(body, row.fields)
    return body


def _by_job(points: Iterable[Point]) -> list[list[Point]]:
    """A video row is one job, and so is a multi-node row of fixed lengths. Any other point is its own."""
    jobs: dict[Hashable, list[Point]] = {}
    for point in points:
        job: Hashable = point
        if point.scenario == VIDEO or (point.launch.multinode and point.scenario == FIXED):
            job = (point.config, origins_of(point).row.keys)
        jobs.setdefault(job, []).append(point)
    return list(jobs.values())


def _job(members: list[Point]) -> dict[str, Any]:
    first = members[0]
    origins = origins_of(first)
    job = origins.job(first.conc)
    concurrencies = [point.conc for point in members]
    if first.scenario == VIDEO:
        del job["conc"]
        job["conc-list"] = concurrencies
    elif first.launch.multinode:
        job["conc"] = concurrencies
        if _states_gpus(origins):
            job.setdefault("require-power", False)
    return job


def _with_defaults(job: dict[str, Any], scenario: str) -> dict[str, Any]:
    """InferenceX's planner writes out some defaults that its generator of jobs leaves unsaid."""
    filled = dict(job)
    if scenario == FIXED:
        filled.setdefault("eval-only", False)
    if "prefill" not in job:
        return filled
    if scenario == FIXED:
        filled.setdefault("eval-all-concs", False)
    for role in ROLES:
        filled[role] = {"additional-settings": []} | job[role]
    return filled


def _candidate(members: list[Point]) -> evals.MatrixJob:
    first = members[0]
    fields = _with_defaults(_job(members), first.scenario)
    return evals.MatrixJob(fields, first.scenario, hash_value(_engine_environment(first)))


def _engine_environment(point: Point) -> dict[str, dict[str, str]]:
    """Each role's variables as the recipe gives them, before any that the launcher injects."""
    origins = origins_of(point)
    if origins.recipe is None:
        return {}
    recipe = _as_bound(origins.recipe, origins, point)
    by_role = {}
    for role in mapping(recipe, "roles"):
        variables = mapping(recipe, "environment") | mapping(recipe, "roles", role, "env")
        by_role[role] = {name: str(value) for name, value in variables.items()}
    return by_role
