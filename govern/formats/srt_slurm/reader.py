"""NVIDIA/srt-slurm's own repository: each recipe is a config, with a point for each variant's concurrency."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from govern.formats import standalone
from govern.formats.configs import Malformed, WrittenConfig
from govern.formats.cutting import whole_file
from govern.formats.fields import Field
from govern.formats.files import InputFiles, find_setup_script
from govern.formats.masters import Master
from govern.formats.reader import ImageMention, Inspection
from govern.formats.sources import Sources
from govern.formats.srt_slurm import variants
from govern.formats.srt_slurm.client import read_load
from govern.formats.srt_slurm.deployment import read_deployment
from govern.formats.srt_slurm.recipes import Recipe
from govern.formats.srt_slurm.resources import Resources
from govern.formats.srt_slurm.slips import dropped_switches
from govern.formats.srt_slurm.sweeps import swept
from govern.formats.standalone import Places, StandaloneReader
from govern.git.trees import Tree
from govern.model.faults import Fault, point_fault
from govern.model.launch import Hardware, Launch, SetupScript, gpu_family
from govern.model.load import Load, lengths_name
from govern.model.origins import Origin
from govern.model.points import Point, Problem
from govern.settings.load import FILE
from govern.support.cache import Cache
from govern.yaml.document import Keys, dig, underlay, without

_THROUGHPUT_CLIENTS = ("sa-bench", "sglang-bench", "trace-replay")
_HUB = "hf:"
_NOT_OF_THE_LAUNCH = (
    "identity",
    "lock",
    "slurm",
    "sbatch_directives",
    "health_check",
    "output",
    "reporting",
    "enable_config_dump",
)
_FIELD_KEYS: dict[Keys, Keys] = {
    ("image",): ("model", "container"),
    ("model",): ("model", "path"),
    ("hardware",): ("resources", "gpu_type"),
    ("load", "conc"): ("benchmark", "concurrencies"),
    ("load", "isl"): ("benchmark", "isl"),
    ("load", "osl"): ("benchmark", "osl"),
}
"""The launch and the load hold these values in fields of their own."""


class RecipePlaces(Places):
    """Fields are named as the recipe names them."""

    def __init__(self, config: WrittenConfig, recipe: Recipe) -> None:
        super().__init__(config)
        self.recipe = recipe

    def name(self, field: Keys) -> Keys | None:
        if self._is_hidden(field):
            return None
        return self.recipe.keys_of(field) or field

    def origin(self, field: Keys) -> Origin:
        if field in self._places:
            return self._places[field]
        keys = _FIELD_KEYS.get(field or ("load", "conc")) or self.recipe.keys_of(field)
        return self.recipe.origin(keys or ())


class SrtSlurm(StandaloneReader):
    def read_master(self, cache: Cache, tree: Tree, path: str) -> Master:
        return whole_file(cache, tree, path, self.layout.path("recipes"))

    def faults(self, rule: str, inspection: Inspection) -> Iterator[Fault]:
        yield from super().faults(rule, inspection)
        if rule == "schema":
            yield from _dropped_switches(inspection.points)

    def mismatches(self, inspection: Inspection) -> Iterator[Fault]:
        for point in inspection.points:
            recipe = _recipe_of(point)
            shortage = Resources(Field(recipe.variant.body), recipe.deployment.roles).shortage()
            if shortage:
                yield point_fault(point, ("extras", "resources"), shortage, "change both together")

    def image_mentions(self, point: Point) -> Iterator[ImageMention]:
        """Variants may differ in their images, so none of these need be the config's."""
        recipe = _recipe_of(point)
        for keys in (("model", "container"), ("identity", "container", "image")):
            text = dig(recipe.variant.body, *keys)
            if isinstance(text, str):
                _, path, written = recipe.origin(keys)
                yield ImageMention(text, path, written, "other")

    def cluster_recipe(self, point: Point, concurrencies: Sequence[int]) -> dict[str, Any]:
        """The variant as it is written, with what was given at run time."""
        launch = point.launch
        path = launch.model
        if dig(dict(launch.extras), "model", "on_hub"):
            path = _HUB + path
        given = {
            "model": {"path": path, "container": launch.image},
            "resources": {"gpu_type": launch.hardware.label},
            "benchmark": {"concurrencies": list(concurrencies)},
        }
        return underlay(_recipe_of(point).variant.body, given)

    def each_point(self, sources: Sources, config: WrittenConfig) -> Iterator[Point]:
        for name, variant in _variants(config.entry):
            try:
                yield from self._variant_points(sources, config, name, variant)
            except Malformed as error:
                raise Malformed(_written_at(config.entry, variant, error.keys), error.reason) from None

    def _variant_points(
        self, sources: Sources, config: WrittenConfig, name: str, variant: variants.Variant
    ) -> Iterator[Point]:
        body = Field(variant.body)
        client = body["benchmark"]
        engine = body["backend"]["type"].text("sglang")
        if client["type"].text("manual") not in _THROUGHPUT_CLIENTS or engine == "mocker":
            return
        deployment = read_deployment(variant.body, engine, sources.engine)
        recipe = Recipe(config.path, config.entry, {}, variant, deployment)
        places = RecipePlaces(config, recipe)
        resources = Resources(body, recipe.deployment.roles)
        launch, refusal = self._launch(sources, recipe, resources, places)
        precision = str(body["model"]["precision"].value or "")
        labels = standalone.labels_of(launch, resources.topologies(), recipe.deployment.engine, precision)
        for conc in _concurrencies(client["concurrencies"]):
            point = standalone.named_point(name, launch, _load(client, conc), labels, places, refusal)
            if launch.setup and not launch.setup.path:
                message = f"the setup script {launch.setup.name} is not in the repository"
                point.problems = (Problem(message, certain=False, name=launch.setup.name),)
            yield point

    def _launch(
        self, sources: Sources, recipe: Recipe, resources: Resources, places: RecipePlaces
    ) -> tuple[Launch, str | None]:
        given, deployment, body = self.settings.given, recipe.deployment, Field(recipe.variant.body)
        image = given.image(body["model"]["container"].text())
        model = given.model(body["model"]["path"].text())
        hardware = given.hardware(body["resources"]["gpu_type"].text())
        for name, choice in (("image", image), ("model", model), ("hardware", hardware)):
            places.add_choice(name, choice)

        extras = without(deployment.extras, *_FIELD_KEYS.values(), ("backend", "type"))
        extras = without(extras, *((name,) for name in _NOT_OF_THE_LAUNCH))
        extras = underlay({"frontend": {"type": "dynamo"}}, extras)
        # In settings, as anywhere else in govern, a hub id needs no mark.
        if model.value.startswith(_HUB) or (model.layer and not model.value.startswith(("/", ".", "~", "$"))):
            extras = underlay(extras, {"model": {"on_hub": True}})
        files = InputFiles(sources)
        setup = self._setup(sources, files, deployment.setup_script)
        for name in sorted(deployment.roles):
            files.add_of_role(deployment.roles[name])
        files.add_named([deployment.client, extras])

        aliases = [name for name in (image.value, model.value) if _is_alias(name)]
        unseen = list(aliases)
        if setup and not setup.path:
            unseen.append(setup.name)
        launch = Launch(
            image=image.value.replace("#", "/", 1),
            model=model.value.removeprefix(_HUB),
            hardware=Hardware(hardware.value, gpu_family(hardware.value).lower(), resources.gpus_per_node),
            roles=deployment.roles,
            multinode=not resources.is_one_worker,
            setup=setup,
            files=files.files,
            extras=extras,
            companion=deployment._replace(extras=extras).companion,
            start_timeout=deployment.start_timeout,
            unseen=tuple(unseen),
        )
        if aliases:
            return launch, f"[aliases] in {FILE} must say what these stand for: {', '.join(aliases)}"
        return launch, None

    def _setup(self, sources: Sources, files: InputFiles, name: str | None) -> SetupScript | None:
        if name is None:
            return None
        path = find_setup_script(sources, name)
        if path:
            files.add(path, "setup")
        return SetupScript(name, path)


