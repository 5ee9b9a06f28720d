"""What the formats have in common in which one entry states a whole benchmark, with no labels beside it.

Their labels follow from the launch, their image and hardware may be given at run time, and a point is known
by its id alone.
"""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from govern.engines import engine_named
from govern.formats.configs import Malformed, WrittenConfig
from govern.formats.fields import Field
from govern.formats.reader import Inspection, Reader
from govern.formats.sources import Sources
from govern.model import values
from govern.model.faults import Fault, point_fault
from govern.model.labels import Labels, Topology
from govern.model.launch import Launch, Role
from govern.model.load import Load
from govern.model.origins import DEFAULT, Origin, Origins
from govern.model.points import Point
from govern.settings.given import Choice
from govern.settings.load import FILE
from govern.support import limits
from govern.yaml.document import Keys

_JSON_START = re.compile(r"'?\{(?![{%#])")
"""A chat template starts with a brace too."""
_PRECISIONS = ("fp4", "fp8", "int4", "int8", "bf16", "fp16")
_NEVER_STATED = {("multinode",), ("load", "scenario"), ("load", "trace_format"), ("load", "client_args")}
_PER_CONC = {("load", "requests_per_conc"), ("load", "warmups_per_conc")}
_SIZES = ("tp", "pp", "ep", "dcp", "pcp", "dp_attention")


class StandaloneReader(Reader):
    takes_given = True

    @abstractmethod
    def each_point(self, sources: Sources, config: WrittenConfig) -> Iterator[Point]:
        """One at a time, so that an entry with too many is refused before they are all made."""

    def mismatches(self, inspection: Inspection) -> Iterable[Fault]:
        """Where two parts of an entry contradict each other."""
        return ()

    def points(self, sources: Sources, config: WrittenConfig) -> list[Point]:
        return _listed(self.each_point(sources, config))

    def faults(self, rule: str, inspection: Inspection) -> Iterator[Fault]:
        if rule == "schema":
            yield from broken_json(inspection.points)
        if rule == "recipe-mismatch":
            yield from self.mismatches(inspection)


class Places(Origins):
    """Origins from a table. A field is where the longest of its leading parts that is listed is."""

    def __init__(self, config: WrittenConfig, places: Mapping[Keys, Origin] | None = None) -> None:
        super().__init__(config.path, config.key)
        self._config = config
        self._places = dict(places or {})

    def origin_of(self, written: Field) -> Origin:
        """For a value of an entry that was cut from its master. The entry's parts are its layers."""
        layer = DEFAULT
        if written.is_set:
            layer = str(written.keys[0])
        return Origin(layer, self.master, (self.config, *written.keys))

    def add_field(self, field: Keys, written: Field) -> None:
        self._places[field] = self.origin_of(written)

    def add_origin(self, field: Keys, origin: Origin) -> None:
        self._places[field] = origin

    def add_choice(self, name: str, choice: Choice, origin: Origin | None = None) -> None:
        """`origin` is where the file states it, if it does."""
        if choice.layer:
            self.add_origin((name,), Origin(choice.layer, self.master, (self.config,)))
        elif origin:
            self.add_origin((name,), origin)

    def copy(self) -> "Places":
        return Places(self._config, self._places)

    def name(self, field: Keys) -> Keys | None:
        if self._is_hidden(field):
            return None
        if field[0] == "extras":
            return field[1:] or None
        return field

    def _is_hidden(self, field: Keys) -> bool:
        if field[0] == "labels" or field in _NEVER_STATED:
            return True
        # A count for each place in flight means nothing beside a count of all.
        return field in _PER_CONC and ("load", "requests") in self._places

    def origin(self, field: Keys) -> Origin:
        for length in range(len(field), 0, -1):
            if field[:length] in self._places:
                return self._places[field[:length]]
        own = self._places.get((), super().origin(field))
        if field:
            return own._replace(layer=DEFAULT)
        return own


def shell_words(field: Field, text: str) -> list[str]:
    """`text` is the field's value, as a shell is handed it."""
    import shlex  # The hook needs it only in the formats that have such fields.

    try:
        return shlex.split(text)
    except ValueError as error:
        raise field.malformed(f"cannot be split into words: {str(error).lower()}") from None


def topology_of(role: Role, gpus: int, workers: int = 1) -> Topology:
    sizes: dict[str, Any] = engine_named(role.engine).parallelism(role)
    topology = Topology(gpus, workers, **{name: sizes[name] for name in _SIZES if sizes.get(name)})
    if sizes.get("expert_parallel"):
        return topology._replace(ep=topology.tp)
    return topology


def lone_labels(launch: Launch) -> Labels:
    """For one engine process, whose arguments alone say how many GPUs it takes."""
    role = launch.roles["agg"]
    gpus = engine_named(role.engine).gpus_taken(role)
    return labels_of(launch, {"agg": topology_of(role, gpus)}, role.engine)


def labels_of(launch: Launch, topologies: Mapping[str, Topology], engine: str, precision: str = "") -> Labels:
    """Without a `precision`, the model's name is searched for one."""
    model = launch.model.rstrip("/").rpartition("/")[2]
    if not precision:
        precision = next((word for word in _PRECISIONS if word in model.lower()), "")
    method = "none"
    role = launch.decoding_role
    speculation = role and engine_named(role.engine).speculation(role)
    if speculation:
        method = speculation.method
    return Labels(model, engine, topologies, precision, method, disaggregated="agg" not in topologies)


def broken_json(points: Iterable[Point]) -> Iterator[Fault]:
    """Flags whose value starts as JSON and is not. Splitting at a space, or a shell's quoting, does that."""
    for point in points:
        for role in point.launch.roles.values():
            for flag, value in role.args.items():
                first = next(iter(values.words(value)), "")
                if _JSON_START.match(first) and not isinstance(values.decode(first), dict):
                    message = f"the engine would get --{flag} {first:.60}, which is not valid JSON"
                    hint = "check its quotes and spaces; `govern show POINT` prints the command"
                    field = ("roles", role.name, "args", flag)
                    yield point_fault(point, field, message, hint, per_point=False)


def not_given(image: Choice, hardware: Choice) -> tuple[str, ...]:
    """For `Launch.unseen`."""
    choices = {"image": image, "hardware": hardware}
    return tuple(name for name, choice in choices.items() if not choice.value)


def request_for(missing: tuple[str, ...]) -> str | None:
    """For `Point.refusal`: a result must say what it was measured on."""
    if not missing:
        return None
    names = " and ".join(missing)
    options = " and ".join(f"--{name}" for name in missing)
    return f"its files do not give its {names}; pass {options}, or use [defaults] in {FILE}"


def named_point(
    name: str, launch: Launch, load: Load, labels: Labels, origins: Origins, refusal: str | None = None
) -> Point:
    """`name` tells it from its config's other points with the same workload and concurrency."""
    parts = (origins.config, load.name, name, f"c{load.conc}")
    point_id = "/".join(part for part in parts if part)
    return Point(point_id, origins.config, launch, load, labels, origins, refusal=refusal, named=True)


def _listed(points: Iterable[Point]) -> list[Point]:
    """The points within the limit. Each repeat of an id gets a number, since the repository runs it again."""
    found = list(islice(points, limits.POINTS_PER_CONFIG + 1))
    if len(found) > limits.POINTS_PER_CONFIG:
        raise Malformed((), f"has more points than the limit of {limits.POINTS_PER_CONFIG:,}")
    seen: Counter[str] = Counter()
    for point in found:
        seen[point.id] += 1
        if seen[point.id] > 1:
            point.id += f"@{seen[point.id]}"
    return found
