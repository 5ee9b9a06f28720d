"""Draft the branch's own entry from a change's events, or refresh the one that it has."""

import re
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from govern.authoring import splice
from govern.authoring.authorship import drafted_keys, is_wholly_drafted, refreshed
from govern.authoring.checkout import WorkingChangelog, supposing
from govern.authoring.drafted_lines import is_drafted
from govern.authoring.editing import GuardedFiles
from govern.authoring.facts import facts, retirements
from govern.changelog.entries import Changelog, Entry, key_matches, matching_keys
from govern.changelog.links import PENDING
from govern.changes.change import Change
from govern.changes.events import Event
from govern.check.findings import Finding
from govern.check.review import Review
from govern.check.rules.append_only import append_only as append_only_rule
from govern.settings.scenarios import SCENARIOS, VIDEO
from govern.support.errors import GovernError

Fields = dict[str, splice.Value]

_COMMENTED_KEY = re.compile(r"""(?m)^ *- +["']?([\w.*-]+)["']? +#""")


class EntryRequest(NamedTuple):
    """What the entry should say beyond the events."""

    lines: Sequence[str] = ()
    """Description lines to record."""
    supersedes: Callable[[str], object] = lambda line: False
    """Whether `lines` replace this earlier line."""
    keys: Sequence[str] = ()
    """Configs to measure again, though none of their points changed."""
    prune: bool = False
    """Whether to take out the drafted keys that did not change, unless the author's prose names them."""


def changelog_after(
    disk: GuardedFiles,
    change: Change,
    pending: Mapping[Path, bytes],
    lines: Sequence[str] = (),
    supersedes: Callable[[str], object] = lambda line: False,
) -> dict[Path, bytes]:
    """The changelog to write along with `pending`, the new bytes of other files. Nothing is written here.

    The branch's entry is drafted or refreshed as if those files were in place. It gains `lines`, and loses
    the earlier ones that `supersedes` accepts. The result is empty if the changelog needs no edit.
    """
    top = change.head.tree.repository.top.resolve()
    contents = {file.resolve().relative_to(top).as_posix(): content for file, content in pending.items()}
    working = WorkingChangelog(disk, change)
    return working.files(drafted(supposing(working.change, contents), EntryRequest(lines, supersedes)))


def drafted(change: Change, request: EntryRequest) -> bytes:
    """Head's changelog with one entry for what must be measured, and one for the configs that are gone."""
    change.require_readable()
    _require_configs(change, request.keys)
    own = own_entries(change)
    changelog, pieces = change.head.changelog, change.head.pieces
    measuring = next((entry for entry in reversed(own) if entry.runs_throughput), None)
    retiring = next((entry for entry in reversed(own) if entry.says("retired")), None)
    if measuring and not retiring and not request.keys and _names_only_removed(change, measuring):
        measuring, retiring = None, measuring
    others = [entry for entry in own if entry not in (measuring, retiring)]
    events = [event for event in _unwaived(change) if not any(_tells(entry, event) for entry in others)]
    live = [event for event in events if event.config in pieces]
    gone = [event for event in events if event.config not in pieces]
    link = next((entry.link for entry in (measuring, retiring) if entry and entry.link), PENDING)
    fields = _measuring(change, measuring, live, request)
    # The author's lines go into the entry for what is gone only if there is no other.
    if fields:
        retired = _retiring(change, retiring, gone, ())
    else:
        retired = _retiring(change, retiring, gone, request.lines)

    def written(*, append_only: bool) -> bytes:
        switch: Fields = {}
        if append_only:
            switch = {"append-only": True}
        elif measuring and measuring.says("append-only"):
            switch = {"append-only": None}
        return _written(changelog, [(measuring, fields and fields | switch), (retiring, retired)], link)

    # An author who takes the switch out wants the whole config measured, so a refresh never puts it back.
    if measuring:
        may_be_append_only = measuring.says("append-only")
    else:
        may_be_append_only = _only_adds(change) and not request.keys
    if may_be_append_only:
        content = written(append_only=True)
        faults = append_only_rule.find(Review(supposing(change, {changelog.path: content})))
        if all(measuring and fault.soft for fault in faults):
            return content
    return written(append_only=False)


