"""The interface between a repository format and the rest of govern.

A reader must define `points`. Every other method has an answer that suits a plain format.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from govern.engines.base import Speculation
from govern.formats.configs import Config, WrittenConfig
from govern.formats.files import InputFiles
from govern.formats.masters import Master, Piece, read_master
from govern.formats.sources import Sources
from govern.git.trees import Tree
from govern.model.faults import Fault
from govern.model.load import Load
from govern.model.points import Golden, Point
from govern.settings.load import Settings
from govern.support.cache import Cache
from govern.support.errors import GovernError
from govern.yaml.document import Keys, leaves

ImageUse = Literal["engine", "identity", "other"]
"""`engine` and `identity` repeat the config's image. An identity is spelled as Docker reports it."""


class Inspection(Protocol):
    """What a change touches in one tree, for a reader to find fault with."""

    @property
    def sources(self) -> Sources: ...
    @property
    def policy(self) -> Mapping[str, Any]: ...
    @property
    def pieces(self) -> Mapping[str, Piece]: ...
    @property
    def configs(self) -> Sequence[Config]: ...
    @property
    def points(self) -> Sequence[Point]: ...
    @property
    def files(self) -> Sequence[str]: ...


class ImageMention(NamedTuple):
    """A value that may be an image, in a file that defines a point."""

    text: str
    path: str
    keys: Keys
    use: ImageUse


class FoundLayout(NamedTuple):
    """What `govern init` writes into govern.toml."""

    preset: str
    layout: dict[str, Any]


class FirstScheme(NamedTuple):
    """A point as the releases with fingerprint scheme 1 saw it."""

    fingerprint: str
    load: Load
    """What their own client sent."""


class EvalBatch(NamedTuple):
    """Points among which accuracy evals are chosen together."""

    points: Sequence[Point]
    every: bool
    """Evaluate all that can be evaluated, and not the usual few."""
    min_prefill_ep: int


class MatrixOrder(NamedTuple):
    """What a sweep matrix is to hold."""

    points: Sequence[Point]
    evals: Sequence[EvalBatch]
    base: str
    head: str
    entries: Sequence[Any]
    """The new changelog entries, as data."""
    of_change: bool
    """Whether the change decided on the points. Otherwise the user named them."""


class Reader(ABC):
    takes_given = False
    """Whether it asks `settings.given` for the image and the hardware. If not, `--image` is refused."""
    has_changelog = False
    """Whether a changelog is part of the format. If not, entries are asked for once there is one."""
    has_matrix = False
    """Whether it defines `matrix`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.layout = settings.layout

    @abstractmethod
    def points(self, sources: Sources, config: WrittenConfig) -> list[Point]:
        """Raises `Malformed` where the entry gives none. Every other file must be read through `sources`."""

    def discover(self, cache: Cache, tree: Tree) -> FoundLayout | None:
        """What `govern init` writes for a tree. None where that has no master of this format."""
        return None

    def read_master(self, cache: Cache, tree: Tree, path: str) -> Master:
        """The configs in one of the files that `layout.masters` names."""
        return read_master(cache, tree, path)

    def possible_inputs(self, sources: Sources, config: WrittenConfig) -> dict[str, str]:
        """Each file that might feed a config whose points cannot be told, with a hash of what it says."""
        files = InputFiles(sources)
        files.add_named(value for _, value in leaves(config.entry))
        return files.digests

    def part(self, document: Any, subject: str) -> Any:
        """What the runner list says about `subject`, as plain data. `Sources.runner_facts` asks for it."""
        return document

    def faults(self, rule: str, inspection: Inspection) -> Iterable[Fault]:
        """What only this format can get wrong, for the rule with that id."""
        return ()

    def golden_length(self, sources: Sources, point: Point, speculation: Speculation) -> Golden | None:
        """None where the repository keeps no acceptance lengths."""
        return None

    def image_mentions(self, point: Point) -> Iterable[ImageMention]:
        return ()

    def job_variables(self, point: Point, concurrencies: Sequence[int]) -> dict[str, str]:
        """What a launch script or a cluster's job is given. A multi-node job runs several concurrencies."""
        return {"RESULT_FILENAME": "govern_result", **point.launch.env}

    def cluster_recipe(self, point: Point, concurrencies: Sequence[int]) -> dict[str, Any]:
        """The point as a recipe for srt-slurm, which starts what one engine process cannot be."""
        from govern.formats.srt_slurm.writing import write_recipe

        return write_recipe(point.launch, point.load, concurrencies)

    def matrix(self, order: MatrixOrder) -> dict[str, Any]:
        """The input of the repository's own workflow."""
        raise GovernError(f"the format {self.layout.reader} has no sweep matrix", "use --format json")

    def trimmed(self, points: Sequence[Point]) -> list[Point]:
        """The points of a matrix that only tries each deployment out, at its lowest concurrency."""
        lowest: dict[tuple[str, str], Point] = {}
        for point in sorted(points, key=lambda point: point.conc):
            lowest.setdefault((point.config, point.shape), point)
        return [point for point in points if lowest[point.config, point.shape] is point]

    def result_fields(self, point: Point) -> dict[str, Any]:
        """The fields by which a row of imported or exported results names a point."""
        fields = {
            "hw": point.launch.hardware.label,
            "conc": point.conc,
            "image": point.image,
            "model": point.launch.model,
            "isl": point.load.isl,
            "osl": point.load.osl,
        }
        return {name: value for name, value in fields.items() if value is not None}

    def published_fingerprint(self, point: Point) -> str:
        """The hash by which the repository's own results name a point."""
        return point.fingerprint

    def first_scheme(self, point: Point) -> FirstScheme | None:
        """None for a format that no release with fingerprint scheme 1 could read."""
        return None
