"""How a point's launch is started: by govern, by the repository's script, or by srt-slurm.

Everything that the runner is handed comes from the point's `Launch`, from its reader, or from this sweep's
options. So what is hashed is what runs.
"""

import io
import os
from collections.abc import Sequence
from pathlib import Path

from ruamel.yaml import YAML

from govern.changes.snapshot import Snapshot
from govern.engines import engine_named
from govern.engines.base import Engine
from govern.formats.files import SETUP_MOUNT
from govern.model.launch import Launch, Role
from govern.model.points import Point
from govern.settings.layout import Layout
from govern.settings.scenarios import VIDEO
from govern.sweep.execution import Execution
from govern.sweep.fabric import with_fabric
from govern.sweep.loads import CannotRun
from govern.sweep.settings import SweepSettings
from govern.sweep.software import software
from govern.sweep.srt_recipe import recipe_for_srtctl
from govern.sweep.workspace import in_project
from govern_runner import commands, gpus, slurm
from govern_runner.job import Devices, Endpoint, LaunchScript, Serve, ServerDialect, Srtctl, StartMethod
from govern_runner.redaction import secrets_in

_PORT = "PORT"
_WORKSPACE_MOUNT = "/govern-workspace"


def start_method(point: Point, side: Snapshot, execution: Execution, concs: Sequence[int]) -> StartMethod:
    """A multi-node deployment is started once for all of `concs`. Any other start ignores them."""
    launch, layout = point.launch, side.layout
    if execution.endpoint:
        return _endpoint(point, execution.endpoint)
    _require_runnable(point)
    if not launch.multinode:
        concs = [point.conc]
    if launch.multinode and (launch.scripts or not _has_recipe(point)):
        return LaunchScript(path=_launcher(point, layout), env=side.reader.job_variables(point, concs))
    if not _has_recipe(point):
        if not launch.scripts:
            raise CannotRun(_first_problem(point, "its recipe cannot be read"))
        path = in_project(launch.scripts[0], layout)
        env = side.reader.job_variables(point, concs)
        return LaunchScript(path=path, env=env, **software(point.image, execution, may_stand_in=False))
    if why_cluster(point):
        recipe = recipe_for_srtctl(point, side, concs, execution.settings.fabric)
        return Srtctl(recipe=recipe, env=side.reader.job_variables(point, concs))
    return _own_start(point, layout, execution)


def engine_command(point: Point) -> tuple[str, ...] | None:
    """The engine's own command, outside any container. None where govern does not start the engine."""
    if not point.launch.is_one_engine or point.scenario == VIDEO or point.refusal or why_cluster(point):
        return None
    return commands.bare(serving(point.launch.roles["agg"], point.launch.model), _PORT).shown()


def shown_command(method: StartMethod, devices: Devices | None) -> tuple[str, ...]:
    """The command that would run, with stand-ins for the port, the GPUs and the folders."""
    if isinstance(method, Endpoint):
        return ()
    if isinstance(method, Srtctl):
        return tuple(slurm.srtctl_command("recipe.yaml", "outputs"))
    imagined = []
    if devices:
        imagined = gpus.imagined(devices)
    return commands.build(method, commands.LaunchSite("NAME", _PORT, imagined, Path("WORKSPACE"))).shown()


def asks_slurm(method: StartMethod) -> bool:
    """Whether it gets its own nodes, so that govern reserves nothing for it."""
    if isinstance(method, LaunchScript):
        return method.pin is None and method.container is None
    return isinstance(method, Srtctl)


def why_cluster(point: Point) -> str | None:
    """Why one engine process that govern starts would not be the point's launch."""
    launch = point.launch
    if launch.multinode:
        return "it runs on several nodes"
    for role in launch.roles.values():
        if not engine_named(role.engine).program:
            return f"only srt-slurm can start {role.engine}"
    if launch.companion:
        return f"its recipe {launch.companion}"
    if list(launch.roles) != ["agg"]:
        return "it has no single engine"
    return None


def devices_for(point: Point, method: StartMethod, settings: SweepSettings) -> Devices | None:
    if isinstance(method, Endpoint) or asks_slurm(method):
        return None
    family = point.launch.hardware.family
    count = point.labels.gpus
    if family == "cpu":
        count = 0
    return Devices(family=family, gpus=count, device_name=settings.gpu_names.get(family))


def _has_recipe(point: Point) -> bool:
    launch = point.launch
    return bool(launch.roles or launch.extras) and not launch.command


