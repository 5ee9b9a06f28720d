"""Choose the runs that stand for each side of a point, and say what was set aside."""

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
    if head:
        found.head = _alike(stored, head, None, "head " if base else "", found.notes)
    if base:
        found.base = _alike(stored, base, found.head[-1] if found.head else None, "base ", found.notes)
    if found.base and found.head:
        _pair(found)
        before, after = found.base[-1], found.head[-1]
        # With the same pin, a different digest or revision is drift, and no part of the change.
        held = ["hardware", *["image_digest", "engine_version"] * (before.image == after.image)]
        held += ["model_revision"] * (before.model == after.model)
        held += ["prompt_file_digest"]
        for name in held:
            old, new = condition(found.base, name), condition(found.head, name)
            if old and new and old != new:
                found.comparable = False
                found.notes.append(
                    f"no verdict, since the {_CONDITIONS[name]} differs: base {old}, head {new}"
                )
                break
        if found.comparable and before.origin != after.origin:
            found.notes.append(f"the origin differs: base {before.origin}, head {after.origin}")
    return found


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
        known = {name: value for name in _CONDITIONS if (value := getattr(run, name))}
        if name := next((name for name, value in known.items() if settled.get(name, value) != value), None):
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
    base, head = ({run.pairing.id: run for run in runs if run.pairing} for runs in (found.base, found.head))
    pairs = [name for name in base if name in head]
    found.sequential = any(run.pairing and run.pairing.sequential for run in map(head.__getitem__, pairs))
    if len(pairs) > 1 or found.sequential:
        for runs in (found.base, found.head):
            found.unpaired.append([run for run in runs if not (run.pairing and run.pairing.id in pairs)])
        unpaired = sum(map(len, found.unpaired))
        found.base, found.head = [base[name] for name in pairs], [head[name] for name in pairs]
        found.paired = True
        if unpaired:
            found.notes.append(
                f"compared on {count(len(pairs), 'interleaved pair')}; unpaired runs set aside: {unpaired}"
            )
