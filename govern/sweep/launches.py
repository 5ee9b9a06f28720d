"""How a point is started: by govern, by the repository's script, or by srt-slurm."""

import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from govern.images import reference
from govern.images.reference import PYPI
from govern.model import engines
from govern.model.points import Point, Recipe
from govern.model.rows import exported, gpu_family, job_gpus
from govern.settings.layout import Layout
from govern.settings.scenarios import FIXED, VIDEO
from govern.sweep import acceptance
from govern.sweep.environment import workflow_environment
from govern.sweep.loads import CannotRun
from govern.sweep.settings import SweepSettings
from govern.yaml.document import dig, mapping
from govern_runner import commands, gpus, host, slurm
from govern_runner.engines import ENGINES, serve_command, served_names
from govern_runner.job import Container, Endpoint, Hardware, Launch, Pin, Runtime, Script, Serve, Srtctl
from govern_runner.redaction import secrets_in

_PORT = "PORT"


@dataclass(frozen=True)
class Means:
    """What this sweep may use."""

    settings: SweepSettings
    slurm: bool = False
    endpoint: str | None = None
    substitute: bool = False


def engine_command(point: Point) -> tuple[str, ...] | None:
    """The engine's own command, outside any container. None where govern does not start the engine."""
    try:
        if point.recipe is None or point.scenario == VIDEO or _beyond_govern(point, point.recipe):
            return None
        launch = _serve(point, point.recipe, _runnable_body(point, point.recipe))
    except CannotRun:
        return None
    return commands.Command(
        serve_command(launch, _PORT), launch.env, [], secrets_in(launch.env, launch.args)
    ).shown()


def shown_command(launch: Launch, needs: Hardware | None) -> tuple[str, ...]:
    """The command that would run, with stand-ins for the port, the GPUs and the folders."""
    if isinstance(launch, Endpoint):
        return ()
    if isinstance(launch, Srtctl):
        return tuple(slurm.srtctl_command("recipe.yaml", "outputs"))
    site = commands.Site("NAME", _PORT, gpus.imagined(needs) if needs else [], Path("WORKSPACE"))
    return commands.build(launch, site).shown()


def launch(point: Point, layout: Layout, means: Means) -> Launch:
    recipe = point.recipe
    if means.endpoint:
        role = engines.roles(recipe.body).get("agg") if recipe else None
        return Endpoint(
            url=means.endpoint,
            engine=recipe.engine if recipe else engines.framework_engine(point.job["framework"]),
            model=point.job["model"],
            served_names=served_names(point.job["model"], role.args if role else {}),
        )
    if broken := [problem.message for problem in point.problems if problem.certain]:
        raise CannotRun(broken[0])
    if point.row.multinode and (recipe is None or point.launch_scripts):
        return Script(path=_launcher(point, layout), env=workflow_environment(point, [point.conc]))
    if recipe is None:
        if not point.launch_scripts:
            raise CannotRun(point.problems[0].message if point.problems else "its recipe cannot be read")
        path = _in_root(point.launch_scripts[0], layout)
        return Script(path=path, env=workflow_environment(point, [point.conc]), **_software(point, means))
    body = _with_fabric(_runnable_body(point, recipe), means.settings)
    if _beyond_govern(point, recipe):
        return _srtctl(point, body, layout)
    name = body.get("setup_script")
    setup = _setup_script(point, str(name)) if name else None
    if name and not setup:
        raise CannotRun(f"the setup script {name} is not in the repository")
    extra = {"setup": setup and _in_root(setup, layout), **_software(point, means)}
    return _serve(point, recipe, body).model_copy(update=extra)


def at_concurrencies(launch: Launch, point: Point, concurrencies: Sequence[int]) -> Launch:
    """A multi-node deployment is started once for several concurrencies."""
    if not (point.row.multinode and isinstance(launch, Srtctl | Script)):
        return launch
    update: dict[str, Any] = {"env": workflow_environment(point, concurrencies)}
    if isinstance(launch, Srtctl) and "concurrencies" in (client := mapping(launch.recipe, "benchmark")):
        update["recipe"] = launch.recipe | {"benchmark": client | {"concurrencies": list(concurrencies)}}
    return launch.model_copy(update=update)


def asks_slurm(launch: Launch) -> bool:
    """Whether the launch gets its own nodes, so that govern reserves nothing for it."""
    return isinstance(launch, Srtctl) or (isinstance(launch, Script) and "IS_MULTINODE" in launch.env)


def why_slurm(point: Point) -> str:
    return (point.recipe and _beyond_govern(point, point.recipe)) or "it runs on several nodes"


def hardware(point: Point, launch: Launch, settings: SweepSettings) -> Hardware | None:
    if isinstance(launch, Endpoint) or asks_slurm(launch):
        return None
    family = gpu_family(point.job["runner"])
    count = 0 if family == "cpu" else job_gpus(point.job)
    return Hardware(family=family, gpus=count, device_name=settings.gpu_names.get(family))


def start_timeout(point: Point, settings: SweepSettings) -> float:
    check = mapping(point.recipe.body, "health_check") if point.recipe else {}
    attempts = engines.whole_number(check.get("max_attempts"))
    interval = engines.whole_number(check.get("interval_seconds", 10))
    return attempts * interval if attempts and interval else settings.start_timeout


def _beyond_govern(point: Point, recipe: Recipe) -> str | None:
    """Why one engine process would not be the deployment that the recipe describes."""
    frontend = dig(recipe.body, "frontend", "type")
    if point.row.multinode:
        return "it runs on several nodes"
    if recipe.engine not in ENGINES:
        return f"only srt-slurm can start {recipe.engine}"
    if recipe.body.get("services"):
        return "its recipe starts services beside the engine"
    if frontend not in (None, recipe.engine):
        return f"its recipe puts {frontend} in front of the engine"
    return None


