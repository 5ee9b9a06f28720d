"""Rules on whether a row and its recipe fit together."""

import re
from collections.abc import Iterator
from typing import Any

from govern.changes.origins import recipe_place
from govern.check.findings import Fault
from govern.check.review import Review, Scope
from govern.check.rules import rule
from govern.model import engines
from govern.model.binding import topology_disagreements
from govern.model.points import Point, Recipe
from govern.model.rows import worker_gpus
from govern.model.sources import Sources
from govern.model.variants import RecipeError, select
from govern.settings.scenarios import FIXED
from govern.support import placeholders
from govern.yaml.document import Keys, dig, dotted

Mismatches = Iterator[tuple[Keys, str, bool]]
"""Where in the recipe, what, and whether it is certain."""


@rule("recipe-unresolved", "error")
def recipe_unresolved(review: Review) -> Iterator[Fault]:
    """A recipe, selector or launch script is missing, or a point binds to no variant or to several.

    A single-node point binds to the one variant whose `CONC`, offload labels, parallelism and speculation
    agree with its row, so a row's `dcp-size` and its recipe must change together. A multi-node row must
    select exactly one variant. A new `CONFIG_FILE` or setup script that is not in the repository only warns,
    because the launcher may take it from elsewhere. Deleting one that a row still names is an error.
    """
    return review.introduced(_unresolved)


def _unresolved(scope: Scope) -> Iterator[Fault]:
    elsewhere = set()
    for point in scope.points:
        for message, certain, name in point.problems:
            if certain or _was_in_repository(scope, point.config, name):
                yield Fault(
                    *scope.place(point),
                    message,
                    "correct the row, or the file that it needs",
                    point.config,
                    point,
                )
            elif (point.config, message) not in elsewhere:
                elsewhere.add((point.config, message))
                hint = "commit it, so that edits to it are seen; until then only its name counts"
                yield Fault(
                    *scope.place(point), message, hint, point.config, point, soft=True, per_point=False
                )
        if problem := _eval_problem(scope, point):
            yield Fault(
                *scope.place(point, "eval-srt-recipe"),
                problem,
                "correct eval-srt-recipe",
                point.config,
                point,
            )


def _was_in_repository(scope: Scope, key: str, name: str) -> bool:
    """Whether the config found this recipe or script in base."""
    base = scope.review.change.base
    return any(
        (point.recipe and str(point.reference).partition(":")[0] == name)
        or any(path.endswith(f"/{name}") for path, _ in point.scripts)
        for point in (base.config(key).points if key in base.pieces else ())
    )


def _eval_problem(scope: Scope, point: Point) -> str | None:
    name, _, selector = point.job.get("eval-srt-recipe", "").partition(":")
    if not name:
        return None
    sources = Sources(scope.snapshot.answers)
    if not (path := sources.resolve(sources.layout.path(name))):
        return f"the eval recipe {name} is not in the repository"
    try:
        select(sources.yaml(path).value, selector, {})
    except RecipeError as error:
        return f"{path}: {error}"
    return None


@rule("recipe-mismatch", "error")
def recipe_mismatch(review: Review) -> Iterator[Fault]:
    """A master and a recipe disagree on the image, the topology or the workload.

    The recipe decides what runs and the master labels the result, so a disagreement publishes a number under
    the wrong name. `registry#path` equals `registry/path`, and a container without a `/` is taken as an alias
    that the launcher maps to the master's image. The topology is each role's workers, GPUs and parallelism,
    and the workload is the concurrency, the lengths and room for them.

    ```yaml
    image: vllm/vllm-openai:v0.20.1        # in the master
    container: vllm/vllm-openai:v0.20.2    # in the recipe: fails
    container: dynamo-vllm                 # passes
    ```
    """
    return review.introduced(_mismatches)


def _mismatches(scope: Scope) -> Iterator[Fault]:
    for point in scope.points:
        if recipe := point.recipe:
            for compare in (_image, _topology, _workload):
                for keys, message, certain in compare(point, recipe):
                    path, at = recipe_place(scope.snapshot, recipe, keys)
                    subject = (message, point.conc) if "concurrencies" in keys else None
                    hint = "change both together"
                    yield Fault(path, at, message, hint, point.config, point, subject, soft=not certain)