def _require_runnable(point: Point) -> None:
    for problem in point.problems:
        if problem.certain:
            raise CannotRun(problem.message)
    if point.refusal:
        raise CannotRun(point.refusal)


def _first_problem(point: Point, otherwise: str) -> str:
    return next((problem.message for problem in point.problems), otherwise)


def _dialect(engine: Engine) -> ServerDialect:
    return ServerDialect(**engine.dialect._asdict())


def _endpoint(point: Point, url: str) -> Endpoint:
    launch = point.launch
    role = launch.roles.get("agg") or launch.decoding_role
    if role:
        engine = engine_named(role.engine)
    else:
        engine = engine_named(point.labels.framework)
    names = engine.default_names(launch.model)
    if role and role.is_known:
        names = engine.served_names(role) or names
    return Endpoint(url=url, dialect=_dialect(engine), model=launch.model, served_names=tuple(names))


def _own_start(point: Point, layout: Layout, execution: Execution) -> Serve:
    launch = point.launch
    role = launch.roles["agg"]
    fabric = execution.settings.fabric
    role = role._replace(
        args=with_fabric(role.args, fabric),
        config=with_fabric(role.config, fabric),
        env=with_fabric(role.env, fabric),
    )
    around = {
        "setup": _setup_script(launch, layout),
        "binds": _binds(point, layout),
        "mounts": _recipe_mounts(launch),
        **software(point.image, execution, may_stand_in=True),
    }
    return serving(role, launch.model).model_copy(update=around)


def serving(role: Role, model: str) -> Serve:
    """The start of one engine, with nothing around it."""
    engine = engine_named(role.engine)
    role = engine.standing_alone(role, model)
    config = ""
    if engine.config_flag:
        config = _config_text(role)
    return Serve(
        engine=engine.name,
        dialect=_dialect(engine),
        model=model,
        argv=tuple(engine.command(role, model)),
        config_flag=engine.config_flag,
        config=config,
        env=dict(role.env),
        served_names=tuple(engine.served_names(role) or engine.default_names(model)),
        revision=engine.revision(role),
        api_key=engine.api_key(role),
        api_key_variable=engine.api_key_variable,
        secrets=tuple(secrets_in(role.args)),
    )


def _config_text(role: Role) -> str:
    """As YAML 1.1, which engines read: there a bare `on` is true, and `1e-05` is text."""
    yaml = YAML(typ="safe", pure=True)
    yaml.version = (1, 1)
    text = io.StringIO()
    yaml.dump(dict(role.config), text)
    return text.getvalue()


def _setup_script(launch: Launch, layout: Layout) -> str | None:
    if launch.setup is None:
        return None
    if launch.setup.path is None:
        raise CannotRun(f"the setup script {launch.setup.name} is not in the repository")
    return in_project(launch.setup.path, layout)


def _binds(point: Point, layout: Layout) -> dict[str, str]:
    """Where a container must see the project, so that the engine and its setup find their files."""
    of_the_client = (point.load.trace_file, layout.path(point.load.prompt_file or ""))
    files = [file for file in point.launch.files if file.path not in of_the_client]
    if not files:
        return {}
    binds = dict.fromkeys([_WORKSPACE_MOUNT, *layout.mounts], ".")
    if layout.setup_scripts and not point.launch.setup:
        folder = layout.setup_scripts[0]
        if any(file.path.startswith(f"{folder}/") for file in files):
            binds[SETUP_MOUNT] = in_project(folder, layout)
    return binds


def _recipe_mounts(launch: Launch) -> tuple[str, ...]:
    mounts = launch.extras.get("extra_mount") or []
    if not isinstance(mounts, list) or not all(isinstance(mount, str) and ":" in mount for mount in mounts):
        raise CannotRun("extra_mount must be a list of `host:inside`")
    return tuple(mounts)


def _launcher(point: Point, layout: Layout) -> str:
    """As in the workflow, RUNNER_NAME picks among the launchers that a label reaches."""
    found = [path for path in point.shared if layout.is_launcher(path)]
    name = os.environ.get("RUNNER_NAME", "").partition("_")[0]
    named = layout.launcher.replace("{launcher}", name)
    if named in found:
        found = [named]
    if not found:
        raise CannotRun(_first_problem(point, "its runner has no launcher"))
    if len(found) > 1:
        raise CannotRun(f"its runner has the launchers {', '.join(found)}; set RUNNER_NAME to pick one")
    return in_project(found[0], layout)
