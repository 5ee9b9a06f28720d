"""Choose the accuracy evals of a sweep matrix. An eval job is a copy of a throughput job.

The choice is made for each batch, over the jobs of all its configs. Jobs fall into groups, and each group
has a few of its concurrencies evaluated. The `[evals]` table of the settings holds what differs between
InferenceX's layouts. Every step keeps the order of the jobs, and the first job wins a tie.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from govern.formats.inferencex.workers import ROLES
from govern.settings.scenarios import AGENTIC, FIXED
from govern.support.hashing import hash_value

Fields = dict[str, Any]

LISTS = {
    (False, FIXED): "evals",
    (False, AGENTIC): "agentic_evals",
    (True, FIXED): "multinode_evals",
    (True, AGENTIC): "multinode_agentic_evals",
}
"""The matrix's lists, by whether a job has several nodes and by its scenario."""

_STACK = ("model", "runner", "framework", "precision")
_SERVING = (*_STACK, "spec-decoding", "dp-attn")
_NOT_TOPOLOGY = ("conc", "exp-name", "run-eval", "eval-only")
_EVALUATED = (*_STACK, "model-prefix", "spec-decoding", "eval-framework", "eval-suite", "isl", "osl")
_PARALLELISM = ("tp", "ep", "dp-attn")


class MatrixJob(NamedTuple):
    fields: Fields
    scenario: str
    environment: str
    """A hash of the variables that its recipe gives its engines."""

    @property
    def multinode(self) -> bool:
        return "prefill" in self.fields

    @property
    def concurrencies(self) -> list[int]:
        if self.multinode:
            return list(self.fields["conc"])
        return [self.fields["conc"]]

    @property
    def highest(self) -> int:
        return max(self.concurrencies)

    def values(self, names: Iterable[str]) -> tuple[Any, ...]:
        return tuple(self.fields.get(name) for name in names)

    def having(self, fields: Fields) -> "MatrixJob":
        return self._replace(fields=self.fields | fields)


class JobBatch(NamedTuple):
    jobs: Sequence[MatrixJob]
    every: bool
    min_prefill_ep: int


Numbered = dict[int, MatrixJob]
"""Jobs by their place in a batch."""


def eval_lists(batches: Iterable[JobBatch], rules: Mapping[str, Any]) -> dict[str, list[Fields]]:
    evals = []
    for batch in batches:
        chosen = _of_batch(batch, rules)
        if rules["drop-duplicates"]:
            chosen = _without_duplicates(chosen)
        for job in chosen:
            if not job.multinode or job.fields["prefill"]["ep"] >= batch.min_prefill_ep:
                evals.append(job)
    if rules["drop-duplicates"]:
        evals = _without_duplicates(evals)

    lists: dict[str, list[Fields]] = {name: [] for name in LISTS.values()}
    for job in evals:
        lists[LISTS[job.multinode, job.scenario]].append(job.fields)
    return lists


def _of_batch(batch: JobBatch, rules: Mapping[str, Any]) -> list[MatrixJob]:
    eligible = {place: job for place, job in enumerate(batch.jobs) if _is_eligible(job, rules)}
    if batch.every:
        chosen = _every_eval(eligible)
    else:
        chosen = _default_evals(eligible, rules)

    evals = []
    deferred = []
    for place, job in eligible.items():
        suite = None
        if job.scenario == AGENTIC:
            suite = rules["suites"].get(job.fields["model-prefix"])
        if suite:
            evals.append(_as_eval(_at_highest(job), suite["framework"], suite["suite"]))
        if place not in chosen:
            continue
        usual = _as_eval(chosen[place], rules["framework"], "")
        if suite:
            deferred.append(usual)
        else:
            evals.append(usual)
    return evals + deferred


def _is_eligible(job: MatrixJob, rules: Mapping[str, Any]) -> bool:
    if job.scenario == FIXED:
        return [job.fields["isl"], job.fields["osl"]] in rules["lengths"]
    return job.scenario == AGENTIC


def _default_evals(jobs: Numbered, rules: Mapping[str, Any]) -> Numbered:
    least = rules["min-conc"]
    fixed = _of_kind(jobs, FIXED, multinode=False)
    agentic = _of_kind(jobs, AGENTIC, multinode=False)
    multinode = {place: job for place, job in jobs.items() if job.multinode}

    chosen: Numbered = {}
    for group in _groups(fixed, lambda job: job.values(_SERVING)):
        chosen |= _highest_and_median(group, least)
    for group in _groups(agentic, lambda job: _agentic_group(job, rules)):
        chosen |= _highest(group)
    for group in _groups(multinode, _topology):
        chosen |= _highest({place: job for place, job in group.items() if job.highest >= least})
    if rules["by-environment"]:
        pooled = _of_kind(jobs, AGENTIC, multinode=True)
        for group in _groups(pooled, lambda job: (job.values(_STACK), job.environment)):
            if chosen.keys().isdisjoint(group):
                chosen |= _highest(group)
    return chosen


