"""Rules on whether new entries name what really changed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches

from govern.changelog.entries import Entry, matching_keys
from govern.changelog.links import PENDING
from govern.changes.change import Change
from govern.changes.events import Event
from govern.changes.topologies import concurrencies
from govern.changes.wording import fold
from govern.check.review import Review
from govern.check.rules import rule
from govern.model.faults import Fault
from govern.model.points import distinct
from govern.support.words import capped, count

_ADD = "govern changelog add"
_SHOWN = 4
_SUGGESTIONS = 20  # Each one compares its key with every config's.
_LIST = "`govern points` lists the configs"


@rule("changelog-missing", "error")
def changelog_missing(review: Review) -> Iterator[Fault]:
    """A config has added or changed points, and no new entry covers its key and scenario.

    Without an entry nothing is measured again, and the old numbers stay published. An `evals-only` or
    `all-evals` entry does not cover points. An entry with no `scenario-type` covers fixed-length and agentic
    points, and not video. Points that are only removed get a warning. A config that cannot be read counts as
    changed when any file that might feed it is edited.

    `govern changelog add` drafts the entry. For a change with no effect on performance, such as a refactored
    script, add a waiver with `rules: [changelog-missing]`; it covers only the change that adds it.

    Outside InferenceX's format, the rule is silent until the repository opts in: by having a changelog, or by
    giving this rule a severity in govern.toml.
    """
    change = review.change
    if change.changelog.fault or not change.keeps_changelog:
        return
    entries = review.new_entries
    uncovered: dict[str, list[Event]] = defaultdict(list)
    for event in change.point_events:
        point = event.point
        assert point
        if not any(
            entry.covers(point.config, point.scenario) if event.after else entry.names(point.config)
            for entry in entries
        ):
            uncovered[point.config].append(event)
    yield from _unread_configs(review)
    for key, events in uncovered.items():
        if key not in change.head.pieces:
            message = f"{key} is removed with its {count(len(events), 'point')}, and no new entry retires it"
            yield Fault(change.base.pieces[key].path, 1, message, _ADD, key, soft=True)
            continue
        config = change.head.config(key)
        affected = [event for event in events if event.after]
        verb = "loses points" if not affected else "changed" if key in change.base.pieces else "is new"
        total = len(distinct(config.points)) + len(events) - len(affected)
        lines = [
            f"{len(points)} of {count(total, 'point')}: {text}"
            + (f" at {concurrencies(points)}" if text.startswith(("added ", "removed ")) else "")
            for text, points in fold(events).items()
        ]
        details = capped(lines, _SHOWN, ": see `govern diff`")
        message = f"{key} {verb}, but {_shortfall(key, affected, entries)}"
        hint = _ADD
        if all(_only_relabels(change, config.path, event) for event in events):
            hint = (
                f"only labels changed. To start no sweep, add {change.head.layout.waivers}/{PENDING}.md with "
                f"`rules: [changelog-missing]`, `configs: [{key}]` and a `reason` between two `---` lines. "
                f"To measure again under the new labels, run `{_ADD}`"
            )
        yield Fault(config.path, (key,), message, hint, key, details=details, soft=not affected)


def _only_relabels(change: Change, master: str, event: Event) -> bool:
    """Whether the same engines get the same load. A launch script may act on any label."""
    before, after = event.before, event.after
    if not (before and after and after.launch.roles) or after.launch.scripts or after.unresolved:
        return False
    if before.launch.digest != after.launch.digest or before.labels.digest == after.labels.digest:
        return False
    old_load, new_load = dict(before.load.settings), dict(after.load.settings)
    if not any(map(change.differs, change.paths - {master})):
        # A variable that the recipe sets counts only while it contradicts a label, so it can seem edited.
        old_load["env"] = new_load["env"] = None
    return old_load == new_load


def _unread_configs(review: Review) -> Iterator[Fault]:
    change = review.change
    for key, paths in change.unread_edits.items():
        if any(entry.runs_throughput and entry.names(key) for entry in review.new_entries):
            continue
        message = f"{key} cannot be read, its inputs changed, and no new entry names it"
        details = capped([f"{path} edited" for path in paths], _SHOWN)
        hint = "mend the config, or write an entry that names it"
        yield Fault(change.head.pieces[key].path, (key,), message, hint, key, details=details)


def _shortfall(key: str, affected: list[Event], entries: list[Entry]) -> str:
    naming = [entry for entry in entries if entry.names(key)]
    if not naming:
        return "no new entry names it"
    if not any(entry.runs_throughput for entry in naming):
        return "the entry that names it measures no throughput"
    scenarios = dict.fromkeys(event.after.scenario for event in affected if event.after)
    return f"no new entry covers its {' or '.join(scenarios)} points (see scenario-type)"


@rule("changelog-unknown-key", "error")
def changelog_unknown_key(review: Review) -> Iterator[Fault]:
    """A key or pattern in a new entry matches no config.

    `*` is the only wildcard, and the whole key must match. The keys of a `retired: true` entry must be in
    base and gone from head. Old entries are not checked, since configs come and go.

    ```yaml
    - config-keys: [m-fp4-mtp]                 # fails
    - config-keys: [m-fp4-vllm-agentic-mtp]    # passes
    ```
    """
    change = review.change
    if any(master.fault for side in (change.base, change.head) for master in side.masters):
        return
    unknown = 0
    for entry in review.new_entries:
        retired = entry.says("retired")
        for number, pattern in enumerate(entry.keys):
            in_base = matching_keys(pattern, change.base.pieces)
            in_head = matching_keys(pattern, change.head.pieces)
            if retired and in_head:
                message = f"{pattern} is retired, but {in_head[0]} is still in a master"
                hint = "remove the config"
            elif in_head or (retired and in_base):
                continue
            elif in_base:
                message = f"{pattern} matches only what this change removes"
                hint = "leave it out, or name it in an entry with `retired: true`"
            else:
                unknown += 1
                message = f"{pattern} matches no config"
                hint = _suggestion(review, pattern) if unknown <= _SUGGESTIONS else _LIST
            yield Fault(entry.changelog.path, entry.line_of(("config-keys", number)), message, hint)


def _suggestion(review: Review, pattern: str) -> str:
    """A key that really changed is likelier than one that is merely spelled alike."""
    change = review.change
    parts = re.split(r"[\s,]+", pattern.strip())
    if len(parts) > 1 and all(part in change.head.pieces for part in parts):
        return "write each key as its own list item"
    changed = list(dict.fromkeys(point.config for point in change.affected()))
    unnamed = [key for key in changed if not any(entry.names(key) for entry in review.new_entries)]
    if close := get_close_matches(pattern, unnamed, 1, 0) or get_close_matches(pattern, changed, 1):
        return f"did you mean {close[0]}, which changed?"
    close = get_close_matches(pattern, change.head.pieces, 1)
    return f"did you mean {close[0]}?" if close else _LIST