def _dropped_switches(points: Sequence[Point]) -> Iterator[Fault]:
    for point in points:
        recipe = _recipe_of(point)
        for keys, message, hint, _ in dropped_switches(recipe):
            _, path, at = recipe.origin(keys)
            yield Fault(path, at, message, hint, point.config, point, soft=True, per_point=False)


def _is_alias(name: str) -> bool:
    """Only a cluster's own srtslurm.yaml knows what a bare name stands for."""
    return not re.search(r"[/#:]", name)


def _recipe_of(point: Point) -> Recipe:
    assert isinstance(point.origins, RecipePlaces)
    return point.origins.recipe


def _variants(document: Any) -> Iterator[tuple[str, variants.Variant]]:
    """Each with its name in ids. `base` alone is none, and an empty file has none."""
    names = Field(document).mapping()
    has_overrides = any(name.startswith(("override_", "zip_override_")) for name in names)
    if not names or ("base" in names and not has_overrides):
        return
    try:
        found = variants.select(document, None, {})
    except variants.RecipeError as error:
        raise Malformed((), str(error)) from None
    for variant in found:
        own = variant.block or ""
        if variant.position is not None:
            own += f".{variant.position}"
        for combination, filled in swept(variant):
            yield "/".join(filter(None, (own, combination))), filled


def _written_at(document: Any, variant: variants.Variant, keys: Keys) -> Keys:
    """From a variant's keys to the file's."""
    if variant.block is None:
        return keys
    if dig(document, variant.block, *keys) is None and dig(document, "base", *keys) is not None:
        return "base", *keys
    return variant.block, *keys


def _concurrencies(field: Field) -> list[int]:
    if isinstance(field.value, str):
        return [Field(word.strip(), field.keys).concurrency() for word in field.value.split("x")]
    if field.value in (None, []):
        return []
    return [item.concurrency() for item in field.one_or_more()]


def _load(client: Field, conc: int) -> Load:
    kind = client["type"].text()
    dataset = client["dataset_name"].text("random")
    if kind == "trace-replay":
        usual = Load("traces", conc)
    elif dataset != "random":
        usual = Load(dataset, conc)
    else:
        isl, osl = client["isl"].count(), client["osl"].count()
        usual = Load(lengths_name(isl, osl), conc, isl=isl, osl=osl)
    written = client.mapping()
    if usual.isl:
        written = without(written, ("isl",), ("osl",))
    load = read_load(written, usual)
    if kind != "sa-bench":
        reason = f"benchmark.type is {kind}, and govern's client stands in only for sa-bench"
        load = load._replace(unsupported=(*load.unsupported, reason))
    return load


READER = SrtSlurm
