"""A sweep's live progress, on standard error."""

import re
import sys
import time
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from govern.cli.common import progress
from govern.output import sweep
from govern.output.report.wording import one_line
from govern.sweep.filing import FinishedRun
from govern.sweep.plan import Plan

_HEARTBEAT_SECONDS = 60


class Progress:
    """A terminal gets a line for each job, redrawn. A log gets a line when a job's stage changes."""

    def __init__(self, plan: Plan) -> None:
        self._total = plan.runs_to_make
        if self._total:
            progress(sweep.opening(plan))
        self._done = 0
        self._began = time.monotonic()
        self._console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)
        self._live: Live | None = None
        if sys.stderr.isatty():
            self._live = Live(console=self._console, transient=True)
        self._said: dict[str, tuple[str, float]] = {}

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._live:
            self._live.stop()

    def activity(self, doing: dict[str, str]) -> None:
        now = time.monotonic()
        if self._live:
            self._live.update(Text("\n".join(self._line(text) for text in doing.values())))
            return
        for job, text in doing.items():
            stage = re.sub(r": \d+(/\d+| s in)$", "", text)
            before, then = self._said.get(job, ("", now))
            if stage != before or now - then > _HEARTBEAT_SECONDS:
                self._said[job] = stage, now
                self._console.print(self._line(text))

    def finished(self, done: FinishedRun, *, counted: bool) -> None:
        self._done += counted
        self._console.print(self._line(sweep.finished_line(done)))

    def _line(self, text: str) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        return f"[{self._done}/{self._total} {minutes}:{seconds:02}] {one_line(text)}"
