"""What keeps a point from running: something in the point, or something that this host lacks."""

import os
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import Any

from govern.changes.snapshot import Snapshot
from govern.engines import engine_named
from govern.model.labels import Labels
from govern.model.launch import Launch
from govern.model.points import Point
from govern.shell.reach import is_shell
from govern.support import placeholders
from govern.sweep import launches
from govern.sweep.execution import Execution
from govern.sweep.loads import CannotRun
from govern.yaml.document import leaves, unnumbered
from govern_runner import gpus, host, hub
from govern_runner.job import Job, LaunchScript, Serve, Srtctl, StartMethod


def require_settled(point: Point, side: Snapshot) -> None:
    """A value that is still to be filled in would waste the hardware, or be published as it stands."""
    for name, value in (*_unsettled(point.labels, point.launch, side), *_placeholders(point.load.settings)):
        raise CannotRun(f"{name} is still a placeholder ({value:.100}); fill it in")


@lru_cache(maxsize=8)
def _unsettled(labels: Labels, launch: Launch, side: Snapshot) -> list[tuple[str, str]]:
    found = [*_placeholders(dict(labels.stated)), *_placeholders(launch.inputs | {"unseen": None})]
    for file in launch.files:
        if not is_shell(file.path):
            continue
        for name, value, _ in side.sources().script(file.path)["assignments"]:
            if placeholders.in_assignment(value):
                found.append((f"{name} in {file.path}", value))
    return found


def _placeholders(settings: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for keys, value in leaves(settings):
        if isinstance(value, str) and placeholders.in_value(value):
            yield str(unnumbered(keys)[-1]), value


class Host:
    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self._digests = cache(host.image_digest)
        self._revisions = cache(self._cached_revision)

    def obstacle(self, job: Job, point: Point) -> str | None:
        method = job.starts[0].launch
        if self.execution.slurm:
            return _missing_slurm_program(method)  # The rest is for the compute node to judge.
        if launches.asks_slurm(method):
            return f"{launches.why_cluster(point)}, which needs --executor slurm"
        if job.needs_gpus:
            return host.refusal(job, self._gpus)
        return host.refusal(job, [])

    def image_digest(self, method: StartMethod) -> str | None:
        """What the image's tag stands for here."""
        if self.execution.slurm or not isinstance(method, Serve | LaunchScript) or method.container is None:
            return None
        return self._digests(method.container)

    def model_revision(self, point: Point) -> str | None:
        """The commit that an engine here would load, as far as this host's cache tells."""
        if self.execution.slurm or self.execution.endpoint:
            return None
        return self._revisions(point.launch)

    @staticmethod
    def _cached_revision(launch: Launch) -> str | None:
        role = launch.roles.get("agg")
        variables = dict(os.environ)
        if role is None or launch.command:
            return hub.cached_revision(launch.model, None, variables)
        if launch.image.startswith("pypi:"):
            variables |= role.env
        return hub.cached_revision(launch.model, engine_named(role.engine).revision(role), variables)

    @cached_property
    def _gpus(self) -> list[gpus.Gpu]:
        return gpus.visible()


def _missing_slurm_program(method: StartMethod) -> str | None:
    programs = ["sbatch", "squeue"]
    if isinstance(method, Srtctl):
        programs.append("srtctl")
    for program in programs:
        if not host.which(program):
            return f"{program} is not on PATH"
    return None
