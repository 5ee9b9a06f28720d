"""A row's job fields, and the labels that they are published as."""

import posixpath
from typing import Any

from govern.formats.inferencex.nodes import offload_gb
from govern.formats.inferencex.rows import Row, usual_context
from govern.formats.inferencex.runners import Runner
from govern.formats.inferencex.workers import ROLES, additional_settings, parallel_gpus, topology
from govern.model.labels import Labels
from govern.settings.layout import Layout
from govern.settings.scenarios import AGENTIC, FIXED, VIDEO

REFERENCES = ("CONFIG_FILE", "EVAL_CONFIG_FILE", "SRTCTL_SETUP_SCRIPT")
"""Settings that name a file. The file counts by its content."""
_NOT_LABELS = ("run-eval", "scenario-type", "srt-recipe", "eval-srt-recipe", "num-nodes")
_SWITCHES = ("disagg", "power", "cpu-power", "require-power")


def job_fields(row: Row, runner: Runner, layout: Layout) -> dict[str, Any]:
    """The fields that all of a row's sweep-matrix jobs have."""
    fields = dict(row.fields)
    if row.scenario != FIXED:
        fields["scenario-type"] = row.scenario
    if row.scenario != AGENTIC:
        fields["run-eval"] = False
    if row.scenario == VIDEO:
        fields["dp-attn"] = False
    if row.scenario == AGENTIC:
        dram = offload_gb(row, runner)
        if dram is not None and not layout.worker_memory:
            fields["total-cpu-dram-gb"] = dram
        if not row.multinode:
            del fields["disagg"]
    if row.recipe_dir is not None:
        folder = layout.recipe_folder(row.multinode)
        for name in fields.keys() & {"srt-recipe", "eval-srt-recipe"}:
            fields[name] = posixpath.normpath(f"{folder}/{row.recipe_dir}/{fields[name]}".lstrip("/"))
    if row.multinode and "srt-recipe" in fields:
        fields.setdefault("power", False)
    return fields


def labels_of(row: Row, fields: dict[str, Any], *, has_recipe: bool) -> Labels:
    stated = stated_labels(row.scenario, fields)
    # Only a launch script is handed this length. A recipe states its own.
    if has_recipe and row.scenario == FIXED and stated["max-model-len"] == usual_context(fields):
        del stated["max-model-len"]
    topologies = {role: topology(worker, multinode=row.multinode) for role, worker in row.workers.items()}
    return Labels(
        model=fields["model-prefix"],
        framework=fields["framework"],
        topologies=topologies,
        precision=fields["precision"],
        speculation=fields["spec-decoding"],
        offload=fields.get("kv-offloading", "none"),
        disaggregated=bool(fields.get("disagg")),
        stated=stated,
    )


def stated_labels(scenario: str, fields: dict[str, Any]) -> dict[str, Any]:
    """A job's fields with defaults written out, less references to files and what follows from the rest."""
    stated: dict[str, Any] = dict.fromkeys(_SWITCHES, False)
    stated |= {name: value for name, value in fields.items() if name not in _NOT_LABELS}
    stated["scenario"] = scenario
    if "prefill" not in stated:
        return _without_implied_gpus(stated)
    for role in ROLES:
        settings = additional_settings(stated[role])
        settings = {name: value for name, value in settings.items() if name not in REFERENCES}
        stated[role] = _without_implied_gpus(
            {"dwdp-size": 1, **stated[role], "additional-settings": settings}
        )
    return stated


def _without_implied_gpus(worker: dict[str, Any]) -> dict[str, Any]:
    if worker.get("gpus-per-worker") == parallel_gpus(worker):
        del worker["gpus-per-worker"]
    return worker
