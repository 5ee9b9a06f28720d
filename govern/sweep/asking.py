"""What a change's new entries ask a sweep matrix to run: throughput, and batches of evals.

Entries are taken with `all-evals` first, and then in the order of the file. Each claims the scenarios of its
configs that no earlier entry has claimed. Throughput and evals are claimed separately.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from govern.changelog.entries import EVAL_FIELDS, Entry, matching_keys
from govern.changes.change import Change
from govern.formats.reader import EvalBatch
from govern.model.points import Point
from govern.settings.scenarios import SCENARIOS
from govern.support.errors import GovernError

_WITHOUT_EVALS = ("append-only", "no-evals")


class Claim(NamedTuple):
    """Some configs of one entry, and the scenarios that it is the first to ask of each of them."""

    entry: Entry
    keys: list[str]
    scenarios: tuple[str, ...]


def matrix_points(chosen: Sequence[Point], change: Change, *, partial: bool, reruns: bool) -> list[Point]:
    """The points whose throughput is run: first those that entries name, and then the other chosen ones.

    A published curve is replaced with whatever ran, so a config comes whole unless the change only appends
    to it. With `reruns`, so does one that an entry names although none of its points is chosen.
    """
    chosen_ids = {point.id for point in chosen}
    chosen_keys = dict.fromkeys(point.config for point in chosen)
    keys: Collection[str] = chosen_keys
    if reruns:
        keys = change.head.pieces

    entries = [entry for entry in change.changelog.appended if entry.runs_throughput]
    asked: list[Point] = []
    for claim in _claims(entries, keys):
        asked += _points(claim, change)
    named = {point.config for point in asked}
    claimed = {(point.config, point.scenario) for point in asked}
    changed = {(point.config, point.scenario) for point in chosen}
    for point in change.head.points(chosen_keys):
        pair = (point.config, point.scenario)
        if pair not in claimed and (pair in changed or point.config not in named):
            asked.append(point)

    cut = {key for key in named if only_appends(change, key)}
    if partial:
        cut.update(chosen_keys)
    return [point for point in asked if point.config not in cut or point.id in chosen_ids]


def eval_batches(change: Change, keys: Collection[str], *, every: bool) -> list[EvalBatch]:
    """The evals that the entries ask of these configs. With `every`, each entry counts as `all-evals`."""
    entries = []
    for entry in change.changelog.appended:
        if not any(map(entry.says, (*_WITHOUT_EVALS, "retired"))):
            entries.append(entry)
    batches = []
    for claim in _claims(entries, keys):
        entry = claim.entry
        least_ep = entry.fields.get("eval-min-prefill-ep") or 1
        batches.append(EvalBatch(_points(claim, change), every or entry.says("all-evals"), least_ep))
    return batches


def require_plannable(change: Change, eval_option: str | None) -> None:
    """Refuse entries that do not say clearly what to run. `eval_option` is one that asks for evals."""
    path = change.head.changelog.path
    if change.changelog.fault:
        line, reason = change.changelog.fault
        raise GovernError(f"{path}:{line}: {reason}", "correct the file")
    for entry in change.changelog.appended:
        for reason in _contradictions(entry, eval_option):
            raise GovernError(f"{path}:{entry.line}: {reason}", "correct the entry")


def named_keys(change: Change) -> list[str]:
    """Head's configs whose throughput a new entry asks for."""
    entries = [entry for entry in change.changelog.appended if entry.runs_throughput]
    return [key for key in change.head.pieces if any(entry.names(key) for entry in entries)]


def unmatched_keys(change: Change) -> list[str]:
    """The keys and patterns of new entries that name no config, so that nothing runs for them."""
    entries = [entry for entry in change.changelog.appended if not entry.says("retired")]
    return [key for entry in entries for key in entry.keys if not matching_keys(key, change.head.pieces)]


def _contradictions(entry: Entry, eval_option: str | None) -> Iterator[str]:
    for switch in ("evals-only", "all-evals", *_WITHOUT_EVALS):
        if not isinstance(entry.fields.get(switch), bool | None):
            yield f"{switch} must be true or false"
    least_ep = entry.fields.get("eval-min-prefill-ep")
    if least_ep is not None and (type(least_ep) is not int or least_ep < 1):
        yield "eval-min-prefill-ep must be a whole number of at least 1"
    for scenario in entry.scenarios:
        if scenario not in SCENARIOS:
            yield f"scenario-type {scenario!r} is not one of {', '.join(SCENARIOS)}"

    asking = [field for field in EVAL_FIELDS if entry.fields.get(field)]
    if eval_option:
        asking.append(eval_option)
    for switch in _WITHOUT_EVALS:
        if entry.says(switch) and asking:
            yield f"an entry with {switch} has no evals, so it cannot go with {asking[0]}"


def _claims(entries: Sequence[Entry], keys: Collection[str]) -> Iterator[Claim]:
    taken: set[tuple[str, str]] = set()
    for entry in sorted(entries, key=lambda entry: not entry.says("all-evals")):
        wanted = [scenario for scenario in SCENARIOS if scenario in entry.scenarios]
        by_scenarios: dict[tuple[str, ...], list[str]] = {}
        for pattern in entry.keys:
            for key in matching_keys(pattern, keys):
                left = tuple(scenario for scenario in wanted if (key, scenario) not in taken)
                taken.update((key, scenario) for scenario in left)
                if left:
                    by_scenarios.setdefault(left, []).append(key)
        for scenarios, batch in by_scenarios.items():
            yield Claim(entry, batch, scenarios)


def _points(claim: Claim, change: Change) -> list[Point]:
    found: list[Point] = []
    for key in claim.keys:
        points = change.head.points([key])
        for scenario in claim.scenarios:
            found += (point for point in points if point.scenario == scenario)
    return found


def only_appends(change: Change, key: str) -> bool:
    naming = [entry for entry in change.changelog.appended if entry.runs_throughput and entry.names(key)]
    if not all(entry.says("append-only") for entry in naming):
        return False
    return all(event.type == "point-added" for event in change.point_events if event.config == key)
