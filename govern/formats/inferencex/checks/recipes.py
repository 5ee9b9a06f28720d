"""A recipe against the row that runs it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from govern.formats.inferencex.fabric import fabric_slip
from govern.formats.inferencex.origins import origins_of
from govern.formats.reader import Inspection
from govern.formats.sources import Sources
from govern.formats.srt_slurm.recipes import Recipe
from govern.formats.srt_slurm.slips import file_slips, unbound_slips, variant_slips
from govern.formats.srt_slurm.variants import RecipeError, Variant, select
from govern.formats.violations import Objection
from govern.model import values
from govern.model.faults import Fault, point_fault
from govern.model.launch import FABRIC
from govern.model.points import Point
from govern.settings.scenarios import FIXED
from govern.support import placeholders
from govern.yaml.document import Keys, dig, dotted, leaves, mapping

_ENGINE_IMAGE: Keys = ("model", "container")
_IDENTITY_IMAGE: Keys = ("identity", "container", "image")
_FROM_THE_MASTER: tuple[Keys, ...] = (
    ("model", "path"),
    _ENGINE_IMAGE,
    ("model", "precision"),
    ("benchmark", "concurrencies"),
)
_BOUND = "which the launcher binds from the master"
_REMOVE = "remove it from the recipe"


def slips(inspection: Inspection) -> Iterator[Fault]:
    judged = set()
    for point, recipe in _with_recipes(inspection):
        variant = (recipe.path, recipe.variant.selector)
        if variant not in judged:
            judged.add(variant)
            for objection in variant_slips(inspection.sources.cache, recipe):
                yield _recipe_fault(point, recipe, objection, per_point=False)
    bound = {path for path, _ in judged}
    for path in inspection.files:
        document = inspection.sources.yaml(path).value
        found = list(file_slips(document))
        if path not in bound:
            found += unbound_slips(document)
        for keys, message, hint, _ in found:
            yield Fault(path, keys, message, hint)


def bound_values(inspection: Inspection) -> Iterator[Fault]:
    """What `policy.bound` lists may be in no block of a recipe. Without it, `policy.fragments` warns."""
    policy = inspection.policy
    judged = set()
    for point, recipe in _with_recipes(inspection):
        row = origins_of(point).row
        if row.recipe_dir is None:
            continue
        use = (point.config, recipe.path, row.scenario)
        if policy["bound"] and use not in judged:
            judged.add(use)
            for keys, message, hint, certain in _bound_in_file(recipe.document, point, policy):
                soft = not certain
                yield Fault(recipe.path, keys, message, hint, point.config, point, soft=soft, per_point=False)
        elif policy["fragments"] and not policy["bound"]:
            for keys in _FROM_THE_MASTER:
                if dig(recipe.variant.body, *keys) is not None:
                    message = f"{recipe.path} sets {dotted(keys)}, {_BOUND}"
                    yield point_fault(point, (), message, _REMOVE, soft=True, subject=keys)


def eval_recipes(inspection: Inspection) -> Iterator[Fault]:
    for point in inspection.points:
        origins = origins_of(point)
        try:
            _named_variants(inspection.sources, origins.fields.get("eval-srt-recipe"))
        except RecipeError as error:
            _, path, keys = origins.at_row("eval-srt-recipe")
            yield Fault(path, keys, str(error), "correct eval-srt-recipe", point.config, point)


def fabric_references(inspection: Inspection) -> Iterator[Fault]:
    """Every variant that a row's references expand to is judged, whether or not a point runs it."""
    names = inspection.policy["fabric-names"]
    judged = set()
    for point, recipe in _with_recipes(inspection):
        origins = origins_of(point)
        for reference in filter(None, map(origins.fields.get, ("srt-recipe", "eval-srt-recipe"))):
            if not names or (point.config, reference) in judged:
                continue
            judged.add((point.config, reference))
            for written, keys, text in _fabric_mentions(inspection.sources, reference, recipe):
                slip = fabric_slip(text, origins.runner, names)
                if slip:
                    hint = f"correct it, or set it in {inspection.sources.layout.runners}"
                    yield _recipe_fault(point, written, Objection(keys, slip, hint), per_point=False)


