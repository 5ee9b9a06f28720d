"""A job's folder: the one channel between a job and whoever follows it, now or after a crash."""

import os
import secrets
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from govern_runner.job import Job, Outcome


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def create(cls, parent: Path) -> "JobFolder":
        path = parent.resolve() / f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}"
        # The job holds the recipe's environment, which may include a key.
        path.mkdir(parents=True, mode=0o700)
        return cls(path)

    @property
    def name(self) -> str:
        """Unique, and used for the job's container and its Slurm job."""
        return f"govern-{self.path.name}"

    @property
    def log(self) -> Path:
        return self.path / "runner.log"

    @cached_property
    def job(self) -> Job:
        return Job.model_validate_json((self.path / "job.json").read_bytes())

    def write_job(self, job: Job) -> None:
        self._write("job.json", job.model_dump_json(indent=2))

    def record(self, outcome: Outcome) -> None:
        self._write(f"outcome-{outcome.id}.json", outcome.model_dump_json(indent=2))

    def outcome(self, id: str) -> Outcome | None:
        try:
            return Outcome.model_validate_json((self.path / f"outcome-{id}.json").read_bytes())
        except FileNotFoundError:
            return None

    def report(self, activity: str) -> None:
        self._write("activity", activity, durable=False)

    def activity(self) -> str | None:
        try:
            return (self.path / "activity").read_text(encoding="utf-8")
        except OSError:
            return None

    def mark(self, state: str) -> None:
        (self.path / state).touch()

    def marked(self, state: str) -> bool:
        return (self.path / state).exists()

    def _write(self, name: str, text: str, *, durable: bool = True) -> None:
        draft = self.path / f".{name}.{os.getpid()}"
        with draft.open("w", encoding="utf-8") as stream:
            stream.write(text)
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        draft.replace(self.path / name)