def _image(point: Point, recipe: Recipe) -> Mismatches:
    for keys, certain in ((("model", "container"), True), (("identity", "container", "image"), False)):
        stated = dig(recipe.variant.body, *keys)
        is_image = isinstance(stated, str) and re.match(r"[\w.:-]+[/#][^$]*$", stated)
        if is_image and not placeholders.in_value(point.image) and not _same_image(stated, point.image):
            yield (
                keys,
                f"the recipe's {dotted(keys)} is {stated}, and the master's image is {point.image}",
                certain,
            )
            return


def _same_image(one: str, other: str) -> bool:
    """A digest that only one side states is no disagreement."""
    (name, _, digest), (other_name, _, other_digest) = (
        image.replace("#", "/", 1).removeprefix("docker.io/").partition("@") for image in (one, other)
    )
    return digest == other_digest if digest and other_digest else name == other_name


def _topology(point: Point, recipe: Recipe) -> Mismatches:
    """Single-node points are bound by their topology, so they cannot disagree."""
    roles = engines.roles(recipe.body) if point.row.multinode else {}
    for name, role in roles.items():
        worker = point.job.get("prefill" if name == "agg" else name)
        if name == "agg" and worker and not worker["num-worker"]:
            worker = point.job["decode"]
        if worker and role.workers != 0 and (reasons := _role_reasons(recipe.engine, role, worker)):
            yield role.args_keys, f"the recipe's {name} role has {', '.join(reasons)}", True


def _role_reasons(engine: str, role: engines.Role, worker: dict[str, Any]) -> list[str]:
    workers, gpus = engines.whole_number(role.workers), engines.whole_number(role.gpus)
    readings = [worker]
    # Rows count vLLM's data-parallel ranks in tp, or leave them out, or count each as a worker.
    ranks = (role.size("data-parallel-size") or 1) if engine == "vllm" else 1
    if ranks > 1:
        whole = worker | {"tp": worker["tp"] * ranks}
        readings += [whole, whole | {"num-worker": worker["num-worker"] / ranks}]
    if engine == "sglang":  # Its tensor-parallel size includes prefill context parallelism.
        readings.append(worker | {"tp": worker["tp"] * worker["pcp-size"], "pcp-size": 1})
    options = []
    for reading in readings:
        sizes = (("workers", workers, reading["num-worker"]), ("GPUs a worker", gpus, worker_gpus(reading)))
        reasons = [
            f"{stated} {what} (the row has {wanted})"
            for what, stated, wanted in sizes
            if stated not in (None, wanted)
        ]
        options.append(reasons + (topology_disagreements(engine, role, reading) if role.args else []))
    return options[0] if all(options) else []


def _workload(point: Point, recipe: Recipe) -> Mismatches:
    job, body = point.job, recipe.variant.body
    listed = _concurrencies(dig(body, "benchmark", "concurrencies"))
    if listed and point.conc not in listed:
        message = f"the recipe runs concurrency {', '.join(map(str, listed))}, and the row lists others"
        yield ("benchmark", "concurrencies"), message, True
    if point.scenario != FIXED:
        return
    for length in ("isl", "osl"):
        if (stated := engines.whole_number(dig(body, "benchmark", length))) not in (None, job[length]):
            yield (
                ("benchmark", length),
                f"the recipe's {length} is {stated}, and the row's {job[length]}",
                True,
            )
    for role in engines.roles(body).values():
        room = role.size("max-model-len", "context-length", default=None)
        if role.name != "prefill" and room and 0 < room < job["isl"] + job["osl"]:
            message = f"the recipe allows {room} tokens, and isl + osl is {job['isl'] + job['osl']}"
            yield (*role.args_keys, "max-model-len"), message, True


def _concurrencies(value: Any) -> list[int]:
    """A list, one number, or text such as `1x2x8`. Empty where it cannot be read."""
    items = value if isinstance(value, list) else str(value).split("x")
    numbers = [engines.whole_number(item) for item in items]
    return [number for number in numbers if number] if all(numbers) else []
