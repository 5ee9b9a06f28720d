"""Turn a config's rows into points: find each one's recipe variant, scripts and golden acceptance."""

import posixpath
from collections.abc import Iterator
from typing import Any, NamedTuple

from govern.model import binding, canonical, engines, golden
from govern.model.points import Point, Problem, Recipe, break_ties, experiment_name, row_name
from govern.model.rows import Row, expand, exported
from govern.model.runners import Runner, node_count, offload_gb
from govern.model.scripts import Reached
from govern.model.sources import Sources
from govern.model.variants import RecipeError, Variant, select
from govern.settings.scenarios import AGENTIC, FIXED, VIDEO
from govern.yaml.document import mapping, underlay


class Candidates(NamedTuple):
    """What a row's recipe reference leads to."""

    reference: str | None = None
    path: str | None = None
    variants: tuple[Variant, ...] = ()
    shared_blocks: tuple[str, ...] = ()
    problem: Problem | None = None


def resolve(sources: Sources, key: str, entry: Any) -> list[Point]:
    points = [point for row in expand(entry) for point in _row_points(sources, key, row)]
    break_ties(points)
    return points


def _row_points(sources: Sources, key: str, row: Row) -> Iterator[Point]:
    runner = sources.runner(row.fields["runner"])
    fields = _job_fields(sources, row, runner)
    candidates = _candidates(sources, row, fields, runner)
    reached: dict[str | None, Reached] = {}
    settled: dict[tuple[str | None, int | None], dict[str, Any]] = {}
    name = row_name(key, row.scenario, fields)
    for conc in row.concurrencies:
        job: dict[str, Any] = fields | {"conc": conc}
        job["exp-name"] = experiment_name(row.scenario, job)
        recipe, problem = _bind(sources, candidates, row, job)
        written = recipe.variant.body if recipe else {}
        if row.multinode and "srt-recipe" in job and (nodes := node_count(job, written, runner)):
            job["node-count"] = nodes
            job.pop("num-nodes", None)
        selector = recipe.variant.selector if recipe else None
        if selector not in reached:
            reached[selector] = Reached(sources, row, runner, written, named=candidates.reference is not None)
        files = reached[selector]
        acceptance = _injected_acceptance(sources, row, recipe)
        unseen = [candidates.reference] if candidates.reference and not recipe else []
        # The concurrency bears on a variant's canonical form only where the variant states one.
        form = (selector, conc if "CONC" in mapping(written, "benchmark", "env") else None)
        if recipe and form not in settled:
            settled[form] = canonical.canonical_recipe(written, row, job)
        inputs = {
            "row": canonical.canonical_row(job, row.scenario),
            "recipe": settled[form] if recipe else None,
            "scripts": [script.digest for script in files.scripts.values()],
            "golden-acceptance": acceptance.length if acceptance else None,
            "unresolved": unseen + files.unresolved,
        }
        yield Point(
            id=f"{name}/c{conc}",
            config=key,
            scenario=row.scenario,
            conc=conc,
            image=job["image"],
            fingerprint=canonical.fingerprint(inputs),
            inputs=inputs,
            job=job,
            row=row,
            reference=candidates.reference,
            recipe=recipe,
            launch_scripts=files.launch_scripts,
            scripts=tuple(files.scripts.values()),
            shared=tuple(files.shared),
            golden=acceptance,
            unresolved=(*unseen, *files.unresolved),
            problems=(*([problem] if problem else []), *files.problems),
        )


def _job_fields(sources: Sources, row: Row, runner: Runner) -> dict[str, Any]:
    fields = dict(row.fields)
    if row.scenario != FIXED:
        fields["scenario-type"] = row.scenario
    if row.scenario != AGENTIC:
        fields["run-eval"] = False
    if row.scenario == VIDEO:
        fields["dp-attn"] = False
    if row.scenario == AGENTIC:
        if (dram := offload_gb(row, runner)) is not None:
            fields["total-cpu-dram-gb"] = dram
        if not row.multinode:
            del fields["disagg"]
    if row.recipe_dir is not None:
        folder = sources.layout.recipe_folder(row.multinode)
        for name in fields.keys() & {"srt-recipe", "eval-srt-recipe"}:
            fields[name] = posixpath.normpath(f"{folder}/{row.recipe_dir}/{fields[name]}".lstrip("/"))
    if row.multinode and "srt-recipe" in fields:
        fields.setdefault("power", False)
    return fields


def _candidates(sources: Sources, row: Row, fields: dict[str, Any], runner: Runner) -> Candidates:
    reference = fields.get("srt-recipe") or exported(fields).get("CONFIG_FILE")
    if not reference:
        return Candidates()
    name, _, selector = reference.partition(":")
    in_repository = "srt-recipe" in fields
    places = [sources.layout.path(name)] if in_repository else sources.layout.config_file_paths(name)
    path = next(filter(None, map(sources.resolve, places)), None)
    if path is None:
        return Candidates(
            reference, problem=Problem(f"the recipe {name} is not in the repository", in_repository, name)
        )
    blocks = _shared_blocks(sources, row, runner) if in_repository else ()
    shared: dict[str, Any] = {}
    for block in blocks:
        shared = underlay(shared, mapping(sources.yaml(block).value))
    if (document := sources.yaml(path)).fault:
        return Candidates(reference, path)
    try:
        return Candidates(reference, path, tuple(select(document.value, selector, shared)), blocks)
    except RecipeError as error:
        return Candidates(reference, path, problem=Problem(f"{path}: {error}", certain=True))


def _shared_blocks(sources: Sources, row: Row, runner: Runner) -> tuple[str, ...]:
    def find(name: str) -> str | None:
        return sources.resolve(f"{sources.layout.shared_blocks}/{name}.yaml")

    if row.scenario == VIDEO:
        return tuple(filter(None, [find("video")]))
    client = (
        "agentic" if row.scenario == AGENTIC else f"fixed-sequence-{'multi' if row.multinode else 'single'}"
    )
    telemetry = None if row.multinode and runner.has_power_exporter else find("telemetry-native")
    if row.multinode and row.fields.get("power"):
        telemetry = telemetry or find("telemetry-dcgm")
    return tuple(filter(None, [find(client), telemetry]))


def _bind(
    sources: Sources, candidates: Candidates, row: Row, job: dict[str, Any]
) -> tuple[Recipe | None, Problem | None]:
    if not (candidates.path and candidates.variants):
        return None, candidates.problem
    variants = list(candidates.variants)
    try:
        variant = binding.choose(variants, row, job, sources.layout.agentic_client)
    except RecipeError as error:
        return None, Problem(f"{candidates.path}: {error}", certain=True)
    body = binding.bind(variant.body, row, job) if "srt-recipe" in job else variant.body
    engine = engines.recipe_engine(body, job["framework"])
    return Recipe(candidates.path, variant, body, engine, candidates.shared_blocks), None


def _injected_acceptance(sources: Sources, row: Row, recipe: Recipe | None) -> golden.Golden | None:
    if row.scenario != AGENTIC or recipe is None or "srt-recipe" not in row.fields:
        return None
    speculation = engines.speculation(recipe.engine, recipe.body)
    return golden.look_up(sources, row.fields["model-prefix"], speculation) if speculation else None