def _every_eval(jobs: Numbered) -> Numbered:
    """A multi-node topology is started once, for all of its concurrencies."""
    chosen = {place: job for place, job in jobs.items() if not job.multinode}
    multinode = {place: job for place, job in jobs.items() if job.multinode}
    for group in _groups(multinode, _topology):
        concurrencies: set[int] = set()
        for job in group.values():
            concurrencies.update(job.concurrencies)
        first = min(group)
        merged = group[first].having({"conc": sorted(concurrencies)})
        if merged.scenario == FIXED:
            chosen[first] = merged.having({"eval-all-concs": True})
        else:
            chosen[first] = _at_highest(merged)
    return chosen


def _of_kind(jobs: Numbered, scenario: str, *, multinode: bool) -> Numbered:
    kind = (scenario, multinode)
    return {place: job for place, job in jobs.items() if (job.scenario, job.multinode) == kind}


def _groups(jobs: Numbered, key: Callable[[MatrixJob], Hashable]) -> Iterable[Numbered]:
    groups: dict[Hashable, Numbered] = {}
    for place, job in jobs.items():
        groups.setdefault(key(job), {})[place] = job
    return groups.values()


def _agentic_group(job: MatrixJob, rules: Mapping[str, Any]) -> Hashable:
    if rules["by-environment"]:
        return job.values((*_SERVING, "image")), job.environment
    return job.values(_STACK)


def _topology(job: MatrixJob) -> Hashable:
    return hash_value({name: value for name, value in job.fields.items() if name not in _NOT_TOPOLOGY})


def _highest_and_median(group: Numbered, least: int) -> Numbered:
    concurrencies = sorted({job.highest for job in group.values() if job.highest >= least})
    if not concurrencies:
        return {}
    wanted = (concurrencies[-1], concurrencies[len(concurrencies) // 2])
    return {place: job for place, job in group.items() if job.highest in wanted}


def _highest(group: Numbered) -> Numbered:
    if not group:
        return {}
    best = max(group, key=lambda place: group[place].highest)
    return {best: _at_highest(group[best])}


def _at_highest(job: MatrixJob) -> MatrixJob:
    """A multi-node job keeps its list of concurrencies, and names the one that is evaluated."""
    if job.multinode:
        return job.having({"eval-conc": job.highest})
    return job


def _as_eval(job: MatrixJob, framework: str, suite: str) -> MatrixJob:
    fields = job.fields | {"run-eval": True, "eval-only": True}
    if not framework:
        return job._replace(fields=fields)
    fields |= {"eval-framework": framework, "eval-suite": suite}
    if fields.get("require-power"):
        fields["require-power"] = False
    return job._replace(fields=fields)


def _without_duplicates(evals: Sequence[MatrixJob]) -> list[MatrixJob]:
    """Of the evals that would tell the same, the first without offload stays, or else the first."""
    taken: set[Hashable] = set()
    kept: Numbered = {}
    for place, job in sorted(enumerate(evals), key=lambda numbered: _offloads(numbered[1])):
        subject = _subject(job)
        free = [conc for conc in _evaluated_concurrencies(job) if (subject, conc) not in taken]
        taken.update((subject, conc) for conc in free)
        if not free:
            continue
        if job.fields.get("eval-all-concs"):
            job = job.having({"conc": free})
        kept[place] = job
    return [kept[place] for place in sorted(kept)]


def _offloads(job: MatrixJob) -> bool:
    return bool(job.fields.get("kv-offloading", "none") != "none")


def _evaluated_concurrencies(job: MatrixJob) -> list[int]:
    if "eval-conc" in job.fields:
        return [job.fields["eval-conc"]]
    return job.concurrencies


def _subject(job: MatrixJob) -> Hashable:
    """What an eval tells about. Neither the image nor the recipe has a part in it."""
    parallelism = job.values(_PARALLELISM)
    if job.multinode:
        parallelism = ()
        for role in ROLES:
            worker = job.fields[role]
            parallelism += tuple(worker[name] for name in (*_PARALLELISM, "num-worker"))
    return job.values(_EVALUATED), bool(job.fields.get("disagg")), parallelism