def undeclared_components(inspection: Inspection) -> Iterator[Fault]:
    for point, recipe in _with_recipes(inspection):
        origins = origins_of(point)
        for installation in origins.installations:
            if not installation.variable(origins.fields):
                message = (
                    f"{installation.script} installs {installation.component}, whose version is not given"
                )
                hint = f"write `{installation.field}: {{name: {installation.component}, version: ...}}`"
                yield point_fault(point, (), message, hint, per_point=False)
        if inspection.policy["bound"]:
            for objection in _unpinned_routers(recipe, mapping(origins.fields, "router")):
                yield _recipe_fault(point, recipe, objection, per_point=False)


def mismatches(inspection: Inspection) -> Iterator[Fault]:
    """What a recipe states a second time must be what the master says."""
    for point, recipe in _with_recipes(inspection):
        body = recipe.variant.body
        for objection in (
            *_other_image(point, body),
            *_other_model(point, body),
            *_other_workload(point, body),
        ):
            yield _recipe_fault(point, recipe, objection._replace(hint="change both together"))


def _with_recipes(inspection: Inspection) -> Iterator[tuple[Point, Recipe]]:
    for point in inspection.points:
        recipe = origins_of(point).recipe
        if recipe:
            yield point, recipe


def _recipe_fault(point: Point, recipe: Recipe, objection: Objection, *, per_point: bool = True) -> Fault:
    keys, message, hint, certain = objection
    _, path, at = recipe.origin(keys)
    subject = None
    if "concurrencies" in keys:
        subject = (message, point.conc)
    return Fault(path, at, message, hint, point.config, point, subject, soft=not certain, per_point=per_point)


def _bound_in_file(document: Any, point: Point, policy: Mapping[str, Any]) -> Iterator[Objection]:
    multinode = point.launch.multinode
    lists = []
    for listed in policy["bound"]:
        fits_scenario = point.scenario in listed.get("scenarios", [point.scenario])
        if fits_scenario and listed.get("multinode", multinode) == multinode:
            lists.append(listed)
    is_bundle = "base" in document
    for keys, value in leaves(document):
        inside, in_override = keys, False
        if is_bundle:
            inside, in_override = keys[1:], keys[0] != "base"
        for listed in lists:
            excused = in_override and listed.get("overrides-may")
            name = _bound_name(inside, listed)
            if name and value is not None and not excused:
                message = f"the recipe sets {name}, {_BOUND}"
                yield Objection(keys, message, _REMOVE, certain=not listed.get("warn"))


def _bound_name(keys: Keys, listed: dict[str, Any]) -> str | None:
    """The listed field or variable that these keys of a variant lead into."""
    path = ".".join(key for key in keys if isinstance(key, str))
    fields = [*listed.get("fields", ()), *(f"benchmark.env.{name}" for name in listed.get("client", ()))]
    for field in fields:
        if f"{path}.".startswith(f"{field}."):
            return str(field)
    for name in listed.get("anywhere", ()):
        if f".{path}".endswith((f".env.{name}", f".environment.{name}")):
            return path
    return None


def _named_variants(sources: Sources, reference: str | None) -> list[tuple[str, Variant]]:
    """Each variant that a reference expands to, with its file."""
    if not reference:
        return []
    name, _, selector = reference.partition(":")
    path = sources.resolve(sources.layout.path(name))
    if path is None:
        raise RecipeError(f"the eval recipe {name} is not in the repository")
    try:
        return [(path, variant) for variant in select(sources.yaml(path).value, selector, {})]
    except RecipeError as error:
        raise RecipeError(f"{path}: {error}") from None


