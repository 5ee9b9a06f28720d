"""InferenceX's format behind the reader interface. What the hook does not need is imported on demand."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from govern.engines.base import Speculation
from govern.formats.configs import WrittenConfig
from govern.formats.inferencex import golden, unread
from govern.formats.inferencex.origins import origins_of
from govern.formats.inferencex.points import config_points
from govern.formats.inferencex.runners import read_runner
from govern.formats.reader import (
    FirstScheme,
    FoundLayout,
    ImageMention,
    ImageUse,
    Inspection,
    MatrixOrder,
    Reader,
)
from govern.formats.sources import Sources
from govern.git.trees import Tree
from govern.model.faults import Fault
from govern.model.origins import DERIVED
from govern.model.points import Golden, Point
from govern.support.cache import Cache
from govern.yaml.document import Keys, leaves

_IMAGE_KEY = re.compile(r"(?:.*[_-])?(?:image|container)", re.IGNORECASE)
_IMAGE_USES: dict[Keys, ImageUse] = {
    ("model", "container"): "engine",
    ("identity", "container", "image"): "identity",
}


class InferenceX(Reader):
    has_changelog = True
    has_matrix = True

    def points(self, sources: Sources, config: WrittenConfig) -> list[Point]:
        return config_points(sources, self.settings, config)

    def discover(self, cache: Cache, tree: Tree) -> FoundLayout | None:
        from govern.formats.inferencex.discovery import Discovery

        return Discovery(cache, tree).find(self.layout)

    def possible_inputs(self, sources: Sources, config: WrittenConfig) -> dict[str, str]:
        return unread.possible_inputs(sources, config)

    def part(self, document: Any, subject: str) -> Any:
        return tuple(read_runner(document, subject))

    def faults(self, rule: str, inspection: Inspection) -> Iterator[Fault]:
        from govern.formats.inferencex.checks import CHECKS

        for check in CHECKS.get(rule, ()):
            yield from check(inspection)

    def golden_length(self, sources: Sources, point: Point, speculation: Speculation) -> Golden | None:
        return golden.look_up(sources, point.labels.model, speculation)

    def image_mentions(self, point: Point) -> Iterator[ImageMention]:
        recipe = origins_of(point).recipe
        if recipe is None:
            return
        for keys, value in leaves(recipe.variant.body):
            if isinstance(value, str) and _IMAGE_KEY.fullmatch(str(keys[-1])):
                layer, path, at = recipe.origin(keys)
                if layer != DERIVED:
                    yield ImageMention(value, path, at, _IMAGE_USES.get(keys, "other"))

    def job_variables(self, point: Point, concurrencies: Sequence[int]) -> dict[str, str]:
        from govern.formats.inferencex import environment

        return environment.workflow_variables(point, concurrencies)

    def cluster_recipe(self, point: Point, concurrencies: Sequence[int]) -> dict[str, Any]:
        from govern.formats.inferencex import environment

        return environment.bound_recipe(point, concurrencies)

    def matrix(self, order: MatrixOrder) -> dict[str, Any]:
        from govern.formats.inferencex import matrix

        return matrix.sweep_matrix(order, self.settings.values["evals"])

    def trimmed(self, points: Sequence[Point]) -> list[Point]:
        from govern.formats.inferencex import matrix

        return matrix.trimmed(points)

    def result_fields(self, point: Point) -> dict[str, Any]:
        from govern.formats.inferencex.result_fields import result_fields

        return result_fields(point)

    def published_fingerprint(self, point: Point) -> str:
        from govern.formats.inferencex import matrix

        return matrix.recipe_fingerprint(point)

    def first_scheme(self, point: Point) -> FirstScheme | None:
        from govern.formats.inferencex import scheme1

        return FirstScheme(scheme1.fingerprint(point), scheme1.applied_load(point))