def _require_configs(change: Change, patterns: Sequence[str]) -> None:
    for pattern in patterns:
        if matching_keys(pattern, change.head.pieces):
            continue
        remedy = "`govern points` lists them"
        close = get_close_matches(pattern, change.head.pieces, 1)
        if close:
            remedy = f"did you mean {close[0]}?"
        raise GovernError(f"no config is called {pattern!r}", remedy)


def own_entries(change: Change) -> list[Entry]:
    """The entries that the change appends, which are not history yet."""
    edits = change.changelog
    if edits.fault:
        line, reason = edits.fault
        raise GovernError(f"{edits.head.path}:{line}: {reason}", "run `govern check --fix`, or correct it")
    return edits.appended


def _names_only_removed(change: Change, entry: Entry) -> bool:
    return any(map(entry.names, change.base.pieces)) and not any(map(entry.names, change.head.pieces))


def _unwaived(change: Change) -> list[Event]:
    """An entry would have a config measured again, which is what its waiver is there to spare."""
    excuses = Review(change).excuses
    waived = {
        key
        for key in change.dirty
        if excuses.excuse(Finding("changelog-missing", "error", "", 1, key, "", "")).waiver
    }
    return [event for event in change.point_events if event.config not in waived]


def _tells(entry: Entry, event: Event) -> bool:
    point = event.point
    assert point
    if event.after:
        return entry.covers(point.config, point.scenario)
    return entry.names(point.config)


def _only_adds(change: Change) -> bool:
    events = change.point_events
    added = all(event.after and not event.before and event.after.scenario != VIDEO for event in events)
    return added and not change.shared_edits and all(event.config in change.base.pieces for event in events)


def _measuring(change: Change, entry: Entry | None, events: list[Event], request: EntryRequest) -> Fields:
    """Empty where there is nothing to say."""
    prose = _prose(entry, request.lines, request.supersedes)
    changed = list(dict.fromkeys(event.point.config for event in events if event.point))
    explained = {*changed, *re.findall(r"[\w.*-]*[\w*]", " ".join(prose))}
    kept = []
    if entry:
        explained.update(_COMMENTED_KEY.findall(entry.body.decode()))
        kept = _kept_keys(change, entry, explained, prune=request.prune, has_events=bool(events))
    unexplained = [key for key in dict.fromkeys(request.keys) if key not in explained]
    if unexplained:
        prose.append(f"Measure {', '.join(unexplained)} again.")

    keys = _extended(kept, [*request.keys, *changed])
    if not keys:
        if entry and not is_wholly_drafted(entry):
            raise GovernError(
                f"{entry.changelog.path}:{entry.line}: this entry names no config, and no point changed",
                "correct its keys, or delete it",
            )
        return {}
    description = _in_place(entry, [*prose, *facts(change, events, prose)])
    return {
        "config-keys": keys,
        "scenario-type": _scenarios(change, entry, keys, events, request) or None,
        "description": description or [f"Measure {', '.join(keys)} again."],
    }


def _kept_keys(
    change: Change, entry: Entry, explained: set[str], *, prune: bool, has_events: bool
) -> list[str]:
    """The entry's keys that stay. Only one that govern drafted goes for want of a change."""
    if not has_events and is_wholly_drafted(entry):
        return []
    existing = [pattern for pattern in entry.keys if matching_keys(pattern, change.head.pieces)]
    if not prune or change.shared_edits:
        return existing
    drafted_before = drafted_keys(entry)
    wanted = [pattern for pattern in existing if pattern in explained or pattern not in drafted_before]
    if wanted or has_events:
        return wanted
    # The author's words need an entry to stand in, which is then a plain re-run.
    return existing


