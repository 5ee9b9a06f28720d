"""Choose the runs that stand for each side of a point, and say what was set aside.

A fingerprint's runs may come from several hosts, digests or origins, and a mean over them all would mean
nothing. So head's runs are narrowed to one set of conditions, and then base's, to head's hardware if they can
be. Where the two sides still differ in more than the change, they are shown, but get no verdict.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from govern.results.records import ResultNeed, Run
from govern.results.store import Stored
from govern.support.words import count

_CONDITIONS = {
    "origin": "origin",
    "hardware": "hardware",
    "image_digest": "image digest",
    "engine_version": "engine version",
    "model_revision": "model revision",
    "prompt_file_digest": "file of prompts",
}


@dataclass
class Evidence:
    base: list[Run] = field(default_factory=list)
    head: list[Run] = field(default_factory=list)
    paired: bool = False
    sequential: bool = False
    """Whether a sweep looked at the verdict after each of the pairs."""
    unpaired: list[list[Run]] = field(default_factory=list)
    """Of each side, the runs that were set aside for the pairs. They still tell of the point's noise."""
    comparable: bool = True
    notes: list[str] = field(default_factory=list)


def gather(stored: Stored, base: ResultNeed | None, head: ResultNeed | None) -> Evidence:
    """A point that is unchanged, added or removed gives only one need."""
    found = Evidence()
    if head and base:
        found.head = _alike(stored, head, None, "head ", found.notes)
    elif head:
        found.head = _alike(stored, head, None, "", found.notes)
    if base:
        newest_of_head = next(reversed(found.head), None)
        found.base = _alike(stored, base, newest_of_head, "base ", found.notes)
    if found.base and found.head:
        _pair(found)
        _compare_conditions(found)
    return found


def _compare_conditions(found: Evidence) -> None:
    before, after = found.base[-1], found.head[-1]
    # With the same pin, a different digest or revision is drift, and no part of the change.
    held = ["hardware"]
    if before.image == after.image:
        held += ["image_digest", "engine_version"]
    if before.model == after.model:
        held.append("model_revision")
    held.append("prompt_file_digest")
    for name in held:
        old, new = condition(found.base, name), condition(found.head, name)
        if old and new and old != new:
            found.comparable = False
            found.notes.append(f"no verdict, since the {_CONDITIONS[name]} differs: base {old}, head {new}")
            return
    if before.origin != after.origin:
        found.notes.append(f"the origin differs: base {before.origin}, head {after.origin}")


def _alike(stored: Stored, need: ResultNeed, other: Run | None, side: str, notes: list[str]) -> list[Run]:
    """The runs made under one set of conditions: the other side's hardware, then verified, then newest."""
    runs = stored.satisfying(need)
    if not runs:
        notes += (f"a {side}result does not count: {why}" for why in stored.objections(need))
        return []
    ranked = sorted(
        runs, key=lambda run: (other is not None and run.hardware == other.hardware, run.verified)
    )
    # A run that does not know a condition agrees with any, so each is settled by the best run that knows it.
    settled: dict[str, str] = {}
    aside: dict[str, str] = {}
    for run in reversed(ranked):
        known = {name: getattr(run, name) for name in _CONDITIONS if getattr(run, name)}
        differing = [name for name, value in known.items() if settled.get(name, value) != value]
        if differing:
            name = differing[0]
            aside[run.id] = f"{_CONDITIONS[name]} {known[name]}"
        else:
            settled |= known
    if aside:
        reasons = ", ".join(dict.fromkeys(aside.values()))
        notes.append(f"{len(aside)} of {len(runs)} {side}runs set aside: {reasons}")
    return [run for run in runs if run.id not in aside]


def measured_values(runs: Sequence[Run], key: str) -> list[float]:
    """A figure that is not positive is a client's way to say that it measured nothing."""
    return [run.metrics[key] for run in runs if run.metrics.get(key, 0) > 0]


def standing_runs(stored: Stored, fingerprint: str) -> list[Run]:
    """The runs that a report would show for a point that has not changed."""
    return gather(stored, None, ResultNeed(fingerprint, allow_unverified=True)).head


def condition(runs: Sequence[Run], name: str) -> str | None:
    """The hardware, digest or the like of runs that were chosen together, if any of them knows it."""
    return next(filter(None, (getattr(run, name) for run in runs)), None)


def _pair(found: Evidence) -> None:
    """Interleaved runs share the machine's drift, so where there are enough, only they are compared."""
    base, head = _by_pair(found.base), _by_pair(found.head)
    pairs = [name for name in base if name in head]
    pairings = [head[name].pairing for name in pairs]
    found.sequential = any(pairing.sequential for pairing in pairings if pairing)
    if len(pairs) < 2 and not found.sequential:
        return
    for runs in (found.base, found.head):
        found.unpaired.append([run for run in runs if not (run.pairing and run.pairing.id in pairs)])
    found.base = [base[name] for name in pairs]
    found.head = [head[name] for name in pairs]
    found.paired = True
    unpaired = sum(map(len, found.unpaired))
    if unpaired:
        compared = count(len(pairs), "interleaved pair")
        found.notes.append(f"compared on {compared}; unpaired runs set aside: {unpaired}")


def _by_pair(runs: Sequence[Run]) -> dict[str, Run]:
    return {run.pairing.id: run for run in runs if run.pairing}
