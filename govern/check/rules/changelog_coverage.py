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

    Without an entry nothing is measured again, and the old numbers stay published. `govern changelog add`
    drafts the entry for you.

    An entry with no `scenario-type` covers fixed-length and agentic points, but not video points. An
    `evals-only` or `all-evals` entry covers no points. If a config only loses points, the finding is a
    warning. If govern cannot read a config, it counts the config as changed whenever a file that it might use
    is edited.

    Some changes cannot affect performance, such as a refactored script. For those, add a waiver with `rules:
    [changelog-missing]`. That waiver covers only the change that adds it.

    In a repository that does not use InferenceX's format, this rule is silent at first. It starts to apply
    once the repository has a changelog, or once govern.toml gives the rule a severity.
    """
    change = review.change
    if change.changelog.fault or not change.keeps_changelog:
        return
    entries = review.new_entries
    uncovered: dict[str, list[Event]] = defaultdict(list)
    for event in change.point_events:
        assert event.point
        if not any(_covers(entry, event) for entry in entries):
            uncovered[event.point.config].append(event)
    yield from _unread_configs(review)
    for key, events in uncovered.items():
        if key in change.head.pieces:
            yield _unnamed_config(review, key, events)
        else:
            message = f"{key} is removed with its {count(len(events), 'point')}, and no new entry retires it"
            yield Fault(change.base.pieces[key].path, 1, message, _ADD, key, soft=True)


def _covers(entry: Entry, event: Event) -> bool:
    """A removed point is not measured, so it is enough that the entry names its config."""
    if event.after:
        return entry.covers(event.after.config, event.after.scenario)
    assert event.before
    return entry.names(event.before.config)


def _unnamed_config(review: Review, key: str, events: list[Event]) -> Fault:
    change = review.change
    config = change.head.config(key)
    affected = [event for event in events if event.after]
    if not affected:
        verb = "loses points"
    elif key in change.base.pieces:
        verb = "changed"
    elif key in change.renames:
        verb = f"is the new name of {change.renames[key]}"
    else:
        verb = "is new"
    message = f"{key} {verb}, but {_shortfall(key, affected, review.new_entries)}"

    removed = len(events) - len(affected)
    total = count(len(distinct(config.points)) + removed, "point")
    lines = []
    for text, points in fold(events).items():
        line = f"{len(points)} of {total}: {text}"
        if text.startswith(("added ", "removed ")):
            line += f" at {concurrencies(points)}"
        lines.append(line)
    details = capped(lines, _SHOWN, ": see `govern diff`")

    hint = _ADD
    if all(_only_relabels(change, config.path, event) for event in events):
        hint = (
            f"only labels changed. To start no sweep, add {change.head.layout.waivers}/{PENDING}.md with "
            f"`rules: [changelog-missing]`, `configs: [{key}]` and a `reason` between two `---` lines. "
            f"To measure again under the new labels, run `{_ADD}`"
        )
    return Fault(config.path, (key,), message, hint, key, details=details, soft=not affected)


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

    A pattern must match the whole key, and `*` is the only wildcard. An entry with `retired: true` must name
    configs that base has and head does not. govern does not check old entries, because their configs may
    since have been removed.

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
                hint = _LIST
                if unknown <= _SUGGESTIONS:
                    hint = _suggestion(review, pattern)
            yield Fault(entry.changelog.path, entry.line_of(("config-keys", number)), message, hint)


def _suggestion(review: Review, pattern: str) -> str:
    """A key that really changed is likelier than one that is merely spelled alike."""
    change = review.change
    parts = re.split(r"[\s,]+", pattern.strip())
    if len(parts) > 1 and all(part in change.head.pieces for part in parts):
        return "write each key as its own list item"
    changed = list(dict.fromkeys(point.config for point in change.affected()))
    unnamed = [key for key in changed if not any(entry.names(key) for entry in review.new_entries)]
    close = get_close_matches(pattern, unnamed, 1, 0) or get_close_matches(pattern, changed, 1)
    if close:
        return f"did you mean {close[0]}, which changed?"
    close = get_close_matches(pattern, change.head.pieces, 1)
    if close:
        return f"did you mean {close[0]}?"
    return _LIST
