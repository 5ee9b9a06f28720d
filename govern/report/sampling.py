"""From the stored runs of one curve to what is compared, with all that the curve's runs say about noise."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from govern.report.noise import NoisePool, Repeats
from govern.results.evidence import Evidence
from govern.results.records import Run

_Conditions = tuple[str | None, str]
"""Hardware and origin. Noise is known only from runs that agree in both."""


class CurveRuns:
    def __init__(self, evidence: Iterable[Evidence]) -> None:
        self._groups: dict[_Conditions, dict[str, Sequence[Run]]] = defaultdict(dict)
        """Runs of one fingerprint, by the id of the first, since twin points list the same runs."""
        self._repeats: dict[tuple[str, str], Repeats] = {}
        self._pools: dict[tuple[_Conditions, str], NoisePool] = {}
        for found in evidence:
            for runs in (found.base, found.head, *found.unpaired):
                if runs and _tells_noise(runs):
                    self._groups[_conditions(runs)].setdefault(runs[0].id, runs)

    def repeats(self, runs: Sequence[Run], key: str) -> Repeats:
        if not runs:
            return Repeats([])
        name = (runs[0].id, key)
        if name not in self._repeats:
            measured = [run for run in runs if run.metrics.get(key, 0) > 0]
            values = [run.metrics[key] for run in measured]
            self._repeats[name] = Repeats(values, [run.engine_start for run in measured])
        return self._repeats[name]

    def has_own_repeats(self, found: Evidence, key: str) -> bool:
        groups = [runs for runs in (found.base, found.head, *found.unpaired) if runs and _tells_noise(runs)]
        return sum(self.repeats(runs, key).noise.freedom for runs in groups) > 1

    def known_noise(self, found: Evidence, key: str) -> NoisePool | None:
        if not (found.base and found.head) or _conditions(found.base) != _conditions(found.head):
            return None
        conditions = _conditions(found.head)
        if conditions not in self._groups:
            return None
        if (conditions, key) not in self._pools:
            members = [self.repeats(runs, key) for runs in self._groups[conditions].values()]
            self._pools[conditions, key] = NoisePool(members)
        return self._pools[conditions, key]


def _conditions(runs: Sequence[Run]) -> _Conditions:
    return runs[-1].hardware, runs[-1].origin


def _tells_noise(runs: Sequence[Run]) -> bool:
    """Not where the runs may share one engine start without saying so: they would show too little noise."""
    if runs[-1].hardware is None or runs[-1].origin == "endpoint":
        return False
    # Results from before starts were named still give one away by how long it took.
    startups = [run.startup_seconds for run in runs if run.startup_seconds and not run.engine_start]
    return len(set(startups)) == len(startups)