def _scenarios(
    change: Change, entry: Entry | None, keys: list[str], events: list[Event], request: EntryRequest
) -> list[str]:
    """Empty where the entry does without the field."""
    head = change.head
    changed = {event.config for event in events}
    needed = {event.point.scenario for event in events if event.point}
    possible = set()
    for pattern in keys:
        idle = set()
        for key in matching_keys(pattern, head.pieces):
            scenarios = {point.scenario for point in head.config(key).points}
            possible |= scenarios
            if key not in changed:
                idle |= scenarios
        if entry and pattern not in request.keys and not idle.isdisjoint(entry.scenarios):
            idle.intersection_update(entry.scenarios)
        needed |= idle

    if entry and "scenario-type" not in entry.fields:
        if VIDEO not in needed:
            return []
        needed |= possible
    elif entry:
        # The author may have typed a scenario, so it stays for as long as it selects any point.
        needed |= possible.intersection(entry.scenarios)
    return [name for name in SCENARIOS if name in needed]


def _retiring(change: Change, entry: Entry | None, events: list[Event], lines: Sequence[str]) -> Fields:
    prose = _prose(entry, lines, lambda line: False)
    gone = [key for key in change.base.pieces if key not in change.head.pieces]
    kept = []
    if entry:
        kept = [pattern for pattern in entry.keys if matching_keys(pattern, gone)]
        kept = [pattern for pattern in kept if not matching_keys(pattern, change.head.pieces)]
    keys = _extended(kept, [event.before.config for event in events if event.before])
    if keys:
        description = _in_place(entry, [*prose, *retirements(events)])
        excluded: Fields = dict.fromkeys(("scenario-type", "append-only"))
        return {"config-keys": keys, "description": description, "retired": True, **excluded}
    if entry and (prose or not is_wholly_drafted(entry)):
        # The author's words stay, and `check` says that they retire nothing.
        return {"retired": True}
    return {}


def _prose(entry: Entry | None, lines: Sequence[str], supersedes: Callable[[str], object]) -> list[str]:
    """The author's lines: those that the entry keeps, and then the new ones."""
    if entry is None:
        return list(dict.fromkeys(lines))
    written = entry.fields.get("description")
    if not isinstance(written, list):
        written = [written]
    if not all(item is None or isinstance(item, str) for item in written):
        raise GovernError(
            f"{entry.changelog.path}:{entry.line_of(('description',))}: a description line is not text",
            "put it in quotes",
        )
    kept = []
    for line in entry.description:
        is_replaced = line not in lines and (is_drafted(line) or supersedes(line))
        if line.strip() and not is_replaced:
            kept.append(line)
    return [*kept, *(line for line in dict.fromkeys(lines) if line not in kept)]


def _in_place(entry: Entry | None, lines: list[str]) -> list[str]:
    """The lines that the entry already has keep their order."""
    if entry is None:
        return lines
    old = entry.description
    places = [place for place, line in enumerate(lines) if line in old]
    kept = sorted((lines[place] for place in places), key=old.index)
    ordered = list(lines)
    for place, line in zip(places, kept, strict=True):
        ordered[place] = line
    return ordered


def _extended(patterns: list[str], keys: list[str]) -> list[str]:
    missing = (key for key in keys if not any(key_matches(pattern, key) for pattern in patterns))
    return list(dict.fromkeys([*patterns, *missing]))


def _written(changelog: Changelog, wanted: list[tuple[Entry | None, Fields]], link: str) -> bytes:
    """Each entry is refreshed with its fields, taken out if it has none, or appended if it is new."""
    bodies: dict[Entry, bytes | None] = {}
    blocks = []
    for entry, fields in wanted:
        if entry and fields:
            bodies[entry] = refreshed(entry, fields | {"pr-link": entry.link or link})
        elif entry:
            bodies[entry] = None
        elif fields:
            blocks.append(splice.render(fields | {"pr-link": link}, changelog.indent))
    return splice.append(changelog.holding(splice.replace(changelog, bodies)), blocks)