def _fabric_mentions(sources: Sources, reference: str, recipe: Recipe) -> Iterator[tuple[Recipe, Keys, str]]:
    try:
        variants = _named_variants(sources, reference)
    except RecipeError:
        return  # `eval_recipes` says so.
    for path, variant in variants:
        written = recipe._replace(path=path, document=sources.yaml(path).value, variant=variant)
        for keys, value in leaves(variant.body):
            if isinstance(value, str) and FABRIC in value:
                yield written, keys, value


def _unpinned_routers(recipe: Recipe, router: dict[str, Any]) -> Iterator[Objection]:
    """A router that a recipe has pip install must be the version that the row is labelled with."""
    name = router.get("name")
    for keys, value in leaves(recipe.variant.body):
        if not name or keys[-1] != "SETUP_PIP_PACKAGES":
            continue
        wanted = f"{name}=={router.get('version')}"
        for package in str(value).split():
            if re.split(r"[^\w.-]", package)[0] == name and re.sub(r"\[.*\]", "", package) != wanted:
                yield Objection(
                    keys, f"SETUP_PIP_PACKAGES has {package}", f"write {wanted}, as the master says"
                )


def _other_image(point: Point, body: dict[str, Any]) -> Iterator[Objection]:
    if placeholders.in_value(point.image):
        return
    for keys in (_ENGINE_IMAGE, _IDENTITY_IMAGE):
        stated = dig(body, *keys)
        is_image = isinstance(stated, str) and re.match(r"[\w.:-]+[/#][^$]*$", stated)
        if is_image and not _is_same_image(stated, point.image):
            message = f"the recipe's {dotted(keys)} is {stated}, and the master's image is {point.image}"
            yield Objection(keys, message, certain=keys == _ENGINE_IMAGE)
            return


def _is_same_image(one: str, other: str) -> bool:
    """A digest that only one side states is no disagreement."""
    name, _, digest = one.replace("#", "/", 1).removeprefix("docker.io/").partition("@")
    other_name, _, other_digest = other.replace("#", "/", 1).removeprefix("docker.io/").partition("@")
    if digest and other_digest:
        return digest == other_digest
    return name == other_name


def _other_model(point: Point, body: dict[str, Any]) -> Iterator[Objection]:
    """A path without `hf:` is a folder or a cluster's alias, and says nothing certain about the model."""
    model = point.launch.model
    for keys, mark in ((("model", "path"), "hf:"), (("identity", "model", "repo"), "")):
        stated = str(dig(body, *keys))
        is_hub_id = re.fullmatch(rf"{mark}[\w.-]+/[\w.-]+", stated)
        if is_hub_id and "/" in model and stated.lower() != f"{mark}{model}".lower():
            message = f"the recipe's {dotted(keys)} is {stated}, and the master's model is {model}"
            yield Objection(keys, message, certain=bool(mark))
            break
    keys = ("model", "precision")
    precision, labelled = str(dig(body, *keys) or "").lower(), point.labels.precision.lower()
    # `nvfp4` and `mxfp4` are both published as `fp4`.
    if precision not in labelled and labelled not in precision:
        yield Objection(keys, f"the recipe's model.precision is {precision}, and the master's is {labelled}")


def _other_workload(point: Point, body: dict[str, Any]) -> Iterator[Objection]:
    listed = _concurrencies(dig(body, "benchmark", "concurrencies"))
    if listed and point.conc not in listed:
        message = f"the recipe runs concurrency {', '.join(map(str, listed))}, and the row lists others"
        yield Objection(("benchmark", "concurrencies"), message)
    if point.scenario != FIXED or point.load.prompt_file:
        return
    for name, labelled in (("isl", point.load.isl), ("osl", point.load.osl)):
        stated = values.whole_number(dig(body, "benchmark", name))
        if stated not in (None, labelled):
            yield Objection(("benchmark", name), f"the recipe's {name} is {stated}, and the row's {labelled}")


def _concurrencies(value: Any) -> list[int]:
    """A list, one number, or text such as `1x2x8`. Empty where it cannot be read."""
    if not isinstance(value, list):
        value = str(value).split("x")
    numbers = [values.whole_number(item) or 0 for item in value]
    if not all(numbers):
        return []
    return numbers
