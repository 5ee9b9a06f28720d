"""A video row against its spec and its recipe."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from govern.formats.inferencex.inputs import find_video_spec
from govern.formats.inferencex.origins import origins_of
from govern.formats.reader import Inspection
from govern.formats.sources import Sources
from govern.formats.srt_slurm.recipes import Recipe
from govern.model.faults import Fault, point_fault
from govern.model.points import Point
from govern.settings.scenarios import VIDEO
from govern.support import placeholders
from govern.yaml.document import Keys, dig, dotted, leaves, mapping

_REFUSED: tuple[Keys, ...] = (
    ("roles",),
    ("model",),
    ("slurm",),
    ("telemetry",),
    ("resources", "gpus_per_node"),
)


def video_faults(inspection: Inspection) -> Iterator[Fault]:
    frameworks = inspection.policy["video-frameworks"]
    for point in inspection.points:
        if not frameworks or point.scenario != VIDEO:
            continue
        messages = [*_of_row(point, frameworks), *_of_spec(inspection.sources, point)]
        recipe = origins_of(point).recipe
        if recipe:
            messages += _of_recipe(recipe)
        for message in messages:
            yield point_fault(point, (), message, "correct the row, or its spec or recipe", per_point=False)


def _of_row(point: Point, frameworks: list[str]) -> Iterator[str]:
    if point.labels.framework not in frameworks:
        yield f"video runs on {' or '.join(frameworks)}, not on {point.labels.framework}"
    if "@sha256:" not in point.image and not placeholders.in_value(point.image):
        yield "a video config's image must be pinned by digest"


def _of_spec(sources: Sources, point: Point) -> Iterator[str]:
    fields = origins_of(point).fields
    path = find_video_spec(sources, fields["spec"])
    if path is None:
        yield f"there is no video spec {fields['spec']}"
        return
    spec = sources.yaml(path).value
    if fields["set"] not in mapping(spec, "sets"):
        yield f"{path} has no set {fields['set']}"
    models = [value for _, value in leaves(dig(spec, "model")) if value is not None]
    if models and point.launch.model not in models:
        yield f"{path} is not a spec for {point.launch.model}"


def _of_recipe(recipe: Recipe) -> Iterator[str]:
    folder, name = posixpath.split(recipe.path)
    if posixpath.basename(folder) != "video" or not re.fullmatch(r"agg-.+\.yaml", name):
        yield f"{recipe.path} must be called video/agg-<layout>.yaml"
    if recipe.variant.block:
        yield f"{recipe.path} must be a plain recipe, without `base`"
    for keys in _REFUSED:
        if dig(recipe.document, *keys) is not None:
            yield f"{recipe.path} sets {dotted(keys)}, which a video recipe may not"
    servers = _services_with_nodes(recipe.deployment.extras.get("services"))
    if len(servers) != 1:
        yield f"{recipe.path} has {len(servers)} services with `nodes`, and must have one"
    elif not re.fullmatch(r"[0-9a-f]{40}", str(dig(servers[0], "env", "VIDEO_RUNTIME_REVISION"))):
        yield f"the service in {recipe.path} needs a commit of 40 digits as VIDEO_RUNTIME_REVISION"


def _services_with_nodes(services: Any) -> list[Any]:
    if not isinstance(services, list):
        return []
    return [service for service in services if dig(service, "nodes")]
