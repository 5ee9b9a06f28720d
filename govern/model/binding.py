"""Bind a point to the one variant that serves it, and give that variant the point's values."""

from typing import Any

from govern.model import engines
from govern.model.rows import Row, worker_gpus
from govern.model.variants import RecipeError, Variant
from govern.settings.scenarios import AGENTIC, FIXED
from govern.yaml.document import dig, mapping, underlay

LABELS = {"CONC": "conc", "KV_OFFLOADING": "kv-offloading", "TOTAL_CPU_DRAM_GB": "total-cpu-dram-gb"}
"""The client variables by which a variant says which points it serves, and the job field of each."""

_RANDOM_RANGE_RATIO = "0.8"


def choose(variants: list[Variant], row: Row, job: dict[str, Any], agentic_client: str) -> Variant:
    if row.multinode or "tp" not in job:
        if len(variants) != 1:
            raise RecipeError(f"it gives {len(variants)} variants, and the row must select one")
        return variants[0]
    labelled = [variant for variant in variants if _serves_concurrency(variant, job)]
    if not labelled:
        raise RecipeError(f"no variant serves concurrency {job['conc']}")
    tested = [(variant, disagreements(variant.body, row, job, agentic_client)) for variant in labelled]
    passing = [variant for variant, reasons in tested if not reasons]
    if len(passing) == 1:
        return passing[0]
    if passing:
        raise RecipeError(f"several variants fit: {', '.join(variant.selector for variant in passing)}")
    nearest, reasons = min(tested, key=lambda pair: len(pair[1]))
    raise RecipeError(f"no variant fits; {nearest.selector or 'the recipe'} has {', '.join(reasons)}")


def _serves_concurrency(variant: Variant, job: dict[str, Any]) -> bool:
    return str(mapping(variant.body, "benchmark", "env").get("CONC", job["conc"])) == str(job["conc"])


def disagreements(body: dict[str, Any], row: Row, job: dict[str, Any], agentic_client: str) -> list[str]:
    """Why a variant cannot serve a single-node point."""
    roles = engines.roles(body)
    if list(roles) != ["agg"]:
        return [f"the roles [{', '.join(roles)}] instead of agg alone"]
    role = roles["agg"]
    engine = engines.recipe_engine(body, job["framework"])
    env = mapping(body, "benchmark", "env")
    compared = [
        ("engine", engine, engines.framework_engine(job["framework"])),
        ("nodes", dig(body, "roles", "agg", "nodes"), 1),
        ("workers", role.workers, 1),
        ("gpus", role.gpus, worker_gpus(job)),
        *((name, env.get(name), job.get(field)) for name, field in LABELS.items()),
    ]
    if engine == "sglang":
        compared.append(
            ("data-parallel-size", role.size("data-parallel-size"), job["tp"] if job["dp-attn"] else 1)
        )
    reasons = [
        f"{name} {stated} (the point has {wanted})"
        for name, stated, wanted in compared
        if None not in (stated, wanted) and str(stated) != str(wanted)
    ]
    reasons += topology_disagreements(engine, role, job)
    speculates = engines.role_speculation(engine, role) is not None
    if speculates != (job["spec-decoding"] != "none") and env.get("SPEC_DECODING") != job["spec-decoding"]:
        reasons.append(f"{'' if speculates else 'no '}speculation (the row says {job['spec-decoding']})")
    if agentic_client:
        kind, command = dig(body, "benchmark", "type"), dig(body, "benchmark", "command")
        if kind not in (None, "custom"):
            reasons.append(f"benchmark.type {kind}")
        elif command and str(command).rstrip().endswith(agentic_client) != (row.scenario == AGENTIC):
            reasons.append("the client of another scenario")
    return reasons


def topology_disagreements(engine: str, role: engines.Role, worker: dict[str, Any]) -> list[str]:
    wanted = worker | {"expert-parallel": worker["ep"] > 1}
    return [
        f"{name} {_word(stated)} (the row has {_word(wanted[name])})"
        for name, stated in engines.parallelism(engine, role).items()
        if stated != wanted[name]
    ]


def _word(value: Any) -> str:
    return "unset" if value is None else str(value).lower()


def bound_values(body: dict[str, Any], row: Row, job: dict[str, Any]) -> dict[str, Any]:
    """What a recipe takes from its point, in the recipe's own shape."""
    values: dict[str, Any] = {
        "model": {"path": f"hf:{job['model']}", "container": job["image"], "precision": job["precision"]}
    }
    identity = {"model": {"repo": job["model"]}, "container": {"image": job["image"].replace("#", "/", 1)}}
    if declared := {part: value for part, value in identity.items() if part in mapping(body, "identity")}:
        values["identity"] = declared
    env: dict[str, str] = {}
    if row.scenario == FIXED:
        env |= {"ISL": str(job["isl"]), "OSL": str(job["osl"])}
    if not row.multinode:
        env |= {"MODEL": job["model"], "CONC": str(job["conc"])}
    if row.scenario == FIXED and not row.multinode:
        speculates = engines.speculation(engines.recipe_engine(body, job["framework"]), body) is not None
        env |= {"RANDOM_RANGE_RATIO": _RANDOM_RANGE_RATIO, "USE_CHAT_TEMPLATE": str(speculates).lower()}
    values["benchmark"] = {"env": env}
    if dig(body, "telemetry", "enabled"):
        values["benchmark"]["concurrencies"] = [job["conc"]]
    return values


def bind(body: dict[str, Any], row: Row, job: dict[str, Any]) -> dict[str, Any]:
    """The variant with the point's values wherever it states none of its own."""
    return underlay(
        bound_values(body, row, job), {key: value for key, value in body.items() if value is not None}
    )
