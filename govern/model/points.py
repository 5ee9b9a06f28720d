"""A point, and the names that it goes by."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from govern.model.golden import Golden
from govern.model.rows import ROLES, Row
from govern.model.variants import Variant
from govern.settings.scenarios import AGENTIC, FIXED
from govern.support.hashing import hash_value

_NAMED_LENGTHS = {(1024, 1024): "1k1k", (8192, 1024): "8k1k"}
_SIZE_WORDS = {"pp": "pp", "ep": "ep", "dcp-size": "dcp", "pcp-size": "pcp", "dwdp-size": "dwdp"}


class Recipe(NamedTuple):
    path: str
    variant: Variant
    """The variant as written, on top of the shared blocks."""
    body: dict[str, Any]
    """The variant with the point's model, image and lengths bound into it."""
    engine: str
    shared_blocks: tuple[str, ...]


class Script(NamedTuple):
    """A file that runs, or that something which runs reads."""

    path: str
    digest: str


class Problem(NamedTuple):
    """Why what a point runs cannot be told."""

    message: str
    certain: bool
    """False where the input may live outside the repository."""
    name: str = ""
    """The recipe or script that was not found."""


@dataclass(slots=True, eq=False, repr=False)
class Point:
    """One measurement: a row of a config at one concurrency, with all that it would run."""

    id: str
    config: str
    scenario: str
    conc: int
    image: str
    fingerprint: str
    inputs: dict[str, Any]
    """What the fingerprint hashes."""
    job: dict[str, Any]
    """The fields of a sweep-matrix job, with `conc` as this point's own."""
    row: Row
    reference: str | None
    """The recipe as the row names it, with any selector."""
    recipe: Recipe | None
    launch_scripts: tuple[str, ...]
    """The script that each of the runner's launchers would start."""
    scripts: tuple[Script, ...]
    shared: tuple[str, ...]
    """The launchers and shared files that it is known to reach."""
    golden: Golden | None
    """Set where the launcher injects an acceptance length."""
    unresolved: tuple[str, ...]
    """Inputs whose content could not be seen."""
    problems: tuple[Problem, ...]

    def __repr__(self) -> str:
        return f"<Point {self.id}>"

    def to_json(self) -> dict[str, Any]:
        fields = ("id", "config", "scenario", "conc", "image", "fingerprint")
        return {name: getattr(self, name) for name in fields} | {"unresolved": list(self.unresolved)}

    @property
    def workload(self) -> str:
        return workload_name(self.scenario, self.job)

    @property
    def identity(self) -> str:
        """The id without its tie-breaker."""
        return self.config + self.id.removeprefix(self.config).partition("@")[0]


def distinct(points: Iterable[Point]) -> list[Point]:
    """A point that is written twice is measured once."""
    return list({point.id: point for point in points}.values())


def row_name(config: str, scenario: str, fields: dict[str, Any]) -> str:
    """What the ids of a row's points start with."""
    return f"{config}/{workload_name(scenario, fields)}/{shape_name(fields)}"


def workload_name(scenario: str, job: dict[str, Any]) -> str:
    if scenario == FIXED:
        return _length_name(job)
    return "agentic" if scenario == AGENTIC else _safe(f"video-{_stem(job['spec'])}-{job['set']}")


def shape_name(job: dict[str, Any]) -> str:
    if "prefill" in job:
        words = [
            f"{role[0]}{job[role]['num-worker']}x{_worker_name(job[role])}"
            for role in ROLES
            if job[role]["num-worker"]
        ]
    else:
        words = [_worker_name(job) if "tp" in job else f"gpus{job['gpus']}"]
    words += [
        job["spec-decoding"],
        job.get("kv-offloading", "none"),
        job.get("kv-offload-backend", {}).get("name"),
    ]
    return _safe("-".join(str(word) for word in words if word not in (None, "none")))


def _worker_name(worker: dict[str, Any]) -> str:
    sizes = "".join(f"{word}{worker[size]}" for size, word in _SIZE_WORDS.items() if worker.get(size, 1) != 1)
    hardware = f".{worker['hardware']}" if "hardware" in worker else ""
    return f"tp{worker['tp']}{sizes}{'dpa' if worker['dp-attn'] else ''}{hardware}"


def break_ties(points: list[Point]) -> None:
    """Tell apart points of one config that share an identity: by recipe, and failing that by their rows."""
    for describe in (_recipe_name, _row_hash, lambda point: hash_value(point.reference)[:6]):
        tied = defaultdict(list)
        for point in points:
            tied[point.id].append(point)
        for group in tied.values():
            if len(group) > 1 and len(set(names := [describe(point) for point in group])) > 1:
                for point, name in zip(group, names, strict=True):
                    point.id += f"@{name}" if name else ""


def _recipe_name(point: Point) -> str:
    path, _, selector = (point.reference or "").partition(":")
    return _safe(f"{_stem(path)}.{selector.removeprefix('zip_').removeprefix('override_')}").strip(".")


def _row_hash(point: Point) -> str:
    """Only the row's own fields, so that the id outlives an image bump."""
    own = ("prefill", "decode", "kv-offload-backend", "total-cpu-dram-gb", "duration", *point.row.own_fields)
    return hash_value({name: value for name, value in point.inputs["row"].items() if name in own})[:6]


def experiment_name(scenario: str, job: dict[str, Any]) -> str:
    """The `exp-name` of a sweep-matrix job."""
    prefix = job["model-prefix"]
    if scenario != AGENTIC:
        return f"{prefix}_{_length_name(job) if scenario == FIXED else 'video'}"
    offload = f"kv{job['kv-offloading']}"
    if backend := job.get("kv-offload-backend", {}).get("name"):
        offload += f"-{backend}"
    if "prefill" in job:
        workers = "_".join(f"{role[0]}{_experiment_worker(job[role])}" for role in ROLES)
        return f"{prefix}_{workers}_conc{job['conc']}" + ("" if offload == "kvnone" else f"_{offload}")
    speculation = "" if job["spec-decoding"] == "none" else f"_spec-{job['spec-decoding']}"
    return f"{prefix}_tp{job['tp']}_conc{job['conc']}_{offload}{speculation}"


def _experiment_worker(worker: dict[str, Any]) -> str:
    ep, dwdp = worker["ep"], worker.get("dwdp-size", 1)
    words = (
        f"ep{ep}" if ep != 1 else "",
        "dpa" if worker["dp-attn"] else "",
        f"dwdp{dwdp}" if dwdp != 1 else "",
    )
    return f"{worker['num-worker']}x{worker['tp']}{''.join(words)}"


def _length_name(job: dict[str, Any]) -> str:
    return _NAMED_LENGTHS.get((job["isl"], job["osl"]), f"{job['isl']}_{job['osl']}")


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _safe(text: str) -> str:
    """Ids are typed into shells."""
    return re.sub(r"[^\w.-]+", ".", text)
