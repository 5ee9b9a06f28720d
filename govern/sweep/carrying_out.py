"""Run a plan while a display shows it, for `resweep` and `bisect` alike."""

import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from threading import Event
from typing import Protocol

from govern.sweep.filing import FinishedRun
from govern.sweep.plan import Plan
from govern.sweep.running import Sweep


class Display(Protocol):
    """What shows a sweep as it goes."""

    def activity(self, doing: dict[str, str]) -> None: ...
    def finished(self, done: FinishedRun, *, counted: bool) -> None: ...


OpenDisplay = Callable[[Plan], AbstractContextManager[Display]]


def run_plan(sweep: Sweep, display: OpenDisplay, plan: Plan) -> bool:
    """Note each finished run in its point's plan. False if the sweep was stopped."""
    with display(plan) as shown:
        for done in sweep.run(plan.runnable, shown.activity, plan.spending):
            owner = plan.owner(done.measurement)
            if owner:
                owner.finished.append(done)
            shown.finished(done, counted=owner is not None)
    plan.note_refusals()
    return not sweep.stopping.is_set()


@contextmanager
def stopped_by_signals(stopping: Event) -> Iterator[None]:
    """The first signal stops the engines in order. A second leaves that to their guards."""

    def stop(*_: object) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt
        stopping.set()

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