def _runnable_body(point: Point, recipe: Recipe) -> dict[str, Any]:
    if point.golden:
        if point.golden.length is None:
            raise CannotRun(f"its golden acceptance length is unknown: {point.golden.missing}")
        return acceptance.inject(recipe.body, recipe.engine, point.golden.length)
    asked = exported(point.job)
    if asked.get("SYNTHETIC_ACCEPTANCE") != "true" or not engines.speculation(recipe.engine, recipe.body):
        return recipe.body
    try:
        return acceptance.inject(recipe.body, recipe.engine, float(asked["SYNTHETIC_ACCEPTANCE_LENGTH"]))
    except (KeyError, ValueError):
        raise CannotRun("SYNTHETIC_ACCEPTANCE needs a number in SYNTHETIC_ACCEPTANCE_LENGTH") from None


def _with_fabric(value: Any, settings: SweepSettings) -> Any:
    if isinstance(value, dict):
        return {key: _with_fabric(item, settings) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_fabric(item, settings) for item in value]
    if isinstance(value, str) and value.startswith("@fabric."):
        if (name := value.removeprefix("@fabric.")) not in settings.fabric:
            raise CannotRun(f"its recipe uses {value}; set {name} under [sweep.fabric] in govern.toml")
        return settings.fabric[name]
    return value


def _serve(point: Point, recipe: Recipe, body: dict[str, Any]) -> Serve:
    role = engines.roles(body)["agg"]
    env = {name: str(value) for name, value in role.env.items() if value is not None}
    return Serve(engine=recipe.engine, model=point.job["model"], args=role.args, env=env)


def _srtctl(point: Point, body: dict[str, Any], layout: Layout) -> Srtctl:
    job = point.job
    # An older recipe names both by aliases that only one cluster's launcher knows.
    recipe = body | {
        "model": mapping(body, "model") | {"path": f"hf:{job['model']}", "container": job["image"]}
    }
    if name := exported(job).get("SRTCTL_SETUP_SCRIPT") or body.get("setup_script"):
        recipe["setup_script"] = name
        if setup := _setup_script(point, str(name)):
            # srt-slurm would look in its own checkout, and run another file than the fingerprint hashed.
            folder = setup.removesuffix(str(name))
            recipe["extra_mount"] = list(body.get("extra_mount") or []) + [
                f"$INFMAX_WORKSPACE/{_in_root(path, layout)}:/configs/{path.removeprefix(folder)}"
                for path, _ in point.scripts
                if path.startswith(folder)
            ]
    if point.scenario == FIXED and dig(body, "benchmark", "type") != "custom":
        recipe["benchmark"] = mapping(body, "benchmark") | {"concurrencies": [point.conc]}
    return Srtctl(recipe=recipe, env=workflow_environment(point, [point.conc]))


def _setup_script(point: Point, name: str) -> str | None:
    return next((path for path, _ in point.scripts if f"/{path}".endswith(f"/{name}")), None)


def _launcher(point: Point, layout: Layout) -> str:
    """As in the workflow, RUNNER_NAME picks among the launchers that a label reaches."""
    named = os.environ.get("RUNNER_NAME", "").partition("_")[0]
    found = [path for path in point.shared if layout.is_launcher(path)]
    if len(found) > 1:
        found = [path for path in found if path == layout.launcher.replace("{launcher}", named)] or found
    if not found:
        raise CannotRun(point.problems[0].message if point.problems else "its runner has no launcher")
    if len(found) > 1:
        raise CannotRun(f"its runner has the launchers {', '.join(found)}; set RUNNER_NAME to pick one")
    return _in_root(found[0], layout)


def _in_root(path: str, layout: Layout) -> str:
    return posixpath.relpath(f"/{path}", f"/{layout.root}")


def _software(point: Point, means: Means) -> dict[str, Any]:
    """The pin or the container of a launch."""
    if point.image.startswith("pypi:"):
        if not (pin := re.fullmatch(PYPI, point.image)):
            raise CannotRun(f"the image {point.image} pins no version; write it as pypi:NAME==VERSION")
        return {"pin": Pin(package=pin[1], version=pin[2])}
    runtime = _runtime(means)
    if means.substitute and point.recipe and not means.slurm and host.runtime_problem(runtime):
        return {}
    settings = means.settings
    image = _spelled(point.image, runtime)
    return {
        "container": Container(
            runtime=runtime, image=image, mounts=tuple(settings.mounts), args=tuple(settings.container_args)
        )
    }


def _runtime(means: Means) -> Runtime:
    if means.settings.container != "auto":
        return means.settings.container
    first: Runtime = "pyxis" if means.slurm else "docker"
    return "apptainer" if host.which("apptainer") and host.runtime_problem(first) else first


def _spelled(image: str, runtime: Runtime) -> str:
    parsed = reference.parse(image)
    if parsed is None:
        return image
    name = parsed.path if parsed.registry == reference.DOCKER_HUB else parsed.name
    # Only docker takes a tag and a digest together, and the digest is what pins.
    version = f"@{parsed.digest}" if parsed.digest else f":{parsed.tag or 'latest'}"
    if runtime == "docker":
        return f"{name}:{parsed.tag}{version}" if parsed.tag and parsed.digest else name + version
    if runtime == "apptainer":
        return f"docker://{name}{version}"
    registry = "" if parsed.registry == reference.DOCKER_HUB else f"{parsed.registry}#"
    return registry + parsed.path + version.replace("@", ":")
