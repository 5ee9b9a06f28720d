"""What keeps a point from running: something in the point, or something that this host lacks."""

import os
from functools import cache, cached_property

from govern.changes.snapshot import Snapshot
from govern.model import engines
from govern.model.points import Point
from govern.model.sources import Sources
from govern.shell.reach import is_shell
from govern.support import placeholders
from govern.sweep import launches
from govern.sweep.launches import Means
from govern.sweep.loads import CannotRun
from govern.yaml.document import leaves
from govern_runner import gpus, host, hub
from govern_runner.job import Job, Launch, Script, Serve, Srtctl


def require_settled(point: Point, side: Snapshot) -> None:
    """A value that is still to be filled in would waste the hardware, or be published as it stands."""
    written = leaves({"row": point.inputs["row"], "recipe": point.inputs["recipe"]})
    found = [
        (next(key for key in reversed(keys) if isinstance(key, str)), value)
        for keys, value in written
        if isinstance(value, str) and placeholders.in_value(value)
    ]
    found += [
        (f"{name} in {path}", value)
        for path in filter(is_shell, (script.path for script in point.scripts))
        for name, value, _ in Sources(side.answers).script(path)["assignments"]
        if placeholders.in_assignment(value)
    ]
    for name, value in found:
        raise CannotRun(f"{name} is still a placeholder ({value:.100}); fill it in")


class Host:
    def __init__(self, means: Means) -> None:
        self._means = means
        self._digests = cache(host.image_digest)

    def obstacle(self, job: Job, point: Point) -> str | None:
        launch = job.starts[0].launch
        if not self._means.slurm:
            if launches.asks_slurm(launch):
                return f"{launches.why_slurm(point)}, which needs --executor slurm"
            return host.refusal(job, self._devices if job.hardware and job.hardware.gpus else [])
        # The rest is for the compute node to judge.
        programs = ["sbatch", "squeue", *(["srtctl"] if isinstance(launch, Srtctl) else [])]
        return next((f"{program} is not on PATH" for program in programs if not host.which(program)), None)

    def image_digest(self, launch: Launch) -> str | None:
        """What the launch's tag stands for here."""
        here = isinstance(launch, Serve | Script) and not self._means.slurm and launch.container
        return self._digests(here) if here else None

    def model_revision(self, point: Point) -> str | None:
        """The commit that an engine here would load, as far as this host's cache tells."""
        if self._means.slurm or self._means.endpoint:
            return None
        role = engines.roles(point.recipe.body).get("agg") if point.recipe else None
        revision = role.arg("revision") if role else None
        env = role.env if role and point.image.startswith("pypi:") else {}
        names = {**os.environ, **{name: str(value) for name, value in env.items()}}
        return hub.cached_revision(point.job["model"], revision and str(revision), names)

    @cached_property
    def _devices(self) -> list[gpus.Gpu]:
        return gpus.visible()
