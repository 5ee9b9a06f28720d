"""What provides a point's image here: a package on the host, or a container runtime."""

import re
from fnmatch import fnmatchcase
from typing import Any

from govern.engines import engine_named
from govern.model import reference
from govern.sweep.execution import Execution
from govern.sweep.loads import CannotRun
from govern_runner import host
from govern_runner.job import Container, PackagePin, Runtime


def software(image: str, execution: Execution, *, may_stand_in: bool) -> dict[str, Any]:
    """The `pin` or the `container` of a start. Neither, where the host's own engine stands in."""
    if image.startswith("pypi:"):
        return {"pin": _pin(image)}
    runtime = _runtime(execution)
    if may_stand_in and execution.substitute and not execution.slurm and host.runtime_problem(runtime):
        return {}
    settings = execution.settings
    container = Container(
        runtime=runtime,
        image=_spelled(image, runtime),
        mounts=tuple(settings.mounts),
        args=tuple(settings.container_args),
        workspace_mount=_workspace_mount(image, settings.workspace_mounts),
        remap_root=settings.remap_root,
    )
    return {"container": container}


def for_enroot(image: str) -> str:
    """enroot 3 refuses `@sha256:`. Any other name stays, since it may be a cluster's alias."""
    if "@" not in image:
        return image
    return _spelled(image, "pyxis")


def _workspace_mount(image: str, mounts: dict[str, str]) -> str:
    for pattern, place in mounts.items():
        if fnmatchcase(image, pattern):
            return place
    return "/workspace"


def _pin(image: str) -> PackagePin:
    pinned = re.fullmatch(reference.PYPI, image)
    if pinned is None:
        raise CannotRun(f"the image {image} pins no version; write it as pypi:NAME==VERSION")
    package, version = pinned.groups()
    engine = engine_named(package)
    if not engine.program:
        return PackagePin(package=package, version=version)
    return PackagePin(
        package=package, version=version, program=engine.program[0], version_args=engine.version_args
    )


def _runtime(execution: Execution) -> Runtime:
    if execution.settings.container != "auto":
        return execution.settings.container
    usual: Runtime = "docker"
    if execution.slurm:
        usual = "pyxis"
    if host.which("apptainer") and host.runtime_problem(usual):
        return "apptainer"
    return usual


def _spelled(image: str, runtime: Runtime) -> str:
    parsed = reference.parse(image)
    if parsed is None:
        return image
    on_docker_hub = parsed.registry == reference.DOCKER_HUB
    name = parsed.name
    if on_docker_hub:
        name = parsed.path
    # Only docker takes a tag and a digest together, and the digest is what pins.
    if runtime == "docker" and parsed.tag and parsed.digest:
        return f"{name}:{parsed.tag}@{parsed.digest}"
    version = f":{parsed.tag or 'latest'}"
    if parsed.digest:
        version = f"@{parsed.digest}"
    if runtime == "docker":
        return name + version
    if runtime == "apptainer":
        return f"docker://{name}{version}"
    if not on_docker_hub:
        name = f"{parsed.registry}#{parsed.path}"
    return name + version.replace("@", ":")
