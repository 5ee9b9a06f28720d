"""Where and how a sweep runs its points, as against what they run."""

from dataclasses import dataclass
from pathlib import Path

from govern.changes.project import Project
from govern.sweep.settings import SweepSettings

RUNNER_MODULES = ("aiohttp", "huggingface_hub", "numpy", "orjson", "psutil", "rich", "tokenizers", "uvloop")
"""What the `sweep` extra brings."""


@dataclass(frozen=True)
class Execution:
    """Where and how this sweep runs its points."""

    settings: SweepSettings
    slurm: bool = False
    endpoint: str | None = None
    substitute: bool = False
    share_gpus: bool = False


def work_folder(project: Project, settings: SweepSettings) -> Path:
    if settings.work_dir:
        return project.repository.top / Path(settings.work_dir).expanduser()
    return project.repository.git_dir / "govern-sweeps"
