"""What InferenceX's workflows hand on: variables to scripts, and a bound recipe to srt-slurm."""

from collections.abc import Sequence
from typing import Any

from govern.formats.inferencex.binding import client_variables
from govern.formats.inferencex.matrix import recipe_fingerprint
from govern.formats.inferencex.origins import origins_of
from govern.formats.inferencex.variables import job_variables
from govern.formats.srt_slurm.writing import write_recipe
from govern.model.launch import Launch
from govern.model.points import Point
from govern.yaml.document import underlay


def workflow_variables(point: Point, concurrencies: Sequence[int]) -> dict[str, str]:
    """The runner adds the port and the folders."""
    job = origins_of(point).job(point.conc)
    of_run = {"RECIPE_FINGERPRINT": recipe_fingerprint(point), "RESULT_FILENAME": "govern_result"}
    if "prefill" in job:
        of_run["CONC_LIST"] = " ".join(map(str, concurrencies))
    return of_run | job_variables(job, point.scenario)


def bound_recipe(point: Point, concurrencies: Sequence[int]) -> dict[str, Any]:
    recipe = write_recipe(point.launch, point.load, concurrencies)
    row = origins_of(point).row
    env = _memory_totals(point.launch)
    if "srt-recipe" in row.fields:
        env |= client_variables(row, point.conc, speculates=origins_of(point).speculates)
    if not env:
        return recipe
    return underlay({"benchmark": {"env": env}}, recipe)


def _memory_totals(launch: Launch) -> dict[str, str]:
    """The memory of one worker, over all of its nodes."""
    totals = {}
    node_gpus = launch.hardware.gpus_per_node
    for role in launch.roles.values():
        if role.memory_mib and role.gpus and node_gpus:
            name = "INFERENCEX_WORKER_MEMORY_MIB"
            if role.name == "decode":
                name = "INFERENCEX_DECODE_MEMORY_MIB"
            nodes = max(role.gpus // node_gpus, 1)
            totals[name] = str(role.memory_mib * nodes)
    return totals
